//! Templates that CloudFormation takes are within the limits, and hostile ones are not.

use serde_json::{Value as Node, json};
use ssm_pin::template::{Bindings, Deployment, Error, Template, Value};

use super::{deploy, parse, stack, with_properties};

const RESOURCES: usize = 500;

/// As many resources as a stack can have, each with four of `value`.
fn repeating(value: impl Fn(usize) -> Node, mut sections: Node) -> Template {
    for n in 0..RESOURCES {
        let properties = json!({"A": value(n), "B": value(n), "C": value(n), "D": value(n)});
        sections["Resources"][format!("R{n}")] = json!({"Properties": properties});
    }
    sections["Parameters"] = json!({
        "List": {"Type": "CommaDelimitedList"},
        "Text": {"Type": "String"},
        "Hidden": {"Type": "AWS::SSM::Parameter::Value<String>"},
    });
    parse(sections)
}

fn last(deployment: &Deployment) -> &Value {
    deployment.resources["R499"].property("D").unwrap()
}

/// `C0` is `first`, and each later one is made from the one before.
fn conditions(count: usize, first: Node, next: impl Fn(Node) -> Node) -> Node {
    let mut conditions = json!({"C0": first});
    for n in 1..count {
        conditions[format!("C{n}")] = next(json!({"Condition": format!("C{}", n - 1)}));
    }
    json!({"Conditions": conditions})
}

#[test]
fn every_resource_can_pick_from_one_long_list() {
    let items: Vec<_> = (0..1000).map(|n| n.to_string()).collect();
    let text = items.join(",");
    let parameters = [("List", text.as_str()), ("Text", text.as_str())];
    let mappings = json!({"Mappings": {"M": {"a": {"list": items, "text": text}}}});
    for list in [
        json!({"Ref": "List"}),
        json!({"Fn::Split": [",", {"Ref": "Text"}]}),
        json!({"Fn::Split": [",", {"Fn::Join": [",", {"Ref": "List"}]}]}),
        json!({"Fn::FindInMap": ["M", "a", "list"]}),
        json!({"Fn::Split": [",", {"Fn::FindInMap": ["M", "a", "text"]}]}),
    ] {
        let template = repeating(|n| json!({"Fn::Select": [n, list]}), mappings.clone());
        assert_eq!(last(&deploy(&template, &parameters)).as_text(), Some("499"), "{list}");
    }

    let unknown = json!({"Fn::Select": [{"Ref": "Hidden"}, {"Ref": "List"}]});
    let template = repeating(|_| unknown.clone(), json!({}));
    let deployment = deploy(&template, &parameters);
    assert!(last(&deployment) != last(&deploy(&template, &[("List", "other")])));
}

#[test]
fn a_chain_of_conditions_can_be_any_length() {
    let chain = conditions(5000, json!({"Fn::Equals": ["a", "a"]}), |c| json!({"Fn::Not": [c]}));
    let template = repeating(|n| json!({"Fn::If": [format!("C{}", 4999 - n), "y", "n"]}), chain);
    assert_eq!(last(&deploy(&template, &[])).as_text(), Some("y"));
}

#[test]
fn a_shared_undecidable_condition_keeps_what_it_reads_and_shows_a_change() {
    let first = json!({"Fn::Equals": [{"Ref": "Hidden"}, "{{resolve:ssm:/key}}"]});
    let diamonds = conditions(200, first, |c| json!({"Fn::Or": [c, {"Fn::Not": [c]}]}));
    let template = repeating(|_| json!({"Fn::If": ["C199", "y", "n"]}), diamonds);
    let before = deploy(&template, &[]);
    let unit = &before.resources["R499"];
    assert!(unit.reads.contains("Hidden"));
    assert_eq!(unit.references().count(), 4);
    assert!(last(&before) == last(&deploy(&template, &[("Text", "unrelated")])));

    let mut bindings = Bindings::deployed(&template, &stack(&[]));
    bindings.change("Hidden", None);
    assert!(last(&before) != last(&Deployment::new(&template, &bindings).unwrap()));
}

#[test]
fn a_lookup_that_cannot_be_followed_reads_only_the_references_it_could_reach() {
    let mut mappings = json!({});
    for n in 0..60 {
        mappings["M"][format!("stage{}", n % 2)][format!("key{}", n / 2)] =
            format!("{{{{resolve:ssm:/key{n}}}}}").into();
    }
    let lookup = json!({"Fn::FindInMap": ["M", {"Ref": "Hidden"}, "key3"]});
    let deployment = deploy(&repeating(|_| lookup.clone(), json!({"Mappings": mappings})), &[]);
    let names = deployment.resources["R0"].references().map(|read| read.name.as_str());
    assert_eq!(names.collect::<Vec<_>>(), ["/key6", "/key7"].repeat(4));
}

#[test]
fn copying_is_limited_even_if_little_is_kept() {
    let megabytes = (0..5).fold(
        json!("x".repeat(4000)),
        |inner, _| json!({"Fn::Sub": ["${a}${a}${a}${a}", {"a": inner}]}),
    );
    let mappings = json!({"Mappings": {"M": {"a": {"b": megabytes}}}});
    let discarded = json!({"Fn::Select": [0, ["small", {"Fn::FindInMap": ["M", "a", "b"]}]]});
    let template = repeating(|_| discarded.clone(), mappings);
    let deployed = Deployment::new(&template, &Bindings::deployed(&template, &stack(&[])));
    assert!(matches!(deployed, Err(Error::Expands)));
}

#[test]
fn weight_follows_what_is_held_and_not_only_the_text() {
    let weights = |value: Node| {
        let template = parse(with_properties(json!({"A": value})));
        let weights = [template.weight(), deploy(&template, &[]).weight()];
        weights.map(|weight| weight / template.text().len())
    };
    assert_eq!(weights("x".repeat(100_000).into()), [2, 1]);
    let dense = weights(vec![json!({"Key": "a", "Value": "b"}); 5000].into());
    assert!(dense.iter().all(|ratio| (7..20).contains(ratio)), "{dense:?}");
}
