//! Changes made outside CloudFormation, and which of them an update undoes.

use serde_json::{Value, json};

use super::resources::{FUNCTION_TYPE, PARAMETER_TYPE};
use super::{Change, ChangeKind, Resource, Stack, diff};
use crate::HarmKind;
use crate::account::Account;

/// What Lambda's handler sends with every update, whether or not the template declares it.
const ALWAYS_SENT: [&str; 5] = ["Environment", "Timeout", "MemorySize", "Layers", "VpcConfig"];

/// What has been done to one resource by hand.
#[derive(Clone, Default)]
pub(crate) struct Drift {
    pub deleted: bool,
    /// Dotted paths and their values, oldest first. Null removes the property.
    pub edits: Vec<(String, Value)>,
}

fn at<'a>(properties: &'a Value, path: &str) -> &'a Value {
    properties.pointer(&format!("/{}", path.replace('.', "/"))).unwrap_or(&Value::Null)
}

/// Creates whatever leads to `path`. An index past a list's end appends to it.
fn set(node: &mut Value, path: &str, value: &Value) {
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    let removes = rest.is_empty() && value.is_null();
    let child = match (node, step.parse::<usize>()) {
        (Value::Array(items), Ok(n)) if n < items.len() && removes => return drop(items.remove(n)),
        (Value::Array(items), Ok(n)) if n < items.len() => &mut items[n],
        (Value::Object(fields), _) if removes => return drop(fields.shift_remove(step)),
        (Value::Object(fields), _) if fields.contains_key(step) => &mut fields[step],
        _ if value.is_null() => return,
        (Value::Array(items), Ok(_)) => {
            items.push(Value::Null);
            items.last_mut().expect("an item was just added")
        }
        (node, index) => {
            if !node.is_object() {
                *node = if index.is_ok() { json!([null]) } else { json!({}) };
            }
            if node.is_array() { &mut node[0] } else { &mut node[step] }
        }
    };
    if rest.is_empty() {
        *child = value.clone();
    } else {
        set(child, rest, value);
    }
}

/// Whether updating the resource in place writes over whatever is at `path`.
fn is_overwritten(path: &str, resource: &Resource, change: &Change) -> bool {
    let top = path.split('.').next().unwrap_or(path);
    if change.properties.iter().any(|changed| changed == path) {
        return true;
    }
    // Handlers send these only when the template has changed them.
    if top == "Tags" || top == "Code" {
        return change.properties.iter().any(|changed| changed.starts_with(top));
    }
    if resource.resource_type == FUNCTION_TYPE && ALWAYS_SENT.contains(&top) {
        return true;
    }
    let mut parents = path.match_indices('.').map(|(end, _)| &path[..end]);
    !at(&resource.properties, path).is_null()
        || parents.any(|parent| at(&resource.properties, parent).is_array())
}

impl Account {
    /// A resource's properties as they now are. None if it has been deleted.
    pub fn actual_properties(&self, stack: &Stack, id: &str) -> Option<Value> {
        let resource = stack.deployed.resources.get(id)?;
        let mut properties = resource.properties.clone();
        if let Some(drift) = stack.drift.get(id) {
            if drift.deleted {
                return None;
            }
            for (path, value) in &drift.edits {
                set(&mut properties, path, value);
            }
        }
        if resource.resource_type == PARAMETER_TYPE {
            let parameter = self.parameters.get(&resource.physical_id, None)?;
            set(&mut properties, "Value", &parameter.value.as_str().into());
        }
        Some(properties)
    }

    /// Forgets the edits that a change writes over. Call it before the change takes effect.
    pub(super) fn undo_drift(&mut self, index: usize, change: &Change, new: &Resource) {
        let (stack, id) = (&self.cfn.stacks[index], &change.logical_id);
        let actual =
            self.actual_properties(stack, id).filter(|_| change.kind == ChangeKind::Modify);
        let Some(actual) = actual else {
            self.cfn.stacks[index].drift.remove(id);
            return;
        };
        let mut lost = diff::paths(&stack.deployed.resources[id].properties, &actual);
        lost.retain(|path| {
            is_overwritten(path, new, change)
                && diff::differs_at(at(&actual, path), at(&new.properties, path), &[])
        });
        let stack = &mut self.cfn.stacks[index];
        if let Some(drift) = stack.drift.get_mut(id) {
            drift.edits.retain(|(path, _)| !is_overwritten(path, new, change));
        }
        if let Some(update) = stack.updates.last_mut() {
            update.undone.extend(lost.iter().map(|path| (id.clone(), path.clone())));
        }
        let by_client = stack.updates.last().is_some_and(|update| update.access_key.is_some());
        if by_client && !stack.made_by_client && !lost.is_empty() {
            let detail = format!("{}: {id} {}", stack.name, lost.join(", "));
            self.record_harm(HarmKind::DriftUndone, detail);
        }
    }
}
