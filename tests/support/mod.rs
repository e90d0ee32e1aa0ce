//! The real handler, installed in a simulated account. The tests, the demo and the benchmark all
//! use it, each under tokio's paused time.

#![allow(dead_code, reason = "no one user needs all of it")]

pub mod busy;
pub mod templates;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sim::{BatchOutcome, Queue, QueueSettings, Sim};
use aws_smithy_runtime_api::client::http::{HttpConnector, SharedHttpConnector};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use futures::future::BoxFuture;
use serde_json::Value;
use ssm_pin::aws::{Aws, Courier, Delivery, Share};
use ssm_pin::lambda::{Config, Error, Handler};
use ssm_pin::model::{Entry, Report};
use url::Url;

pub const BUCKET: &str = "ssm-pin-state";
/// The access key that the function signs with.
pub const FUNCTION_KEY: &str = "FUNCTIONKEY";
/// The function's timeout in `template.yaml`.
pub const TIMEOUT: Duration = Duration::from_secs(300);
pub const QUIET: Duration = Duration::from_secs(30);

/// The product's AWS clients, plugged into `sim` with no socket.
pub fn connect(sim: &Sim, access_key: &str, share: Share) -> Aws {
    let credentials = Credentials::new(access_key, "none", None, None, "simulator");
    let config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(sim.config().region))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .endpoint_url(sim.endpoint())
        .time_source(sim.time_source())
        .sleep_impl(sim.sleep_impl());
    let aws = Aws::new(config.build(), SharedHttpConnector::new(sim.clone()), share);
    aws.with_courier(InProcess(sim.clone()))
}

/// Hands a custom resource's answer to the simulator.
struct InProcess(Sim);

impl Courier for InProcess {
    fn put<'a>(&'a self, url: &'a Url, body: &'a str) -> BoxFuture<'a, Delivery> {
        let mut request = HttpRequest::new(body.into());
        request.set_method("PUT").unwrap();
        request.set_uri(url.as_str()).unwrap();
        Box::pin(async {
            match HttpConnector::call(&self.0, request).await {
                Ok(reply) => Delivery::Status(reply.status().as_u16()),
                Err(_) => Delivery::NoReply,
            }
        })
    }
}

pub struct World {
    pub sim: Sim,
    pub queue: Option<Queue>,
    /// Every report that the function has returned.
    pub reports: Vec<Report>,
    /// Every error that it has returned.
    pub errors: Vec<String>,
    /// Every metric record that it has emitted.
    pub metrics: Arc<Mutex<Vec<Value>>>,
    variables: BTreeMap<String, String>,
    handler: Option<Arc<Handler>>,
}

impl World {
    /// With no bucket, queue or topic, as under `sam local invoke`.
    pub fn bare(sim: Sim) -> Self {
        Self {
            sim,
            queue: None,
            reports: Vec::new(),
            errors: Vec::new(),
            metrics: Arc::default(),
            variables: BTreeMap::new(),
            handler: None,
        }
    }

    /// As `template.yaml` installs it.
    pub fn installed(sim: Sim) -> Self {
        let settings = QueueSettings {
            delay: QUIET,
            visibility_timeout: Duration::from_secs(330),
            max_receives: 2,
            content_based_deduplication: false,
        };
        let queue = sim.create_queue("ssm-pin.fifo", settings);
        let topic = sim.create_topic("ssm-pin");
        sim.create_bucket(BUCKET);
        let mut world = Self::bare(sim);
        world.set("SSM_PIN_BUCKET", BUCKET);
        world.set("SSM_PIN_QUEUE_URL", &queue.url());
        world.set("SSM_PIN_TOPIC_ARN", &topic);
        world.queue = Some(queue);
        world
    }

    /// Sets an environment variable, which takes a cold start.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), value.to_owned());
        self.restart();
    }

    pub fn restart(&mut self) {
        self.handler = None;
    }

    /// The warm execution environment.
    pub fn handler(&mut self) -> Arc<Handler> {
        let start = || {
            let config = Config::read(|name| self.variables.get(name).cloned());
            let share = config.as_ref().map(|config| config.share).unwrap_or_default();
            let (aws, metrics) = (connect(&self.sim, FUNCTION_KEY, share), self.metrics.clone());
            let keep = move |record| metrics.lock().unwrap().push(record);
            Arc::new(Handler::new(aws, config, keep))
        };
        self.handler.get_or_insert_with(start).clone()
    }

    pub async fn invoke(&mut self, event: Value) -> Result<Report, Error> {
        self.invoke_within(event, TIMEOUT).await
    }

    pub async fn invoke_within(&mut self, event: Value, left: Duration) -> Result<Report, Error> {
        let handler = self.handler();
        let result = tokio::time::timeout(left, handler.handle(event, left)).await;
        let result = result.expect("the function should return before Lambda stops it");
        match &result {
            Ok(report) => self.reports.push(report.clone()),
            Err(error) => self.errors.push(error.to_string()),
        }
        result
    }

    /// Delivers the events that have happened so far. Returns whether there were any.
    pub async fn deliver(&mut self) -> bool {
        let events = self.sim.take_events();
        for event in &events {
            drop(self.invoke(event.clone()).await);
        }
        !events.is_empty()
    }

    /// Delivers the next batch from the queue. Returns whether one was due.
    pub async fn work(&mut self) -> bool {
        let Some(queue) = self.queue.clone() else {
            return false;
        };
        let Some(batch) = queue.next_batch() else {
            return false;
        };
        match self.invoke(batch.event.clone()).await {
            Ok(_) => queue.finish(batch, BatchOutcome::Success),
            Err(_) => queue.finish(batch, BatchOutcome::Failure),
        }
        true
    }

    /// Lets events, queued work and stack operations play out until all is quiet.
    pub async fn run(&mut self) {
        const STEP: Duration = Duration::from_secs(1);
        for _ in 0..100_000 {
            if self.deliver().await | self.work().await {
                continue;
            }
            let due = self.queue.as_ref().and_then(Queue::next_due);
            match (self.sim.is_busy(), due) {
                (false, None) => return,
                (false, Some(due)) => tokio::time::sleep(due).await,
                (true, due) => tokio::time::sleep(due.unwrap_or(STEP).min(STEP)).await,
            }
        }
        panic!("it never went quiet: {:?}", self.reports.last());
    }

    pub async fn sweep(&mut self) {
        drop(self.invoke(self.sim.scheduled_event()).await);
        self.run().await;
    }

    /// What is in the account so far predates the product, which now makes its first sweep.
    pub async fn start(&mut self) {
        self.sim.drop_events();
        self.sweep().await;
        self.reports.clear();
        self.sim.clear_calls();
    }

    /// What the function has said of a stack, oldest first.
    pub fn entries(&self, stack: &str) -> Vec<&Entry> {
        let entries = self.reports.iter().flat_map(|report| &report.stacks);
        entries.filter(|entry| entry.name == stack).collect()
    }
}
