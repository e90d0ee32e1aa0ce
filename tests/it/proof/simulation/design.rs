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
pub const STAND_IN: &str = "CHANGE_ME_hush";
/// It fits a parameter, but not a function's environment.
pub const TOO_LONG: usize = 4092;
/// The resource that a stack policy, if there is one, protects.
pub const PROTECTED: &str = "R0";
pub const FUNCTION: &str = "AWS::Lambda::Function";

pub fn is_stand_in(value: &str) -> bool {
    value == STAND_IN
}

/// What kind of history a seed tells. Left to chance, most stacks would only ever be held.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mood {
    /// Anything can happen.
    #[default]
    Wild,
    /// Little stands in a repair's way, and parameters are often overwritten after one.
    Smooth,
    /// Several stacks want the same repair and it fails, which is where slow start shows.
    Unlucky,
}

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
    pub has_alarm: bool,
    pub created: i64,
    release: u32,
}

impl Part {
    fn random(index: usize, mood: Mood, rng: &mut Rng) -> Self {
        use {Form::*, Sink::*};
        let version = Version(pick(rng, &[1, 1, 2]));
        let mut form = pick(rng, &[Plain, Plain, Built, version, Typed, Typed]);
        let sinks = [Container, Schedule, Vpc, Image, QueueTag, TableName, Export, Switch];
        let mut sink = match mood {
            Mood::Wild if chance(rng, 65) => pick(rng, &sinks),
            Mood::Smooth if chance(rng, 45) => pick(rng, &[Container, Container, Schedule, Export]),
            _ => Environment,
        };
        // Every stack has a pin, and a condition cannot hold a reference.
        match (index, sink) {
            (0, Switch) => (form, sink) = (Plain, Vpc),
            (0, _) => form = Plain,
            (_, Switch) => form = Typed,
            _ => {}
        }
        let name = if mood == Mood::Unlucky { NAMES[0] } else { pick(rng, &NAMES) };
        Self { id: format!("R{index}"), name, sink, form }
    }

    /// The stack parameter that names its parameter, if it is read that way.
    pub fn source(&self) -> Option<String> {
        (self.form == Form::Typed).then(|| format!("{}Source", self.id))
    }

    pub fn is_stateful(&self) -> bool {
        matches!(self.sink, Sink::QueueTag | Sink::TableName)
    }

    /// Whether the change is to plain configuration, which may go out unasked.
    pub fn is_plain(&self, change: &Change, is_followed: bool) -> bool {
        (self.sink == Sink::Container && is_followed)
            || (change.resource_type == FUNCTION && change.kind == ChangeKind::Modify)
    }

    /// The property that takes the value, if one does.
    pub fn place(&self) -> &'static str {
        match self.sink {
            Sink::Environment => "Environment.Variables.KEY",
            Sink::Container => "ContainerDefinitions.0.Environment.0.Value",
            Sink::Schedule => "ScheduleExpression",
            Sink::Vpc => "VpcId",
            Sink::Image => "LaunchTemplateData.ImageId",
            Sink::QueueTag => "Tags.0.Value",
            Sink::TableName => "TableName",
            Sink::Export | Sink::Switch => "none",
        }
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
            Sink::Container => Some((
                "AWS::ECS::Service",
                json!({"TaskDefinition": {"Ref": id}, "DesiredCount": 2}),
            )),
            Sink::Vpc => Some((FUNCTION, environment(&json!({"Ref": id})))),
            Sink::Image => Some((
                "AWS::AutoScaling::AutoScalingGroup",
                json!({
                    "LaunchTemplate": {"Version": {"Fn::GetAtt": [id, "LatestVersionNumber"]}},
                    "DesiredCapacity": "2",
                }),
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
    pub fn random(stack: String, created: i64, mood: Mood, rng: &mut Rng) -> Self {
        let count = if mood == Mood::Unlucky { 1 } else { rng.usize(1..=3) };
        let parts = (0..count).map(|index| Part::random(index, mood, rng)).collect();
        let mut hinders = |percent| mood == Mood::Wild && chance(rng, percent);
        Self {
            parts,
            has_role: !hinders(25),
            has_policy: hinders(15),
            is_managed: hinders(5),
            has_alarm: hinders(6),
            is_nested: chance(rng, 5),
            is_imported: chance(rng, 60),
            has_accent: chance(rng, 4),
            release: 0,
            stack,
            created,
        }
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
        if self.has_alarm {
            deploy =
                deploy.rollback_trigger("arn:aws:cloudwatch:us-east-1:123456789012:alarm:Errors");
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
