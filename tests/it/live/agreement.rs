//! A wrong answer from `agreed` calls a new value the same, or keeps a value that was never
//! deployed. So it may give up, but must never be wrong.

use serde_json::{Value as Node, json};

use super::{A, B, Case, declare, tags};

/// Short, and made of each other's letters and separators, so that they are easy to confuse.
const VALUES: [&str; 6] = ["x", "y", "x-y", "-", "x-", "yx"];

/// Strings in which `/a` may stand beside `/b`, itself, or text that looks like a value.
fn strings() -> Vec<String> {
    let shapes = ["a", "b", "x", "a-b", "b-a", "ab", "a-a", "aa", "x-a", "a-y", "b-a-b", "-a-"];
    let spell = |c| match c {
        'a' => A.to_owned(),
        'b' => B.to_owned(),
        _ => c.to_string(),
    };
    shapes.iter().map(|shape| shape.chars().map(spell).collect()).collect()
}

/// Each way of placing two strings in one resource, as declared and as AWS may give it back.
fn layouts(first: &str, second: &str) -> [(Node, Node); 5] {
    let rule = |port: &str, cidr: &str| json!({"Port": port, "Cidr": cidr});
    let json_text = json!({"Allow": [first, second]}).to_string();
    [
        (json!({"One": first, "Two": second}), json!({"Two": second, "One": first, "More": "y"})),
        (json!({"Ids": [first, second]}), json!({"Ids": [second, first]})),
        (tags(&[(first, second)]), tags(&[("aws:x", "x"), ("x", "y"), (first, second)])),
        (
            json!({"Rules": [rule("x", first), rule(second, "y")]}),
            json!({"Rules": [rule(second, "y"), rule("x", first)]}),
        ),
        (json!({"Policy": json_text}), json!({"Policy": {"Allow": [second, first]}})),
    ]
}

/// What may be known of `/b`.
fn knowing(declared: &Node, b: &str) -> [Case; 3] {
    let case = || declare(declared.clone());
    [case(), case().known("/b", b), case().fingerprinted("/b", b)]
}

#[test]
fn what_is_agreed_on_is_what_was_deployed() {
    let (strings, mut rng) = (strings(), fastrand::Rng::with_seed(1));
    let (mut answered, mut unanswered) = (0, 0);
    for (first, second) in strings.iter().flat_map(|a| strings.iter().map(move |b| (a, b))) {
        for (declared, live) in layouts(first, second).iter().cycle().take(15) {
            let [a, b] = [(); 2].map(|()| rng.choice(VALUES).unwrap());
            let live: Node = live.to_string().replace(A, a).replace(B, b).parse().unwrap();
            for case in knowing(declared, b) {
                match case.agreed(live.clone()) {
                    Some(value) => {
                        assert_eq!(value, a, "{declared} is live as {live}");
                        answered += 1;
                    }
                    None => unanswered += 1,
                }
            }
        }
    }
    assert!(answered > 1000 && unanswered > 1000, "{answered} and {unanswered}");
}

#[test]
fn a_place_that_is_gone_is_not_made_up_for_by_its_neighbour() {
    for (declared, live) in [
        (tags(&[("table", A)]), tags(&[("Table", "x"), ("aws:table", "x")])),
        (tags(&[("table", A)]), tags(&[("table", "x"), ("table", "y")])),
        (json!({"Ids": [A, {"Fn::GetAtt": ["Other", "Arn"]}]}), json!({"Ids": ["x"]})),
        (json!({"Ids": [A, {"Ref": "Hidden"}]}), json!({"Ids": ["x", "y"]})),
        (json!({"Variables": {"key": A}}), json!({"Variables": {"KEY": "x"}})),
        (json!({"Name": A}), json!({"Name": ""})),
        (json!({"Name": A}), json!({"Name": null})),
        (json!({"Name": A}), json!({"Name": ["x", "y"]})),
        (json!({"Name": A}), json!({"Name": {"Name": "x"}})),
    ] {
        assert_eq!(declare(declared.clone()).agreed(live), None, "{declared}");
    }
}

#[test]
fn a_resource_that_does_not_hold_the_reference_agrees_on_nothing() {
    assert_eq!(declare(json!({"Name": B})).agreed(json!({"Name": "x"})), None);
}

#[test]
fn the_text_is_given_exactly_as_it_is_live() {
    for text in [" x ", "X", "arn:aws:sqs:us-east-1:111122223333:x", "x.", "01", "é?"] {
        assert_eq!(declare(json!({"Name": A})).agreed(json!({"Name": text})).unwrap(), text);
    }
}

/// A nested stack's `NoEcho` parameters come back so.
#[test]
fn a_masked_value_is_not_a_value() {
    let case = declare(json!({"Parameters": {"Password": A}}));
    assert_eq!(case.agreed(json!({"Parameters": {"Password": "****"}})), None);
}

#[test]
fn what_aws_adds_to_json_text_is_not_part_of_the_value() {
    let case = declare(json!({"Policy": format!(r#"{{"On":"{A}"}}"#)}));
    let agreed = case.agreed(json!({"Policy": r#"{"On":"x","Sid":"default"}"#}));
    assert!(agreed.as_ref().is_none_or(|value| value == "x"), "{agreed:?}");
}

#[test]
fn a_key_that_is_gone_is_not_read_from_its_declared_twin_in_another_case() {
    let case = declare(json!({"Labels": {"name": A, "Name": "y"}}));
    assert_eq!(case.agreed(json!({"Labels": {"Name": "y"}})), None);
}
