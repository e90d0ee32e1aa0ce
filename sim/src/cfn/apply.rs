//! The moment at which a plan takes effect.

use serde_json::Value;

use super::operation::Kind;
use super::plan::Plan;
use super::resources::PARAMETER_TYPE;
use super::{ChangeKind, Deployment, Resource};
use crate::Put;
use crate::account::Account;
use crate::template::{entries, text};

impl Account {
    pub(super) fn apply(&mut self, index: usize, kind: Kind, plan: Plan) {
        let old = self.cfn.stacks[index].deployed.clone();
        for change in plan.changes.iter().filter(|change| change.kind != ChangeKind::Delete) {
            let (id, resource) = (&change.logical_id, &plan.next.resources[&change.logical_id]);
            let verb = if change.kind == ChangeKind::Add { "CREATE" } else { "UPDATE" };
            let reason = (change.kind == ChangeKind::Replace).then(|| {
                "Requested update requires the creation of a new physical resource; hence \
                 creating one."
                    .into()
            });
            self.log_resource(index, id, resource, &format!("{verb}_IN_PROGRESS"), reason);
            self.undo_drift(index, change, resource);
            if resource.resource_type == PARAMETER_TYPE {
                self.write_parameter(
                    declared_parameter(resource),
                    self.cfn.stacks[index].made_by_client,
                );
            }
            self.log_resource(index, id, resource, &format!("{verb}_COMPLETE"), None);
        }
        // A change to `Metadata` alone is reported as an update, though no handler runs.
        for id in &plan.metadata_changed {
            if plan.changes.iter().all(|change| change.logical_id != *id) {
                for status in ["UPDATE_IN_PROGRESS", "UPDATE_COMPLETE"] {
                    self.log_resource(index, id, &plan.next.resources[id], status, None);
                }
            }
        }
        if kind == Kind::Update {
            self.set_status(index, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", None);
        }
        for change in &plan.changes {
            if let ChangeKind::Replace | ChangeKind::Delete = change.kind {
                let (id, resource) = (&change.logical_id, &old.resources[&change.logical_id]);
                if resource.resource_type == PARAMETER_TYPE && !change.retained {
                    self.erase_parameter(&resource.physical_id);
                }
                let status = if change.retained { "DELETE_SKIPPED" } else { "DELETE_COMPLETE" };
                self.log_resource(index, id, resource, status, None);
            }
        }
        self.relink(index, &old, &plan.next);
        self.relist(index, &old, &plan.next);
        let stack = &mut self.cfn.stacks[index];
        stack.drift.retain(|id, _| plan.next.resources.contains_key(id));
        if let (Kind::Update, Some(update)) = (kind, stack.updates.last_mut()) {
            update.changes = plan.changes;
        }
        if kind != Kind::Delete {
            stack.deployed = plan.next;
        }
    }

    /// Moves a stack's exports and imports from one deployment's to another's.
    fn relink(&mut self, index: usize, old: &Deployment, new: &Deployment) {
        let cfn = &mut self.cfn;
        let name = &cfn.stacks[index].name;
        for (export, _) in old.exports() {
            cfn.exports.remove(export);
        }
        cfn.exports
            .extend(new.exports().map(|(export, value)| (export.clone(), (index, value.clone()))));
        for export in &old.imports {
            cfn.importers.entry(export.clone()).or_default().remove(name);
        }
        for export in &new.imports {
            cfn.importers.entry(export.clone()).or_default().insert(name.clone());
        }
    }
}

fn declared_parameter(resource: &Resource) -> Put {
    let properties = &resource.properties;
    let field = |name| properties.get(name).map(text);
    let tag = |(key, value): (&String, &Value)| (key.clone(), text(value));
    Put {
        kind: field("Type"),
        tier: field("Tier"),
        data_type: field("DataType"),
        description: field("Description"),
        allowed_pattern: field("AllowedPattern"),
        tags: Some(entries(&properties["Tags"]).map(tag).collect()),
        ..Put::new(&resource.physical_id, &text(&properties["Value"]))
    }
}
