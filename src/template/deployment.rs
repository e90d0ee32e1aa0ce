//! What a template deploys for given parameters, and what each part of it reads.

use std::collections::{BTreeMap, BTreeSet};

use super::evaluate::Evaluator;
use super::{Bindings, Error, Input, Node, Path, Template, Value, input};
use crate::model::Reference;

/// A resource or an Output that is, or may be, switched on.
#[derive(Clone)]
pub struct Unit {
    /// The resource's type.
    pub kind: String,
    /// Its declaration, evaluated. A `Condition` is left in it only if it cannot be decided.
    pub body: Value,
    pub inputs: Vec<(Path, Input)>,
    /// The `AWS::SSM::Parameter::Value<>` parameters that went into it.
    pub reads: BTreeSet<String>,
}

impl Unit {
    pub fn property(&self, name: &str) -> Option<&Value> {
        self.body.get("Properties")?.get(name)
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.inputs.iter().filter_map(|(_, input)| match input {
            Input::Reference(reference) => Some(reference),
            _ => None,
        })
    }

    pub fn places_of(&self, reference: &Reference) -> impl Iterator<Item = &Path> {
        self.inputs.iter().filter_map(move |(path, input)| match input {
            Input::Reference(held) if held == reference => Some(path),
            _ => None,
        })
    }

    /// The resources whose `Ref` or attributes it reads.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().filter_map(|(_, input)| match input {
            Input::Attribute { resource, .. } => Some(resource.as_str()),
            _ => None,
        })
    }

    /// Whether an update of it reads from Secrets Manager, or decrypts a parameter.
    pub fn reads_a_secret(&self) -> bool {
        let mut inputs = self.inputs.iter();
        inputs.any(|(_, input)| *input == Input::Secret) || self.references().any(|r| r.secure)
    }

    /// Where the two differ.
    pub fn differences(&self, other: &Self) -> Vec<Path> {
        fn compare(left: &Value, right: &Value, path: &mut Path, found: &mut Vec<Path>) {
            let pairs: Vec<(String, _)> = match (left, right) {
                _ if left == right => return,
                (Value::Map(l), Value::Map(r)) if l.keys().eq(r.keys()) => {
                    l.keys().cloned().zip(l.values().zip(r.values())).collect()
                }
                (Value::List(l), Value::List(r)) if l.len() == r.len() => {
                    let steps = (0..).map(|index: usize| index.to_string());
                    steps.zip(l.iter().zip(r)).collect()
                }
                _ => return found.push(Path::of(&path.0)),
            };
            for (step, (left, right)) in pairs {
                path.0.push(step);
                compare(left, right, path, found);
                path.0.pop();
            }
        }
        let mut found = Vec::new();
        compare(&self.body, &other.body, &mut Path::default(), &mut found);
        found
    }
}

#[derive(Clone)]
pub struct Deployment {
    pub resources: BTreeMap<String, Unit>,
    pub outputs: BTreeMap<String, Unit>,
    /// The template's strings that get deployed and may have lost characters.
    pub(super) marked: BTreeSet<String>,
    /// Any entry of `Mappings` may get deployed.
    pub(super) searched_mappings: bool,
}

impl Deployment {
    pub fn new(template: &Template, bindings: &Bindings) -> Result<Self, Error> {
        let mut evaluator = Evaluator::new(template, bindings);
        let mut section = |name| -> Result<_, Error> {
            let mut units = BTreeMap::new();
            for (id, node) in template.section(name) {
                if let Some(unit) = unit(&mut evaluator, node)? {
                    units.insert(id.to_owned(), unit);
                }
            }
            Ok(units)
        };
        Ok(Self {
            resources: section("Resources")?,
            outputs: section("Outputs")?,
            marked: evaluator.marked.into_iter().map(String::from).collect(),
            searched_mappings: evaluator.searched_mappings,
        })
    }

    pub fn units(&self) -> impl Iterator<Item = (&String, &Unit)> {
        self.resources.iter().chain(&self.outputs)
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.units().flat_map(|(_, unit)| unit.references())
    }

    pub fn of_type(&self, kind: &str) -> impl Iterator<Item = (&String, &Unit)> {
        let resources = self.resources.iter();
        resources.filter(move |(_, unit)| unit.kind == kind)
    }
}

fn unit<'a>(evaluator: &mut Evaluator<'a>, node: &'a Node) -> Result<Option<Unit>, Error> {
    evaluator.reads.clear();
    let mut undecided = Value::Absent;
    if let Some(name) = node["Condition"].as_str() {
        let condition = evaluator.condition(name)?;
        match condition.as_truth() {
            Some(false) => return Ok(None),
            Some(true) => {}
            None => undecided = condition,
        }
    }
    let mut body = vec![("Condition".to_owned(), undecided)];
    for (key, item) in node.entries() {
        if !["Type", "Condition", "DependsOn"].contains(&key) {
            body.push((key.to_owned(), evaluator.value(item)?));
        }
    }
    let body = Value::Map(body.into());
    let inputs = input::find(&body, &mut evaluator.budget)?;
    let reads = evaluator.reads.iter().map(|key| size_of::<String>() + key.len());
    evaluator.budget.spend(reads.sum())?;
    Ok(Some(Unit {
        kind: node["Type"].as_str().unwrap_or_default().to_owned(),
        reads: evaluator.reads.iter().map(|key| key.to_string()).collect(),
        inputs,
        body,
    }))
}
