//! What to do about a parameter that "cannot be found". That depends on who writes it, on how it is
//! read, and on whether it is really gone: CloudFormation says the same of one that it may not read.

use std::collections::BTreeMap;

use super::Stage;
use super::advice::STALE_PIN_IN_ROLLBACK;
use super::evidence::Evidence;
use super::trail::Failure;
use crate::model::{Mention, Name, PinState, ReadBy, Selector};

const NOT_KNOWN: &str = "Either the parameter, or that version of it, does not exist, or the deploy \
    may not read it. Create it, or grant ssm:GetParameters on it.";

pub(super) fn advice(evidence: &Evidence, failure: &Failure) -> String {
    let mut names_by_advice: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for mention in &failure.reason.not_found {
        let names = names_by_advice.entry(for_one(evidence, failure, mention)).or_default();
        names.push(mention.lookup.name.as_str());
    }
    if names_by_advice.len() <= 1 {
        return names_by_advice.into_keys().next().unwrap_or_else(|| NOT_KNOWN.into());
    }
    let each = names_by_advice.iter().map(|(text, names)| format!("{}: {text}", names.join(", ")));
    Vec::from_iter(each).join(" ")
}

fn for_one(evidence: &Evidence, failure: &Failure, mention: &Mention) -> String {
    let Mention { lookup, read_by } = mention;
    let pins = evidence.plan(failure.template_owner()).into_iter().flat_map(|entry| &entry.pins);
    let mut pins = pins.filter(|pin| pin.parameter.parse::<Name>().is_ok_and(|n| n == lookup.name));
    let pin = pins.find(|pin| pin.state != PinState::Behind).map(|pin| pin.state);
    let exists = evidence.exists.get(lookup).copied();

    if pin == Some(PinState::Stale) && failure.during == Stage::Rollback {
        return STALE_PIN_IN_ROLLBACK.into();
    }
    if pin == Some(PinState::Stale) {
        return "The parameter has been created again, but the stack still pins the one that was \
                deleted. A repair moves the pin."
            .into();
    }
    if exists == Some(true) && pin == Some(PinState::Missing) {
        return "The parameter exists, but not the version that the template names: one that is \
                created again starts at 1. Write it until it has that version."
            .into();
    }
    if exists == Some(true) {
        let decrypt = match read_by {
            ReadBy::SecureReference => ", and kms:Decrypt on its key",
            ReadBy::Reference | ReadBy::StackParameter => "",
        };
        return format!(
            "The parameter exists now. If it was created after the failure, try again. If not, \
             either the template names a version that it lacks, or {} needs ssm:GetParameters on \
             it{decrypt}.",
            evidence.deployer(failure)
        );
    }
    if let Some(advice) = by_writer(&lookup.name, pin.is_some()) {
        return advice.into();
    }
    if exists.is_none() {
        return NOT_KNOWN.into();
    }
    let what = match lookup.selector {
        Selector::Latest => "The parameter does not exist in this region.",
        Selector::Version(_) => {
            "That version does not exist, and a parameter that is created again starts at 1."
        }
        Selector::Label(_) => "The parameter, or that label, does not exist in this region.",
    };
    format!("{what} {}", by_form(*read_by))
}

/// For the parameters that are not the owner's to create.
fn by_writer(name: &Name, was_deployed: bool) -> Option<&'static str> {
    let is_under = |path| name.key().starts_with(path);
    Some(if is_under("cdk/exports/") && was_deployed {
        "A CDK stack in another region wrote this parameter, and it has been deleted. If that \
         producer no longer exports it, deploy the producer with the export again. If it still \
         does, it will not write it twice: put back the value that its ExportsWriter has."
    } else if is_under("cdk/exports/") {
        "The CDK writes this parameter when it deploys the stack that produces the value, in \
         another region. Deploy that stack first. Do not create the parameter by hand: the \
         producer's deploy would then fail."
    } else if is_under("cdk-bootstrap/") {
        "The CDK's bootstrap stack writes this parameter. Bootstrap this account and region with \
         the same qualifier. If that was done and the parameter has been deleted since, `ssm-pin \
         restore` puts it back."
    } else if is_under("kept-by-ssm-pin/") {
        "This was ssm-pin's copy of the value that the stack is running with, and it has been \
         deleted. The stack needs another repair."
    } else if is_under("aws/") {
        "Only AWS writes parameters under /aws/. It has retired this one, or does not publish it \
         in this region: change the template to one that exists."
    } else {
        return None;
    })
}

fn by_form(read_by: ReadBy) -> &'static str {
    match read_by {
        ReadBy::Reference => {
            "If another stack declares it, deploy that stack first, or use `ssm-pin restore` if it \
             was deleted by hand. Otherwise correct the name, or create it as a String."
        }
        ReadBy::SecureReference => {
            "Create it as a SecureString, and write it until it has the version that is asked for, \
             if any. Taking the reference out is not enough: changing or rolling back a resource \
             reads its old references too."
        }
        ReadBy::StackParameter => {
            "Its name is the value of a stack parameter, which most tools carry over from the last \
             deploy even when the template's Default has changed. Pass the right name explicitly, \
             or create the parameter."
        }
    }
}
