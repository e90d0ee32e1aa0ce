//! The live module by itself: one declaration beside one reply from Cloud Control.

mod agreement;
mod drift;
mod identifier;
mod limits;
mod spelling;
mod values;

use std::collections::BTreeMap;

use serde_json::{Value as Node, json};
use ssm_pin::live::{Deployed, Expected, Resource};
use ssm_pin::model::{Properties, Reference, Schema, Secret};
use ssm_pin::template::{Deployment, Template};

const FUNCTION: &str = "AWS::Lambda::Function";
const A: &str = "{{resolve:ssm:/a}}";
const B: &str = "{{resolve:ssm:/b}}";

fn reference(name: &str) -> Reference {
    Reference { name: name.parse().unwrap(), secure: false, version: None, time: None }
}

/// `Hidden` is NoEcho, so `Undecided` cannot be decided. `Typed` was read from Parameter Store.
fn deploy(resource: &Node, output: &Node) -> Deployment {
    let template = json!({
        "Parameters": {
            "Hidden": {"Type": "String", "NoEcho": true},
            "Typed": {"Type": "AWS::SSM::Parameter::Value<String>"},
        },
        "Conditions": {"Undecided": {"Fn::Equals": [{"Ref": "Hidden"}, "yes"]}},
        "Resources": {"Main": resource},
        "Outputs": {"Main": output},
    });
    let template = Template::parse(&template.to_string()).unwrap();
    crate::template::deploy(&template, &[("Typed", "typed")])
}

/// A resource and what is known of its last deploy. `Other` has the physical ID `other-1`.
#[derive(Default)]
struct Case {
    resource: Node,
    schema: Schema,
    values: BTreeMap<Reference, Secret>,
    fingerprints: BTreeMap<Reference, String>,
}

impl Deployed for Case {
    fn value(&self, reference: &Reference) -> Expected<'_> {
        match (self.values.get(reference), self.fingerprints.get(reference)) {
            (Some(value), _) => Expected::Value(value),
            (None, Some(value)) => Expected::Recognised(Box::new(move |text| text == value)),
            (None, None) => Expected::Unknown,
        }
    }

    fn physical_id(&self, logical_id: &str) -> Option<&str> {
        (logical_id == "Other").then_some("other-1")
    }
}

fn declare(properties: Node) -> Case {
    declare_a("AWS::Some::Thing", properties)
}

fn declare_a(kind: &str, properties: Node) -> Case {
    Case { resource: json!({"Type": kind, "Properties": properties}), ..Case::default() }
}

impl Case {
    fn schema(self, schema: Node) -> Self {
        Self { schema: serde_json::from_value(schema).unwrap(), ..self }
    }

    fn known(mut self, name: &str, value: &str) -> Self {
        self.values.insert(reference(name), Secret::new(value));
        self
    }

    fn fingerprinted(mut self, name: &str, value: &str) -> Self {
        self.fingerprints.insert(reference(name), value.into());
        self
    }

    fn ask<T>(&self, live: Node, question: impl FnOnce(Resource) -> T) -> T {
        question(Resource {
            unit: &deploy(&self.resource, &json!({})).resources["Main"],
            schema: &self.schema,
            properties: &Properties::parse(&live.to_string()).unwrap(),
            deployed: self,
        })
    }

    /// The paths, with a space between them.
    fn drift(&self, live: Node) -> String {
        let paths = self.ask(live, |resource| resource.drift());
        paths.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    }

    fn recover(&self, live: Node) -> Option<String> {
        self.ask(live, |resource| resource.recover(&reference("/a"))).map(exposed)
    }

    fn agreed(&self, live: Node) -> Option<String> {
        self.ask(live, |resource| resource.agreed(&reference("/a"))).map(exposed)
    }

    fn spelling(&self, text: &str, live: Node) -> Option<String> {
        self.ask(live, |resource| resource.spelling(text))
    }
}

fn exposed(value: Secret) -> String {
    value.expose().to_owned()
}

fn variables(variables: Node) -> Node {
    json!({"Environment": {"Variables": variables}})
}

fn tags(tags: &[(&str, &str)]) -> Node {
    let tags: Node = tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
    json!({"Tags": tags})
}

#[test]
fn live_properties_are_an_object_that_is_never_printed() {
    let properties = Properties::parse(r#"{"Password": "hunter2"}"#).unwrap();
    assert_eq!(format!("{properties:?}"), "<properties>");
    assert!(properties.weight() > Properties::parse("{}").unwrap().weight());
    assert!(Properties::parse("[]").is_none() && Properties::parse("{").is_none());
}
