//! UpdateStack, and what its refusals mean.

use std::collections::BTreeSet;

use aws_sdk_cloudformation::types::Parameter;

use super::pace::Slot;
use super::parameters::copies_named;
use super::reasons::mismatched_pins;
use super::{Api, Aws, Error, Kind, attempt};
use crate::model::{Name, Pin, Symptom, Update};

pub enum Sent {
    Started,
    Refused(Refusal),
}

/// An update that CloudFormation did not start, for a reason that another plan may get past.
#[derive(Debug, strum::Display)]
pub enum Refusal {
    /// The stack or a parameter is no longer as it was read, or the same request got there first.
    Overtaken,
    /// It does not take a reference with a time as input.
    #[strum(to_string = "rejects the format of the template's references")]
    TimesRejected,
    #[strum(to_string = "sees nothing to update")]
    NoChanges,
    /// It says that a kept copy does not exist, as it does when the stack's role may not read one.
    #[strum(to_string = "cannot read the copy of a kept value")]
    CopyUnreadable,
    Mismatched(BTreeSet<(Name, Pin)>),
}

/// The right to send the next update. Nobody else in this process sends one while it is held.
pub struct UpdateSlot<'a> {
    aws: &'a Aws,
    slot: Slot<'a>,
}

impl Aws {
    pub async fn update_slot(&self) -> UpdateSlot<'_> {
        let slot = self.pacers.wait(Api::UpdateStack).await;
        UpdateSlot { aws: self, slot }
    }
}

impl UpdateSlot<'_> {
    /// Sends it once: a retry would come after the check that the stack has not moved.
    ///
    /// Tags, role, notification ARNs and rollback settings are left out, which keeps them.
    pub async fn send(self, update: &Update, url: Option<&str>) -> Result<Sent, Error> {
        let kept = update.parameters.iter().map(|key| {
            let parameter = Parameter::builder().parameter_key(key);
            parameter.use_previous_value(true).build()
        });
        let capabilities = update.capabilities.iter().map(|name| name.as_str().into());
        let body = if url.is_none() { Some(update.template.clone()) } else { None };
        let request = self
            .aws
            .cloudformation()
            .update_stack()
            .stack_name(update.stack.as_str())
            .set_template_url(url.map(String::from))
            .set_template_body(body)
            .set_parameters(unless_empty(kept.collect()))
            .set_capabilities(unless_empty(capabilities.collect()))
            .stack_policy_during_update_body(&update.temporary_policy)
            .client_request_token(update.token.as_str());
        self.slot.take();
        match attempt(Api::UpdateStack, Box::pin(request.send())).await {
            Ok(_) => Ok(Sent::Started),
            Err(error) => refusal(error).map(Sent::Refused),
        }
    }
}

fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

fn refusal(error: Error) -> Result<Refusal, Error> {
    let mismatched = mismatched_pins(&error.message);
    if !mismatched.is_empty() {
        return Ok(Refusal::Mismatched(mismatched));
    }
    if !copies_named(&error.message).is_empty() {
        return Ok(Refusal::CopyUnreadable);
    }
    if error.is_wrong_stack_state() || error.is_repeated_token() {
        return Ok(Refusal::Overtaken);
    }
    match error.symptom() {
        Some(Symptom::NoChanges) => Ok(Refusal::NoChanges),
        Some(Symptom::ReferenceRejected) => Ok(Refusal::TimesRejected),
        // These messages quote only names.
        Some(
            Symptom::ParameterNotFound
            | Symptom::ParameterIsSecure
            | Symptom::ParameterNotSecure
            | Symptom::ParameterType
            | Symptom::ServiceRole,
        ) => Err(error),
        _ if error.kind != Kind::Other || error.is_missing_capability() => Err(error),
        _ => {
            let message = "its reason is withheld, as it can quote values. It is in the \
                           UpdateStack event in CloudTrail";
            Err(Error { message: message.to_owned(), ..error })
        }
    }
}
