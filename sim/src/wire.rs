//! HTTP requests to calls, and replies to HTTP responses.

use std::fmt::Write;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::error::{AwsError, Result};
use crate::{custom_resource, s3};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    CloudFormation,
    CloudControl,
    Ssm,
    S3,
    Sqs,
    Sns,
    Sts,
    /// A custom resource's signed response URL. Its one action is `PutResponse`.
    ResponseUrl,
}

/// One decoded request.
#[derive(Debug)]
pub struct Call {
    pub service: Service,
    /// The API's name for it, such as `UpdateStack`.
    pub action: String,
    /// Empty if the request was not signed.
    pub access_key: Arc<str>,
    /// The JSON body, or the form's fields under their wire names (`Tags.member.1.Key`).
    /// For S3: `Bucket`, `Key` and the query.
    pub params: Value,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Call {
    pub fn param(&self, name: &str) -> Option<&str> {
        self.params[name].as_str()
    }

    pub(crate) fn required(&self, name: &str) -> Result<&str> {
        self.param(name).ok_or_else(|| {
            let code = match self.service {
                Service::Ssm | Service::CloudControl => "ValidationException",
                Service::CloudFormation => "ValidationError",
                _ => "MissingParameter",
            };
            AwsError::new(400, code, format!("The request must contain the parameter {name}."))
        })
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether a form has the field, be it a scalar, a structure or an empty list.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        let mut keys = self.params.as_object().into_iter().flat_map(Map::keys);
        keys.any(|key| key.split('.').next() == Some(name))
    }

    /// A form's list of strings.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        (1..).map_while(|n| self.param(&format!("{name}.member.{n}"))).map(Into::into).collect()
    }

    /// One field of the `n`th structure in a form's list.
    pub(crate) fn member(&self, list: &str, n: usize, field: &str) -> Option<&str> {
        self.param(&format!("{list}.member.{n}.{field}"))
    }

    pub(crate) fn decode(request: Request<Bytes>) -> Self {
        let (head, body) = request.into_parts();
        let header = |name| head.headers.get(name).and_then(|v| v.to_str().ok()).unwrap_or("");
        let credential = header("authorization").split_once("Credential=");
        let access_key = credential.and_then(|(_, rest)| rest.split('/').next()).unwrap_or("");
        let (path, query) = (head.uri.path(), head.uri.query().unwrap_or(""));

        let (service, action, params) = if let Some(target) = header("x-amz-target").split_once('.')
        {
            let service = match target.0 {
                "AmazonSQS" => Service::Sqs,
                "CloudApiService" => Service::CloudControl,
                _ => Service::Ssm,
            };
            (service, target.1.to_owned(), serde_json::from_slice(&body).unwrap_or(json!({})))
        } else if path.starts_with(custom_resource::PATH) {
            let params = json!({"Method": head.method.as_str(), "Path": path, "Query": query});
            (Service::ResponseUrl, "PutResponse".into(), params)
        } else if head.method == Method::POST && path == "/" {
            let params = form(&body);
            let service = match params["Version"].as_str() {
                Some("2010-03-31") => Service::Sns,
                Some("2011-06-15") => Service::Sts,
                _ => Service::CloudFormation,
            };
            (service, params["Action"].as_str().unwrap_or("").to_owned(), params)
        } else {
            let mut params = form(query.as_bytes());
            let path = path.strip_prefix('/').unwrap_or(path);
            let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
            params["Bucket"] = bucket.into();
            params["Key"] = percent_decode_str(key).decode_utf8_lossy().into();
            (Service::S3, s3::action(&head.method, &params).into(), params)
        };
        let access_key = access_key.into();
        Self { service, action, access_key, params, headers: head.headers, body }
    }
}

fn form(bytes: &[u8]) -> Value {
    form_urlencoded::parse(bytes)
        .map(|(key, value)| (key.into_owned(), Value::from(value)))
        .collect()
}

pub(crate) type Reply = Result<Response<Bytes>>;

pub(crate) fn response(status: u16, content_type: &str, body: impl Into<Bytes>) -> Response<Bytes> {
    let body = body.into();
    Response::builder()
        .status(status)
        .header("content-type", content_type)
        .header("content-length", body.len())
        .body(body)
        .expect("the status and headers are valid")
}

pub(crate) fn json_response(call: &Call, status: u16, body: String) -> Response<Bytes> {
    let content_type = match call.service {
        Service::Sqs | Service::CloudControl => "application/x-amz-json-1.0",
        _ => "application/x-amz-json-1.1",
    };
    response(status, content_type, body)
}

/// The answer to a form. Null fields are left out.
pub(crate) fn query_response(call: &Call, result: Value) -> Response<Bytes> {
    let body = json!({format!("{}Result", call.action): result});
    xml_response(200, &format!("{}Response", call.action), &body, Lists::Members)
}

#[derive(Clone, Copy)]
pub(crate) enum Lists {
    Members,
    /// S3 repeats the list's own element.
    Flattened,
}

pub(crate) fn xml_response(status: u16, root: &str, body: &Value, lists: Lists) -> Response<Bytes> {
    let mut xml = String::new();
    write_element(&mut xml, root, body, lists);
    response(status, "text/xml", xml)
}

fn write_element(xml: &mut String, name: &str, value: &Value, lists: Lists) {
    match (value, lists) {
        (Value::Null, _) => return,
        (Value::Array(items), Lists::Flattened) => {
            return items.iter().for_each(|item| write_element(xml, name, item, lists));
        }
        _ => xml.extend(["<", name, ">"]),
    }
    match value {
        Value::Object(fields) => fields.iter().for_each(|(k, v)| write_element(xml, k, v, lists)),
        Value::Array(items) => items.iter().for_each(|v| write_element(xml, "member", v, lists)),
        Value::String(text) => write_text(xml, text),
        scalar => _ = write!(xml, "{scalar}"),
    }
    xml.extend(["</", name, ">"]);
}

fn write_text(xml: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '"' => xml.push_str("&quot;"),
            // A parser would fold a bare carriage return into the line feed after it.
            '\r' => xml.push_str("&#xD;"),
            '\n' | '\t' | ' '.. => xml.push(c),
            // XML 1.0 cannot carry the other ASCII control characters, even escaped.
            _ => xml.push(char::REPLACEMENT_CHARACTER),
        }
    }
}

pub(crate) fn error_response(call: &Call, error: &AwsError) -> Response<Bytes> {
    let (status, code) = error.status_and_code(call.service);
    let message = &error.message;
    match call.service {
        Service::CloudControl => {
            json_response(call, status, json!({"__type": code, "Message": message}).to_string())
        }
        Service::Ssm | Service::Sqs => {
            json_response(call, status, json!({"__type": code, "message": message}).to_string())
        }
        Service::S3 if call.action == "HeadObject" => response(status, "application/xml", ""),
        Service::S3 | Service::ResponseUrl => xml_response(
            status,
            "Error",
            &json!({"Code": code, "Message": message}),
            Lists::Members,
        ),
        Service::CloudFormation | Service::Sns | Service::Sts => {
            let fault = if status < 500 { "Sender" } else { "Receiver" };
            let body = json!({"Error": {"Type": fault, "Code": code, "Message": message}});
            xml_response(status, "ErrorResponse", &body, Lists::Members)
        }
    }
}
