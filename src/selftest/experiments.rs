//! The proof and the questions. Each has its own stack and parameter, so none spoils another.

use super::templates::{self, Body};
use super::{Findings, Question, Step};
use crate::aws::{Creation, OwnParameter, OwnStack, Sandbox};
use crate::model::{
    Code, Event, Live, Millis, Name, OperationState, Outcome, Phase, Pin, Reason, Stack, Symptom,
};
use crate::plan::Policy;
use crate::reconcile::{Cause, Engine, Error, Goal, Request, Target};
use crate::template::{Bindings, Deployment, Template};
use std::cell::RefCell;

const OLD: &str = "old";
const NEW: &str = "new";

type Result<T = ()> = std::result::Result<T, Error>;

pub(super) struct Lab<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub engine: Engine,
    pub findings: RefCell<Findings>,
}

/// A deployed stack that reads a parameter whose value is [`OLD`].
struct Subject {
    stack: OwnStack,
    parameter: OwnParameter,
    body: Body,
}

fn unexpected<T>(what: impl Into<String>) -> Result<T> {
    Err(Error::Refused(what.into()))
}

fn refused<T>(what: &str, reason: &Reason) -> Result<T> {
    unexpected(format!("{what} was refused: {}", reason.text))
}

impl Lab<'_> {
    pub async fn prove(&self) {
        if let Err(error) = self.proof().await {
            self.findings.borrow_mut().fail(&error.to_string());
        }
    }

    pub async fn ask(&self) {
        use Question::*;
        let form = |question, label, value, creation| {
            self.settle(vec![question], self.form(question, label, value, creation))
        };
        let same_value = vec![PinAccepted, PinOnlyChangeStored, ResourceLeftAlone];
        let other_parameter = vec![OtherParameterLeavesResourceAlone, DirectUpdatePins];
        futures::join!(
            self.settle(same_value, self.same_value()),
            self.settle(vec![FailedRepairRollsBack], self.failed_repair()),
            self.settle(vec![YamlStaysYaml, OverwriteBreaksPin], self.overwrite()),
            self.settle(other_parameter, self.other_parameter()),
            form(ExplicitVersionPinned, "version", templates::explicit, Creation::ByChangeSet),
            form(SubPinned, "sub", templates::by_sub, Creation::ByChangeSet),
            form(JoinPinned, "join", templates::by_join, Creation::ByChangeSet),
            form(DirectCreatePins, "direct", templates::plain, Creation::Direct),
        );
    }

    async fn settle(&self, questions: Vec<Question>, experiment: impl Future<Output = Result>) {
        if let Err(error) = Box::pin(experiment).await {
            self.findings.borrow_mut().give_up(&questions, &error.to_string());
        }
    }

    fn answer(&self, question: Question, answer: bool) {
        self.findings.borrow_mut().answer(question, answer);
    }

    async fn proof(&self) -> Result {
        let pass = |step| self.findings.borrow_mut().pass(step);
        let it = self.deploy_pinned("repair").await?;
        pass(Step::Pinned);

        let next = it.body.edited().text();
        self.sandbox.recreate(it.parameter, NEW).await?;
        match self.sandbox.change_set(&it.stack, &next).await? {
            Some(reason) if reason.is(Symptom::StalePin) => pass(Step::Reproduced),
            Some(reason) => return refused("for another reason, the change set", &reason),
            None => return unexpected("the change set succeeded with no repair"),
        }

        self.read_live(&it.body).await?;
        pass(Step::ReadLive);

        self.repair(&it.stack).await?;
        let copy = it.body.copy().parse::<Name>();
        let copy = copy.map_err(|error| Error::Refused(error.to_string()))?;
        match self.engine.aws.parameter(&copy).await? {
            Some(copy) if copy.value.expose() == NEW => pass(Step::Repaired),
            _ => return unexpected("the repair did not deploy the new value"),
        }

        match self.sandbox.change_set(&it.stack, &next).await? {
            Some(reason) => return refused("the change set", &reason),
            None => pass(Step::Deployable),
        }
        Ok(())
    }

    /// The parameter has a new value by now, so only the resource itself can give the old one.
    async fn read_live(&self, body: &Body) -> Result {
        match self.engine.aws.live(templates::TYPE, &body.copy()).await? {
            Live::Found(properties) if properties.expose()["Value"] == OLD => Ok(()),
            Live::Found(_) => unexpected("GetResource returned another value"),
            Live::NotFound => unexpected("GetResource did not find the resource"),
            Live::NoReadHandler => unexpected("GetResource cannot read a parameter in this region"),
            Live::Unreadable => unexpected(
                "GetResource was refused. It needs cloudformation:GetResource, ssm:GetParameters \
                 and ssm:ListTagsForResource",
            ),
        }
    }

    /// As `ssm-pin repair STACK --allow changed-value --yes` does it.
    async fn repair(&self, stack: &OwnStack) -> Result {
        let waiver = Code::ChangedValue.to_string().parse();
        let policy = Policy { allow: vec![waiver.map_err(Error::Refused)?], ..Policy::operator() };
        let request = Request::new(Goal::Repair, policy);
        let target = Target::new(stack.id().as_str(), Cause::Named);
        let report = self.engine.run(&request, vec![target]).await?.report();
        let Some(entry) = report.stacks.into_iter().next() else {
            return unexpected("the engine passed the stack over");
        };
        if entry.outcome == Outcome::Repaired {
            return Ok(());
        }
        let mut why = vec![format!("its outcome is {}", entry.outcome)];
        why.extend(entry.reasons.into_iter().map(|hold| hold.message));
        why.extend(entry.error);
        why.extend(self.first_failure(stack).await?);
        unexpected(why.join(": "))
    }

    async fn same_value(&self) -> Result {
        let it = self.deploy_pinned("same").await?;
        let stale = it.parameter.pin();
        let new = self.sandbox.recreate(it.parameter, OLD).await?;
        let pinned = Body {
            value: templates::reference(new.name(), &format!(":{}", new.pin())),
            ..it.body.clone()
        };
        let mut sent = self.sandbox.update(&it.stack, &pinned.text(), None).await?;
        match &sent {
            Err(reason) if reason.is(Symptom::ReferenceRejected) => {
                self.answer(Question::PinAccepted, false);
                sent = self.sandbox.update(&it.stack, &it.body.text(), None).await?;
            }
            Err(reason) if !reason.is(Symptom::NoChanges) => return refused("the update", reason),
            _ => self.answer(Question::PinAccepted, true),
        }

        let (stored, left_alone) = match sent {
            // CloudFormation has compared the resource too.
            Err(reason) if reason.is(Symptom::NoChanges) => (false, true),
            Err(reason) => return refused("the update", &reason),
            Ok(stack) => {
                self.expect_deployed(&it.stack, &stack).await?;
                // A bare name may be stored with no pin at all.
                let stored = self.pin(&stack, new.name()).await? != Some(stale);
                (stored, self.copy_was_left_alone(&it.stack).await?)
            }
        };
        self.answer(Question::PinOnlyChangeStored, stored);
        self.answer(Question::ResourceLeftAlone, left_alone);
        Ok(())
    }

    /// As a keep does it: a stale reference gives way to the bare name of a parameter that has the
    /// deployed value. The witness changes, so that there is an update to look at either way.
    async fn other_parameter(&self) -> Result {
        let it = self.deploy_pinned("keep").await?;
        let other = self.sandbox.create_parameter("keep-other", OLD).await?;
        self.sandbox.recreate(it.parameter, NEW).await?;
        let next = Body { value: templates::plain(other.name()), ..it.body.edited() };
        let stack = match self.sandbox.update(&it.stack, &next.text(), None).await? {
            Ok(stack) => stack,
            Err(reason) => return refused("the update", &reason),
        };
        self.expect_deployed(&it.stack, &stack).await?;
        let left_alone = self.copy_was_left_alone(&it.stack).await?;
        self.answer(Question::OtherParameterLeavesResourceAlone, left_alone);
        self.answer(Question::DirectUpdatePins, self.pin(&stack, other.name()).await?.is_some());
        Ok(())
    }

    /// The copy takes the new value and then the update fails, so the rollback needs the old pin.
    async fn failed_repair(&self) -> Result {
        let it = self.deploy_pinned("rollback").await?;
        self.sandbox.recreate(it.parameter, NEW).await?;
        let (next, policy) = (it.body.edited().text(), Some(templates::DENY_WITNESS));
        let stack = match self.sandbox.update(&it.stack, &next, policy).await? {
            Ok(stack) => stack,
            Err(reason) => return refused("the update", &reason),
        };
        let events = self.events(&it.stack).await?;
        if !(events.iter()).any(|event| event.reason.is(Symptom::StackPolicy)) {
            let status = &stack.revision.status;
            return unexpected(format!("the update ended in {status} with no denial"));
        }
        self.answer(Question::FailedRepairRollsBack, stack.phase() == Phase::Stable);
        Ok(())
    }

    async fn overwrite(&self) -> Result {
        let it = self.deploy_pinned("overwrite").await?;
        let processed = self.engine.aws.processed_template(it.stack.id()).await?;
        let is_json = processed.trim_start().starts_with('{');
        self.answer(Question::YamlStaysYaml, !is_json);

        self.sandbox.overwrite(it.parameter, NEW).await?;
        let next = it.body.edited().text();
        match self.sandbox.change_set(&it.stack, &next).await? {
            Some(reason) if !reason.is(Symptom::StalePin) => refused("the change set", &reason),
            failure => {
                self.answer(Question::OverwriteBreaksPin, failure.is_some());
                Ok(())
            }
        }
    }

    /// Whether a reference that is written and deployed in this way gets a pin.
    async fn form(
        &self,
        question: Question,
        label: &str,
        value: fn(&Name) -> String,
        creation: Creation,
    ) -> Result {
        let (_, pin) = self.deploy(label, value, creation).await?;
        self.answer(question, pin.is_some());
        Ok(())
    }

    async fn deploy_pinned(&self, label: &str) -> Result<Subject> {
        let (subject, pin) = self.deploy(label, templates::plain, Creation::ByChangeSet).await?;
        match (pin, subject.parameter.pin()) {
            (Some(pin), read) if pin == read => Ok(subject),
            (Some(pin), read) => unexpected(format!("the pin is {pin}, but the parameter {read}")),
            (None, _) => unexpected("the processed template has no pin"),
        }
    }

    async fn deploy(
        &self,
        label: &str,
        value: fn(&Name) -> String,
        creation: Creation,
    ) -> Result<(Subject, Option<Pin>)> {
        let parameter = self.sandbox.create_parameter(label, OLD).await?;
        let body = Body {
            prefix: parameter.name().to_string(),
            value: value(parameter.name()),
            edition: 1,
        };
        let (stack, created) = self.sandbox.create_stack(label, &body.text(), creation).await?;
        self.expect_deployed(&stack, &created).await?;
        let pin = self.pin(&created, parameter.name()).await?;
        let subject = Subject { stack, parameter, body };
        Ok((subject, pin))
    }

    /// The pin that the stored template has for `name`, however the reference is put together.
    async fn pin(&self, stack: &Stack, name: &Name) -> Result<Option<Pin>> {
        let template = Template::parse(&self.engine.aws.processed_template(&stack.id).await?)?;
        let deployment = Deployment::new(&template, &Bindings::deployed(&template, stack))?;
        match deployment.references().find(|found| found.name == *name) {
            Some(reference) => Ok(reference.pin()),
            None => unexpected("the processed template has no reference that ssm-pin can read"),
        }
    }

    async fn expect_deployed(&self, own: &OwnStack, stack: &Stack) -> Result {
        let found = &stack.revision.status;
        if found.operation_state() == OperationState::Deployed {
            return Ok(());
        }
        let reason = self.first_failure(own).await?.unwrap_or_default();
        unexpected(format!("the stack ended in {found}. {reason}"))
    }

    async fn first_failure(&self, stack: &OwnStack) -> Result<Option<String>> {
        let mut events = self.events(stack).await?.into_iter();
        let failed =
            events.find(|event| event.status.is_failure() || event.status.is_part_of_rollback());
        Ok(failed.map(|event| event.reason.text))
    }

    async fn copy_was_left_alone(&self, stack: &OwnStack) -> Result<bool> {
        let updates_copy = |event: &Event| {
            event.logical_id() == Some(templates::COPY) && event.status.is_part_of_update()
        };
        Ok(!self.events(stack).await?.iter().any(updates_copy))
    }

    async fn events(&self, stack: &OwnStack) -> Result<Vec<Event>> {
        let always = 0..=Millis::MAX;
        Ok(self.engine.aws.events(stack.id(), &always).await?)
    }
}
