//! Cloud Control's `GetResource`, for the resources of stacks.

use serde_json::{Value, json};

use super::resources::is_custom;
use super::{Deployment, Resource, Schema};
use crate::account::Account;
use crate::error::Result;
use crate::iam::VIA_CLOUDFORMATION;
use crate::template::text;
use crate::wire::{self, Reply};
use crate::{AwsError, Call};

/// Ordered so that a type and an identifier find their resource.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Listing {
    /// The type, a space, and the identifier.
    key: String,
    stack: usize,
    logical_id: String,
}

impl Account {
    pub fn cloud_control(&self, call: &Call) -> Reply {
        if call.action != "GetResource" {
            return Err(AwsError::unknown_action(&call.action));
        }
        self.authorize("cloudformation:GetResource", "*")?;
        let (kind, asked) = (call.required("TypeName")?, call.required("Identifier")?);
        let schema = self.readable_schema(kind)?;
        let identifier = match serde_json::from_str(asked) {
            Ok(parts @ Value::Object(_)) => schema
                .identifier
                .iter()
                .map(|name| text(&parts[name]))
                .collect::<Vec<_>>()
                .join("|"),
            _ => asked.to_owned(),
        };
        if identifier.split('|').count() < schema.identifier.len() {
            let message = format!(
                "Identifier {asked} is not valid for identifier [/properties/{}]",
                schema.identifier.join(", /properties/")
            );
            return Err(AwsError::new(400, "ValidationException", message));
        }
        let missing = || {
            let message =
                format!("Resource of type '{kind}' with identifier '{identifier}' was not found.");
            AwsError::new(400, "ResourceNotFoundException", message)
        };
        let first =
            Listing { key: format!("{kind} {identifier}"), stack: 0, logical_id: "".into() };
        let listing = self.cfn.listings.range(&first..).next();
        let listing = listing.filter(|listing| listing.key == first.key).ok_or_else(missing)?;
        let (stack, id) = (&self.cfn.stacks[listing.stack], &listing.logical_id);
        self.authorize_read(stack.deployed.resources.get(id).ok_or_else(missing)?)?;
        let properties = self.live_properties(stack, id).ok_or_else(missing)?;
        let description = json!({"Identifier": identifier, "Properties": properties.to_string()});
        let body = json!({"TypeName": kind, "ResourceDescription": description});
        Ok(wire::json_response(call, 200, body.to_string()))
    }

    fn readable_schema(&self, kind: &str) -> Result<&Schema> {
        match self.cfn.schema(kind) {
            Some(schema) if schema.is_readable() => Ok(schema),
            None if !is_custom(kind) => {
                let message = format!("The type '{kind}' cannot be found.");
                Err(AwsError::new(400, "TypeNotFoundException", message))
            }
            _ => {
                let message = format!("Resource type {kind} does not support READ action");
                Err(AwsError::new(400, "UnsupportedActionException", message))
            }
        }
    }

    /// Checks the calls that the resource's read handler makes for the caller.
    pub(super) fn authorize_read(&self, resource: &Resource) -> Result<()> {
        let Some(schema) = self.cfn.schema(&resource.resource_type) else {
            return Ok(());
        };
        let arn = resource.arn(&self.config);
        let actions = schema.permissions("read");
        actions.iter().try_for_each(|action| self.authorize_with(action, &arn, VIA_CLOUDFORMATION))
    }

    /// Makes a stack's resources findable as one deployment has them, in place of another.
    pub fn relist(&mut self, index: usize, old: &Deployment, new: &Deployment) {
        for listing in self.listings(index, old) {
            self.cfn.listings.remove(&listing);
        }
        let listings = self.listings(index, new);
        self.cfn.listings.extend(listings);
    }

    fn listings(&self, stack: usize, deployment: &Deployment) -> Vec<Listing> {
        let mut listings = Vec::new();
        for (id, resource) in &deployment.resources {
            let kind = &resource.resource_type;
            if let Some(schema) = self.cfn.schema(kind).filter(|schema| schema.is_readable()) {
                let key = format!("{kind} {}", resource.identifier(schema, &self.config).join("|"));
                listings.push(Listing { key, stack, logical_id: id.clone() });
            }
        }
        listings
    }
}
