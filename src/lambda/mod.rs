//! The function: decodes a trigger, runs it or queues it, and delivers the report.

mod config;
mod custom;
mod function;
mod notice;
mod queue;
mod scanning;
mod telemetry;
mod trigger;
mod urgent;
mod work;
mod worker;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::Value;
use tokio::time::Instant;

use crate::aws::{self, Aws};
use crate::model::Report;
use crate::reconcile::{self, Request, Target};
use function::Function;
use telemetry::Tally;
use trigger::Trigger;

pub use config::Config;

/// Waiting and scanning end this long before the deadline, to leave time for the report.
const MARGIN: Duration = Duration::from_secs(5);
/// Lambda refuses a response over 6 MB, and the invocation then counts as failed.
const MAX_REPORT_BYTES: usize = 5_900_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Configuration(String),
    #[error("{0}")]
    Payload(String),
    #[error(transparent)]
    Aws(#[from] aws::Error),
    #[error(transparent)]
    Engine(#[from] reconcile::Error),
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Configuration(_) => "InvalidConfiguration",
            Error::Payload(_) => "InvalidPayload",
            Error::Aws(_) | Error::Engine(_) => "AwsError",
        };
        Self { error_type: kind.into(), error_message: error.to_string() }
    }
}

/// Serves the Lambda Runtime API until the process is stopped.
pub async fn main() -> Result<(), lambda_runtime::Error> {
    telemetry::log_as_json();
    let config = Config::read(|name| std::env::var(name).ok());
    let share = config.as_ref().map(|config| config.share).unwrap_or_default();
    let aws = Aws::for_function(share).await;
    let handler = Handler::new(aws, config, |record| println!("{record}"));
    lambda_runtime::run(service_fn(async |event: LambdaEvent<Value>| {
        let left = event.context.deadline().duration_since(SystemTime::now());
        handler.handle(event.payload, left.unwrap_or_default()).await
    }))
    .await
}

pub struct Handler {
    aws: Arc<Aws>,
    /// Bad configuration does not stop the process, because a custom resource must be answered.
    function: Result<Function, String>,
    emit_metrics: Box<dyn Fn(Value) + Send + Sync>,
}

impl Handler {
    pub fn new(
        aws: Aws,
        config: Result<Config, String>,
        emit_metrics: impl Fn(Value) + Send + Sync + 'static,
    ) -> Self {
        let aws = Arc::new(aws);
        Self {
            function: config.map(|config| Function::new(&aws, config)),
            aws,
            emit_metrics: Box::new(emit_metrics),
        }
    }

    /// One invocation, with `left` until Lambda stops it.
    pub async fn handle(&self, payload: Value, left: Duration) -> Result<Report, Error> {
        let mut tally = Tally::default();
        let result = Box::pin(self.dispatch(payload, Instant::now() + left, &mut tally)).await;
        if let Err(error) = &result {
            tally.error("the invocation failed", error);
        }
        let name = self.function.as_ref().map_or("ssm-pin", |f| &f.config.name);
        (self.emit_metrics)(tally.metrics(name, self.aws.now()));
        tally.report.fit(MAX_REPORT_BYTES);
        result.map(|()| tally.report)
    }

    async fn dispatch(&self, payload: Value, end: Instant, tally: &mut Tally) -> Result<(), Error> {
        let function = self.function.as_ref();
        let function = function.map_err(|problem| Error::Configuration(problem.clone()));
        let deadline = end - MARGIN;
        match Trigger::decode(payload).map_err(Error::Payload)? {
            Trigger::Custom(request) => {
                custom::answer(&self.aws, function, request, end, tally).await
            }
            Trigger::Event { id, job, write } => {
                function?.event(&id, job, write, deadline, tally).await
            }
            Trigger::Batch(messages) => function?.work(messages, deadline, tally).await,
            Trigger::Direct { goal, stacks, parameters } => {
                let function = function?;
                let request = Request { goal, ..function.request(parameters, deadline).await };
                let run = function.engine.run(&request, Target::named(&stacks)).await?;
                function.conclude(&request, run, tally).await;
                Ok(())
            }
        }
    }
}
