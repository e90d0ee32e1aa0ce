//! The built-in schemas, expanded from `catalog.txt` once for all accounts.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Schema;

static SCHEMAS: LazyLock<BTreeMap<&str, Schema>> = LazyLock::new(|| {
    let blocks = include_str!("catalog.txt").split("\ntype ").skip(1);
    let types = blocks.filter_map(|block| block.split_once('\n'));
    types.map(|(kind, lines)| (kind.trim(), expand(kind.trim(), lines))).collect()
});

pub(super) fn schema(kind: &str) -> Option<&'static Schema> {
    SCHEMAS.get(kind)
}

fn expand(kind: &str, lines: &str) -> Schema {
    let words = |keys: &[&str]| -> Vec<&str> {
        let fields = lines.lines().filter_map(|line| line.split_once(' '));
        fields.filter(|(key, _)| keys.contains(key)).flat_map(|(_, rest)| rest.split(' ')).collect()
    };
    let all =
        words(&["name", "id", "create-only", "conditional", "mutable", "read-only", "write-only"]);
    let properties: Value =
        all.iter().filter_map(|p| Some((p.split('/').next()?, json!({})))).collect();
    let mut document =
        json!({"typeName": kind, "properties": properties, "additionalProperties": false});
    let identifier = ["identifier", "id", "name"].map(|key| words(&[key]));
    let identifier = identifier.into_iter().find(|parts| !parts.is_empty()).unwrap_or_default();
    for (field, names) in [
        ("primaryIdentifier", identifier),
        ("writeOnlyProperties", words(&["write-only"])),
        ("readOnlyProperties", words(&["id", "read-only"])),
        ("createOnlyProperties", words(&["name", "create-only"])),
        ("conditionalCreateOnlyProperties", words(&["conditional"])),
    ] {
        if !names.is_empty() {
            document[field] = names.iter().map(|name| format!("/properties/{name}")).collect();
        }
    }
    let update = words(&["update"]);
    if !update.is_empty() {
        // Real lists differ by type. These invented actions only make a narrow role fail.
        let service = kind.split("::").nth(1).unwrap_or("").to_lowercase();
        let noun = kind.rsplit("::").next().unwrap_or("");
        for (handler, verb) in [("create", "Create"), ("delete", "Delete")] {
            document["handlers"][handler] =
                json!({"permissions": [format!("{service}:{verb}{noun}")]});
        }
        if update != ["none"] {
            document["handlers"]["update"] = json!({"permissions": update});
        }
    }
    let read = words(&["read"]);
    if !read.is_empty() {
        document["handlers"]["read"] = json!({"permissions": read});
    }
    Schema { name_property: words(&["name"]).pop().map(Into::into), ..Schema::new(document) }
}
