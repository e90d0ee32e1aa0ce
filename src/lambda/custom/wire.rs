//! What CloudFormation sends a custom resource, and what it takes for an answer.

use std::collections::HashMap;

use aws_lambda_events::cloudformation::{
    CloudFormationCustomResourceRequest as Request,
    CloudFormationCustomResourceResponse as Response,
    CloudFormationCustomResourceResponseStatus as Status,
};
use serde_json::{Value, json};

use crate::aws::{Aws, ResponseUrl};
use crate::lambda::Error;
use crate::lambda::trigger::decode;
use crate::model::digest;

const MAX_RESPONSE_BYTES: usize = 4096;

/// What `Fn::GetAtt` can read from the resource.
pub(super) type Attributes = HashMap<String, String>;

/// A request without its signed URL, which the library's types would print.
pub(super) enum Asked {
    /// Create or Update.
    Provide(Resource),
    Delete,
    /// Why the request does not parse.
    Malformed(String),
}

pub(super) struct Resource {
    pub stack_id: String,
    pub request_id: String,
    pub kind: String,
    /// Untyped, so that a mistake in them is not one in the request.
    pub properties: Value,
}

/// The means to answer one request, once.
pub(super) struct Reply {
    url: ResponseUrl,
    to: Address,
}

/// What an answer must repeat from its request.
struct Address {
    stack_id: String,
    request_id: String,
    logical_id: String,
    /// A Create has none yet.
    physical_id: Option<String>,
}

/// Fails only if there is nowhere to send an answer.
pub(super) fn receive(aws: &Aws, payload: &Value) -> Result<(Asked, Reply), Error> {
    let (asked, url, to) = match decode(payload.clone()) {
        Ok(request) => read(request),
        Err(problem) => salvage(payload, &problem),
    };
    match aws.response_url(&url) {
        Some(url) => Ok((asked, Reply { url, to })),
        None => Err(Error::Payload("ResponseURL must be a fully escaped https URL".into())),
    }
}

fn read(request: Request) -> (Asked, String, Address) {
    let provide = |to: &Address, kind, properties| {
        let (stack_id, request_id) = (to.stack_id.clone(), to.request_id.clone());
        Asked::Provide(Resource { stack_id, request_id, kind, properties })
    };
    match request {
        Request::Create(create) => {
            let to = Address {
                stack_id: create.stack_id,
                request_id: create.request_id,
                logical_id: create.logical_resource_id,
                physical_id: None,
            };
            let asked = provide(&to, create.resource_type, create.resource_properties);
            (asked, create.response_url, to)
        }
        Request::Update(update) => {
            let to = Address {
                stack_id: update.stack_id,
                request_id: update.request_id,
                logical_id: update.logical_resource_id,
                physical_id: Some(update.physical_resource_id),
            };
            let asked = provide(&to, update.resource_type, update.resource_properties);
            (asked, update.response_url, to)
        }
        Request::Delete(delete) => {
            let to = Address {
                stack_id: delete.stack_id,
                request_id: delete.request_id,
                logical_id: delete.logical_resource_id,
                physical_id: Some(delete.physical_resource_id),
            };
            (Asked::Delete, delete.response_url, to)
        }
        // The library may learn of new kinds of request.
        other => salvage(&json!(other), "RequestType must be Create, Update or Delete"),
    }
}

/// Finds enough in a request that does not parse to answer it, so that its stack does not hang.
fn salvage(payload: &Value, problem: &str) -> (Asked, String, Address) {
    let text = |key: &str| payload[key].as_str().map(String::from);
    let to = Address {
        stack_id: text("StackId").unwrap_or_default(),
        request_id: text("RequestId").unwrap_or_default(),
        logical_id: text("LogicalResourceId").unwrap_or_default(),
        physical_id: text("PhysicalResourceId"),
    };
    // Nothing fails a Delete, or the stack could not be deleted.
    let asked = if payload["RequestType"] == "Delete" {
        Asked::Delete
    } else {
        Asked::Malformed(format!("the request is not valid: {problem}"))
    };
    (asked, text("ResponseURL").unwrap_or_default(), to)
}

impl Reply {
    pub async fn send(self, aws: &Aws, result: Result<Attributes, Error>) -> Result<(), Error> {
        let body = json!(response(self.to, result)).to_string();
        Ok(aws.respond(&self.url, &body).await?)
    }
}

fn response(to: Address, result: Result<Attributes, Error>) -> Response {
    let mut response = Response::default();
    // A new physical ID would mean replacement, and a Delete for the old one.
    response.physical_resource_id = match to.physical_id {
        Some(id) => id,
        None => format!("ssm-pin-{}", &digest([&to.stack_id, &to.logical_id])[..16]),
    };
    response.stack_id = to.stack_id;
    response.request_id = to.request_id;
    response.logical_resource_id = to.logical_id;
    // `None` would be sent as null, where CloudFormation documents a string.
    response.reason = Some(String::new());
    match result {
        Ok(attributes) => {
            response.status = Status::Success;
            response.data = attributes;
        }
        Err(error) => {
            response.status = Status::Failed;
            let room = MAX_RESPONSE_BYTES.saturating_sub(json!(response).to_string().len());
            response.reason = Some(fit(&error.to_string(), room));
        }
    }
    response
}

/// As much of `reason` as is sure to take at most `room` bytes in JSON.
fn fit(reason: &str, room: usize) -> String {
    // Printable ASCII takes two bytes a character at worst.
    let printable = |c| if (' '..='~').contains(&c) { c } else { '?' };
    reason.chars().map(printable).take(room / 2).collect()
}
