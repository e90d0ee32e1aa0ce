//! The handle on an account, and the path of one request through it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};

use crate::account::Account;
use crate::clock::millis;
use crate::wire::{self, Reply};
use crate::{Call, Config, Dialect, Fault, Phase, Service};

/// One simulated account. Clones share it.
#[derive(Clone)]
pub struct Sim(Arc<Mutex<Account>>);

/// What the client sees of a request.
#[derive(Debug)]
pub enum Outcome {
    Response(Response<Bytes>),
    /// No answer ever comes.
    Hang,
    /// The connection breaks.
    Lost,
}

/// A call that arrived, whatever became of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedCall {
    /// Milliseconds since 1970.
    pub at: i64,
    pub service: Service,
    pub action: String,
    pub access_key: Arc<str>,
}

impl Sim {
    /// Under paused time, call this inside the runtime, whose clock it then follows.
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    pub fn with(config: Config) -> Self {
        Self(Arc::new(Mutex::new(Account::new(config))))
    }

    pub fn config(&self) -> Config {
        self.account().config.clone()
    }

    pub fn set_dialect(&self, dialect: Dialect) {
        self.account().config.dialect = dialect;
    }

    /// The URL to give clients: `http://127.0.0.1:1`, which the in-process client never dials,
    /// until [`Sim::serve`] replaces it.
    pub fn endpoint(&self) -> String {
        self.account().endpoint.clone()
    }

    /// For clients that reach the server under another name, as from a container.
    pub fn set_endpoint(&self, url: &str) {
        self.account().endpoint = url.trim_end_matches('/').into();
    }

    /// Milliseconds since 1970.
    pub fn now(&self) -> i64 {
        self.account().now
    }

    pub fn set_time(&self, epoch_ms: i64) {
        let mut account = self.account();
        let step = epoch_ms - account.now;
        account.clock.advance(step);
    }

    /// Moves the account's clock, but not tokio's.
    pub fn advance(&self, by: Duration) {
        self.account().clock.advance(millis(by));
    }

    /// Brings operations up to the present, as every other method also does.
    pub fn settle(&self) {
        drop(self.account());
    }

    pub fn calls(&self) -> Vec<LoggedCall> {
        self.account().calls.clone()
    }

    pub fn count(&self, action: &str) -> usize {
        self.account().counts.get(action).copied().unwrap_or(0)
    }

    pub fn counts(&self) -> BTreeMap<String, usize> {
        self.account().counts.clone()
    }

    /// Empties the log and the counts.
    pub fn clear_calls(&self) {
        let mut account = self.account();
        account.calls.clear();
        account.counts.clear();
    }

    /// Answers one request to any service.
    pub fn handle(&self, request: Request<Bytes>) -> Outcome {
        let call = Call::decode(request);
        self.account().log(&call);
        if let Some(outcome) = self.interfere(&call, Phase::Before) {
            return outcome;
        }
        let response = self.account().answer(&call);
        self.interfere(&call, Phase::After).unwrap_or(Outcome::Response(response))
    }

    fn interfere(&self, call: &Call, phase: Phase) -> Option<Outcome> {
        // The account is unlocked again before the hook runs, so that the hook can use it.
        let hook = self.account().faults.hook.clone()?;
        let fault = hook.lock().unwrap_or_else(PoisonError::into_inner)(self, call, phase);
        match fault {
            Fault::Pass => None,
            Fault::Error(error) => Some(Outcome::Response(wire::error_response(call, &error))),
            Fault::Hang => Some(Outcome::Hang),
            Fault::Lose => Some(Outcome::Lost),
        }
    }

    /// Locks the account and brings it up to the present.
    pub(crate) fn account(&self) -> MutexGuard<'_, Account> {
        // A failed assertion should not be buried under poisoning errors from clean-up code.
        let mut account = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        account.caller = None;
        account.catch_up();
        account
    }
}

impl Default for Sim {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").finish_non_exhaustive()
    }
}

impl Account {
    fn log(&mut self, call: &Call) {
        *self.counts.entry(call.action.clone()).or_default() += 1;
        self.calls.push(LoggedCall {
            at: self.now,
            service: call.service,
            action: call.action.clone(),
            access_key: call.access_key.clone(),
        });
    }

    fn answer(&mut self, call: &Call) -> Response<Bytes> {
        self.caller = Some(call.access_key.clone());
        self.dispatch(call).unwrap_or_else(|error| wire::error_response(call, &error))
    }

    fn dispatch(&mut self, call: &Call) -> Reply {
        self.faults.admit(&call.action, self.clock.elapsed())?;
        match call.service {
            Service::CloudFormation => self.cloudformation(call),
            Service::CloudControl => self.cloud_control(call),
            Service::Ssm => self.ssm(call),
            Service::S3 => self.s3(call),
            Service::Sqs => self.sqs(call),
            Service::Sns => self.sns(call),
            Service::Sts => self.sts(call),
            Service::ResponseUrl => self.put_response(call),
        }
    }
}
