//! What a stack is made of.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::operation::Operation;
use super::references::Reference;
use super::{ChangeSet, Drift, Resource, Template, ValidationError};

#[derive(Default)]
pub(crate) struct Stack {
    pub id: String,
    pub name: String,
    pub status: String,
    pub reason: Option<String>,
    pub created: i64,
    pub updated: Option<i64>,
    pub deleted: Option<i64>,
    pub parent_id: Option<String>,
    pub root_id: Option<String>,
    /// What a child's `TemplateURL` holds: the template that the owner last deployed to it.
    pub source: Template,
    pub policy: Option<String>,
    pub made_by_client: bool,
    /// What the last successful operation left.
    pub deployed: Arc<Deployment>,
    /// By logical ID.
    pub drift: BTreeMap<String, Drift>,
    pub operation: Option<Box<Operation>>,
    /// Oldest first.
    pub events: Vec<StackEvent>,
    /// How many operations have begun.
    pub operations: u32,
    /// Each with the count of operations, and the time, when it was found.
    pub validation_errors: Vec<(u32, i64, ValidationError)>,
    pub tokens: BTreeSet<Arc<str>>,
    pub change_sets: Vec<ChangeSet>,
    pub updates: Vec<Update>,
    /// How many more updates the test wants to fail, and why.
    pub sabotage: Option<(usize, String)>,
}

impl Stack {
    /// What the API shows: an operation's template, from its start until it rolls back.
    pub fn shown(&self) -> &Deployment {
        self.operation.as_ref().and_then(|operation| operation.target()).unwrap_or(&self.deployed)
    }

    pub fn operation_id(&self, number: u32) -> String {
        format!("{}-{number}", self.id.rsplit('/').next().unwrap_or(""))
    }

    /// Whether no operation has ever begun.
    pub fn is_new(&self) -> bool {
        self.status == "REVIEW_IN_PROGRESS"
    }

    pub fn is_half_done(&self) -> bool {
        matches!(self.status.as_str(), "UPDATE_FAILED" | "CREATE_FAILED")
    }

    pub fn is_stable(&self) -> bool {
        matches!(
            self.status.strip_suffix("_COMPLETE"),
            Some("CREATE" | "UPDATE" | "UPDATE_ROLLBACK" | "IMPORT" | "IMPORT_ROLLBACK")
        )
    }
}

/// A template with everything that was decided when it was deployed.
#[derive(Clone, Default)]
pub(crate) struct Deployment {
    pub original: Arc<str>,
    pub processed: Arc<str>,
    pub transformed: bool,
    pub description: Option<String>,
    /// The references that the processed template holds with a time.
    pub pins: Vec<Reference>,
    pub parameters: Vec<StackParameter>,
    /// Boxed because a map's node has room for eleven values, and most stacks are tiny.
    pub resources: BTreeMap<String, Box<Resource>>,
    pub outputs: Vec<Output>,
    /// The resources that `Fn::GetAtt` reads, each with one of the attributes read.
    pub attributes_read: BTreeMap<String, String>,
    pub imports: BTreeSet<String>,
    pub capabilities: Vec<String>,
    pub role: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub topics: Vec<String>,
    /// The ARNs of the rollback triggers.
    pub alarms: Vec<String>,
}

impl Deployment {
    pub fn parameter(&self, key: &str) -> Option<&StackParameter> {
        self.parameters.iter().find(|parameter| parameter.key == key)
    }

    pub fn exports(&self) -> impl Iterator<Item = (&String, &String)> {
        self.outputs.iter().filter_map(|output| Some((output.export.as_ref()?, &output.value)))
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct StackParameter {
    pub key: String,
    pub value: String,
    /// For an `AWS::SSM::Parameter::Value<>`, what `value` named at the time.
    pub resolved: Option<String>,
    pub no_echo: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Output {
    pub key: String,
    pub value: String,
    pub export: Option<String>,
}

#[derive(Clone)]
pub(crate) struct StackEvent {
    pub at: i64,
    /// Logical ID, type and physical ID. None for the stack itself.
    pub resource: Option<Box<[String; 3]>>,
    pub status: String,
    pub reason: Option<String>,
    pub token: Option<Arc<str>>,
    /// Which of the stack's operations it belongs to.
    pub operation: u32,
    /// The type of a hook that failed, and its reason.
    pub hook: Option<Box<[String; 2]>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Add,
    Modify,
    Replace,
    Delete,
}

/// What an update does to one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub logical_id: String,
    pub resource_type: String,
    pub kind: ChangeKind,
    /// Dotted paths, such as `Environment.Variables.KEY` or `ContainerDefinitions.0.Image`.
    pub properties: Vec<String>,
    /// It is of this kind only because a reference changed, under `new_pin_updates_resource` or
    /// `other_parameter_updates_resource`.
    pub pin_only: bool,
    /// A policy keeps the replaced or deleted resource.
    pub retained: bool,
}

/// An update that CloudFormation accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    pub token: Option<String>,
    /// None for the owner.
    pub access_key: Option<String>,
    pub started_at: i64,
    /// The status it ended in. None while it runs.
    pub outcome: Option<String>,
    pub failure: Option<String>,
    pub template: Arc<str>,
    pub temporary_policy: Option<String>,
    /// What it set out to do.
    pub attempted: Vec<Change>,
    /// What it did: nothing until it takes effect, and nothing if it failed.
    pub changes: Vec<Change>,
    /// The edits made by hand that it wrote over, each as a logical ID and a dotted path.
    pub undone: Vec<(String, String)>,
    /// Resources whose `Metadata` differs, which is not a change to the resource itself.
    pub metadata_changed: Vec<String>,
    pub outputs_changed: Vec<String>,
}
