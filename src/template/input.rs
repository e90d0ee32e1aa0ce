//! Finds what an evaluated resource or Output still reads, and where.

use std::borrow::Cow;

use super::reference::{self, UNKNOWN};
use super::{Budget, Error, Path, Value};
use crate::model::Reference;

/// Something that CloudFormation fills in at deploy time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Reference(Reference),
    /// A reference to a parameter whose name cannot be evaluated.
    Unnamed,
    /// A `secretsmanager` reference.
    Secret,
    /// `Fn::GetStackOutput`: unlike an import, nothing stops its source from changing.
    StackOutput,
    Attribute {
        resource: String,
        name: Option<String>,
    },
}

pub(super) fn find(body: &Value, budget: &mut Budget) -> Result<Vec<(Path, Input)>, Error> {
    let mut finder = InputFinder { path: Vec::new(), found: Vec::new(), budget };
    finder.visit(body, true)?;
    finder.found.shrink_to_fit();
    Ok(finder.found)
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

struct InputFinder<'a> {
    path: Vec<Step<'a>>,
    found: Vec<(Path, Input)>,
    budget: &'a mut Budget,
}

impl<'a> InputFinder<'a> {
    /// `placed` is false inside a function's arguments, whose keys are not the property's.
    fn visit(&mut self, value: &'a Value, placed: bool) -> Result<(), Error> {
        match value {
            Value::Absent | Value::Hidden { .. } => Ok(()),
            Value::Text(text) => self.scan(text),
            Value::Attribute { resource, name } => {
                let name = name.as_deref().map(String::from);
                self.add(Input::Attribute { resource: resource.to_string(), name })
            }
            Value::List(items) => items
                .iter()
                .enumerate()
                .try_for_each(|(index, item)| self.step(Step::Index(index), item, placed)),
            Value::Map(entries) => entries.iter().try_for_each(|(key, item)| {
                self.scan(key)?;
                self.step(Step::Key(key), item, placed)
            }),
            Value::Concat(parts) => {
                let mut text = String::new();
                for part in parts {
                    match part.as_text() {
                        Some(known) => text.push_str(known),
                        None => {
                            text.push(UNKNOWN);
                            self.visit(part, false)?;
                        }
                    }
                }
                self.scan(&text)
            }
            Value::Either(parts) => {
                let [condition, yes, no] = &**parts;
                self.visit(condition, false)?;
                self.visit(yes, placed)?;
                self.visit(no, placed)
            }
            Value::Call(name, arguments) => {
                if &**name == "Fn::GetStackOutput" {
                    self.add(Input::StackOutput)?;
                }
                arguments.iter().try_for_each(|a| self.visit(a, false))
            }
        }
    }

    fn step(&mut self, step: Step<'a>, value: &'a Value, placed: bool) -> Result<(), Error> {
        let depth = self.path.len();
        if placed {
            self.path.push(step);
        }
        let result = self.visit(value, placed);
        self.path.truncate(depth);
        result
    }

    fn scan(&mut self, text: &str) -> Result<(), Error> {
        reference::scan(text).try_for_each(|input| self.add(input?))
    }

    fn add(&mut self, input: Input) -> Result<(), Error> {
        let steps = self.path.iter().map(|step| match step {
            Step::Key(key) => Cow::from(*key),
            Step::Index(index) => index.to_string().into(),
        });
        let path = Path::of(steps);
        self.budget.spend(size_of::<(Path, Input)>() + path.size())?;
        self.found.push((path, input));
        Ok(())
    }
}
