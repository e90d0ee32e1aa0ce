//! The template module by itself, with no account behind it.

mod limits;
mod lost;
mod producer;
mod renaming;
mod tree;
mod yaml;

use serde_json::Value as Node;
use ssm_pin::model::{Revision, Secret, Stack, StackId, StackParameter, Status};
use ssm_pin::template::{Bindings, Deployment, Template, Value};

fn parse(text: impl ToString) -> Template {
    Template::parse(&text.to_string()).unwrap()
}

/// Any other parameter counts as NoEcho.
fn stack(parameters: &[(&str, &str)]) -> Stack {
    let given = |value: &str| StackParameter {
        value: Some(Secret::new(value)),
        resolved: Some(Secret::new(value)),
    };
    Stack {
        id: StackId::parse("arn:aws:cloudformation:us-east-1:111122223333:stack/app/0").unwrap(),
        revision: Revision { status: Status("CREATE_COMPLETE".into()), updated: 0 },
        parameters: parameters.iter().map(|&(key, value)| (key.into(), given(value))).collect(),
        capabilities: Vec::new(),
        tag_keys: Vec::new(),
        exports: Default::default(),
        has_service_role: false,
        has_rollback_triggers: false,
        outputs: Default::default(),
        root: None,
    }
}

pub fn deploy(template: &Template, parameters: &[(&str, &str)]) -> Deployment {
    Deployment::new(template, &Bindings::deployed(template, &stack(parameters))).unwrap()
}

/// A template whose one resource, `Main`, has these properties.
fn with_properties(properties: Node) -> Node {
    serde_json::json!({"Resources": {"Main": {"Type": "AWS::SNS::Topic", "Properties": properties}}})
}

/// A property of `Main`, evaluated.
fn property(template: &Template, name: &str) -> Value {
    deploy(template, &[]).resources["Main"].property(name).unwrap().clone()
}
