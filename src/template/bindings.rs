//! What `Ref` gives for each name that is not a resource.

use std::collections::{BTreeMap, BTreeSet};

use super::{Template, Value, reference};
use crate::model::{Lookup, Secret, Stack};

/// The value of each parameter and pseudo parameter.
#[derive(Clone)]
pub struct Bindings {
    values: BTreeMap<String, Value>,
    lists: BTreeSet<String>,
    /// The stack parameters that name a Parameter Store parameter.
    pub ssm: BTreeMap<String, SsmParameter>,
}

#[derive(Clone)]
pub struct SsmParameter {
    /// `None` if the name is masked.
    pub lookup: Option<Lookup>,
    /// True for `AWS::SSM::Parameter::Value<>`; `AWS::SSM::Parameter::Name` only has to exist.
    pub fetches_value: bool,
}

impl Bindings {
    /// The values that `stack` was last deployed with.
    pub fn deployed(template: &Template, stack: &Stack) -> Self {
        let id = &stack.id;
        let suffix = match id.partition() {
            "aws" | "aws-us-gov" => Some("amazonaws.com"),
            "aws-cn" => Some("amazonaws.com.cn"),
            _ => None,
        };
        let mut bindings = Self {
            values: BTreeMap::from([("AWS::NoValue".into(), Value::Absent)]),
            lists: BTreeSet::new(),
            ssm: BTreeMap::new(),
        };
        for (name, text) in [
            ("AWS::AccountId", Some(id.account())),
            ("AWS::NotificationARNs", None),
            ("AWS::Partition", Some(id.partition())),
            ("AWS::Region", Some(id.region())),
            ("AWS::StackId", Some(id.as_str())),
            ("AWS::StackName", Some(id.name())),
            ("AWS::URLSuffix", suffix),
        ] {
            bindings.bind(name, text, false);
        }
        for (key, declared) in template.section("Parameters") {
            let kind = declared["Type"].as_str().unwrap_or_default();
            let given = stack.parameters.get(key);
            let mut text = given.and_then(|given| given.value.as_ref());
            if kind.starts_with("AWS::SSM::Parameter::") {
                let parameter = SsmParameter {
                    lookup: text.and_then(|name| name.expose().parse().ok()),
                    fetches_value: kind.starts_with("AWS::SSM::Parameter::Value"),
                };
                if parameter.fetches_value {
                    text = given.and_then(|given| given.resolved.as_ref());
                }
                bindings.ssm.insert(key.to_owned(), parameter);
            }
            if kind.contains("List<") || kind.contains("CommaDelimitedList") {
                bindings.lists.insert(key.to_owned());
            }
            bindings.bind(key, text.map(Secret::expose), false);
            // A masked value may be the default, and that may be a reference.
            let default = declared["Default"].as_str().filter(|d| d.contains(reference::OPEN));
            if let (None, Some(default), Some(value)) =
                (text, default, bindings.values.get_mut(key))
            {
                *value =
                    Value::Call("Ref".into(), vec![value.clone(), Value::Text(default.into())]);
            }
        }
        bindings
    }

    pub fn is_list(&self, key: &str) -> bool {
        self.lists.contains(key)
    }

    /// Gives a parameter a new value, or with `None` a new value that we cannot see.
    pub fn change(&mut self, key: &str, value: Option<&Secret>) {
        self.bind(key, value.map(Secret::expose), true);
    }

    /// Forgets what a parameter was deployed with.
    pub fn forget(&mut self, key: &str) {
        self.bind(key, None, false);
    }

    fn bind(&mut self, key: &str, text: Option<&str>, moved: bool) {
        let value = match text {
            Some(text) if self.lists.contains(key) => {
                let items = text.split(',').map(|item| Value::Text(item.trim().into()));
                Value::List(items.collect())
            }
            Some(text) => Value::Text(text.to_owned()),
            None => Value::Hidden { parameter: key.to_owned(), moved },
        };
        self.values.insert(key.to_owned(), value);
    }

    pub(super) fn get(&self, key: &str) -> Option<(&str, &Value)> {
        let (key, value) = self.values.get_key_value(key)?;
        Some((key, value))
    }
}
