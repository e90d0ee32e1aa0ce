//! The simulation's stacks. Each part reads one parameter into one resource, so that whatever
//! changes has exactly one cause.

use aws_sim::{Change, ChangeKind, Deploy};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::proof::seeds::{chance, pick};
use crate::proof::spelling::spell;
use crate::support::templates::ROLE;

pub const NAMES: [&str; 3] = ["/prod/a", "/prod/b", "/prod/c"];
/// Few, so that a parameter often comes back with the value it had.
pub const VALUES: [&str; 3] = ["hush-0", "hush-1", "hush-2"];
/// The resource that a stack policy, if there is one, protects.
pub const PROTECTED: &str = "R0";
pub const FUNCTION: &str = "AWS::Lambda::Function";

/// How a part names its parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain,
    Built,
    Version(u64),
    Typed,
}

/// Where its value goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sink {
    Environment,
    Container,
    Schedule,
    Vpc,
    Image,
    QueueTag,
    TableName,
    Export,
    /// Decides whether the resource exists.
    Switch,
}

#[derive(Clone, Debug)]
pub struct Part {
    /// The resource or Output. One that takes an attribute of it has `Next` added.
    pub id: String,
    pub sink: Sink,
    pub name: &'static str,
    form: Form,
}

#[derive(Clone, Debug)]
pub struct Design {
    pub stack: String,
    pub parts: Vec<Part>,
    pub has_role: bool,
    pub has_policy: bool,
    pub is_managed: bool,
    pub is_nested: bool,
    pub is_imported: bool,
    pub has_accent: bool,
    pub created: i64,
    release: u32,
}

impl Part {
    fn random(index: usize, rng: &mut Rng) -> Self {
        use {Form::*, Sink::*};
        let version = Version(pick(rng, &[1, 1, 2]));
        let mut form = pick(rng, &[Plain, Plain, Built, version, Typed, Typed]);
        let sinks = [Container, Schedule, Vpc, Image, QueueTag, TableName, Export, Switch];
        let mut sink = match chance(rng, 40) {
            true => Environment,
            false => pick(rng, &sinks),
        };
        // Every stack has a pin, and a condition cannot hold a reference.
        match (index, sink) {
            (0, Switch) => (form, sink) = (Plain, Vpc),
            (0, _) => form = Plain,
            (_, Switch) => form = Typed,
            _ => {}
        }
        Self { id: format!("R{index}"), name: pick(rng, &NAMES), sink, form }
    }

    /// The stack parameter that names its parameter, if it is read that way.
    pub fn source(&self) -> Option<String> {
        (self.form == Form::Typed).then(|| format!("{}Source", self.id))
    }

    pub fn is_stateful(&self) -> bool {
        matches!(self.sink, Sink::QueueTag | Sink::TableName)
    }

    /// Whether the change is to plain configuration, which may go out unasked.
    pub fn is_plain(&self, change: &Change) -> bool {
        self.sink == Sink::Environment
            || (change.resource_type == FUNCTION && change.kind == ChangeKind::Modify)
    }

    fn write(&self, stack: &str, tree: &mut Value) {
        let (id, name) = (&self.id, self.name);
        let value = match self.form {
            Form::Plain => json!(format!("{{{{resolve:ssm:{name}}}}}")),
            Form::Version(version) => json!(format!("{{{{resolve:ssm:{name}:{version}}}}}")),
            Form::Built => {
                let name = name.replace("prod", "${Stage}");
                json!({"Fn::Sub": format!("{{{{resolve:ssm:{name}}}}}")})
            }
            Form::Typed => json!({"Ref": self.source()}),
        };
        if let Some(source) = self.source() {
            tree["Parameters"][source] = json!({"Type": "AWS::SSM::Parameter::Value<String>"});
        }
        let environment = |value: &Value| json!({"Environment": {"Variables": {"KEY": value}}});
        let next = match self.sink {
            Sink::Container => Some(("AWS::ECS::Service", json!({"TaskDefinition": {"Ref": id}}))),
            Sink::Vpc => Some((FUNCTION, environment(&json!({"Ref": id})))),
            Sink::Image => Some((
                "AWS::AutoScaling::AutoScalingGroup",
                json!({"LaunchTemplate": {"Version": {"Fn::GetAtt": [id, "LatestVersionNumber"]}}}),
            )),
            _ => None,
        };
        let (kind, properties) = match self.sink {
            Sink::Environment => (FUNCTION, environment(&value)),
            Sink::Container => (
                "AWS::ECS::TaskDefinition",
                json!({"ContainerDefinitions": [{"Environment": [{"Name": "K", "Value": value}]}]}),
            ),
            Sink::Schedule => ("AWS::Events::Rule", json!({"ScheduleExpression": value})),
            Sink::Vpc => ("AWS::EC2::SecurityGroup", json!({"VpcId": value})),
            Sink::Image => {
                ("AWS::EC2::LaunchTemplate", json!({"LaunchTemplateData": {"ImageId": value}}))
            }
            Sink::QueueTag => {
                ("AWS::SQS::Queue", json!({"Tags": [{"Key": "team", "Value": value}]}))
            }
            Sink::TableName => ("AWS::DynamoDB::Table", json!({"TableName": value})),
            Sink::Export => {
                let export = json!({"Name": format!("{stack}-{id}")});
                tree["Outputs"][id] = json!({"Value": value, "Export": export});
                return;
            }
            Sink::Switch => {
                tree["Conditions"][id] = json!({"Fn::Equals": [value, VALUES[0]]});
                tree["Resources"][id] = json!({"Type": "AWS::SNS::Topic", "Condition": id});
                return;
            }
        };
        tree["Resources"][id] = json!({"Type": kind, "Properties": properties});
        if let Some((kind, properties)) = next {
            tree["Resources"][format!("{id}Next")] =
                json!({"Type": kind, "Properties": properties});
        }
    }
}

impl Design {
    pub fn random(stack: String, created: i64, rng: &mut Rng) -> Self {
        Self {
            parts: (0..rng.usize(1..=3)).map(|index| Part::random(index, rng)).collect(),
            has_role: chance(rng, 80),
            has_policy: chance(rng, 15),
            is_managed: chance(rng, 4),
            is_nested: chance(rng, 5),
            is_imported: chance(rng, 60),
            has_accent: chance(rng, 4),
            release: 0,
            stack,
            created,
        }
    }

    /// The part behind a resource or Output.
    pub fn part(&self, id: &str) -> Option<&Part> {
        self.parts.iter().find(|part| id.starts_with(&part.id))
    }

    /// A deploy of new code, whose number shows in the template.
    pub fn next_release(&mut self, rng: &mut Rng) -> Deploy {
        self.release += 1;
        let mut tree = json!({
            "Parameters": {
                "Stage": {"Type": "String", "Default": "dev"},
                "Password": {"Type": "String", "Default": "none", "NoEcho": "true"},
            },
            "Resources": {"Main": {"Type": FUNCTION, "Properties": {
                "Code": {"S3Key": format!("release-{}.zip", self.release)},
                "Description": if self.has_accent { "café" } else { "tea" },
                "Environment": {"Variables": {"PASSWORD": {"Ref": "Password"}}},
            }}},
        });
        for part in &self.parts {
            part.write(&self.stack, &mut tree);
        }
        let mut deploy = Deploy::new(&self.stack, spell(&tree, rng))
            .parameter("Stage", "prod")
            .parameter("Password", "hush-password")
            .tag("team", "payments");
        for part in &self.parts {
            if let Some(source) = part.source() {
                deploy = deploy.parameter(&source, part.name);
            }
        }
        if self.has_role {
            deploy = deploy.role(ROLE);
        }
        if self.is_managed {
            deploy = deploy.tag("elasticbeanstalk:environment-name", "web");
        }
        deploy
    }
}

pub fn policy() -> Value {
    let protected = format!("LogicalResourceId/{PROTECTED}");
    json!({"Statement": [
        {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": protected},
    ]})
}
