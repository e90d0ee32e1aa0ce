//! The one evaluator of intrinsic functions.
//!
//! It works out what it can and keeps the rest as an expression, so one pass gives parameter names,
//! conditions and what flows where. Whatever it does not understand stays unknown and keeps all its
//! inputs, which can only make a repair look riskier than it is.

mod conditions;
mod functions;
mod lists;
mod mappings;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

use super::marks::MARKS;
use super::value::Joiner;
use super::{Bindings, Budget, Error, MAX_DEPTH, Node, Template, Value};
use conditions::Condition;
use functions::{attribute, equals, join};
use mappings::MappedReference;

/// Room for the deepest tree, with a mapping's entry and a condition as deep inside it.
const MAX_RECURSION: usize = 3 * MAX_DEPTH;

pub(super) struct Evaluator<'a> {
    template: &'a Template,
    bindings: &'a Bindings,
    conditions: BTreeMap<&'a str, Condition<'a>>,
    /// Pays for what `conditions` holds, which outlives the function that asked.
    conditions_budget: Budget,
    mapped_references: Vec<MappedReference<'a>>,
    /// The stack parameters backed by Parameter Store that were read since this was last emptied.
    pub reads: BTreeSet<&'a str>,
    /// The template's strings that were used and may have lost characters.
    pub marked: BTreeSet<&'a str>,
    /// A lookup in `Mappings` could not be followed, so any entry may have been used.
    pub searched_mappings: bool,
    pub budget: Budget,
    depth: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(template: &'a Template, bindings: &'a Bindings) -> Self {
        Self {
            template,
            bindings,
            conditions: BTreeMap::new(),
            conditions_budget: Budget::new(&template.text),
            mapped_references: mappings::references(&template.tree["Mappings"]),
            reads: BTreeSet::new(),
            budget: Budget::new(&template.text),
            marked: BTreeSet::new(),
            searched_mappings: false,
            depth: 0,
        }
    }

    pub fn value(&mut self, node: &'a Node) -> Result<Value, Error> {
        self.deeper(|this| match node {
            Node::Null => Ok(Value::Absent),
            Node::String(text) => Ok(Value::Text(this.used(text).to_owned())),
            Node::Literal(text) => Ok(Value::Text(text.to_string())),
            Node::Array(items) => this.values(items).map(Value::List),
            Node::Object(entries) => match only_entry(node) {
                Some(("Ref", Node::String(name))) => this.reference(name),
                Some((name, argument)) if name.starts_with("Fn::") => {
                    this.paying_for_the_result(|this| this.call(name, argument))
                }
                _ => {
                    let mut map = Vec::with_capacity(entries.len());
                    for (key, item) in node.entries() {
                        map.push((this.used(key).to_owned(), this.value(item)?));
                    }
                    Ok(Value::Map(map.into()))
                }
            },
        })
    }

    fn values(&mut self, nodes: &'a [Node]) -> Result<Vec<Value>, Error> {
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            values.push(self.value(node)?);
        }
        Ok(values)
    }

    fn used(&mut self, text: &'a str) -> &'a str {
        if MARKS.iter().any(|mark| text.contains(*mark)) {
            self.marked.insert(text);
        }
        text
    }

    fn deeper(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        if self.depth == MAX_RECURSION {
            return Err(Error::TooDeep);
        }
        self.depth += 1;
        let value = work(self);
        self.depth -= 1;
        value
    }

    /// A function frees what it copied and does not return.
    fn paying_for_the_result(
        &mut self,
        function: impl FnOnce(&mut Self) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        let before = self.budget.memory_left();
        let result = function(self)?;
        let spent = before - self.budget.memory_left();
        if spent > 0 {
            let (kept, _) = result.measure();
            self.budget.refund(spent.saturating_sub(kept));
        }
        Ok(result)
    }

    fn reference(&mut self, name: &str) -> Result<Value, Error> {
        match self.parameter(name) {
            Some(value) => copy(value, &mut self.budget),
            None => Ok(attribute(name)),
        }
    }

    fn parameter(&mut self, name: &str) -> Option<&'a Value> {
        let (name, value) = self.bindings.get(name)?;
        if self.bindings.ssm.contains_key(name) {
            self.reads.insert(name);
        }
        Some(value)
    }

    /// The functions that evaluate only some of their arguments.
    fn call(&mut self, name: &str, argument: &'a Node) -> Result<Value, Error> {
        match (name, arguments(argument)) {
            ("Fn::If", [Node::String(condition), yes, no]) => self.choose(condition, yes, no),
            ("Fn::Select", [index, list]) => self.select(index, list),
            ("Fn::FindInMap", keys) => self.find_in_map(keys),
            ("Fn::Sub", [Node::String(text)]) => self.substitute(text, &Value::Absent),
            ("Fn::Sub", [Node::String(text), variables]) => {
                let variables = self.value(variables)?;
                self.substitute(text, &variables)
            }
            (_, nodes) => {
                let arguments = self.values(nodes)?;
                self.apply(name, arguments)
            }
        }
    }

    fn apply(&mut self, name: &str, mut arguments: Vec<Value>) -> Result<Value, Error> {
        let known = match (name, arguments.as_mut_slice()) {
            ("Fn::GetAtt", [Value::Text(dotted)]) => Some(attribute(dotted)),
            ("Fn::GetAtt", [Value::Text(resource), path @ ..]) => {
                let path: Option<Vec<_>> = path.iter().map(Value::as_text).collect();
                let path = path.map_or("*".into(), |path| path.join("."));
                Some(attribute(&format!("{resource}.{path}")))
            }
            ("Fn::Join", [Value::Text(separator), Value::List(items)]) => {
                self.budget.spend(separator.len() * items.len())?;
                Some(join(separator, std::mem::take(items)))
            }
            ("Fn::Split", [separator, text]) => self.split(separator, text)?,
            ("Fn::Equals", [left, right]) => equals(left, right).map(Value::truth),
            _ => None,
        };
        Ok(known.unwrap_or_else(|| Value::Call(name.into(), arguments)))
    }

    fn choose(&mut self, condition: &'a str, yes: &'a Node, no: &'a Node) -> Result<Value, Error> {
        let condition = self.condition(condition)?;
        match condition.as_truth() {
            Some(true) => self.value(yes),
            Some(false) => self.value(no),
            None => Ok(Value::Either([condition, self.value(yes)?, self.value(no)?].into())),
        }
    }

    fn substitute(&mut self, text: &'a str, variables: &Value) -> Result<Value, Error> {
        let mut joined = Joiner::default();
        let mut rest = self.used(text);
        while let Some((before, after)) = rest.split_once("${")
            && let Some((name, after)) = after.split_once('}')
        {
            joined.push_text(before);
            joined.push(match (name.strip_prefix('!'), variables.get(name.trim())) {
                (Some(literal), _) => Value::Text(format!("${{{literal}}}")),
                (None, Some(value)) => copy(value, &mut self.budget)?,
                (None, None) => self.reference(name.trim())?,
            });
            rest = after;
        }
        joined.push_text(rest);
        // Variables that cannot be worked out could have gone anywhere in the text.
        if !matches!(variables, Value::Absent | Value::Map(_)) {
            joined.push(copy(variables, &mut self.budget)?);
        }
        Ok(joined.finish())
    }
}

fn only_entry(node: &Node) -> Option<(&str, &Node)> {
    match node {
        Node::Object(entries) if entries.len() == 1 => node.entries().next(),
        _ => None,
    }
}

/// A function's only argument need not be in a list.
fn arguments(node: &Node) -> &[Node] {
    match node {
        Node::Array(nodes) => nodes,
        only => std::slice::from_ref(only),
    }
}

fn copy(value: &Value, budget: &mut Budget) -> Result<Value, Error> {
    pay_for(value, budget)?;
    Ok(value.clone())
}

fn pay_for(value: &Value, budget: &mut Budget) -> Result<(), Error> {
    let (size, depth) = value.measure();
    if depth > MAX_DEPTH {
        return Err(Error::TooDeep);
    }
    budget.spend(size)
}
