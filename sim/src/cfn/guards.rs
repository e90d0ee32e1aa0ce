//! What makes an accepted operation fail later.

use super::doom::handler_error;
use super::plan::Plan;
use super::resources::{PARAMETER_TYPE, change};
use super::{Change, ChangeKind, Resource, Stack};
use crate::account::Account;
use crate::iam::VIA_CLOUDFORMATION;
use crate::policy::{Decision, Policy};
use crate::template::text;

#[derive(Clone)]
pub(crate) struct Failure {
    /// None if the stack itself fails.
    pub logical_id: Option<String>,
    pub reason: String,
    /// The rollback needs what the update lacked.
    pub sticks: bool,
    /// A careful client could have known.
    pub foreseeable: bool,
}

impl Failure {
    pub fn of_stack(reason: String) -> Self {
        Self { logical_id: None, reason, sticks: false, foreseeable: true }
    }

    pub(super) fn of(change: &Change, reason: String) -> Self {
        Self {
            logical_id: Some(change.logical_id.clone()),
            reason,
            sticks: false,
            foreseeable: !change.pin_only,
        }
    }
}

impl Account {
    pub(super) fn foresee(
        &self,
        index: usize,
        plan: &Plan,
        policy: Option<&str>,
    ) -> Option<Failure> {
        let stack = &self.cfn.stacks[index];
        let policy = policy.and_then(|policy| Policy::parse(policy).ok());
        let annotated = plan
            .metadata_changed
            .iter()
            .map(|id| change(id, &plan.next.resources[id], ChangeKind::Modify));
        let denied = |change: Change| denial(policy.as_ref()?, &change);
        self.export_conflict(index, plan)
            .or_else(|| plan.changes.iter().cloned().chain(annotated).find_map(denied))
            .or_else(|| plan.changes.iter().find_map(|change| self.obstacle(stack, plan, change)))
            .or_else(|| plan.changes.iter().find_map(|c| self.resource_failure(stack, plan, c)))
            .or_else(|| self.attribute_failure(stack, plan))
            .or_else(|| self.trigger_failure(plan))
    }

    /// Why the stack cannot be deleted, if another imports from it.
    pub fn export_in_use(&self, index: usize) -> Option<String> {
        self.export_conflict(index, &Plan::default()).map(|failure| failure.reason)
    }

    fn export_conflict(&self, index: usize, plan: &Plan) -> Option<Failure> {
        let in_use = self.cfn.stacks[index].deployed.exports().find_map(|(name, value)| {
            let importer = self.cfn.importers.get(name)?.first()?;
            let verb = match plan.next.exports().find(|(other, _)| *other == name) {
                Some((_, same)) if same == value => return None,
                Some(_) => "updated",
                None => "deleted",
            };
            Some(format!("Export {name} cannot be {verb} as it is in use by {importer}"))
        });
        let taken = plan.next.exports().find_map(|(name, _)| {
            let (other, _) = self.cfn.exports.get(name).filter(|(other, _)| *other != index)?;
            Some(format!(
                "Export with name {name} is already exported by stack {}",
                self.cfn.stacks[*other].name
            ))
        });
        in_use.or(taken).map(Failure::of_stack)
    }

    fn obstacle(&self, stack: &Stack, plan: &Plan, change: &Change) -> Option<Failure> {
        let old = stack.deployed.resources.get(&change.logical_id);
        let resource = plan.next.resources.get(&change.logical_id).or(old)?;
        let id = &resource.physical_id;
        if change.kind == ChangeKind::Replace && old.is_some_and(|old| old.physical_id == *id) {
            return Some(Failure::of(
                change,
                format!(
                    "CloudFormation cannot update a stack when a custom-named resource \
                     requires replacing. Rename {id} and update the stack again."
                ),
            ));
        }
        if matches!(change.kind, ChangeKind::Add | ChangeKind::Replace)
            && resource.resource_type == PARAMETER_TYPE
            && self.parameters.get(id, None).is_some()
        {
            let message = format!(
                "Resource of type '{PARAMETER_TYPE}' with identifier '{id}' already exists."
            );
            return Some(Failure::of(change, handler_error(&message, "AlreadyExists")));
        }
        if plan.next.role.is_some() || self.caller.is_none() {
            return None;
        }
        let mut keys = VIA_CLOUDFORMATION.to_vec();
        let service = resource.resource_type.split("::").nth(1).unwrap_or("").to_lowercase();
        let principal = format!("{service}.amazonaws.com");
        keys.push(("iam:PassedToService", &principal));
        let mut needs = self.handler_needs(change, resource, &service).into_iter();
        let refusal =
            needs.find_map(|(action, arn)| self.authorize_with(&action, &arn, &keys).err())?;
        let reason = handler_error(&refusal.message, "AccessDenied");
        Some(Failure { sticks: change.kind == ChangeKind::Modify, ..Failure::of(change, reason) })
    }

    /// The actions that a change takes with the caller's rights, and on what.
    fn handler_needs(
        &self,
        change: &Change,
        resource: &Resource,
        service: &str,
    ) -> Vec<(String, String)> {
        let plain = |path: &String| path.starts_with("Environment") || path == "Description";
        let handlers: &[&str] = match change.kind {
            ChangeKind::Add => &["create"],
            ChangeKind::Modify => &["update"],
            ChangeKind::Replace => &["create", "delete"],
            ChangeKind::Delete => &["delete"],
        };
        let mut arn = resource.arn(&self.config);
        let schema = self.cfn.schema(&resource.resource_type);
        let mut actions: Vec<String> = match (resource.resource_type.as_str(), schema) {
            ("AWS::Lambda::Function", _)
                if change.kind == ChangeKind::Modify && change.properties.iter().all(plain) =>
            {
                [
                    "lambda:GetFunction",
                    "lambda:UpdateFunctionConfiguration",
                    "lambda:TagResource",
                    "lambda:UntagResource",
                    "iam:PassRole",
                ]
                .map(Into::into)
                .into()
            }
            ("AWS::CloudFormation::WaitConditionHandle", _) => Vec::new(),
            _ if resource.properties.get("ServiceToken").is_some() => {
                arn = text(&resource.properties["ServiceToken"]);
                vec!["lambda:InvokeFunction".into()]
            }
            (_, Some(schema)) if schema.document.get("handlers").is_some() => {
                handlers.iter().flat_map(|handler| schema.permissions(handler)).collect()
            }
            (kind, _) => {
                vec![format!("{service}:Update{}", kind.rsplit("::").next().unwrap_or(""))]
            }
        };
        if resource.properties.to_string().contains("{{resolve:secretsmanager:") {
            actions.push("secretsmanager:GetSecretValue".into());
        }
        let target = |action: &str| match action.split(':').next() {
            Some("iam") if action == "iam:PassRole" => match resource.properties["Role"].as_str() {
                Some(role) if role.starts_with("arn:") => role.into(),
                _ => self.config.arn("iam", "role/unknown"),
            },
            Some("secretsmanager") => self.config.arn("secretsmanager", "secret:unknown"),
            _ => arn.clone(),
        };
        actions.iter().map(|action| (action.clone(), target(action))).collect()
    }
}

fn denial(policy: &Policy, change: &Change) -> Option<Failure> {
    let action = match change.kind {
        ChangeKind::Add => return None,
        ChangeKind::Modify => "Update:Modify",
        ChangeKind::Replace => "Update:Replace",
        ChangeKind::Delete => "Update:Delete",
    };
    let resource = format!("LogicalResourceId/{}", change.logical_id);
    let reason = match policy.decide(action, &resource, &[("ResourceType", &change.resource_type)])
    {
        Decision::Allowed => return None,
        Decision::Denied(n) => {
            format!(
                "Action denied by stack policy: Statement [#{n}] does not allow \
                 [{action}] for resource [{resource}];"
            )
        }
        Decision::NotAllowed => {
            format!(
                "Action not allowed by stack policy: There is no statement that allows \
                 [{action}] for resource [{resource}];"
            )
        }
    };
    Some(Failure::of(change, reason))
}
