//! Looking at stacks and templates as they really are, with nothing masked.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::account::Account;
use crate::cfn::{ChangeSet, Stack};
use crate::template::{Scope, World, entries, read_template, text};
use crate::{Config, Resource, Sim, Update};

/// A snapshot of a stack as its last successful operation left it.
#[derive(Clone, Debug, PartialEq)]
pub struct StackView {
    pub id: String,
    pub name: String,
    pub status: String,
    pub reason: Option<String>,
    pub last_updated: Option<i64>,
    pub original: String,
    pub processed: String,
    /// Each pin as `name:version:time`.
    pub pins: Vec<String>,
    pub parameters: BTreeMap<String, String>,
    /// What each `AWS::SSM::Parameter::Value<>` stood for.
    pub resolved: BTreeMap<String, String>,
    /// With any edits made by hand.
    pub resources: BTreeMap<String, Resource>,
    /// The properties that CloudFormation gave each resource that now differs, or is gone.
    pub drifted: BTreeMap<String, Value>,
    pub outputs: BTreeMap<String, String>,
    pub capabilities: Vec<String>,
    pub tags: BTreeMap<String, String>,
    pub topics: Vec<String>,
    pub role: Option<String>,
    pub policy: Option<String>,
    /// Everyone's, oldest first. The creation is not one.
    pub updates: Vec<Update>,
    pub change_sets: Vec<ChangeSetView>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangeSetView {
    pub name: String,
    pub status: &'static str,
    pub execution_status: &'static str,
    pub reason: Option<String>,
}

impl StackView {
    /// A live property as text, by its dotted path: `Environment.Variables.KEY`.
    pub fn property(&self, logical_id: &str, path: &str) -> Option<String> {
        let pointer = format!("/{}", path.replace('.', "/"));
        self.resources.get(logical_id)?.properties.pointer(&pointer).map(text)
    }

    /// The updates that came through the API.
    pub fn client_updates(&self) -> Vec<&Update> {
        self.updates.iter().filter(|update| update.access_key.is_some()).collect()
    }

    fn of(stack: &Stack, account: &Account) -> Self {
        let deployed = &stack.deployed;
        let (mut resources, mut drifted) = (BTreeMap::new(), BTreeMap::new());
        for (id, declared) in &deployed.resources {
            let mut resource = (**declared).clone();
            if stack.drift.contains_key(id) {
                resource.properties = account.actual_properties(stack, id).unwrap_or_default();
                if resource.properties != declared.properties {
                    drifted.insert(id.clone(), declared.properties.clone());
                }
            }
            resources.insert(id.clone(), resource);
        }
        let change_set = |change_set: &ChangeSet| {
            let (status, execution_status) = change_set.statuses(account.now);
            let reason = change_set.plan.as_ref().err().cloned();
            ChangeSetView { name: change_set.name.clone(), status, execution_status, reason }
        };
        let pins = deployed
            .pins
            .iter()
            .filter_map(|p| Some(format!("{}:{}:{}", p.name, p.version?, p.time?)));
        Self {
            id: stack.id.clone(),
            name: stack.name.clone(),
            status: stack.status.clone(),
            reason: stack.reason.clone(),
            last_updated: stack.updated,
            original: deployed.original.to_string(),
            processed: deployed.processed.to_string(),
            pins: pins.collect(),
            parameters: deployed
                .parameters
                .iter()
                .map(|p| (p.key.clone(), p.value.clone()))
                .collect(),
            resolved: (deployed.parameters.iter())
                .filter_map(|p| Some((p.key.clone(), p.resolved.clone()?)))
                .collect(),
            resources,
            drifted,
            outputs: deployed.outputs.iter().map(|o| (o.key.clone(), o.value.clone())).collect(),
            capabilities: deployed.capabilities.clone(),
            tags: deployed.tags.clone(),
            topics: deployed.topics.clone(),
            role: deployed.role.clone(),
            policy: stack.policy.clone(),
            updates: stack.updates.clone(),
            change_sets: stack.change_sets.iter().map(change_set).collect(),
        }
    }
}

/// Resources that exist only by name.
struct Assumed<'a> {
    config: &'a Config,
    template: &'a Value,
    given: &'a [(&'a str, &'a str)],
}

impl Assumed<'_> {
    fn given(&self, name: &str) -> Option<&str> {
        self.given.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }

    fn resource(&self, id: &str) -> Option<Resource> {
        let resource_type = text(&self.template["Resources"].get(id)?["Type"]);
        let mut resource = Resource {
            resource_type,
            physical_id: self.given(id).unwrap_or(id).into(),
            ..Resource::default()
        };
        if resource.resource_type == "AWS::SNS::Topic" {
            resource.physical_id = resource.arn(self.config);
        }
        Some(resource)
    }
}

impl World for Assumed<'_> {
    fn reference(&self, id: &str) -> Option<Value> {
        Some(self.resource(id)?.physical_id.into())
    }

    fn attribute(&self, id: &str, name: &str) -> Option<Value> {
        let given = self.given(&format!("{id}.{name}")).map(Value::from);
        given.or_else(|| Some(self.resource(id)?.attribute(self.config, name)))
    }

    fn import(&self, name: &str) -> Option<String> {
        self.given(name).map(Into::into)
    }
}

impl Sim {
    /// By name or ID; a deleted stack only by ID.
    #[track_caller]
    pub fn stack(&self, stack: &str) -> StackView {
        let account = self.account();
        StackView::of(&account.cfn.stacks[account.existing(stack)], &account)
    }

    pub fn has_stack(&self, stack: &str) -> bool {
        self.account().cfn.find(stack).is_some()
    }

    /// The stacks that are not deleted, oldest first.
    pub fn stack_names(&self) -> Vec<String> {
        let account = self.account();
        let live = account.cfn.stacks.iter().filter(|stack| stack.deleted.is_none());
        live.map(|stack| stack.name.clone()).collect()
    }

    /// Why the stack's status or stored pins would fail any change set now. None if they would not.
    #[track_caller]
    pub fn blocked(&self, stack: &str) -> Option<String> {
        let account = self.account();
        let index = account.existing(stack);
        let updatable = account.check_updatable(index).map_err(|error| error.message);
        updatable.and_then(|()| account.check_stored_pins(&account.cfn.stacks[index])).err()
    }

    /// Whether any operation is in progress.
    pub fn is_busy(&self) -> bool {
        !self.account().running().is_empty()
    }

    /// One resource's `Properties`, evaluated without deploying or transforming anything. Null if
    /// its condition is false.
    ///
    /// `given` sets parameters, `AWS::StackName` (else `stack`), imports, and what other resources
    /// are: `("Bucket", "name")` is that one's `Ref`, from which its ARN follows, and
    /// `("Key.Arn", ...)` one attribute. A resource not given is named after its logical ID.
    pub fn evaluate_resource(
        &self,
        template: &str,
        logical_id: &str,
        given: &[(&str, &str)],
    ) -> Result<Value, String> {
        let (config, template) = (&self.config(), &read_template(template)?);
        let world = Assumed { config, template, given };
        let name = world.given("AWS::StackName").unwrap_or("stack");
        let id = config.arn("cloudformation", &format!("stack/{name}/0"));
        let mut scope = Scope::new(template, config, name, &id);
        for (key, declaration) in entries(&template["Parameters"]) {
            let value = world.given(key).map(Into::into).or(declaration.get("Default").map(text));
            let value = value.ok_or_else(|| format!("Parameters: [{key}] must have values"))?;
            scope.bind(key, &text(&declaration["Type"]), &value);
        }
        let declaration = template["Resources"].get(logical_id);
        let declaration = declaration.ok_or_else(|| format!("no resource {logical_id}"))?;
        match scope.enables(declaration)? {
            true => scope.eval(&declaration["Properties"], &world),
            false => Ok(Value::Null),
        }
    }
}
