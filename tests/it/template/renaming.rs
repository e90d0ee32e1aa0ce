//! Pointing a reference at a kept copy, and back.

use serde_json::json;
use ssm_pin::model::Pin;
use ssm_pin::template::{Error, Moves, Stamp, Template};

use super::{parse, with_properties};

const PIN: Pin = Pin { version: 1, time: 1_638_185_826_080 };
const NEW_PIN: Pin = Pin { version: 2, time: 1_660_915_285_249 };
const REAL: &str = "/app/key:1:1638185826080";
const COPY: &str = "/kept-by-ssm-pin/1-1638185826080/app/key";

fn written(target: &str) -> String {
    format!("{{{{resolve:ssm:{target}}}}}")
}

fn rename(from: &str, to: &str, stamp: Stamp) -> Moves {
    let references = parse(with_properties(json!({"A": written(from)}))).references().unwrap();
    let mut moves = Moves::default();
    moves.rename(references.first().unwrap(), &to.parse().unwrap(), stamp);
    moves
}

fn splice(template: &Template, moves: &Moves) -> String {
    let text = template.splice(moves).unwrap().text().to_owned();
    assert_eq!(template.spliced_size(moves).unwrap(), text.len());
    text
}

#[test]
fn a_reference_is_renamed_in_either_direction_and_nothing_else_changes() {
    let text = |target: &str| {
        let reference = written(target);
        format!(
            "Resources:\r\n  Main:  # {{x}}\r\n    Properties:\r\n      A: '{reference}'\r\n      \
             B: !Sub \"{{${{X}}{reference}{reference}}}\"\r\n      \
             C: '{{{{resolve:ssm:/app/key2:1:1638185826080}}}} {{{{resolve:ssm:/app/key:1}}}}'\r\n      \
             D: '{{{{resolve:ssm-secure:{REAL}}}}} {{{{resolve:ssm:{COPY}2}}}}'"
        )
    };
    let pinned_copy = format!("{COPY}:1:1700000000000");
    for (from, to, stamp) in [
        (REAL, COPY, Stamp::Nothing),
        (COPY, "/app/key", Stamp::Nothing),
        (COPY, "/app/key", Stamp::Pin(NEW_PIN)),
        (&pinned_copy, "/app/key", Stamp::Nothing),
        (&pinned_copy, "/app/key", Stamp::Version(2)),
        (&pinned_copy, "/app/key", Stamp::Pin(NEW_PIN)),
    ] {
        let spliced = splice(&parse(text(from)), &rename(from, to, stamp));
        assert_eq!(spliced, text(&format!("{to}{stamp}")));
    }
}

#[test]
fn a_rename_overrides_a_move_and_other_pins_still_move() {
    let text = |a: &str, b: &str| with_properties(json!({"A": written(a), "B": written(b)}));
    let mut moves = rename(REAL, COPY, Stamp::Nothing);
    for name in ["/app/key", "/other"] {
        moves.insert(&name.parse().unwrap(), PIN, Stamp::Pin(NEW_PIN));
    }
    let template = parse(text("app/key:1:1638185826080", &format!("/other:{PIN}")));
    assert_eq!(splice(&template, &moves), text(COPY, &format!("/other:{NEW_PIN}")).to_string());
}

#[test]
fn a_name_that_is_not_written_in_full_everywhere_is_not_renamed() {
    let built = json!({"Fn::Sub": written("/${App}/key:1:1638185826080")});
    let escaped = |target| {
        let text = with_properties(json!({"A": written(target), "B": written(target)}));
        text.to_string().replacen('/', "\\/", 1)
    };
    for (from, text) in [
        (REAL, with_properties(json!({"A": written(REAL), "B": built})).to_string()),
        (REAL, escaped(REAL)),
        (COPY, escaped(COPY)),
        (COPY, with_properties(json!({"A": {"Fn::Sub": written("/${Copy}")}})).to_string()),
    ] {
        let (template, moves) = (parse(&text), rename(from, "/elsewhere", Stamp::Nothing));
        assert!(matches!(template.splice(&moves), Err(Error::Uneditable(_))), "{text}");
        assert!(matches!(template.spliced_size(&moves), Err(Error::Uneditable(_))), "{text}");
    }
}
