//! The PUT that answers a custom resource request.

use futures::FutureExt;
use futures::future::BoxFuture;
use reqwest::redirect::Policy;
use url::{Position, Url};

use super::{Api, Aws, CONNECT_TIMEOUT, Error, Kind};

/// A signed URL. It has no `Debug` or `Display`: whoever reads it can answer in our place.
pub struct ResponseUrl(Url);

/// Makes one PUT. Tests that have no sockets bring their own.
pub trait Courier: Send + Sync {
    fn put<'a>(&'a self, url: &'a Url, body: &'a str) -> BoxFuture<'a, Delivery>;
}

/// It has no room for a client's error, which would quote the URL.
pub enum Delivery {
    Status(u16),
    NoReply,
    NoClient,
}

pub(super) struct Reqwest;

impl Courier for Reqwest {
    /// Sends no Content-Type, which the signature forbids, and follows no redirect.
    fn put<'a>(&'a self, url: &'a Url, body: &'a str) -> BoxFuture<'a, Delivery> {
        async move {
            // Built only now, because it loads the root certificates and no other trigger needs it.
            let client = reqwest::Client::builder().redirect(Policy::none());
            let Ok(client) = client.connect_timeout(CONNECT_TIMEOUT).build() else {
                return Delivery::NoClient;
            };
            match client.put(url.clone()).body(body.to_owned()).send().await {
                Ok(reply) => Delivery::Status(reply.status().as_u16()),
                Err(_) => Delivery::NoReply,
            }
        }
        .boxed()
    }
}

impl Aws {
    pub fn with_courier(self, courier: impl Courier + 'static) -> Self {
        Self { courier: Box::new(courier), ..self }
    }

    /// Accepts https, or the origin of the configured AWS endpoint.
    pub fn response_url(&self, text: &str) -> Option<ResponseUrl> {
        let url = Url::parse(text).ok()?;
        let endpoint = self.config.endpoint_url().and_then(|own| Url::parse(own).ok());
        let is_endpoint = endpoint.is_some_and(|endpoint| endpoint.origin() == url.origin());
        if url.scheme() != "https" && !is_endpoint {
            return None;
        }
        // The signature covers the exact path and query. Parsing leaves CloudFormation's as they
        // are, since they come fully escaped.
        let given = text.splitn(4, '/').nth(3);
        if given != url[Position::BeforePath..Position::AfterQuery].strip_prefix('/') {
            return None;
        }
        Some(ResponseUrl(url))
    }

    pub async fn respond(&self, url: &ResponseUrl, body: &str) -> Result<(), Error> {
        self.call(Api::Respond, || async {
            match self.courier.put(&url.0, body).await {
                Delivery::Status(200..300) => Ok(()),
                Delivery::Status(status @ (408 | 429 | 500..)) => {
                    Err(Error::new(Kind::Transient, format!("HTTP {status}")))
                }
                Delivery::Status(status) => Err(Error::new(Kind::Other, format!("HTTP {status}"))),
                Delivery::NoReply => Err(Error::new(Kind::Transient, "it was not delivered")),
                Delivery::NoClient => {
                    Err(Error::new(Kind::Other, "the root certificates could not be loaded"))
                }
            }
        })
        .await
    }
}
