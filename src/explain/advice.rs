//! What to do about each failure.

use jiff::Timestamp;

use super::evidence::Evidence;
use super::trail::Failure;
use super::{Case, Finding, Stage, missing, pins};
use crate::model::{Attempt, Resource, Symptom, Taken};

pub(super) const STALE_PIN_IN_ROLLBACK: &str = "The rollback needs a version of the parameter that \
    was deleted. Creating it again does not help, since the pin has its time, and no repair can run \
    in this state. Continue the rollback, skipping any resource that is stuck, and then repair the \
    stack. If it fails again with nothing to skip, ask AWS Support.";

pub(super) fn finding(case: &Case, failure: &Failure) -> Finding {
    let Failure { resource, reason, change_set, .. } = failure;
    let advice = reason.symptom.and_then(|symptom| advice(case, failure, symptom));
    Finding {
        during: failure.during,
        stack: failure.stack.name().to_owned(),
        subject: resource.as_ref().map(|it| it.logical_id.clone()).or_else(|| change_set.clone()),
        kind: resource.as_ref().map(|it| it.kind.clone()),
        change_set: change_set.clone(),
        path: failure.path.clone(),
        time: Timestamp::from_millisecond(failure.time).ok(),
        reason: reason.text.clone(),
        cause: if advice.is_some() { reason.symptom } else { None },
        advice,
        command: command(case, failure),
    }
}

fn command(case: &Case, failure: &Failure) -> Option<String> {
    match failure.reason.symptom? {
        // If only the new template is at fault, ssm-pin would find the stack healthy.
        Symptom::StalePin | Symptom::ParameterNotFound => {
            pins::blocked(case, failure.template_owner())?.command
        }
        Symptom::EarlyValidation => {
            let mut options = vec!["--filters", "FailedEvents=true"];
            match &failure.attempt {
                Some(Attempt::Operation(id)) => options.extend(["--operation-id", id]),
                Some(Attempt::ChangeSet(arn)) => options.extend(["--change-set-name", arn]),
                None => {}
            }
            Some(case.aws_command("describe-events", &failure.stack, &options))
        }
        _ => None,
    }
}

fn advice(case: &Case, failure: &Failure, symptom: Symptom) -> Option<String> {
    let evidence = case.evidence;
    let text = match symptom {
        Symptom::Cancelled | Symptom::Echo | Symptom::NoChanges => return None,
        Symptom::ParameterNotFound => return Some(missing::advice(evidence, failure)),
        Symptom::AlreadyExists => return Some(already_exists(evidence, failure)),
        Symptom::Permissions => return Some(denied(evidence, failure)),
        Symptom::UntagDenied => {
            let grant = denied(evidence, failure);
            return Some(format!(
                "Removing a tag needs its own permission, even in a rollback. {grant}"
            ));
        }
        Symptom::StalePin => stale_pin(case, failure),
        Symptom::StackPolicy if evidence.is_ours(failure) => {
            "ssm-pin's repair would have changed this resource in a way that it had not planned, \
             and its own temporary stack policy stopped that. Run `ssm-pin selftest` before you \
             try again, and please report what it says."
        }
        Symptom::StackPolicy => {
            "The stack's policy forbids this change. If it is intended, update with a temporary \
             policy that allows it (--stack-policy-during-update-body)."
        }
        Symptom::ReferenceRejected => {
            "A reference takes a parameter's name and, if you like, a version number. It takes no \
             label, no ARN and no time."
        }
        Symptom::ParameterIsSecure => {
            "The parameter is a SecureString, which neither an ssm reference nor a stack parameter \
             can read. If it is not secret, make it a String. If it is, have the application read \
             it when it runs, or keep it in Secrets Manager."
        }
        Symptom::ParameterNotSecure => {
            "ssm-secure reads only a SecureString, and this parameter is plain text. Make it a \
             SecureString, or read it with ssm."
        }
        Symptom::ParameterType => {
            "A stack parameter takes a String and names a StringList, or the reverse. Change its \
             Type in the template, or the parameter's own type."
        }
        Symptom::SecureNotSupported => {
            "ssm-secure works in only a few properties, mostly database passwords, and this is not \
             one. Keep the value in Secrets Manager and use a secretsmanager reference, or have \
             the application read the parameter when it runs."
        }
        Symptom::SecretNotFound if is_of_type(failure, "AWS::SecretsManager::Secret") => {
            "This stack's own secret was deleted outside CloudFormation. Cancel its deletion in \
             Secrets Manager. If it is gone for good, give the resource a new logical ID, which \
             creates a new secret."
        }
        Symptom::SecretNotFound => {
            "A secret that the resource refers to, or that version of it, is deleted or misnamed. \
             Cancel its deletion, or create it again under the same name. Taking the reference out \
             is not enough: changing or rolling back a resource reads its old references too."
        }
        Symptom::SecretKeyNotFound => {
            "A secretsmanager reference names a JSON key that its secret lacks. Add the key to the \
             secret, even if the new template no longer uses it: changing or rolling back a \
             resource reads its old references too."
        }
        Symptom::EarlyValidation => {
            "CloudFormation checked the template and changed nothing. Its list of faults could not \
             be read here; reading it needs cloudformation:DescribeEvents."
        }
        Symptom::InvalidResource => {
            "CloudFormation found this before it changed anything. Correct it and deploy again."
        }
        Symptom::Hook => {
            "A hook, which is a check set up in this account, refused the change. Make the template \
             meet its rule, or ask whoever runs the hook for an exception."
        }
        Symptom::ServiceRole => {
            "The service role has been deleted, or no longer trusts cloudformation.amazonaws.com. \
             A stack cannot drop its role. Create it again under the same name, or give another \
             with --role-arn, which the stack then keeps."
        }
        Symptom::TargetGroupInUse => {
            "A target group serves one load balancer, and CloudFormation creates a new load \
             balancer before it deletes the old. Give the target group a new logical ID, and a new \
             Name if it has one, so that it is replaced too."
        }
        Symptom::GroupNotStable => {
            "The group's instances did not come into service; its activity history says why. One \
             known cause is several CodeDeploy lifecycle hooks on one group, whose deployments \
             collide: keep one deployment group, and delete leftover hooks."
        }
        Symptom::CircuitBreaker => {
            "The service's new tasks did not start, or failed their health checks. Its stopped \
             tasks say why, and ECS shows them for only about an hour; after that, see the \
             service's events and logs. A missing image, or a parameter or secret in Secrets that \
             is gone or may not be read, are common causes."
        }
        Symptom::ExportInUse => {
            "An export cannot change or go while another stack imports it. Deploy the importing \
             stacks without the import first."
        }
        Symptom::ExportTaken => {
            "Only one stack in a region can export a name. Choose another, or first deploy the \
             other stack without the export."
        }
        Symptom::CdkExportInUse => {
            "This deploy drops a value that a CDK stack in another region still reads. Deploy that \
             stack first, by itself (cdk deploy --exclusively), without the reference. If it is \
             gone already, remove its aws-cdk:strong-ref tag from the parameter under \
             /cdk/exports/ in its region."
        }
        Symptom::CdkExportChanged => {
            "The CDK does not let a value change once it is exported to another region. Add the new \
             resource beside the old one, move the stacks that read it over, and remove the old \
             one last."
        }
        Symptom::CdkExportExists => {
            "The CDK writes this stack's exports under /cdk/exports/ in the region that reads them, \
             and overwrites none. One is there already, made by hand or left by an earlier stack. \
             Delete that one and deploy again, then repair any stack that had pinned it."
        }
        Symptom::ProviderDenied => {
            "The function behind this custom resource was denied, not CloudFormation. Grant the \
             action to that function's own role; the rights of the deploy make no difference."
        }
        Symptom::ProviderFailed => {
            "This message is from the code behind the custom resource, not from CloudFormation. \
             The logs of the function that its ServiceToken names have the rest."
        }
        Symptom::NoAnswer => {
            "The custom resource's provider never answered. Look in its logs for a crash, a \
             timeout, or no route to S3 from its VPC. ServiceTimeout shortens the wait."
        }
    };
    Some(text.to_owned())
}

fn is_of_type(failure: &Failure, kind: &str) -> bool {
    failure.resource.as_ref().is_some_and(|resource| resource.kind == kind)
}

fn stale_pin(case: &Case, failure: &Failure) -> &'static str {
    if failure.during == Stage::Rollback {
        return STALE_PIN_IN_ROLLBACK;
    }
    let stack = failure.template_owner();
    if case.evidence.plan(stack).is_some() && pins::blocked(case, stack).is_none() {
        return "The pins that the stack has now all match, so deploy again. If it fails the same \
                way, the template that you deploy has a pin written into it: take the version and \
                the time out of that reference.";
    }
    "The stack pins a version of this parameter that has since been replaced, most likely by \
     deleting and recreating it. Every change set fails until a repair moves the pin."
}

fn denied(evidence: &Evidence, failure: &Failure) -> String {
    format!(
        "Grant the action to {}. If a policy denies it explicitly, change that policy instead.",
        evidence.deployer(failure)
    )
}

fn already_exists(evidence: &Evidence, failure: &Failure) -> String {
    const RENAMED: &str = "CloudFormation takes a new logical ID for a new resource, and creates \
        that before it deletes the old one. Do not delete the resource: it is in use. Put the old \
        logical ID back, or give the new resource another name.";
    let taken = failure.reason.taken.as_ref();
    let twin = taken.and_then(|taken| twin(evidence, failure, taken));
    match (twin, taken.and_then(|taken| taken.stack.as_ref())) {
        (Some(twin), _) => format!("This stack already has it, as {}. {RENAMED}", twin.logical_id),
        (None, Some(owner)) if *owner == failure.stack => {
            format!("This stack already has it, under another logical ID. {RENAMED}")
        }
        (None, Some(owner)) => format!(
            "It belongs to the stack {}, so do not delete it. Choose another name. To move it \
             here, remove it from that stack with DeletionPolicy: Retain, then import it.",
            owner.name()
        ),
        (None, None) if is_of_type(failure, "AWS::Logs::LogGroup") => {
            "The log group exists already: Lambda, for one, creates a function's by itself. Import \
             it, or delete it if its logs are not needed."
                .into()
        }
        (None, None) => "Something has that name already. Choose another, or import the resource. \
                         Delete it only if you know that nothing uses it."
            .into(),
    }
}

/// The stack's other resource of the same type that has the name.
fn twin<'a>(evidence: &'a Evidence, failure: &Failure, taken: &Taken) -> Option<&'a Resource> {
    let new = failure.resource.as_ref()?;
    evidence.tree.get(&failure.stack)?.resources.iter().find(|old| {
        // For some types the physical ID is an ARN or a URL that ends in the name.
        let before_name = old.physical_id.as_ref().and_then(|id| id.strip_suffix(&taken.name));
        let has_name = before_name.is_some_and(|it| it.is_empty() || it.ends_with([':', '/']));
        has_name && old.kind == new.kind && old.logical_id != new.logical_id
    })
}

impl Evidence {
    fn is_ours(&self, failure: &Failure) -> bool {
        self.repair_failed && failure.during != Stage::ChangeSet
    }

    /// Whose rights CloudFormation used. A nested stack takes its root's role.
    pub fn deployer(&self, failure: &Failure) -> &'static str {
        if self.stack.has_service_role {
            "the stack's service role"
        } else if self.is_ours(failure) {
            "the user or role that ran the repair"
        } else {
            "the user or role that deploys"
        }
    }
}
