//! What a resource type's schema says about updates and reads.

use serde_json::Value;

use super::diff;
use crate::template::text;

pub(crate) struct Schema {
    pub document: Value,
    /// Conditionally create-only properties too: the simulator takes the worse case.
    pub(super) create_only: Vec<Vec<String>>,
    pub(super) write_only: Vec<Vec<String>>,
    /// The properties whose values, joined by a bar, identify a resource to Cloud Control.
    pub(super) identifier: Vec<String>,
    /// The property in which an author may give the resource a name of their own.
    pub name_property: Option<String>,
}

impl Schema {
    pub fn new(document: Value) -> Self {
        let pointers = |key: &str| -> Vec<Vec<String>> {
            let steps = |pointer| text(pointer).split('/').skip(2).map(Into::into).collect();
            document[key].as_array().into_iter().flatten().map(steps).collect()
        };
        let mut create_only = pointers("createOnlyProperties");
        let name_property = match pointers("primaryIdentifier").as_slice() {
            [identifier] if create_only.contains(identifier) => identifier.first().cloned(),
            _ => None,
        };
        create_only.extend(pointers("conditionalCreateOnlyProperties"));
        let write_only = pointers("writeOnlyProperties");
        let identifier =
            pointers("primaryIdentifier").iter().map(|steps| steps.join("/")).collect();
        Self { document, create_only, write_only, identifier, name_property }
    }

    pub fn is_readable(&self) -> bool {
        self.document["handlers"].get("read").is_some()
    }

    /// A type with no handlers at all predates the registry, and is updated in place.
    pub fn provisioning(&self) -> &'static str {
        match self.document.get("handlers").map(|handlers| handlers.get("update")) {
            None => "NON_PROVISIONABLE",
            Some(None) => "IMMUTABLE",
            Some(Some(_)) => "FULLY_MUTABLE",
        }
    }

    pub fn replaces(&self, old: &Value, new: &Value) -> bool {
        match self.provisioning() {
            "IMMUTABLE" => diff::differs_at(old, new, &[]),
            _ => self.create_only.iter().any(|pointer| diff::differs_at(old, new, pointer)),
        }
    }

    pub fn permissions(&self, handler: &str) -> Vec<String> {
        let permissions = &self.document["handlers"][handler]["permissions"];
        permissions.as_array().into_iter().flatten().map(text).collect()
    }
}
