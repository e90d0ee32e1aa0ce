//! The only calls that delete anything, or that send a template which no plan wrote.
//!
//! Each takes an [`OwnStack`] or an [`OwnParameter`]. Only this file can make one, by creating the
//! thing under a random name, so nothing else in the account can be addressed.

use std::cell::RefCell;
use std::time::Duration;

use aws_sdk_cloudformation::types::{ChangeSetStatus, ChangeSetType};
use aws_sdk_ssm::types::ParameterType;
use futures::future;
use tokio::time::Instant;

use super::reasons::reason;
use super::{Api, Aws, Error, Kind, Polling, attempt};
use crate::model::{Breakage, Name, Phase, Pin, Reason, Revision, Stack, StackId};

const PATIENCE: Duration = Duration::from_secs(600);

pub struct OwnStack(StackId);

pub struct OwnParameter {
    name: Name,
    pin: Pin,
}

impl OwnStack {
    pub fn id(&self) -> &StackId {
        &self.0
    }
}

impl OwnParameter {
    pub fn name(&self) -> &Name {
        &self.name
    }

    pub fn pin(&self) -> Pin {
        self.pin
    }
}

/// How a stack is created.
#[derive(Clone, Copy)]
pub enum Creation {
    /// As the SAM CLI and the CDK do it.
    ByChangeSet,
    Direct,
}

/// Something that could not be deleted.
pub struct Leftover {
    pub name: String,
    pub error: Error,
}

pub struct Sandbox<'a> {
    aws: &'a Aws,
    id: String,
    /// Each name is entered before the call that creates it, whose answer may never come.
    stacks: RefCell<Vec<String>>,
    parameters: RefCell<Vec<Name>>,
}

impl<'a> Sandbox<'a> {
    /// What the name of every sandbox's stack starts with.
    pub const STACK_PREFIX: &'static str = "ssm-pin-selftest-";

    pub fn new(aws: &'a Aws) -> Self {
        Self {
            aws,
            id: format!("{:010x}", fastrand::u64(..1 << 40)),
            stacks: RefCell::default(),
            parameters: RefCell::default(),
        }
    }

    pub fn stack_name(&self, label: &str) -> String {
        format!("{}{}-{label}", Self::STACK_PREFIX, self.id)
    }

    /// Parameter Store reserves the names that start with `ssm`.
    pub fn parameter_name(&self, label: &str) -> String {
        format!("/selftest-ssm-pin/{}/{label}", self.id)
    }

    pub async fn create_parameter(&self, label: &str, value: &str) -> Result<OwnParameter, Error> {
        let name = self.parameter_name(label).parse::<Name>();
        let name = name.map_err(|error| Error::new(Kind::Other, error.to_string()))?;
        if self.aws.parameter(&name).await?.is_some() {
            return Err(taken(name.as_str()));
        }
        self.parameters.borrow_mut().push(name.clone());
        self.put(name, value, None).await
    }

    pub async fn overwrite(&self, old: OwnParameter, value: &str) -> Result<OwnParameter, Error> {
        self.put(old.name, value, Some(old.pin)).await
    }

    pub async fn recreate(&self, old: OwnParameter, value: &str) -> Result<OwnParameter, Error> {
        self.delete_parameter(&old.name).await?;
        poll(async || Ok(self.aws.parameter(&old.name).await?.is_none().then_some(()))).await?;
        // AWS asks for this pause before a deleted name is used again. An emulator needs none.
        if self.aws.config.endpoint_url().is_none() {
            tokio::time::sleep(Duration::from_secs(30)).await;
        }
        self.put(old.name, value, None).await
    }

    /// Returns once a read shows the new version.
    async fn put(&self, name: Name, value: &str, over: Option<Pin>) -> Result<OwnParameter, Error> {
        let request = self
            .aws
            .ssm()
            .put_parameter()
            .name(name.as_str())
            .value(value)
            .r#type(ParameterType::String)
            // The account's default tier may be one that is charged for.
            .tier("Standard".into())
            .overwrite(over.is_some());
        let send = || request.clone().send();
        self.aws.call(Api::PutParameter, send).await?;
        let read = async || Ok(self.aws.parameter(&name).await?.map(|found| found.pin));
        let pin = poll(async || read().await.map(|pin| pin.filter(|pin| Some(*pin) != over)));
        let pin = pin.await?;
        Ok(OwnParameter { name, pin })
    }

    async fn delete_parameter(&self, name: &Name) -> Result<(), Error> {
        let request = self.aws.ssm().delete_parameter().name(name.as_str());
        let send = || request.clone().send();
        match self.aws.call(Api::DeleteParameter, send).await {
            Err(error) if error.code != "ParameterNotFound" => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns once the creation has ended, however it did.
    pub async fn create_stack(
        &self,
        label: &str,
        body: &str,
        creation: Creation,
    ) -> Result<(OwnStack, Stack), Error> {
        let name = self.stack_name(label);
        if self.aws.stack(&name).await?.is_some() {
            return Err(taken(&name));
        }
        self.stacks.borrow_mut().push(name.clone());
        let own = OwnStack(match creation {
            Creation::ByChangeSet => self.create_by_change_set(&name, body).await?,
            Creation::Direct => self.create_directly(&name, body).await?,
        });
        let stack = self.rest(&own, None).await?;
        Ok((own, stack))
    }

    async fn create_directly(&self, name: &str, body: &str) -> Result<StackId, Error> {
        let request = self.aws.cloudformation().create_stack();
        let request = request.stack_name(name).template_body(body);
        let reply = self.aws.call(Api::CreateStack, || request.clone().send()).await?;
        let id = reply.stack_id().and_then(StackId::parse);
        id.ok_or_else(|| Error::malformed(Api::CreateStack, "stack"))
    }

    async fn create_by_change_set(&self, name: &str, body: &str) -> Result<StackId, Error> {
        let (id, arn) = self.create_change_set(name, body, ChangeSetType::Create).await?;
        if let Some(reason) = self.change_set_failure(&arn).await? {
            return Err(Error::new(Kind::Other, reason.text).during(Api::CreateChangeSet));
        }
        let request = self.aws.cloudformation().execute_change_set().change_set_name(arn);
        let executed = self.aws.call(Api::ExecuteChangeSet, || request.clone().send()).await;
        // If an answer was lost, the repeat is refused because the first call worked.
        if let Err(error) = executed
            && self.aws.phase(id.as_str()).await? == Phase::Absent
        {
            return Err(error);
        }
        Ok(id)
    }

    /// The stack once the update has ended, or CloudFormation's reason for not starting it.
    pub async fn update(
        &self,
        stack: &OwnStack,
        body: &str,
        temporary_policy: Option<&str>,
    ) -> Result<Result<Stack, Reason>, Error> {
        let before = self.rest(stack, None).await?.revision;
        let request = self
            .aws
            .cloudformation()
            .update_stack()
            .stack_name(stack.0.as_str())
            .template_body(body)
            .set_stack_policy_during_update_body(temporary_policy.map(String::from));
        // Once: a repeat would be refused for having no changes, which is one of the answers.
        self.aws.pacers.wait(Api::UpdateStack).await.take();
        match attempt(Api::UpdateStack, Box::pin(request.send())).await {
            Ok(_) => self.rest(stack, Some(&before)).await.map(Ok),
            Err(error) => refusal(error).map(Err),
        }
    }

    /// Creates a change set, and leaves it to go with the stack. Returns why it failed, if it did.
    pub async fn change_set(&self, stack: &OwnStack, body: &str) -> Result<Option<Reason>, Error> {
        match self.create_change_set(stack.0.as_str(), body, ChangeSetType::Update).await {
            Ok((_, arn)) => self.change_set_failure(&arn).await,
            Err(error) => refusal(error).map(Some),
        }
    }

    /// Returns its stack's ID and its own.
    async fn create_change_set(
        &self,
        stack: &str,
        body: &str,
        kind: ChangeSetType,
    ) -> Result<(StackId, String), Error> {
        let request = self.aws.cloudformation().create_change_set();
        let request = request.stack_name(stack).template_body(body).change_set_type(kind);
        let send = || {
            let name = format!("selftest-{:08x}", fastrand::u32(..));
            request.clone().change_set_name(name).send()
        };
        let reply = self.aws.call(Api::CreateChangeSet, send).await?;
        let ids = reply.stack_id().and_then(StackId::parse).zip(reply.id);
        ids.ok_or_else(|| Error::malformed(Api::CreateChangeSet, "change set"))
    }

    /// Waits until the change set is ready or has failed.
    async fn change_set_failure(&self, arn: &str) -> Result<Option<Reason>, Error> {
        poll(async || {
            let set = self.aws.change_set(arn).await?;
            Ok(match set.status() {
                Some(ChangeSetStatus::CreateComplete) => Some(None),
                Some(ChangeSetStatus::Failed) => Some(Some(reason(set.status_reason(), None))),
                _ => None,
            })
        })
        .await
    }

    async fn rest(&self, stack: &OwnStack, since: Option<&Revision>) -> Result<Stack, Error> {
        let is_over = |now: &Stack| {
            let has_begun = !now.revision.status.is_under_review() && Some(&now.revision) != since;
            has_begun && now.phase() != Phase::Busy
        };
        poll(async || Ok(self.aws.stack(stack.0.as_str()).await?.filter(is_over))).await
    }

    /// Deletes everything. The stacks go first, as CloudFormation may read their parameters again.
    pub async fn clean_up(&self) -> Vec<Leftover> {
        let leftover = |name: &str, deleted: Result<(), Error>| {
            let name = name.to_owned();
            deleted.err().map(|error| Leftover { name, error })
        };
        let (stacks, parameters) = (self.stacks.take(), self.parameters.take());
        let stacks = stacks.iter().map(async |s| leftover(s, self.delete_stack(s).await));
        let mut left = future::join_all(stacks).await;
        for name in parameters {
            let deleted = self.delete_parameter(&name).await;
            // Whoever may not delete it probably could not create it either.
            if deleted.is_err() && !matches!(self.aws.parameter(&name).await, Ok(None)) {
                left.push(leftover(name.as_str(), deleted));
            }
        }
        left.into_iter().flatten().collect()
    }

    async fn delete_stack(&self, name: &str) -> Result<(), Error> {
        poll(async || {
            let Some(stack) = self.aws.stack(name).await? else {
                return Ok(Some(()));
            };
            if stack.revision.status.breakage() == Some(Breakage::HalfDeleted) {
                return Err(Error::new(Kind::Other, "it is in DELETE_FAILED"));
            }
            // That includes a stack whose first change set was never executed.
            if stack.phase() != Phase::Busy {
                let request = self.aws.cloudformation().delete_stack();
                let request = request.stack_name(stack.id.as_str());
                let send = || request.clone().send();
                self.aws.call(Api::DeleteStack, send).await?;
            }
            Ok(None)
        })
        .await
    }
}

fn taken(name: &str) -> Error {
    Error::new(Kind::Other, format!("{name} already exists"))
}

fn refusal(error: Error) -> Result<Reason, Error> {
    match error.kind {
        Kind::Other => Ok(reason(Some(&error.message), None)),
        _ => Err(error),
    }
}

/// Looks until `look` finds something, through any fault that may pass.
async fn poll<T>(look: impl AsyncFn() -> Result<Option<T>, Error>) -> Result<T, Error> {
    let deadline = Instant::now() + PATIENCE;
    let mut polling = Polling::new();
    loop {
        let error = match look().await {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => Error::new(Kind::Transient, "it did not finish in time"),
            Err(error) => error,
        };
        if !error.is_transient() || Instant::now() >= deadline {
            return Err(error);
        }
        polling.pause().await;
    }
}
