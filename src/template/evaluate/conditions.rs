//! Works out each of `Conditions` once.

use std::collections::BTreeSet;

use super::functions::logic;
use super::summary::summarise;
use super::{Evaluator, copy, only_entry, pay_for};
use crate::template::{Error, Node, Value};

pub(super) enum Condition<'a> {
    /// Waiting for the conditions that it names.
    Started,
    Finished {
        value: Value,
        reads: BTreeSet<&'a str>,
    },
}

enum Task<'a> {
    Start(&'a str),
    Finish(&'a str),
}

impl<'a> Evaluator<'a> {
    pub fn condition(&mut self, name: &'a str) -> Result<Value, Error> {
        if !self.conditions.contains_key(name) {
            self.work_out(name)?;
        }
        let Some(Condition::Finished { value, reads }) = self.conditions.get(name) else {
            return Err(Error::Cycle(format!("the condition {name}")));
        };
        self.budget.work(reads.len() * size_of::<&str>())?;
        self.reads.extend(reads);
        copy(value, &mut self.budget)
    }

    /// Finishes the conditions that `name` names before it, so that a chain takes no recursion.
    fn work_out(&mut self, name: &'a str) -> Result<(), Error> {
        let declared = &self.template.tree["Conditions"];
        let mut tasks = vec![Task::Start(name)];
        while let Some(task) = tasks.pop() {
            match task {
                Task::Start(name) if self.conditions.contains_key(name) => {}
                Task::Start(name) => {
                    self.conditions.insert(name, Condition::Started);
                    tasks.push(Task::Finish(name));
                    visit_named(&declared[name], &mut |named| tasks.push(Task::Start(named)));
                }
                Task::Finish(name) => self.finish(name, &declared[name])?,
            }
        }
        Ok(())
    }

    fn finish(&mut self, name: &'a str, expression: &'a Node) -> Result<(), Error> {
        let outer_reads = std::mem::take(&mut self.reads);
        let value = self.paying_for_the_result(|this| {
            let value = this.test(expression)?;
            Ok(if value.as_truth().is_some() { value } else { summarise("Condition", &[value]) })
        })?;
        let reads = std::mem::replace(&mut self.reads, outer_reads);

        pay_for(&value, &mut self.conditions_budget)?;
        self.conditions_budget.spend(reads.len() * size_of::<&str>())?;
        self.conditions.insert(name, Condition::Finished { value, reads });
        Ok(())
    }

    /// An expression in `Conditions`, where alone `{"Condition": ...}` is a function.
    fn test(&mut self, node: &'a Node) -> Result<Value, Error> {
        self.deeper(|this| match only_entry(node) {
            Some(("Condition", Node::String(name))) => this.condition(name),
            Some((name @ ("Fn::And" | "Fn::Or" | "Fn::Not"), Node::Array(operands))) => {
                let operands = operands.iter().map(|operand| this.test(operand));
                Ok(logic(name, operands.collect::<Result<_, _>>()?))
            }
            _ => this.value(node),
        })
    }
}

/// Calls `visit` with each condition that `expression` names.
fn visit_named<'a>(expression: &'a Node, visit: &mut impl FnMut(&'a str)) {
    let chooser = expression["Fn::If"].items().first().and_then(Node::as_str);
    if let Some(name) = expression["Condition"].as_str().or(chooser) {
        visit(name);
    }
    match expression {
        Node::Array(items) => items.iter().for_each(|item| visit_named(item, visit)),
        Node::Object(_) => expression.entries().for_each(|(_, item)| visit_named(item, visit)),
        _ => {}
    }
}
