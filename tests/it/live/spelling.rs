use serde_json::json;

use super::{A, declare};

#[test]
fn the_live_text_gives_lost_characters_and_confirms_real_question_marks() {
    let case = declare(json!({"Text": "Caf? ? ready?"}));
    let spelled = |live| case.spelling("Caf? ? ready?", json!({"Text": live}));
    assert_eq!(spelled("Café — ready?").unwrap(), "Café — ready?");
    assert_eq!(spelled("Café — steady?"), None);
    assert_eq!(spelled("Cafe — ready?"), None);
}

#[test]
fn variables_and_references_stay_as_written() {
    let text = format!("? ${{Other}} ${{!Kept}} f?r {A} ?ber ${{Hidden}}");
    let case = declare(json!({"Text": {"Fn::Sub": text}}));
    let live = json!({"Text": "€ other-1 ${Kept} für välue über hidden"});
    let expected = format!("€ ${{Other}} ${{!Kept}} für {A} über ${{Hidden}}");
    assert_eq!(case.spelling(&text, live), Some(expected));
}

#[test]
fn a_part_of_a_join_and_a_string_of_code_are_spelled() {
    let case = declare(json!({"Text": {"Fn::Join": ["", ["to ", {"Ref": "Hidden"}, " 5 ?"]]}}));
    assert_eq!(case.spelling(" 5 ?", json!({"Text": "to ann 5 €"})).unwrap(), " 5 €");
    let code = "`${a ? b : c}`";
    assert_eq!(declare(json!({"Text": code})).spelling(code, json!({"Text": code})).unwrap(), code);
}

#[test]
fn places_that_disagree_or_cannot_be_read_settle_nothing() {
    let case = || declare(json!({"One": "5 ?", "Two": "5 ?"}));
    let same = || json!({"One": "5 €", "Two": "5 €"});
    assert_eq!(case().spelling("5 ?", same()).unwrap(), "5 €");
    assert_eq!(case().spelling("5 ?", json!({"One": "5 €", "Two": "5 £"})), None);
    let write_only = case().schema(json!({"writeOnlyProperties": ["/properties/Two"]}));
    assert_eq!(write_only.spelling("5 ?", same()), None);
    assert_eq!(case().spelling("6 ?", same()), None);
}

#[test]
fn a_character_that_may_be_a_parameters_is_not_taken() {
    let text = format!("{A}?${{Hidden}}");
    let case = declare(json!({"Text": {"Fn::Sub": text}}));
    assert_eq!(case.spelling(&text, json!({"Text": "ü€x"})), None);
}
