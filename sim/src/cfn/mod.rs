//! CloudFormation. A submission is planned in full when it arrives, and takes effect later.

mod apply;
mod catalog;
mod change_sets;
mod cloud_control;
mod diff;
mod doom;
mod drift;
mod guards;
mod history;
mod live;
mod nested;
mod operation;
mod pins;
mod plan;
mod read;
mod references;
mod resources;
mod schema;
mod stack;
mod validation;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use change_sets::ChangeSet;
pub use doom::Alarm;
pub(crate) use drift::Drift;
pub(crate) use plan::{Plan, Submission, Template};
pub(crate) use resources::PARAMETER_TYPE;
pub use resources::Resource;
pub(crate) use schema::Schema;
pub use stack::{Change, ChangeKind, Update};
pub(crate) use stack::{Deployment, Stack, StackEvent};
pub use validation::ValidationError;

use crate::account::Account;
use crate::error::Result;
use crate::wire::{self, Reply};
use crate::{AwsError, Call};

pub(crate) const STACK_TYPE: &str = "AWS::CloudFormation::Stack";

pub(crate) struct CloudFormation {
    /// In order of creation, deleted ones included. Everything else refers to them by index.
    pub stacks: Vec<Stack>,
    /// Each stack under its ID and, until it is deleted, its name.
    index: BTreeMap<String, usize>,
    /// When each running operation takes its next step.
    due: BTreeSet<(i64, usize)>,
    /// Each export's stack and value.
    exports: BTreeMap<String, (usize, String)>,
    importers: BTreeMap<String, BTreeSet<String>>,
    /// The stack of each change set, by the change set's ID.
    change_sets: BTreeMap<String, usize>,
    listings: BTreeSet<cloud_control::Listing>,
    pub added_schemas: BTreeMap<String, Arc<Schema>>,
    /// The parameter names that each limited service role may read, as globs.
    pub role_reads: BTreeMap<String, Vec<String>>,
    /// By ARN. An alarm that is not here is quiet.
    pub alarms: BTreeMap<String, Alarm>,
    pub duration_ms: i64,
}

impl Default for CloudFormation {
    fn default() -> Self {
        Self {
            stacks: Vec::new(),
            index: BTreeMap::new(),
            due: BTreeSet::new(),
            exports: BTreeMap::new(),
            importers: BTreeMap::new(),
            change_sets: BTreeMap::new(),
            listings: BTreeSet::new(),
            added_schemas: BTreeMap::new(),
            role_reads: BTreeMap::new(),
            alarms: BTreeMap::new(),
            duration_ms: 6000,
        }
    }
}

impl CloudFormation {
    pub fn find(&self, name_or_id: &str) -> Option<usize> {
        self.index.get(name_or_id).copied()
    }

    fn schema(&self, kind: &str) -> Option<&Schema> {
        self.added_schemas.get(kind).map(Arc::as_ref).or_else(|| catalog::schema(kind))
    }
}

impl Account {
    pub fn cloudformation(&mut self, call: &Call) -> Reply {
        let result = match call.action.as_str() {
            "ListStacks" => self.list_stacks(call),
            "DescribeStacks" => self.describe_stacks(call),
            "GetTemplate" => self.get_template(call),
            "DescribeStackEvents" => self.describe_stack_events(call),
            "DescribeEvents" => self.describe_events(call),
            "ListStackResources" => self.list_stack_resources(call),
            "DescribeStackResources" => self.describe_stack_resources(call),
            "DescribeStackResource" => self.describe_stack_resource(call),
            "GetStackPolicy" => self.get_stack_policy(call),
            "ListImports" => self.list_imports(call),
            "DescribeType" => self.describe_type(call),
            "UpdateStack" => self.update_stack(call),
            "CreateStack" => self.create_stack(call),
            "DeleteStack" => self.delete_stack(call),
            "ListChangeSets" => self.list_change_sets(call),
            "CreateChangeSet" => self.create_change_set(call),
            "DescribeChangeSet" => self.describe_change_set(call),
            "ExecuteChangeSet" => self.execute_change_set(call),
            "DeleteChangeSet" => self.delete_change_set(call),
            "RollbackStack"
            | "ContinueUpdateRollback"
            | "CancelUpdateStack"
            | "SetStackPolicy"
            | "UpdateTerminationProtection" => {
                let index = self.addressed_stack(call)?;
                self.forbid(call, index);
                Err(AwsError::unknown_action(&call.action))
            }
            other => Err(AwsError::unknown_action(other)),
        };
        Ok(wire::query_response(call, result?))
    }

    fn authorize_stack(&self, action: &str, name_or_id: &str) -> Result<()> {
        let arn = match self.cfn.find(name_or_id) {
            Some(index) => self.cfn.stacks[index].id.clone(),
            None if name_or_id.starts_with("arn:") => name_or_id.into(),
            None => self.config.arn("cloudformation", &format!("stack/{name_or_id}/*")),
        };
        self.authorize(&format!("cloudformation:{action}"), &arn)
    }

    /// The stack that the call names, if the caller may do this to it.
    fn addressed_stack(&self, call: &Call) -> Result<usize> {
        let name = call.required("StackName")?;
        self.authorize_stack(&call.action, name)?;
        self.cfn.find(name).ok_or_else(|| {
            AwsError::validation(match call.action.as_str() {
                "UpdateStack" | "DescribeStackEvents" | "ListChangeSets" | "CreateChangeSet" => {
                    format!("Stack [{name}] does not exist")
                }
                "DescribeStackResource" => format!("Stack '{name}' does not exist"),
                _ => format!("Stack with id {name} does not exist"),
            })
        })
    }
}
