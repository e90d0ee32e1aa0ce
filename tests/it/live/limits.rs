//! Large input gets the right answer, and input that is too intricate gets the safe one.

use serde_json::{Value as Node, json};

use super::{A, B, declare};

#[test]
fn a_thousand_items_in_reverse_are_paired() {
    let rule = |port: usize| json!({"Port": port, "Protocol": "tcp"});
    let mut declared: Vec<_> = (0..1000).map(rule).collect();
    declared[500]["Note"] = json!(A);
    let mut live: Vec<_> = (0..1000).rev().map(rule).collect();
    live[499]["Note"] = json!("x");
    let case = declare(json!({"Rules": declared}));
    assert_eq!(case.drift(json!({"Rules": live})), "");
    assert_eq!(case.agreed(json!({"Rules": live})).unwrap(), "x");
}

#[test]
fn a_megabyte_of_text_is_searched() {
    let filler = "line\n".repeat(100_000);
    let case = declare(json!({"Text": format!("{filler}{A}{filler}")})).fingerprinted("/a", "x");
    let live = json!({"Text": format!("{filler}x{filler}")});
    assert_eq!(case.drift(live.clone()), "");
    assert_eq!(case.recover(live).unwrap(), "x");
}

#[test]
fn many_wildcards_do_not_backtrack() {
    let case = declare(json!({"Text": format!("{}b{B}", format!("{B}a").repeat(500))}));
    assert_eq!(case.drift(json!({"Text": "a".repeat(5000)})), "Text");
}

#[test]
fn past_the_bound_it_has_drifted_and_no_value_is_found() {
    let case = declare(json!({"Text": format!("{B}{A}{B}")})).fingerprinted("/a", "z");
    let live = json!({"Text": "a".repeat(100_000)});
    assert_eq!(case.drift(live.clone()), "Properties");
    assert_eq!(case.recover(live), None);

    let near_miss = declare(json!({"Text": format!("{B}{}b{B}", "a".repeat(400_000))}));
    assert_eq!(near_miss.drift(json!({"Text": "a".repeat(1_000_000)})), "Properties");

    let many: Node = (0..20_000).map(|_| A).collect();
    let live = json!({"Ids": vec!["x"; 20_000]});
    assert_eq!(declare(json!({"Ids": many})).agreed(live), None);
}
