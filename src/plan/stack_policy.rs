//! The owner's stack policy, and the temporary one that backs up our prediction.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::guard::Guard;
use super::impact::Impact;
use super::{Answer, Facts, Stop};
use crate::model::Action;

const MAX_BYTES: usize = 16_384;

pub(super) struct StackPolicy {
    statements: Vec<Value>,
}

/// The stack policy's name for what happens to a resource. Adding one needs no permission.
pub(super) fn permission(action: Action) -> Option<&'static str> {
    match action {
        Action::Update => Some("Update:Modify"),
        Action::Replace => Some("Update:Replace"),
        Action::Delete => Some("Update:Delete"),
        Action::Add => None,
    }
}

fn address(resource: &str) -> String {
    format!("LogicalResourceId/{resource}")
}

impl StackPolicy {
    pub fn read(facts: &Facts) -> Answer<Self> {
        Self::parse(facts.stack_policy()?.as_deref())
    }

    fn parse(text: Option<&str>) -> Answer<Self> {
        // A policy cannot be deleted, so people clear one by setting it to `{}`.
        let policy: Value = serde_json::from_str(text.unwrap_or("{}")).map_err(|error| {
            Stop::Refused(format!("its stack policy is not valid JSON: {error}"))
        })?;
        let mut statements = one_or_many(&policy["Statement"]).to_vec();
        if statements.is_empty() {
            statements.push(json!({
                "Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"
            }));
        }
        Ok(Self { statements })
    }

    /// With a policy, whatever is not allowed is denied. A statement that is not understood
    /// counts if it denies, and not if it allows.
    pub fn allows(&self, permission: &str, resource: &str, kind: &str) -> bool {
        let address = address(resource);
        let applying = |effect: &'static str, if_unsure: bool| {
            self.statements.iter().any(|statement| {
                statement["Effect"] == effect
                    && covers(statement, "Action", permission)
                    && covers(statement, "Resource", &address)
                    && condition_holds(&statement["Condition"], kind).unwrap_or(if_unsure)
            })
        };
        applying("Allow", false) && !applying("Deny", true)
    }

    /// The owner's statements, which a temporary policy would otherwise replace, and a denial of
    /// every replacement and deletion that the plan does not foresee, and of any change to the
    /// resources that must not change. `None` if it is too long.
    pub fn backstop(
        &self,
        facts: &Facts,
        impact: &Impact,
        guard: &Guard,
        touches: &BTreeSet<String>,
    ) -> Option<String> {
        let mut denials = Vec::new();
        for action in [Action::Replace, Action::Delete] {
            let is_planned = |id: &&str| {
                impact.resources.get(id).is_some_and(|affected| {
                    // One that a condition may switch off may stay, and be replaced instead.
                    let may_stay = affected.action == Action::Delete && !affected.is_certain;
                    affected.action == action || may_stay
                })
            };
            let ids = facts.deployment.resources.keys().map(String::as_str);
            let (spared, denied) = ids.partition(is_planned);
            denials.push(Denial { action, denied, spared });
        }
        let denied = guard.must_not_change.iter().copied().collect();
        let spared = touches.iter().map(String::as_str).chain(guard.tolerated()).collect();
        denials.push(Denial { action: Action::Update, denied, spared });

        // AWS advises against `NotResource` in stack policies, so it is only for very large stacks.
        [Denial::by_name, Denial::by_exception].into_iter().find_map(|write| {
            let mut statements = self.statements.clone();
            statements.extend(denials.iter().filter(|denial| !denial.denied.is_empty()).map(write));
            let policy = json!({ "Statement": statements }).to_string();
            if policy.len() <= MAX_BYTES { Some(policy) } else { None }
        })
    }
}

struct Denial<'a> {
    action: Action,
    denied: Vec<&'a str>,
    /// Those that must not be denied.
    spared: Vec<&'a str>,
}

impl Denial<'_> {
    fn by_name(&self) -> Value {
        if self.spared.is_empty() && self.action != Action::Update {
            return self.by_exception();
        }
        self.statement("Resource", self.denied.iter().map(|id| address(id)).collect())
    }

    fn by_exception(&self) -> Value {
        if self.spared.is_empty() {
            return self.statement("Resource", json!("*"));
        }
        self.statement("NotResource", self.spared.iter().map(|id| address(id)).collect())
    }

    fn statement(&self, key: &str, resources: Value) -> Value {
        json!({"Effect": "Deny", "Action": permission(self.action), "Principal": "*", key: resources})
    }
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn matches(patterns: &Value, text: &str) -> bool {
    let mut patterns = one_or_many(patterns).iter().filter_map(Value::as_str);
    patterns.any(|pattern| WildMatch::new(pattern).matches(text))
}

fn covers(statement: &Value, field: &str, text: &str) -> bool {
    match (statement.get(field), statement.get(format!("Not{field}"))) {
        (Some(patterns), _) => matches(patterns, text),
        (None, Some(patterns)) => !matches(patterns, text),
        (None, None) => true,
    }
}

fn condition_holds(condition: &Value, kind: &str) -> Option<bool> {
    let mut holds = true;
    for (operator, test) in condition.as_object().into_iter().flatten() {
        let types = test.get("ResourceType")?;
        holds &= match operator.as_str() {
            "StringEquals" => one_or_many(types).iter().any(|listed| listed == kind),
            "StringLike" => matches(types, kind),
            _ => return None,
        };
    }
    Some(holds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_that_was_cleared_allows_everything() {
        for text in [None, Some("{}"), Some(r#"{"Statement": []}"#)] {
            let policy = StackPolicy::parse(text).ok().unwrap();
            assert!(policy.allows("Update:Modify", "Fn", "AWS::Lambda::Function"));
        }
    }
}
