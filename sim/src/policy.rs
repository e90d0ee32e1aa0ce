//! The policy language that IAM, bucket and stack policies share.

use serde_json::Value;
use wildmatch::WildMatch;

use crate::template::text;

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub statements: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    Allowed,
    /// By this statement, counted from 1.
    Denied(usize),
    NotAllowed,
}

/// Condition keys with their values in the request.
pub(crate) type Context<'a> = [(&'a str, &'a str)];

impl Policy {
    pub fn parse(document: &str) -> Result<Self, String> {
        let document: Value = serde_json::from_str(document).map_err(|e| e.to_string())?;
        let statements = one_or_many(&document["Statement"]).to_vec();
        if statements.is_empty() {
            return Err("the policy has no statements".into());
        }
        statements.iter().try_for_each(validate)?;
        Ok(Self { statements })
    }

    /// The statements of a resource's policy whose `Principal` includes this one.
    pub fn about(&self, principal: &str) -> Self {
        let names_it = |statement: &&Value| {
            let named = statement["Principal"].get("AWS").unwrap_or(&statement["Principal"]);
            one_or_many(named).iter().any(|name| name == "*" || name == principal)
        };
        Self { statements: self.statements.iter().filter(names_it).cloned().collect() }
    }

    pub fn decide(&self, action: &str, resource: &str, context: &Context) -> Decision {
        let is_action = |pattern: &str| WildMatch::new_case_insensitive(pattern).matches(action);
        let is_resource = |pattern: &str| WildMatch::new(pattern).matches(resource);
        let mut decision = Decision::NotAllowed;
        for (n, statement) in self.statements.iter().enumerate() {
            if covers(statement, "Action", "NotAction", is_action)
                && covers(statement, "Resource", "NotResource", is_resource)
                && conditions_hold(statement, context)
            {
                if statement["Effect"] == "Deny" {
                    return Decision::Denied(n + 1);
                }
                decision = Decision::Allowed;
            }
        }
        decision
    }
}

pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn validate(statement: &Value) -> Result<(), String> {
    if statement["Effect"] != "Allow" && statement["Effect"] != "Deny" {
        return Err("Effect must be Allow or Deny".into());
    }
    let has = |key: &str| !one_or_many(&statement[key]).is_empty();
    for (key, negated) in [("Action", "NotAction"), ("Resource", "NotResource")] {
        if has(key) == has(negated) {
            return Err(format!("a statement needs either {key} or {negated}"));
        }
    }
    match conditions(statement).find(|(name, _)| Operator::parse(name).is_none()) {
        Some((name, _)) => Err(format!("the simulator does not model the operator {name}")),
        None => Ok(()),
    }
}

fn covers(statement: &Value, key: &str, negated: &str, matches: impl Fn(&str) -> bool) -> bool {
    let listed = |key| one_or_many(&statement[key]).iter().filter_map(Value::as_str).any(&matches);
    if statement.get(negated).is_some() { !listed(negated) } else { listed(key) }
}

fn conditions(statement: &Value) -> impl Iterator<Item = (&String, &Value)> {
    statement["Condition"].as_object().into_iter().flatten()
}

fn conditions_hold(statement: &Value, context: &Context) -> bool {
    conditions(statement).all(|(name, tests)| {
        tests.as_object().into_iter().flatten().all(|(key, wanted)| {
            let actual = context.iter().find(|(k, _)| k.eq_ignore_ascii_case(key));
            Operator::parse(name).is_some_and(|op| op.holds(key, actual.map(|(_, v)| *v), wanted))
        })
    })
}

struct Operator {
    compare: fn(&str, &str) -> bool,
    negated: bool,
    on_sets: bool,
    /// The result for a request without the key. `Null` tests for just that.
    when_absent: Option<bool>,
}

impl Operator {
    fn parse(name: &str) -> Option<Self> {
        let (set, name) = name.split_once(':').unwrap_or(("", name));
        let base = name.trim_end_matches("IfExists");
        let negated = base.contains("Not");
        let compare: fn(&str, &str) -> bool = match base.replace("Not", "").as_str() {
            "StringEquals" => |wanted, actual| wanted == actual,
            "StringEqualsIgnoreCase" | "Bool" | "Null" => str::eq_ignore_ascii_case,
            "StringLike" | "ArnLike" | "ArnEquals" => |w, actual| WildMatch::new(w).matches(actual),
            _ => return None,
        };
        let when_absent = match set {
            "ForAllValues" => true,
            "ForAnyValue" => base != name,
            "" => base != name || negated,
            _ => return None,
        };
        let when_absent = (base != "Null").then_some(when_absent);
        Some(Self { compare, negated, on_sets: !set.is_empty(), when_absent })
    }

    fn holds(&self, key: &str, actual: Option<&str>, wanted: &Value) -> bool {
        let is_wanted =
            |actual| one_or_many(wanted).iter().any(|w| (self.compare)(&text(w), actual));
        match (self.when_absent, actual) {
            (None, _) => is_wanted(if actual.is_none() { "true" } else { "false" }),
            (Some(result), None) => result,
            // The key has many values, and IAM documents only the set operators for such keys.
            _ if key.eq_ignore_ascii_case("aws:CalledVia") && !self.on_sets => self.negated,
            (_, Some(actual)) => is_wanted(actual) != self.negated,
        }
    }
}
