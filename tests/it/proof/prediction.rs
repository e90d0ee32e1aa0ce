//! For generated templates, the plan covers what the simulator does when every hold is waived.

use std::sync::Arc;

use aws_sim::{ChangeKind, Config, Deploy, Dialect, Put, Sim, Update};
use fastrand::Rng;
use serde_json::{Value, json};
use ssm_pin::aws::Share;
use ssm_pin::model::{Action, Code, Entry, Outcome};
use ssm_pin::plan::Policy;
use ssm_pin::reconcile::{Cause, Engine, Goal, Request, Target};
use strum::IntoEnumIterator;

use super::is_error;
use super::seeds::{self, Totals, chance, paused, pick};
use super::spelling::spell;
use crate::support::{BUCKET, World, connect};

/// Each is a value, a key of the mapping, and the end of a parameter's name.
const WORDS: [&str; 3] = ["a", "b", "c"];
/// The parameters behind the typed stack parameters.
const SOURCES: [&str; 3] = ["typed", "masked", "list"];

/// The only errors that a repair may end in, and only if CloudFormation pins built names. Each is
/// about a pin that ssm-pin cannot move.
const BUILT_PIN_ERRORS: [&str; 2] = [
    "the name that the template builds with it has a pin that does not fit",
    "from a masked value, or in a branch that is not deployed",
];

/// A type, some of its properties, and some of its attributes.
const TYPES: &[(&str, &str, &str)] = &[
    ("AWS::Lambda::Function", "Environment.Variables.A Description Role PackageType", "Arn"),
    ("AWS::Lambda::Version", "FunctionName Description", "Version"),
    ("AWS::EC2::LaunchTemplate", "LaunchTemplateData.ImageId", "LatestVersionNumber"),
    ("AWS::EC2::Instance", "ImageId UserData Monitoring", "PublicIp PrivateIp"),
    ("AWS::EC2::SecurityGroup", "VpcId Tags.0.Value", "GroupId VpcId"),
    ("AWS::SQS::Queue", "DelaySeconds FifoQueue", "Arn QueueName"),
    ("AWS::SNS::Topic", "DisplayName FifoTopic", "TopicArn DisplayName"),
    ("AWS::ECS::TaskDefinition", "ContainerDefinitions.0.Environment.0.Value Cpu", "Arn"),
    ("AWS::ECS::Service", "TaskDefinition Cluster", "Name"),
    ("AWS::CodeBuild::Project", "Environment.EnvironmentVariables.0.Value Source", "Arn"),
    ("Custom::Thing", "Input", "Result"),
];

struct Generator {
    rng: Rng,
    /// The resources so far that always exist, and their attributes.
    resources: Vec<(String, &'static str)>,
}

impl Generator {
    fn reference(&mut self) -> Value {
        let (word, version) = (self.pick(&WORDS), self.pick(&["", "", "", ":1"]));
        format!("{{{{resolve:ssm:/p/{word}{version}}}}}").into()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    fn one_of(&mut self, words: &'static str) -> &'static str {
        self.pick(&Vec::from_iter(words.split(' ')))
    }

    /// Evaluates to one of [`WORDS`] before any resource exists.
    fn word(&mut self) -> Value {
        match self.rng.u8(..7) {
            0 => self.pick(&WORDS).into(),
            1 => json!({"Fn::Select": [self.rng.u8(..2), {"Ref": "List"}]}),
            _ => json!({"Ref": self.one_of("Plain Plain Masked Typed Typed MaskedTyped")}),
        }
    }

    fn test(&mut self, earlier: usize, depth: u8) -> Value {
        match self.rng.u8(..if depth == 0 { 3 } else { 6 }) {
            0 if earlier > 0 => json!({"Condition": format!("C{}", self.rng.usize(..earlier))}),
            0..3 => json!({"Fn::Equals": [self.word(), self.pick(&WORDS)]}),
            3 => json!({"Fn::Not": [self.test(earlier, depth - 1)]}),
            _ => {
                let operands = [(); 2].map(|()| self.test(earlier, depth - 1));
                json!({self.one_of("Fn::And Fn::Or"): operands})
            }
        }
    }

    fn condition(&mut self) -> &'static str {
        self.one_of("C0 C1 C2")
    }

    fn attribute(&mut self) -> Value {
        let Some((id, attributes)) = self.rng.choice(&self.resources).cloned() else {
            return self.reference();
        };
        let attribute = self.one_of(attributes);
        match self.rng.u8(..3) {
            0 => json!({"Ref": id}),
            1 => json!({"Fn::GetAtt": [id, attribute]}),
            _ => json!({"Fn::Sub": format!("${{{id}.{attribute}}}-${{!kept}}")}),
        }
    }

    fn text(&mut self, depth: u8) -> Value {
        let inner = |this: &mut Self| this.text(depth - 1);
        match self.rng.u8(..if depth == 0 { 11 } else { 17 }) {
            0 | 1 => self.reference(),
            2..6 => self.attribute(),
            6 | 7 => self.word(),
            8 => json!({"Fn::FindInMap": ["Map", self.word(), "Key"]}),
            9 => json!({"Fn::Sub": ["{{resolve:ssm:/p/${End}}}", {"End": self.word()}]}),
            10 => json!({"Fn::Join": ["", ["{{resolve:ssm:/p/", self.word(), "}}"]]}),
            11 | 12 => json!({"Fn::If": [self.condition(), inner(self), inner(self)]}),
            13 => json!({"Fn::Sub": ["${A}/${Typed}", {"A": inner(self), "B": inner(self)}]}),
            14 => json!({"Fn::Join": ["-", [inner(self), inner(self)]]}),
            15 => json!({"Fn::Select": [self.rng.u8(..2), [inner(self), inner(self)]]}),
            _ => json!({"Fn::Base64": inner(self)}),
        }
    }

    /// A value for the place at these steps. A condition may cut in at any of them.
    fn nested(&mut self, steps: &[&str]) -> Value {
        let value = match steps {
            [] => self.text(2),
            ["0", rest @ ..] => json!([self.nested(rest)]),
            [key, rest @ ..] => json!({*key: self.nested(rest)}),
        };
        match chance(&mut self.rng, 8) {
            true => json!({"Fn::If": [self.condition(), value, {"Ref": "AWS::NoValue"}]}),
            false => value,
        }
    }

    fn template(&mut self) -> Value {
        let typed = "AWS::SSM::Parameter::Value<String>";
        let mut tree = json!({
            "Parameters": {
                "Plain": {"Type": "String", "Default": "a"},
                "Masked": {"Type": "String", "Default": "a", "NoEcho": "true"},
                "Typed": {"Type": typed, "Default": "/p/typed"},
                "MaskedTyped": {"Type": typed, "Default": "/p/masked", "NoEcho": "true"},
                "List": {"Type": "AWS::SSM::Parameter::Value<List<String>>", "Default": "/p/list"},
            },
            "Mappings": {"Map": {
                "a": {"Key": self.reference()}, "b": {"Key": "x"}, "c": {"Key": self.reference()},
            }},
            "Resources": {"Main": {
                "Type": "AWS::Lambda::Function",
                "Properties": {"Description": "{{resolve:ssm:/p/a}}"},
            }},
        });
        for index in 0..3 {
            tree["Conditions"][format!("C{index}")] = self.test(index, 2);
        }
        for index in 0..self.rng.u8(2..7) {
            let (id, (kind, places, attributes)) = (format!("R{index}"), self.pick(TYPES));
            let resource = &mut tree["Resources"][&id];
            resource["Type"] = kind.into();
            for _ in 0..self.rng.u8(1..3) {
                let steps: Vec<_> = self.one_of(places).split('.').collect();
                resource["Properties"][steps[0]] = self.nested(&steps[1..]);
            }
            match chance(&mut self.rng, 20) {
                true => resource["Condition"] = self.condition().into(),
                false => self.resources.push((id, attributes)),
            }
        }
        tree["Outputs"]["Always"] = json!({"Value": self.text(1)});
        tree["Outputs"]["Maybe"] = json!({"Condition": self.condition(), "Value": self.text(1)});
        tree
    }

    fn value(&mut self, name: &str) -> String {
        let words = [self.pick(&WORDS), self.pick(&WORDS)];
        words[..if name == "list" { 2 } else { 1 }].join(",")
    }
}

#[test]
fn the_predicted_changes_cover_the_real_ones() {
    let expected = ["Add", "Delete", "Modify", "Replace", "Outputs", "left alone"];
    seeds::check(300, &expected, |seed, totals| paused(predict(seed, totals)));
}

async fn predict(seed: u64, totals: &mut Totals) -> Result<(), String> {
    let mut generator = Generator { rng: Rng::with_seed(seed), resources: Vec::new() };
    let dialect = Dialect {
        // No prediction covers a change that no value causes.
        new_pin_updates_resource: false,
        ..Dialect::from_wide_bits(generator.rng.u16(..) & generator.rng.u16(..))
    };
    let sim = Sim::with(Config { seed, dialect, ..Config::default() });
    sim.set_page_size(usize::MAX);
    sim.set_update_duration(std::time::Duration::ZERO);
    for name in WORDS.iter().chain(&SOURCES) {
        let put = Put::new(&format!("/p/{name}"), &generator.value(name));
        sim.put_with(if *name == "list" { put.list() } else { put });
    }
    let template = spell(&generator.template(), &mut generator.rng);
    let deploy = Deploy::new("app", template).parameter("Plain", generator.pick(&WORDS));
    sim.deploy(deploy.parameter("Masked", generator.pick(&WORDS)))?;
    // The function takes the fingerprints, which let a plan leave things out.
    let mut world = World::installed(sim.clone());
    world.invoke(json!({"action": "plan"})).await.unwrap();

    let mut story = format!("{dialect:?}\n{}\n", sim.stack("app").processed);
    for name in WORDS.iter().chain(&SOURCES) {
        if *name == "a" || chance(&mut generator.rng, 35) {
            let (value, name) = (generator.value(name), format!("/p/{name}"));
            story += &format!("{name}: {} -> {value}\n", sim.parameter(&name).unwrap().value);
            sim.recreate(&name, &value);
        }
    }
    let entry = repair_waiving_everything(&sim).await;
    let view = sim.stack("app");
    let fault = match &view.updates[..] {
        [] if dialect.pins_built_names && is_error(&entry, &BUILT_PIN_ERRORS) => {
            // The pin of a name that is built from a masked or moving value cannot be followed.
            totals.note("refused");
            return Ok(());
        }
        [update] => uncovered(&entry, update).or_else(|| {
            let is_sound = entry.outcome == Outcome::Repaired && sim.harm().is_empty();
            (!is_sound || sim.blocked("app").is_some()).then(|| "the repair went wrong".into())
        }),
        _ => Some("there was not exactly one update".into()),
    };
    if let Some(fault) = fault {
        let updates = view.updates.iter().map(|u| (&u.attempted, &u.failure));
        let updates = Vec::from_iter(updates);
        return Err(format!("{story}{entry:?}\n{updates:?}\nFAULT {fault}"));
    }
    let update = &view.updates[0];
    (update.changes.iter()).for_each(|change| totals.note(format!("{:?}", change.kind)));
    totals.add("Outputs", update.outputs_changed.len());
    totals.add("predicted", entry.effects.changes.len());
    let is_predicted = |id: &&String| entry.effects.changes.iter().any(|c| c.resource == **id);
    let others = view.resources.keys().filter(|id| !is_predicted(id));
    totals.add("left alone", others.count());
    Ok(())
}

async fn repair_waiving_everything(sim: &Sim) -> Entry {
    let (aws, state) = (connect(sim, "OPERATOR", Share::default()), tempfile::tempdir().unwrap());
    let engine =
        Engine::for_operator(Arc::new(aws), Some(BUCKET.into()), state.path().into(), |_| {});
    let allow = Code::iter().flat_map(|code| code.to_string().parse()).collect();
    let request =
        Request::new(Goal::Repair, Policy { allow, has_bucket: true, ..Policy::operator() });
    let run = engine.run(&request, vec![Target::new("app", Cause::Named)]);
    run.await.unwrap().report().stacks.remove(0)
}

/// The first thing that the update does and the plan does not say.
fn uncovered(entry: &Entry, update: &Update) -> Option<String> {
    let resource = update.attempted.iter().find(|real| {
        let mut predicted = entry.effects.changes.iter();
        !predicted.any(|predicted| {
            let is_named = |path: &String| {
                predicted.properties.iter().any(|named| {
                    let mut steps = named.split('.').zip(path.split('.'));
                    named == "Condition" || steps.all(|(named, real)| named == real)
                })
            };
            let is_as_grave = match real.kind {
                // `Delete` is also the word for a condition that may go either way.
                ChangeKind::Add => matches!(predicted.action, Action::Add | Action::Delete),
                ChangeKind::Modify => predicted.action != Action::Add,
                ChangeKind::Replace => matches!(predicted.action, Action::Replace | Action::Delete),
                ChangeKind::Delete => predicted.action == Action::Delete,
            };
            predicted.resource == real.logical_id
                && is_as_grave
                && real.properties.iter().all(is_named)
        })
    });
    let output = (update.outputs_changed.iter()).find(|id| !entry.effects.outputs.contains(id));
    let resource = resource.map(|change| format!("not predicted: {change:?}"));
    resource.or(output.map(|id| format!("not predicted: the Output {id}")))
}
