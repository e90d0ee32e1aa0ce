//! From a submitted template to everything its operation will do.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::guards::Failure;
use super::nested::Child;
use super::pins::Pinner;
use super::references::{Reference, Resolver, spans};
use super::resources::{Builder, Built, change};
use super::stack::{Change, ChangeKind, StackParameter};
use super::{Deployment, STACK_TYPE, Stack, diff};
use crate::AwsError;
use crate::account::Account;
use crate::error::Result;
use crate::template::{Scope, entries, expand, read_template, text};

pub(super) const NO_UPDATES: &str = "No updates are to be performed.";

#[derive(Clone, Debug, Default)]
pub(crate) enum Template {
    #[default]
    Previous,
    Body(Arc<str>),
    /// The original, and what its transforms make of it.
    Transformed(Arc<str>, Arc<str>),
}

/// A request to create or update a stack. Settings that are None stay as they are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Submission {
    pub template: Template,
    /// None is `UsePreviousValue`.
    pub parameters: BTreeMap<String, Option<String>>,
    /// None acknowledges whatever the template needs.
    pub capabilities: Option<Vec<String>>,
    pub role: Option<String>,
    pub tags: Option<BTreeMap<String, String>>,
    pub topics: Option<Vec<String>>,
    pub alarms: Option<Vec<String>>,
    pub policy: Option<String>,
    pub temporary_policy: Option<String>,
    pub token: Option<Arc<str>>,
    pub by_change_set: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub next: Arc<Deployment>,
    pub changes: Vec<Change>,
    pub metadata_changed: Vec<String>,
    pub outputs_changed: Vec<String>,
    pub children: Vec<Child>,
    pub failure: Option<Failure>,
}

impl AwsError {
    pub(crate) fn is_no_updates(&self) -> bool {
        self.message == NO_UPDATES
    }
}

impl Account {
    /// What stops CloudFormation from resolving the stack's stored template, if anything.
    pub fn check_stored_pins(&self, stack: &Stack) -> Result<(), String> {
        Resolver { account: self, role: stack.deployed.role.as_deref() }.check(&stack.deployed.pins)
    }

    pub fn plan(&mut self, index: usize, submission: &Submission) -> Result<Plan> {
        let seed = self.rng.u64(..);
        let stack = &self.cfn.stacks[index];
        if submission.by_change_set || matches!(submission.template, Template::Previous) {
            self.check_stored_pins(stack).map_err(AwsError::validation)?;
        }
        let plan = self.draft(stack, submission, seed)?;
        if stack.is_stable() && self.changes_nothing(&stack.deployed, &plan) {
            return Err(AwsError::validation(NO_UPDATES));
        }
        Ok(plan)
    }

    fn changes_nothing(&self, old: &Deployment, plan: &Plan) -> bool {
        let next = &plan.next;
        plan.changes.is_empty()
            && plan.metadata_changed.is_empty()
            && plan.outputs_changed.is_empty()
            && (&old.parameters, &old.tags, &old.topics)
                == (&next.parameters, &next.tags, &next.topics)
            && (&old.role, &old.alarms) == (&next.role, &next.alarms)
            && (self.config.dialect.ignores_pin_only_change || same_pins(&old.pins, &next.pins))
    }

    /// A plan, even one with nothing to do.
    pub(super) fn draft(&self, stack: &Stack, submission: &Submission, seed: u64) -> Result<Plan> {
        let (mut next, Built { mut changes, children }) =
            self.evaluate(stack, submission, seed).map_err(AwsError::validation)?;
        next.capabilities = self.acknowledge(&next, submission)?;

        let old = &stack.deployed;
        let new_metadata = next.resources.iter().filter(|(id, new)| {
            old.resources
                .get(*id)
                .is_some_and(|old| diff::differs_at(&old.metadata, &new.metadata, &[]))
        });
        let metadata_changed: Vec<String> = new_metadata.map(|(id, _)| id.clone()).collect();
        let mut outputs_changed: Vec<String> = (old.outputs.iter().chain(&next.outputs))
            .filter(|output| !(old.outputs.contains(output) && next.outputs.contains(output)))
            .map(|output| output.key.clone())
            .collect();
        outputs_changed.sort();
        outputs_changed.dedup();

        // Updating a parent touches every child.
        for (id, resource) in next.resources.iter().filter(|(_, r)| r.resource_type == STACK_TYPE) {
            if changes.iter().all(|change| change.logical_id != *id) {
                changes.push(change(id, resource, ChangeKind::Modify));
            }
        }
        Ok(Plan {
            next: Arc::new(next),
            changes,
            metadata_changed,
            outputs_changed,
            children,
            failure: None,
        })
    }

    fn evaluate(
        &self,
        stack: &Stack,
        submission: &Submission,
        seed: u64,
    ) -> Result<(Deployment, Built), String> {
        let old = &stack.deployed;
        let (original, source) = match &submission.template {
            Template::Previous => (&old.original, &old.processed),
            Template::Body(body) => (body, body),
            Template::Transformed(original, processed) => (original, processed),
        };
        let mut tree = read_template(source)?;
        if entries(&tree["Resources"]).next().is_none() {
            return Err(
                "Template format error: At least one Resources member must be defined.".into()
            );
        }
        let transformed = tree.get("Transform").is_some();
        if transformed {
            expand(&mut tree);
        }
        let mut next = Deployment {
            original: original.clone(),
            transformed,
            description: tree.get("Description").map(text),
            role: submission.role.clone().or(old.role.clone()),
            tags: submission.tags.as_ref().unwrap_or(&old.tags).clone(),
            topics: submission.topics.as_ref().unwrap_or(&old.topics).clone(),
            alarms: submission.alarms.as_ref().unwrap_or(&old.alarms).clone(),
            ..Deployment::default()
        };
        let role = submission.role.as_deref().or(old.role.as_deref());
        let resolver = Resolver { account: self, role };
        let mut scope = Scope::new(&tree, &self.config, &stack.name, &stack.id);
        next.parameters =
            bind_parameters(&tree["Parameters"], submission, old, resolver, &mut scope)?;

        let layout = (!transformed).then_some(&**source);
        let (processed, pins) = Pinner::new(resolver, &scope, submission).pin(&mut tree, layout)?;
        next.processed = if *processed == **original { original.clone() } else { processed.into() };
        next.pins = pins;
        let by_change_set = submission.by_change_set;
        let built = Builder::build(resolver, &scope, stack, &tree, by_change_set, seed, &mut next)?;
        Ok((next, built))
    }

    /// The capabilities to store, if they cover the template.
    fn acknowledge(&self, next: &Deployment, submission: &Submission) -> Result<Vec<String>> {
        let iam = || next.resources.values().filter(|r| r.resource_type.starts_with("AWS::IAM::"));
        let names =
            ["RoleName", "UserName", "GroupName", "ManagedPolicyName", "InstanceProfileName"];
        let mut needed = Vec::new();
        if iam().any(|resource| names.iter().any(|name| resource.properties.get(name).is_some())) {
            needed.push("CAPABILITY_NAMED_IAM".to_owned());
        } else if iam().next().is_some() {
            needed.push("CAPABILITY_IAM".into());
        }
        if next.transformed && !submission.by_change_set {
            needed.push("CAPABILITY_AUTO_EXPAND".into());
        }
        let Some(given) = &submission.capabilities else {
            return Ok(needed);
        };
        needed.retain(|need| {
            !given.iter().any(|have| have == need || have.replace("NAMED_", "") == *need)
        });
        if needed.is_empty() {
            return Ok(given.clone());
        }
        let message = format!("Requires capabilities : [{}]", needed.join(", "));
        Err(AwsError::new(400, "InsufficientCapabilitiesException", message))
    }
}

fn same_pins(old: &[Reference], new: &[Reference]) -> bool {
    let within = |a: &[Reference], b: &[Reference]| {
        a.iter()
            .all(|a| b.iter().any(|b| (&a.name, a.version, a.time) == (&b.name, b.version, b.time)))
    };
    within(old, new) && within(new, old)
}

fn bind_parameters(
    declarations: &Value,
    submission: &Submission,
    old: &Deployment,
    resolver: Resolver,
    scope: &mut Scope,
) -> Result<Vec<StackParameter>, String> {
    if let Some(unknown) = submission.parameters.keys().find(|key| declarations.get(key).is_none())
    {
        return Err(format!("Parameters: [{unknown}] do not exist in the template"));
    }
    let mut parameters = Vec::new();
    for (key, declaration) in entries(declarations) {
        let default = declaration.get("Default").map(text);
        let versionless = |default: &String| {
            spans(default)
                .any(|span| Reference::parse(&default[span]).is_ok_and(|r| r.version.is_none()))
        };
        if default.as_ref().is_some_and(versionless) {
            return Err(format!(
                "Template error: parameter {key} should not contain ssm versionless resolver"
            ));
        }
        let previous = old.parameter(key).map(|parameter| parameter.value.clone());
        let value = match submission.parameters.get(key) {
            Some(Some(value)) => value.clone(),
            Some(None) => previous.ok_or_else(|| {
                format!(
                    "Invalid input for parameter key {key}. Cannot specify \
                 usePreviousValue as true for a parameter key not in the previous template"
                )
            })?,
            // The owner deploys with tools that carry earlier values over.
            None => (previous.filter(|_| resolver.account.caller.is_none()).or(default))
                .ok_or_else(|| format!("Parameters: [{key}] must have values"))?,
        };
        if let Some(allowed) = declaration["AllowedValues"].as_array()
            && !value
                .split(',')
                .all(|item| allowed.iter().any(|a| text(a) == item || text(a) == value))
        {
            return Err(format!("Parameter '{key}' must be one of AllowedValues"));
        }
        let kind = text(&declaration["Type"]);
        let resolved = kind
            .starts_with("AWS::SSM::Parameter::Value<")
            .then(|| fetch(resolver, &value, kind.contains("List")))
            .transpose()?;
        scope.bind(key, &kind, resolved.as_ref().unwrap_or(&value));
        let no_echo = text(&declaration["NoEcho"]).eq_ignore_ascii_case("true");
        parameters.push(StackParameter { key: key.clone(), value, resolved, no_echo });
    }
    parameters.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(parameters)
}

fn fetch(resolver: Resolver, selector: &str, is_list: bool) -> Result<String, String> {
    let versioned =
        selector.rsplit_once(':').and_then(|(name, v)| Some((name, Some(v.parse().ok()?))));
    let (name, version) = versioned.unwrap_or((selector, None));
    match resolver.get(name, version) {
        None => Err(format!(
            "Unable to fetch parameters [{selector}] from parameter store for this account."
        )),
        Some(found) if found.is_secure() => Err(format!(
            "Parameters [{selector}] referenced by template have types not supported by \
             CloudFormation."
        )),
        Some(found) if is_list != (found.kind == "StringList") => Err(format!(
            "Types for SSM parameters [{selector}] defined in CFN template and SSM are incompatible"
        )),
        Some(found) if is_list => {
            Ok(found.value.split(',').map(str::trim).collect::<Vec<_>>().join(","))
        }
        Some(found) => Ok(found.value.clone()),
    }
}
