//! S3 objects, addressed path-style.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use http::{Method, Response};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::account::Account;
use crate::clock::{http_date, iso};
use crate::error::Result;
use crate::iam::VIA_CLOUDFORMATION;
use crate::policy::Context;
use crate::wire::{self, Lists, Reply};
use crate::{AwsError, Call, Sim};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub body: Bytes,
    /// Milliseconds since 1970, in whole seconds as S3 keeps them.
    pub modified: i64,
    pub etag: String,
}

pub(crate) type Bucket = BTreeMap<String, Object>;

pub(crate) fn action(method: &Method, params: &Value) -> &'static str {
    let has = |name| params.get(name).is_some();
    match (method.as_str(), params["Key"] != "") {
        ("PUT", true) => "PutObject",
        ("GET", true) => "GetObject",
        ("HEAD", true) => "HeadObject",
        ("DELETE", true) => "DeleteObject",
        ("POST", false) if has("delete") => "DeleteObjects",
        ("GET", false) if has("list-type") => "ListObjectsV2",
        _ => "this S3 request",
    }
}

impl Account {
    pub fn s3(&mut self, call: &Call) -> Reply {
        let (bucket, key) = (call.required("Bucket")?, call.required("Key")?);
        self.bucket(bucket)?;
        match call.action.as_str() {
            "PutObject" => self.put_object(call, bucket, key),
            "GetObject" | "HeadObject" => {
                let object = self.read_object(bucket, key, &[])?;
                let mut response = wire::response(200, "binary/octet-stream", object.body.clone());
                add_header(&mut response, "etag", &object.etag);
                add_header(&mut response, "last-modified", &http_date(object.modified));
                if call.action == "HeadObject" {
                    response.body_mut().clear();
                }
                Ok(response)
            }
            "DeleteObject" => {
                self.delete_object(bucket, key)?;
                Ok(wire::response(204, "application/xml", ""))
            }
            "DeleteObjects" => self.delete_objects(call, bucket),
            "ListObjectsV2" => self.list_objects(call, bucket),
            other => Err(AwsError::unknown_action(other)),
        }
    }

    fn bucket(&self, name: &str) -> Result<&Bucket> {
        let missing = || AwsError::new(404, "NoSuchBucket", "The specified bucket does not exist");
        self.buckets.get(name).ok_or_else(missing)
    }

    fn object_arn(&self, bucket: &str, key: &str) -> String {
        self.config.arn("s3", &format!("{bucket}/{key}"))
    }

    fn read_object(&self, bucket: &str, key: &str, keys: &Context) -> Result<&Object> {
        self.authorize_with("s3:GetObject", &self.object_arn(bucket, key), keys)?;
        if let Some(object) = self.bucket(bucket)?.get(key) {
            return Ok(object);
        }
        // S3 admits that a key is absent only to those who could have listed it.
        let keys = [keys, &[("s3:prefix", key)]].concat();
        self.authorize_with("s3:ListBucket", &self.config.arn("s3", bucket), &keys)?;
        Err(no_such_key())
    }

    /// Fetches a `TemplateURL`, path-style or virtual-hosted, with the caller's rights.
    pub fn fetch_template(&self, url: &str) -> Result<String> {
        let unsupported = || AwsError::validation("TemplateURL must be a supported URL.");
        let (_, rest) =
            url.split('?').next().and_then(|u| u.split_once("://")).ok_or_else(unsupported)?;
        let (host, path) = rest.split_once('/').ok_or_else(unsupported)?;
        let hosted = host.rsplit_once(".s3.").or(host.rsplit_once(".s3-"));
        let location = hosted.map(|(bucket, _)| (bucket, path)).or(path.split_once('/'));
        let (bucket, key) = location.ok_or_else(unsupported)?;
        if host.contains(".amazonaws.") && !host.ends_with(self.config.url_suffix()) {
            return Err(unsupported());
        }
        let key = percent_decode_str(key).decode_utf8_lossy();
        let object = self.read_object(bucket, &key, VIA_CLOUDFORMATION).map_err(|error| {
            let reason = if error.status == 403 { "Access Denied" } else { &error.message };
            AwsError::validation(format!("S3 error: {reason}"))
        })?;
        Ok(String::from_utf8_lossy(&object.body).into())
    }

    fn put_object(&mut self, call: &Call, bucket: &str, key: &str) -> Reply {
        self.authorize("s3:PutObject", &self.object_arn(bucket, key))?;
        if key.len() > 1024 {
            return Err(AwsError::new(400, "KeyTooLongError", "Your key is too long"));
        }
        if call.header("if-match").is_some() {
            self.authorize("s3:GetObject", &self.object_arn(bucket, key))?;
        }
        let current = self.bucket(bucket)?.get(key);
        let has_changed = match (call.header("if-match"), current) {
            (None, _) => false,
            (Some(_), None) => return Err(no_such_key()),
            (Some(etag), Some(object)) => etag.trim_matches('"') != object.etag.trim_matches('"'),
        };
        if has_changed || (call.header("if-none-match") == Some("*") && current.is_some()) {
            let message = "At least one of the pre-conditions you specified did not hold";
            return Err(AwsError::new(412, "PreconditionFailed", message));
        }
        let body = match call.header("x-amz-decoded-content-length") {
            None => call.body.clone(),
            Some(_) => unchunk(&call.body).ok_or_else(|| {
                AwsError::new(400, "IncompleteBody", "The request body terminated unexpectedly")
            })?,
        };
        let mut response = wire::response(200, "application/xml", "");
        add_header(&mut response, "etag", &self.store_object(bucket, key, body));
        Ok(response)
    }

    /// Returns the ETag.
    fn store_object(&mut self, bucket: &str, key: &str, body: Bytes) -> String {
        let etag = format!("\"{:032x}\"", self.rng.u128(..));
        let object = Object { body, modified: self.now - self.now % 1000, etag: etag.clone() };
        self.buckets.entry(bucket.into()).or_default().insert(key.into(), object);
        etag
    }

    fn delete_object(&mut self, bucket: &str, key: &str) -> Result<()> {
        self.authorize("s3:DeleteObject", &self.object_arn(bucket, key))?;
        if let Some(bucket) = self.buckets.get_mut(bucket) {
            bucket.remove(key);
        }
        Ok(())
    }

    fn delete_objects(&mut self, call: &Call, bucket: &str) -> Reply {
        let xml = String::from_utf8_lossy(&call.body);
        let elements = xml.split("<Key>").skip(1).filter_map(|rest| rest.split_once("</Key>"));
        let keys: Vec<String> = elements.map(|(key, _)| unescape(key)).collect();
        if !(1..=1000).contains(&keys.len()) {
            let message = "The XML you provided was not well-formed or did not validate against \
                           our published schema";
            return Err(AwsError::new(400, "MalformedXML", message));
        }
        let quiet = xml.contains("<Quiet>true</Quiet>");
        let (mut deleted, mut errors) = (Vec::new(), Vec::new());
        for key in keys {
            match self.delete_object(bucket, &key) {
                Ok(()) if quiet => {}
                Ok(()) => deleted.push(json!({"Key": key})),
                Err(e) => errors.push(json!({"Key": key, "Code": e.code, "Message": e.message})),
            }
        }
        let result = json!({"Deleted": deleted, "Error": errors});
        Ok(wire::xml_response(200, "DeleteResult", &result, Lists::Flattened))
    }

    fn list_objects(&self, call: &Call, bucket: &str) -> Reply {
        let prefix = call.param("prefix").unwrap_or("");
        self.authorize_with(
            "s3:ListBucket",
            &self.config.arn("s3", bucket),
            &[("s3:prefix", prefix)],
        )?;
        if call.param("delimiter").is_some() {
            return Err(AwsError::unknown_action("a listing's delimiter"));
        }
        let max_keys = call.param("max-keys").and_then(|n| n.parse().ok()).unwrap_or(1000);
        let token = call.param("continuation-token").and_then(|token| token.strip_prefix("after:"));
        let start = match token.or(call.param("start-after")) {
            Some(after) if after >= prefix => Bound::Excluded(after),
            _ => Bound::Included(prefix),
        };
        let objects = self.bucket(bucket)?.range::<str, _>((start, Bound::Unbounded));
        let mut objects = objects.take_while(|(key, _)| key.starts_with(prefix));
        let page: Vec<_> =
            objects.by_ref().take(self.faults.page_size(1000).min(max_keys)).collect();
        let next = objects.next().and(page.last()).map(|(key, _)| format!("after:{key}"));
        let entry = |(key, object): &(&String, &Object)| {
            json!({
                "Key": key,
                "LastModified": iso(object.modified),
                "ETag": object.etag,
                "Size": object.body.len(),
                "StorageClass": "STANDARD",
            })
        };
        let result = json!({
            "Name": bucket,
            "Prefix": prefix,
            "KeyCount": page.len(),
            "MaxKeys": max_keys,
            "IsTruncated": next.is_some(),
            "NextContinuationToken": next,
            "Contents": page.iter().map(entry).collect::<Value>(),
        });
        Ok(wire::xml_response(200, "ListBucketResult", &result, Lists::Flattened))
    }
}

fn no_such_key() -> AwsError {
    AwsError::new(404, "NoSuchKey", "The specified key does not exist.")
}

fn add_header(response: &mut Response<Bytes>, name: &'static str, value: &str) {
    response.headers_mut().insert(name, value.parse().expect("the value is ASCII"));
}

fn unescape(xml: &str) -> String {
    let entities =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(xml.into(), |text, (entity, c)| text.replace(entity, c))
}

/// Decodes `aws-chunked`, ignoring signatures and trailers.
fn unchunk(mut rest: &[u8]) -> Option<Bytes> {
    let mut body = Vec::new();
    loop {
        let end = rest.windows(2).position(|pair| pair == b"\r\n")?;
        let size = str::from_utf8(&rest[..end]).ok()?.split(';').next()?;
        let size = usize::from_str_radix(size, 16).ok()?;
        if size == 0 {
            return Some(body.into());
        }
        let (chunk, after) = rest[end + 2..].split_at_checked(size)?;
        body.extend_from_slice(chunk);
        rest = after.strip_prefix(b"\r\n")?;
    }
}

impl Sim {
    pub fn create_bucket(&self, name: &str) {
        self.account().buckets.entry(name.into()).or_default();
    }

    /// With everything in it.
    pub fn delete_bucket(&self, name: &str) {
        self.account().buckets.remove(name);
    }

    /// Every object in the bucket, by key.
    pub fn objects(&self, bucket: &str) -> BTreeMap<String, Object> {
        self.account().bucket(bucket).expect("the bucket exists").clone()
    }

    /// An object's body as text.
    pub fn object(&self, bucket: &str, key: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.account().buckets.get(bucket)?.get(key)?.body).into())
    }

    /// Creates the bucket too, if need be.
    pub fn put_object(&self, bucket: &str, key: &str, body: impl AsRef<[u8]>) {
        self.account().store_object(bucket, key, Bytes::copy_from_slice(body.as_ref()));
    }

    pub fn delete_object(&self, bucket: &str, key: &str) {
        self.account().delete_object(bucket, key).expect("the owner may do anything");
    }
}
