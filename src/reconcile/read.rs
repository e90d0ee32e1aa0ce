//! The start of a visit: finds the stack, reads its template, and catalogues it.

use super::observe::{Observation, no_such_stack};
use super::visit::Visiting;
use super::{Cause, Coverage, Engine, Error, Request, Target};
use crate::model::{Phase, Stack, StackId};
use crate::plan::{self, Survey};

impl Engine {
    /// `None` if there is nothing more to do with the stack.
    pub(super) async fn read(
        &self,
        request: &Request,
        visiting: &mut Visiting,
    ) -> Result<Option<Observation>, Error> {
        let Some(stack) = self.find(&visiting.target).await? else {
            return Ok(None);
        };
        visiting.target.stack = stack.id.to_string();
        let mut observation = self.observe(stack, &request.policy).await?;
        let survey = self.decide(&mut observation, plan::survey).await?;
        visiting.coverage = Some(self.catalogue(&observation.facts.stack, &survey).await);
        self.cache(&mut observation, &survey).await;

        if visiting.target.names_its_descendants() {
            visiting.children = self.decide(&mut observation, plan::children).await?;
        }

        let (wanted, target) = (&request.parameters, &mut visiting.target);
        if !wanted.is_empty() && request.is_about(&survey.record) {
            target.cause = target.cause.max(Cause::Dependent);
        } else if !wanted.is_empty() && matches!(target.cause, Cause::Scanned | Cause::Named) {
            return Ok(None);
        }
        Ok(Some(observation))
    }

    /// The stack, if it exists and may be touched. Where someone named it, anything else is an error.
    async fn find(&self, target: &Target) -> Result<Option<Stack>, Error> {
        let is_named = target.cause == Cause::Named;
        let stack = self.aws.stack(&target.stack).await?;
        let Some(stack) = stack.filter(|stack| stack.phase() != Phase::Absent) else {
            if is_named {
                return Err(no_such_stack(&target.stack));
            }
            if let (Some(catalog), Some(id)) = (self.own_catalog(), StackId::parse(&target.stack)) {
                catalog.forget(&id).await?;
            }
            return Ok(None);
        };
        if self.scope.includes(stack.id.name()) {
            Ok(Some(stack))
        } else if is_named {
            let reason = "SSM_PIN_STACKS or SSM_PIN_EXCLUDE_STACKS leaves this stack out";
            Err(Error::Refused(reason.into()))
        } else {
            Ok(None)
        }
    }

    async fn cache(&self, observation: &mut Observation, survey: &Survey) {
        // The template of a busy stack may yet be rolled back.
        if let Some(cache) = &self.cache
            && observation.facts.stack.phase() != Phase::Busy
        {
            let mut record = survey.record.clone();
            // If they cannot be read, the plan will say so.
            if let Ok(versions) = self.decide(observation, plan::owned_as_declared).await {
                record.as_declared = versions;
            }
            cache.store(record, observation.facts.stack.revision.clone());
        }
    }

    /// A catalog that cannot be written does not stop a repair.
    async fn catalogue(&self, stack: &Stack, survey: &Survey) -> Coverage {
        let Some(catalog) = self.own_catalog() else {
            return Coverage::Covered;
        };
        match catalog.store(&survey.record, &stack.revision, &survey.versions).await {
            Ok(()) => Coverage::Covered,
            Err(error) => {
                tracing::warn!(stack = stack.id.as_str(), %error, "it was not catalogued");
                if error.is_transient() { Coverage::Interrupted } else { Coverage::Unwritable }
            }
        }
    }
}
