//! Reading a deployed value back, with a fingerprint and without.

use serde_json::json;
use ssm_pin::live::agreed_in_output;
use ssm_pin::model::Secret;

use super::{A, B, Case, declare, deploy, exposed, reference, tags};

#[test]
fn a_fingerprint_finds_its_value_however_aws_gives_it_back() {
    let unknown_neighbours = json!({"Fn::Sub": format!("${{Hidden}}{A}${{Other.Arn}}")});
    for (value, declared, live) in [
        ("p@ss", json!(format!("smtp://{A}@mail")), json!("smtp://p@ss@mail")),
        ("30", json!(A), json!(30)),
        ("jobs", json!(A), json!("arn:aws:sqs:us-east-1:111122223333:jobs")),
        ("http", json!(A), json!("HTTP")),
        ("a,b", json!({"Fn::Split": [",", A]}), json!(["b", "a"])),
        ("mid", unknown_neighbours, json!("leftmidright")),
        ("x/y", json!({"Inner": format!("in {A}")}), json!(r#"{"inner": "in x\/y"}"#)),
        ("db", json!(format!("host={A};port=1")), json!("edited;host=db;port=2")),
    ] {
        let case = declare(json!({"It": declared})).fingerprinted("/a", value);
        assert_eq!(case.recover(json!({"It": live})).as_deref(), Some(value));
    }
}

#[test]
fn nothing_is_recovered_without_a_match() {
    let case = || declare(json!({"It": A}));
    assert_eq!(case().fingerprinted("/a", "old").recover(json!({"It": "edited"})), None);
    assert_eq!(case().recover(json!({"It": "old"})), None);
}

#[test]
fn every_place_must_agree() {
    let case = declare(json!({"Name": A, "Text": format!("for {A} only")}));
    assert_eq!(case.agreed(json!({"Name": "x", "Text": "for x only"})).unwrap(), "x");
    assert_eq!(case.agreed(json!({"Name": "x", "Text": "for y only"})), None);
    assert_eq!(case.agreed(json!({"Name": "x", "Text": "edited"})), None);
    assert_eq!(case.agreed(json!({"Name": "x"})), None);
}

#[test]
fn one_place_that_cannot_be_read_spoils_the_rest() {
    let live = || json!({"Name": "x", "Also": "x"});
    let beside = |also| declare(json!({"Name": A, "Also": also}));
    assert_eq!(beside(json!(A)).agreed(live()).unwrap(), "x");
    for also in [json!({"Fn::Base64": A}), json!({"Fn::If": ["Undecided", A, A]}), json!({A: 1})] {
        assert_eq!(beside(also).agreed(live()), None);
    }
    let write_only = beside(json!(A)).schema(json!({"writeOnlyProperties": ["/properties/Also"]}));
    assert_eq!(write_only.agreed(live()), None);
    let mut in_metadata = beside(json!(A));
    in_metadata.resource["Metadata"] = json!({"Note": A});
    assert_eq!(in_metadata.agreed(live()), None);
}

#[test]
fn a_string_must_split_in_only_one_way() {
    let case = || declare(json!({"It": format!("{A}-{B}")}));
    assert_eq!(case().agreed(json!({"It": "x-y"})).unwrap(), "x");
    assert_eq!(case().agreed(json!({"It": "x-y-z"})), None);
    assert_eq!(case().known("/b", "z").agreed(json!({"It": "x-y-z"})).unwrap(), "x-y");
    let touching = declare(json!({"It": {"Fn::Sub": format!("{A}${{Hidden}}")}}));
    assert_eq!(touching.agreed(json!({"It": "xy"})), None);
}

#[test]
fn a_list_item_must_be_told_from_the_others() {
    let named = declare(tags(&[("a", A), ("b", B)]));
    assert_eq!(named.agreed(tags(&[("aws:x", "z"), ("b", "y"), ("a", "x")])).unwrap(), "x");
    let beside_a_literal = declare(json!({"Ids": [A, "y"]}));
    assert_eq!(beside_a_literal.agreed(json!({"Ids": ["y", "x"]})).unwrap(), "x");
    assert_eq!(beside_a_literal.agreed(json!({"Ids": ["x"]})), None);
    assert_eq!(beside_a_literal.agreed(json!({"Ids": ["x", "y", "z"]})), None);
    assert_eq!(declare(json!({"Ids": [A, B]})).agreed(json!({"Ids": ["x", "y"]})), None);
    let maybe = json!({"Fn::If": ["Undecided", "y", {"Ref": "AWS::NoValue"}]});
    assert_eq!(declare(json!({"Ids": [A, maybe]})).agreed(json!({"Ids": ["y"]})), None);
}

#[test]
fn a_value_inside_json_text_is_read_unless_it_may_have_been_escaped() {
    let case = declare(json!({"Policy": format!(r#"{{"On": "{A}"}}"#)}));
    assert_eq!(case.agreed(json!({"Policy": {"On": "x"}})).unwrap(), "x");
    assert_eq!(case.agreed(json!({"Policy": {"On": "x\"y"}})), None);
}

#[test]
fn an_outputs_text_gives_its_value_unless_a_character_may_be_lost() {
    let read = |output, text| {
        let unit = &deploy(&json!({"Type": "AWS::SNS::Topic"}), &output).outputs["Main"];
        agreed_in_output(unit, &Secret::new(text), &reference("/a"), &Case::default()).map(exposed)
    };
    let url = json!({"Value": format!("https://{A}/?q")});
    assert_eq!(read(url.clone(), "https://host/?q").unwrap(), "host");
    assert_eq!(read(url, "https://h?st/?q"), None);
    assert_eq!(read(json!({"Value": A, "Export": {"Name": A}}), "host"), None);
}
