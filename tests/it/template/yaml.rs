//! YAML as people write it, and YAML that trips its parser.

use ssm_pin::template::Template;

use super::{parse, property};

const HEAD: &str = "Resources:\n  Main:\n    Properties:\n      A: ";

#[test]
fn what_libyaml_reads_is_read() {
    for (written, expected) in [
        ("!Join ['', [\n        a,\n        b\n      ]]\n", "ab"),
        ("!Join ['', [\n      a,\n      b]]\n", "ab"),
        ("!Sub '{\n        \"a\": 1\n      }'\n", "{ \"a\": 1 }"),
        ("!Join [-, [a, b]]\n", "a-b"),
        ("!Join ['', ['hi !',\"!a,\",!Sub b, c!,d]] # !x,\n", "hi !!a,bc!d"),
        ("|\n        last", "last"),
        ("|\n        last\n        ", "last\n"),
        ("|+\n        last\n\n  ", "last\n\n"),
        (">-\n        a\n        b", "a b"),
        ("plain", "plain"),
    ] {
        let value = property(&parse(format!("{HEAD}{written}")), "A");
        assert_eq!(value.as_text(), Some(expected), "{written}");
    }
}

#[test]
fn what_trips_the_parser_is_an_error_that_quotes_nothing() {
    let deep = "[".repeat(1_000_000);
    for (text, says) in [
        (format!("{HEAD}\"secret\\"), "at line"),
        (format!("{HEAD}[!secret, b]"), "at line 4"),
        (format!("{HEAD}[!<secret>, b]"), "at line 4"),
        (format!("{HEAD}*secret"), "alias"),
        (format!("{HEAD}secret\u{1}"), "control characters"),
        (format!("%TAG !a! secret\n---\n{HEAD}b"), "%TAG"),
        (format!("{HEAD}{deep}"), "nests deeper"),
        (format!("{HEAD}{deep}?"), "nests deeper"),
    ] {
        let error = Template::parse(&text).err().unwrap().to_string();
        assert!(error.contains(says) && !error.contains("secret"), "{error}");
    }
}
