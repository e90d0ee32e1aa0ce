//! S3.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_s3::config::RequestChecksumCalculation;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::presigning::PresigningConfig;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};

use super::{Api, Aws, Error, Kind, millis};
use crate::model::Millis;

const KEYS_PER_DELETE: usize = 1000;

#[derive(Clone)]
pub struct Bucket {
    aws: Arc<Aws>,
    name: String,
}

pub struct Object {
    pub key: String,
    pub size: usize,
    pub written: Millis,
}

/// One state of an object, which a write can insist on replacing.
pub enum Edition {
    Absent,
    Tagged(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    Yes,
    /// Someone else wrote it first.
    Overtaken,
}

impl Bucket {
    pub fn new(aws: Arc<Aws>, name: String) -> Self {
        Self { aws, name }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn aws(&self) -> &Aws {
        &self.aws
    }

    fn client(&self) -> &aws_sdk_s3::Client {
        let shared = &self.aws.config;
        self.aws.s3.get_or_init(|| {
            let config = aws_sdk_s3::config::Builder::from(shared)
                // An endpoint of one's own has no host for each bucket.
                .force_path_style(shared.endpoint_url().is_some())
                // The signature already covers the body.
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
            aws_sdk_s3::Client::from_conf(config.build())
        })
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.get_edition(key).await?.0)
    }

    pub async fn get_edition(&self, key: &str) -> Result<(Option<Vec<u8>>, Edition), Error> {
        let request = self.client().get_object().bucket(&self.name).key(key);
        let read = self.aws.call(Api::S3, || async {
            let reply = request.clone().send().await?;
            let body = reply.body.collect().await;
            let body = body.map_err(|error| Error::passing(error.to_string()))?;
            Ok::<_, Error>((Some(body.to_vec()), Edition::Tagged(reply.e_tag.unwrap_or_default())))
        });
        match read.await {
            Err(error) if error.code == "NoSuchKey" => Ok((None, Edition::Absent)),
            read => read,
        }
    }

    pub async fn put(&self, key: &str, body: &str) -> Result<(), Error> {
        self.aws.call(Api::S3, || self.putting(key, body).send()).await.map(drop)
    }

    pub async fn replace(&self, key: &str, body: &str, old: Edition) -> Result<Written, Error> {
        let send = || match &old {
            Edition::Absent => self.putting(key, body).if_none_match("*").send(),
            Edition::Tagged(tag) => self.putting(key, body).if_match(tag).send(),
        };
        let lost = ["PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"];
        match self.aws.call(Api::S3, send).await {
            Ok(_) => Ok(Written::Yes),
            Err(error) if lost.contains(&error.code.as_str()) => Ok(Written::Overtaken),
            Err(error) => Err(error),
        }
    }

    fn putting(&self, key: &str, body: &str) -> PutObjectFluentBuilder {
        let request = self.client().put_object().bucket(&self.name).key(key);
        request.body(body.as_bytes().to_vec().into())
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<Object>, Error> {
        let request = self.client().list_objects_v2().bucket(&self.name).prefix(prefix);
        let send = |token| request.clone().set_continuation_token(token).send();
        let mut objects = Vec::new();
        self.aws
            .pages(Api::S3, send, |reply| {
                objects.extend(reply.contents().iter().filter_map(|object| {
                    Some(Object {
                        key: object.key.clone()?,
                        size: object.size()?.try_into().ok()?,
                        written: millis(object.last_modified()?),
                    })
                }));
                reply.next_continuation_token
            })
            .await?;
        Ok(objects)
    }

    /// False unless S3 soon says so, which it does even to someone with no rights. Most commands
    /// never need the bucket, and must not wait long on a network that does not reach S3.
    pub async fn is_gone(&self) -> bool {
        let listed = tokio::time::timeout(Duration::from_secs(3), self.lists("any")).await;
        matches!(listed, Ok(Err(error)) if error.code == "NoSuchBucket")
    }

    /// Takes only the right to list the bucket.
    pub async fn lists(&self, key: &str) -> Result<bool, Error> {
        let request = self.client().list_objects_v2().bucket(&self.name).prefix(key).max_keys(1);
        let reply = self.aws.call(Api::S3, || request.clone().send()).await?;
        Ok(reply.contents().iter().any(|object| object.key() == Some(key)))
    }

    /// A key that S3 declines to delete is left for the next tidying.
    pub async fn delete(&self, keys: &[String]) -> Result<(), Error> {
        for keys in keys.chunks(KEYS_PER_DELETE) {
            let objects = keys.iter().flat_map(|key| ObjectIdentifier::builder().key(key).build());
            let delete = Delete::builder().set_objects(Some(objects.collect())).quiet(true);
            let request = self.client().delete_objects().bucket(&self.name);
            let request = request.set_delete(delete.build().ok());
            self.aws.call(Api::S3, || request.clone().send()).await?;
        }
        Ok(())
    }

    /// The object's plain URL. Presigning makes no call, and knows each partition's host names.
    pub async fn url(&self, key: &str) -> Result<String, Error> {
        let lifetime = PresigningConfig::expires_in(Duration::from_secs(1));
        let lifetime = lifetime.map_err(|error| Error::new(Kind::Other, error.to_string()))?;
        let request = self.client().get_object().bucket(&self.name).key(key);
        let signed = request.presigned(lifetime).await?;
        Ok(signed.uri().split('?').next().unwrap_or_default().to_owned())
    }
}
