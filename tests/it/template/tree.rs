//! A template's tree is the same whatever its format and the length of its mappings.

use serde_json::json;
use ssm_pin::template::{Template, Value};

use super::{parse, property, with_properties};

/// The same text as JSON, and as YAML.
fn in_both_formats(json: &str) -> [Template; 2] {
    [parse(json), parse(format!("---\n{json}"))]
}

#[test]
fn a_repeated_key_has_its_last_value_in_a_mapping_of_any_length() {
    for length in [1, 15, 16, 17, 1000] {
        let entries: String = (0..length).map(|n| format!(r#""k{n}": "v{n}", "#)).collect();
        let text = format!(
            r#"{{"Mappings": {{"M": {{"a": {{{entries}"k0": "again"}}}}}},
                "Resources": {{"Main": {{"Properties": {{
                    "Repeated": {{"Fn::FindInMap": ["M", "a", "k0"]}},
                    "Last": {{"Fn::FindInMap": ["M", "a", "k{}"]}},
                    "Absent": {{"Fn::FindInMap": ["M", "a", "k"]}}}}}}}}}}"#,
            length - 1
        );
        let last = if length == 1 { "again".into() } else { format!("v{}", length - 1) };
        for template in in_both_formats(&text) {
            assert_eq!(property(&template, "Repeated").as_text(), Some("again"));
            assert_eq!(property(&template, "Last").as_text(), Some(last.as_str()));
            assert!(matches!(property(&template, "Absent"), Value::Call(..)));
        }
    }
}

#[test]
fn numbers_and_booleans_are_text() {
    let text = with_properties(json!({"A": [3, -3, 0.5, u64::MAX, true]})).to_string();
    let expected = ["3", "-3", "0.5", "18446744073709551615", "true"];
    for template in in_both_formats(&text) {
        let texts = expected.map(|text| Value::Text(text.into()));
        assert!(property(&template, "A") == Value::List(texts.into()));
    }
}

#[test]
fn a_marker_is_not_put_under_another_key_of_the_same_name() {
    let text =
        r#"{"Mappings": {"Main": {"Metadata": {}}}, "Resources": {"Main": {"Metadata": {}}}}"#;
    let expected = r#"{"Mappings": {"Main": {"Metadata": {}}}, "Resources": {"Main": {"Metadata": {"SsmPinRepair": "r1"}}}}"#;
    for template in in_both_formats(text) {
        assert!(template.mark("Main", "r1").unwrap().text().ends_with(expected));
    }
}
