//! Evaluating resources in dependency order, so that one's change reaches those that use it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::nested::Child;
use super::references::{Reference, Resolver, reduce_to_names};
use super::stack::{Change, ChangeKind, Output};
use super::{Deployment, STACK_TYPE, Schema, Stack, diff};
use crate::account::Account;
use crate::template::{Scope, World, entries, sub_variables, text};
use crate::{Config, ssm};

pub(crate) const PARAMETER_TYPE: &str = "AWS::SSM::Parameter";
pub(super) const FUNCTION_TYPE: &str = "AWS::Lambda::Function";
pub(super) const SERVICE_TYPE: &str = "AWS::ECS::Service";

type Result<T> = std::result::Result<T, String>;

/// A live resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    pub resource_type: String,
    pub physical_id: String,
    /// With intrinsics evaluated and references resolved.
    pub properties: Value,
    pub metadata: Value,
    /// 1 when created or replaced, and one more for each update in place.
    pub revision: u32,
    pub(crate) updated_at: i64,
    /// The properties with their references still in them, kept only where the dialect compares those.
    pub(crate) pinned: Value,
    /// The `ssm-secure` references in its properties.
    pub(crate) secrets: Vec<Reference>,
    pub(crate) retained_on_delete: bool,
}

pub(super) fn is_custom(kind: &str) -> bool {
    kind.starts_with("Custom::") || kind == "AWS::CloudFormation::CustomResource"
}

impl Resource {
    pub(crate) fn arn(&self, config: &Config) -> String {
        let id = &self.physical_id;
        let mut words = self.resource_type.split("::").skip(1).map(str::to_lowercase);
        let (service, noun) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        match service.as_str() {
            _ if id.starts_with("arn:") => id.clone(),
            "ssm" => ssm::arn(config, id),
            "s3" | "sns" | "sqs" => config.arn(&service, id.rsplit('/').next().unwrap_or(id)),
            "lambda" => config.arn("lambda", &format!("function:{id}")),
            "logs" => config.arn("logs", &format!("log-group:{id}:*")),
            _ => config.arn(&service, &format!("{noun}/{id}")),
        }
    }

    pub(crate) fn attribute(&self, config: &Config, name: &str) -> Value {
        let (id, revision) = (&self.physical_id, self.revision);
        let unstable = || format!("{id}.{name}.{revision}").into();
        match (self.resource_type.as_str(), name) {
            (kind, _) if is_custom(kind) => unstable(),
            (STACK_TYPE, _) | ("AWS::EC2::Instance", "PublicIp" | "PublicDnsName") => unstable(),
            (_, "LatestVersionNumber") => revision.to_string().into(),
            (_, "DefaultVersionNumber") => "1".into(),
            (_, "Arn" | "TopicArn") => self.arn(config).into(),
            (_, "QueueName" | "TopicName") => id.rsplit(['/', ':']).next().into(),
            _ => {
                self.properties.get(name).cloned().unwrap_or_else(|| format!("{id}.{name}").into())
            }
        }
    }

    pub(super) fn custom_name(&self, schema: Option<&Schema>) -> Option<String> {
        self.properties.get(schema?.name_property.as_ref()?).map(text)
    }
}

/// How a template's resources differ from the stack's.
pub(super) struct Built {
    pub changes: Vec<Change>,
    pub children: Vec<Child>,
}

pub(super) struct Builder<'a> {
    resolver: Resolver<'a>,
    scope: &'a Scope,
    stack: &'a Stack,
    declarations: &'a Value,
    rng: fastrand::Rng,
    visiting: Vec<&'a str>,
    attributes_read: RefCell<BTreeMap<String, String>>,
    imports: RefCell<BTreeSet<String>>,
    resources: BTreeMap<String, Box<Resource>>,
    changes: Vec<Change>,
    children: Vec<Child>,
    by_change_set: bool,
}

impl World for Builder<'_> {
    fn reference(&self, logical_id: &str) -> Option<Value> {
        Some(self.resources.get(logical_id)?.physical_id.as_str().into())
    }

    fn attribute(&self, logical_id: &str, name: &str) -> Option<Value> {
        let (account, resource) = (self.account(), self.resources.get(logical_id)?);
        self.attributes_read.borrow_mut().insert(logical_id.into(), name.into());
        let child_output = || {
            let child = self.children.iter().find(|child| child.logical_id == logical_id)?;
            let deployed = &account.cfn.stacks[child.index].deployed;
            let next = child.plan.as_ref().map_or(deployed, |plan| &plan.next);
            let key = name.strip_prefix("Outputs.")?;
            next.outputs.iter().find(|output| output.key == key)
        };
        Some(match child_output() {
            Some(output) => output.value.as_str().into(),
            None => resource.attribute(&account.config, name),
        })
    }

    fn import(&self, name: &str) -> Option<String> {
        self.imports.borrow_mut().insert(name.into());
        self.account().cfn.exports.get(name).map(|(_, value)| value.clone())
    }
}

impl<'a> Builder<'a> {
    /// Fills in `next`'s resources, Outputs and imports, and returns how they differ from the stack's.
    pub fn build(
        resolver: Resolver<'a>,
        scope: &'a Scope,
        stack: &'a Stack,
        template: &'a Value,
        by_change_set: bool,
        seed: u64,
        next: &mut Deployment,
    ) -> Result<Built> {
        let mut builder = Self {
            resolver,
            scope,
            stack,
            declarations: &template["Resources"],
            rng: fastrand::Rng::with_seed(seed),
            visiting: Vec::new(),
            attributes_read: RefCell::default(),
            imports: RefCell::default(),
            resources: BTreeMap::new(),
            changes: Vec::new(),
            children: Vec::new(),
            by_change_set,
        };
        for (id, _) in entries(builder.declarations) {
            builder.visit(id)?;
        }
        for (id, old) in &stack.deployed.resources {
            if !builder.resources.contains_key(id) {
                let retained = old.retained_on_delete;
                builder.changes.push(Change { retained, ..change(id, old, ChangeKind::Delete) });
            }
        }
        for (key, output) in entries(&template["Outputs"]) {
            if scope.enables(output)? {
                let mut value = scope.eval(&output["Value"], &builder)?;
                resolver.resolve(&mut value)?;
                let export =
                    output.get("Export").map(|export| scope.string(&export["Name"], &builder));
                next.outputs.push(Output {
                    key: key.clone(),
                    value: text(&value),
                    export: export.transpose()?,
                });
            }
        }
        next.outputs.sort_by(|a, b| a.key.cmp(&b.key));
        next.attributes_read = builder.attributes_read.into_inner();
        next.imports = builder.imports.into_inner();
        next.resources = builder.resources;
        Ok(Built { changes: builder.changes, children: builder.children })
    }

    fn account(&self) -> &'a Account {
        self.resolver.account
    }

    fn visit(&mut self, id: &'a str) -> Result<()> {
        let Some(declaration) = self.declarations.get(id) else {
            return Ok(());
        };
        if self.resources.contains_key(id) || !self.scope.enables(declaration)? {
            return Ok(());
        }
        if self.visiting.contains(&id) {
            return Err(format!(
                "Circular dependency between resources: [{}]",
                self.visiting.join(", ")
            ));
        }
        self.visiting.push(id);
        let mut needed = Vec::new();
        dependencies(declaration, &mut needed);
        needed.into_iter().try_for_each(|other| self.visit(other))?;
        self.visiting.pop();
        let resource = self.evaluate(id, declaration)?;
        if resource.resource_type == STACK_TYPE {
            let (role, seed) = (self.resolver.role, self.rng.u64(..));
            let child = self.account().plan_child(id, &resource, role, self.by_change_set, seed);
            self.children.extend(child);
        }
        self.resources.insert(id.into(), Box::new(resource));
        Ok(())
    }

    fn evaluate(&mut self, id: &str, declaration: &Value) -> Result<Resource> {
        let account = self.account();
        let kind = declaration["Type"].as_str().ok_or_else(|| {
            format!(
                "Template format error: [/Resources/{id}] Every Resources object must \
             contain a Type member."
            )
        })?;
        let retains = |policy| text(&declaration[policy]).starts_with("Retain");
        let mut resource = Resource {
            resource_type: kind.into(),
            properties: self.scope.eval(&declaration["Properties"], self)?,
            metadata: self.scope.eval(&declaration["Metadata"], self)?,
            revision: 1,
            updated_at: account.now,
            retained_on_delete: retains("DeletionPolicy"),
            ..Resource::default()
        };
        let mut named = resource.properties.clone();
        resource.secrets = reduce_to_names(&mut named);
        resource.secrets.retain(|reference| reference.secure);
        if account.config.dialect.new_pin_updates_resource {
            resource.pinned = resource.properties.clone();
        } else if account.config.dialect.other_parameter_updates_resource {
            resource.pinned = named;
        }
        self.resolver.resolve(&mut resource.properties)?;
        self.resolver.resolve(&mut resource.metadata)?;

        let schema = account.cfn.schema(kind);
        let Some(old) = self.stack.deployed.resources.get(id) else {
            resource.physical_id = self.physical_id(id, &resource, schema);
            self.changes.push(change(id, &resource, ChangeKind::Add));
            return Ok(resource);
        };
        if old.resource_type != kind {
            return Err(format!(
                "Update of resource type is not permitted. The new template modifies \
                 resource type of the following resources: [{id}]"
            ));
        }
        (resource.physical_id, resource.revision) = (old.physical_id.clone(), old.revision);
        match compare(id, old, &resource, schema) {
            None => resource.updated_at = old.updated_at,
            Some(change) if change.kind == ChangeKind::Modify => {
                resource.revision += 1;
                self.changes.push(change);
            }
            Some(change) => {
                (resource.physical_id, resource.revision) =
                    (self.physical_id(id, &resource, schema), 1);
                self.changes.push(Change { retained: retains("UpdateReplacePolicy"), ..change });
            }
        }
        Ok(resource)
    }

    fn physical_id(&mut self, id: &str, resource: &Resource, schema: Option<&Schema>) -> String {
        let (config, kind) = (&self.account().config, resource.resource_type.as_str());
        let name = resource.custom_name(schema).unwrap_or_else(|| {
            let suffix: String = (0..12).map(|_| self.rng.alphanumeric()).collect();
            let prefix = if kind == PARAMETER_TYPE { "CFN" } else { &self.stack.name };
            format!("{prefix}-{id}-{suffix}")
        });
        match kind {
            "AWS::SQS::Queue" => config.queue_url(&name),
            "AWS::SNS::Topic" => config.arn("sns", &name),
            "AWS::ECS::TaskDefinition" => config.arn("ecs", &format!("task-definition/{name}:1")),
            SERVICE_TYPE => {
                let cluster = resource.properties["Cluster"].as_str().unwrap_or("default");
                let cluster = cluster.rsplit('/').next().unwrap_or(cluster);
                config.arn("ecs", &format!("service/{cluster}/{name}"))
            }
            STACK_TYPE => {
                config.arn("cloudformation", &format!("stack/{name}/{:x}", self.rng.u64(..)))
            }
            _ => name,
        }
    }
}

pub(super) fn change(id: &str, resource: &Resource, kind: ChangeKind) -> Change {
    Change {
        logical_id: id.into(),
        resource_type: resource.resource_type.clone(),
        kind,
        properties: Vec::new(),
        pin_only: false,
        retained: false,
    }
}

fn compare(id: &str, old: &Resource, new: &Resource, schema: Option<&Schema>) -> Option<Change> {
    let mut properties = Vec::new();
    let mut judge = |old: &Value, new: &Value| {
        let paths = diff::paths(old, new);
        let replaces = schema.is_some_and(|schema| schema.replaces(old, new));
        let kind = if replaces { ChangeKind::Replace } else { ChangeKind::Modify };
        let verdict = (!paths.is_empty()).then_some(kind);
        properties.extend(paths);
        verdict
    };
    let by_value = judge(&old.properties, &new.properties);
    let by_pin = match old.pinned.is_null() || new.pinned.is_null() {
        true => None,
        false => judge(&old.pinned, &new.pinned),
    };
    properties.sort();
    properties.dedup();
    Some(Change {
        properties,
        pin_only: by_pin > by_value,
        ..change(id, new, by_value.max(by_pin)?)
    })
}

/// Every name that a declaration mentions, be it a resource's or not.
fn dependencies<'a>(node: &'a Value, found: &mut Vec<&'a str>) {
    let resource = |path: &'a str| path.split('.').next();
    for item in node.as_array().into_iter().flatten() {
        dependencies(item, found);
    }
    for (key, argument) in entries(node) {
        match (key.as_str(), argument.as_str().or(argument[0].as_str())) {
            ("Ref" | "Fn::GetAtt", Some(path)) => found.extend(resource(path)),
            ("Fn::Sub", Some(pattern)) => {
                let free = sub_variables(pattern).filter(|name| argument[1].get(name).is_none());
                found.extend(free.filter_map(resource));
            }
            _ => {}
        }
        dependencies(argument, found);
    }
}
