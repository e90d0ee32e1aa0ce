//! Every call to AWS, and every SDK type and error string. Calls are paged, paced, timed out and
//! retried here.

mod bucket;
mod error;
mod failures;
mod identity;
mod live;
mod messages;
mod pace;
mod parameters;
mod poll;
mod reasons;
mod response;
mod sandbox;
mod stacks;
mod update;

use std::sync::OnceLock;
use std::time::Duration;

use aws_config::environment::{
    EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider,
};
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, ConfigLoader, Region, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{
    HttpConnectorSettings, SharedHttpConnector, http_client_fn,
};
use aws_smithy_types::DateTime;
use backon::{ExponentialBuilder, Retryable};

use crate::model::Millis;
use pace::{Api, Pacers};

pub use bucket::{Bucket, Edition, Object, Written};
pub use error::{Error, Kind};
pub use messages::MAX_SUBJECT;
pub use pace::Share;
pub use poll::Polling;
pub use response::{Courier, Delivery, ResponseUrl};
pub use sandbox::{Creation, Leftover, OwnParameter, OwnStack, Sandbox};
pub use stacks::StackPage;
pub use update::{Refusal, Sent, UpdateSlot};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);

/// One account and region. Clients are built on first use, and share one connection pool.
pub struct Aws {
    config: SdkConfig,
    courier: Box<dyn Courier>,
    pacers: Pacers,
    cloudformation: OnceLock<aws_sdk_cloudformation::Client>,
    cloudcontrol: OnceLock<aws_sdk_cloudcontrol::Client>,
    ssm: OnceLock<aws_sdk_ssm::Client>,
    s3: OnceLock<aws_sdk_s3::Client>,
    sqs: OnceLock<aws_sdk_sqs::Client>,
    sns: OnceLock<aws_sdk_sns::Client>,
}

impl Aws {
    pub fn new(config: SdkConfig, http: SharedHttpConnector, share: Share) -> Self {
        let config = config
            .into_builder()
            .http_client(http_client_fn(move |_, _| http.clone()))
            // The SDK's retries would go round the pacer, and would repeat UpdateStack.
            .retry_config(RetryConfig::disabled())
            .build();
        Self {
            config,
            courier: Box::new(response::Reqwest),
            pacers: Pacers::new(share),
            cloudformation: OnceLock::new(),
            cloudcontrol: OnceLock::new(),
            ssm: OnceLock::new(),
            s3: OnceLock::new(),
            sqs: OnceLock::new(),
            sns: OnceLock::new(),
        }
    }

    /// With the region and credentials that Lambda puts in the environment.
    pub async fn for_function(share: Share) -> Self {
        let loader = aws_config::defaults(BehaviorVersion::latest())
            .region(EnvironmentVariableRegionProvider::new())
            .credentials_provider(EnvironmentVariableCredentialsProvider::new());
        Self::load(loader, share).await
    }

    /// With the standard AWS configuration.
    pub async fn for_operator(region: Option<&str>, profile: Option<&str>, share: Share) -> Self {
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = region {
            loader = loader.region(Region::new(region.to_owned()));
        }
        if let Some(profile) = profile {
            loader = loader.profile_name(profile);
        }
        Self::load(loader, share).await
    }

    async fn load(loader: ConfigLoader, share: Share) -> Self {
        let settings = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT);
        let connector = aws_smithy_http_client::Connector::builder()
            .connector_settings(settings.build())
            .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
            .proxy_config(ProxyConfig::from_env())
            .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
            .build();
        let http = SharedHttpConnector::new(connector);
        let shared = http.clone();
        let loader = loader.http_client(http_client_fn(move |_, _| shared.clone()));
        Self::new(loader.load().await, http, share)
    }

    pub fn region(&self) -> Option<&str> {
        self.config.region().map(Region::as_ref)
    }

    pub fn now(&self) -> Millis {
        millis(&self.config.time_source().unwrap_or_default().now().into())
    }

    /// How many updates a second the pacing allows.
    pub fn update_rate(&self) -> f64 {
        self.pacers.rate(Api::UpdateStack)
    }

    /// Whether the rate limits, and not AWS's slowness, have lately been what work waits for.
    pub fn has_paced_since(&self, moment: tokio::time::Instant) -> bool {
        self.pacers.has_held_a_call_since(moment)
    }

    fn cloudformation(&self) -> &aws_sdk_cloudformation::Client {
        self.cloudformation.get_or_init(|| aws_sdk_cloudformation::Client::new(&self.config))
    }

    /// Makes a call that is safe to repeat.
    async fn call<T, E, Reply>(&self, api: Api, send: impl Fn() -> Reply) -> Result<T, Error>
    where
        Reply: Future<Output = Result<T, E>>,
        E: Into<Error>,
    {
        let paced = || async {
            self.pacers.wait(api).await.take();
            attempt(api, Box::pin(send())).await
        };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_max_times(3)
            .with_jitter();
        paced.retry(backoff).when(Error::is_transient).await
    }

    /// Reads pages until `read` returns no token. The SDK's paginators would go round the pacer.
    async fn pages<T, E, Reply>(
        &self,
        api: Api,
        send: impl Fn(Option<String>) -> Reply,
        mut read: impl FnMut(T) -> Option<String>,
    ) -> Result<(), Error>
    where
        Reply: Future<Output = Result<T, E>>,
        E: Into<Error>,
    {
        let mut token = None;
        loop {
            let page = self.call(api, || send(token.clone())).await?;
            match read(page).filter(|next| !next.is_empty()) {
                None => return Ok(()),
                next => token = next,
            }
        }
    }
}

async fn attempt<T, E: Into<Error>>(
    api: Api,
    sent: impl Future<Output = Result<T, E>>,
) -> Result<T, Error> {
    let result = match tokio::time::timeout(ATTEMPT_TIMEOUT, sent).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(Error::new(Kind::Transient, "it timed out")),
    };
    result.map_err(|error| error.during(api))
}

/// Rounds. Truncating a time that came as a float is 1 ms low for half of all values, and would
/// write a new broken pin.
fn millis(time: &DateTime) -> Millis {
    let fraction = (Millis::from(time.subsec_nanos()) + 500_000) / 1_000_000;
    time.secs().saturating_mul(1000).saturating_add(fraction)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_millisecond_survives_a_float() {
        for time in 1_638_185_826_000..1_638_185_828_000 {
            assert_eq!(millis(&DateTime::from_secs_f64(time as f64 / 1000.0)), time);
        }
    }
}
