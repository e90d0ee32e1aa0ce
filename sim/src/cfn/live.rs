//! A resource as its read handler reports it, which is not quite as its template declares it.

use serde_json::{Value, json};

use super::resources::{FUNCTION_TYPE, SERVICE_TYPE};
use super::{Resource, Schema, Stack};
use crate::Config;
use crate::account::Account;
use crate::template::{entries, text};

const NUMBERS: [&str; 12] = [
    "ContainerPort",
    "DelaySeconds",
    "DesiredCount",
    "FromPort",
    "MaxSessionDuration",
    "MemorySize",
    "MessageRetentionPeriod",
    "ReservedConcurrentExecutions",
    "RetentionInDays",
    "Timeout",
    "ToPort",
    "VisibilityTimeout",
];
const TEXTS: [&str; 6] =
    ["AllocatedStorage", "Description", "DesiredCapacity", "MaxSize", "MinSize", "Value"];
const DOCUMENTS: [&str; 4] = ["EventPattern", "FilterPolicy", "PolicyDocument", "RedrivePolicy"];
/// Lists whose order means something.
const ORDERED: [&str; 4] = ["Command", "EntryPoint", "KeySchema", "Layers"];

impl Resource {
    /// The value of each property in the schema's primary identifier.
    pub(super) fn identifier(&self, schema: &Schema, config: &Config) -> Vec<String> {
        let mut physical_id = Some(self.physical_id.clone());
        let part = |name: &String| match (self.resource_type.as_str(), self.properties.get(name)) {
            (_, Some(declared)) => text(declared),
            ("AWS::Events::Rule", _) => self.arn(config),
            (SERVICE_TYPE, _) if name == "Cluster" => "default".into(),
            _ => physical_id.take().unwrap_or_else(|| text(&self.attribute(config, name))),
        };
        schema.identifier.iter().map(part).collect()
    }
}

impl Account {
    /// None if the resource has been deleted.
    pub fn live_properties(&self, stack: &Stack, id: &str) -> Option<Value> {
        let resource = stack.deployed.resources.get(id)?;
        let mut live = self.actual_properties(stack, id)?;
        if !live.is_object() {
            live = json!({});
        }
        for (name, value) in entries(&defaults(resource)) {
            if live.get(name).is_none() {
                live[name] = value.clone();
            }
        }
        if let Some(schema) = self.cfn.schema(&resource.resource_type) {
            self.add_names(&mut live, resource, schema);
            schema.write_only.iter().for_each(|pointer| remove(&mut live, pointer));
        }
        add_tags(&mut live, stack, id, resource);
        if resource.resource_type == "AWS::ECS::TaskDefinition" {
            for name in ["Cpu", "Memory"] {
                live.get_mut(name).into_iter().for_each(make_text);
            }
        }
        restyle("", &mut live);
        Some(live)
    }

    fn add_names(&self, live: &mut Value, resource: &Resource, schema: &Schema) {
        for (name, part) in schema.identifier.iter().zip(resource.identifier(schema, &self.config))
        {
            live[name] = part.into();
        }
        if let Some(name) = schema.name_property.as_ref().filter(|name| live.get(name).is_none()) {
            live[name] = resource.physical_id.rsplit(['/', ':']).next().into();
        }
        if schema.document["properties"].get("Arn").is_some() {
            live["Arn"] = resource.arn(&self.config).into();
        }
    }
}

fn defaults(resource: &Resource) -> Value {
    match resource.resource_type.as_str() {
        FUNCTION_TYPE => json!({
            "Architectures": ["x86_64"],
            "Code": {},
            "Description": "",
            "EphemeralStorage": {"Size": 512},
            "FileSystemConfigs": [],
            "LoggingConfig": {
                "LogFormat": "Text",
                "LogGroup": format!("/aws/lambda/{}", resource.physical_id),
            },
            "MemorySize": 128,
            "PackageType": "Zip",
            "RecursiveLoop": "Terminate",
            "RuntimeManagementConfig": {"UpdateRuntimeOn": "Auto"},
            "Tags": [],
            "Timeout": 3,
            "TracingConfig": {"Mode": "PassThrough"},
        }),
        SERVICE_TYPE => json!({
            "DeploymentController": {"Type": "ECS"},
            "DesiredCount": 1,
            "PlacementConstraints": [],
            "SchedulingStrategy": "REPLICA",
        }),
        "AWS::SQS::Queue" => {
            json!({"DelaySeconds": 0, "MessageRetentionPeriod": 345_600, "VisibilityTimeout": 30})
        }
        _ => json!({}),
    }
}

fn add_tags(live: &mut Value, stack: &Stack, id: &str, resource: &Resource) {
    let Some(Value::Array(tags)) = live.get_mut("Tags") else {
        return;
    };
    let mut added: Vec<(&str, &str)> =
        stack.deployed.tags.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    if resource.resource_type != "AWS::SQS::Queue" {
        added.extend([
            ("aws:cloudformation:stack-name", stack.name.as_str()),
            ("aws:cloudformation:stack-id", &stack.id),
            ("aws:cloudformation:logical-id", id),
        ]);
    }
    for (key, value) in added {
        if tags.iter().all(|tag| tag["Key"] != key) {
            tags.push(json!({"Value": value, "Key": key}));
        }
    }
}

fn remove(node: &mut Value, pointer: &[String]) {
    match (node, pointer) {
        (Value::Object(fields), [last]) => drop(fields.shift_remove(last)),
        (Value::Object(fields), [step, rest @ ..]) => {
            fields.get_mut(step).into_iter().for_each(|field| remove(field, rest));
        }
        (Value::Array(items), [_, rest @ ..]) => {
            items.iter_mut().for_each(|item| remove(item, rest));
        }
        _ => {}
    }
}

fn make_text(value: &mut Value) {
    if value.is_number() || value.is_boolean() {
        *value = text(value).into();
    }
}

/// Gives each value the type that its service keeps it in, and each list another order.
fn restyle(name: &str, node: &mut Value) {
    match node {
        Value::Object(variables) if name == "Variables" => {
            variables.values_mut().for_each(make_text)
        }
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| restyle(name, field)),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| restyle("", item));
            if !ORDERED.contains(&name) {
                items.reverse();
            }
        }
        Value::String(written) if NUMBERS.contains(&name) || DOCUMENTS.contains(&name) => {
            if let Ok(parsed) = serde_json::from_str(written) {
                *node = parsed;
            }
        }
        // The evaluator leaves `Fn::Base64` readable.
        Value::String(script) if name == "UserData" => {
            *script = aws_smithy_types::base64::encode(&script);
        }
        _ if TEXTS.contains(&name) => make_text(node),
        _ => {}
    }
}
