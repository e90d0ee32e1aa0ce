//! CloudFormation's phrases: the reasons that it gives for a failure, and for refusing a call.

use std::collections::BTreeSet;

use super::Error;
use crate::model::{Name, Pin, Reason, Symptom};

/// A reason fits if, for each list, it or its resource's type has one of the phrases.
type Pattern = &'static [&'static [&'static str]];

const DENIED: &[&str] = &[
    "not authorized",
    "accessdenied",
    "access denied",
    "unauthorizedoperation",
    "unauthorizedtaggingoperation",
];

const MISMATCH: &str = "last modified date does not match";

/// In lower case. The first that fits counts.
#[rustfmt::skip]
const PATTERNS: &[(Symptom, Pattern)] = &[
    (Symptom::Echo, &[&["embedded stack"], &["was not successfully"]]),
    (Symptom::Echo, &[&[
        "the following resource(s) failed to", "user initiated", "initiated by parent stack",
    ]]),
    (Symptom::Cancelled, &[&["resource creation cancelled", "resource update cancelled"]]),
    (Symptom::NoChanges, &[&["didn't contain changes", "no updates are to be performed"]]),
    (Symptom::ReferenceRejected, &[&["incorrect format is used in the following ssm reference"]]),
    (Symptom::StalePin, &[&[MISMATCH]]),
    (Symptom::ParameterNotFound, &[&["parameters: [ssm"], &["] cannot be found"]]),
    (Symptom::ParameterNotFound, &[&["unable to fetch parameters"]]),
    (Symptom::StackPolicy, &[&["denied by stack policy", "not allowed by stack policy"]]),
    (Symptom::ExportInUse, &[&["export "], &["as it is in use by"]]),
    (Symptom::TargetGroupInUse, &[&["cannot be associated with more than one load balancer"]]),
    (Symptom::GroupNotStable, &[
        &["aws::autoscaling::autoscalinggroup"],
        &["did not stabilize", "notstabilized", "success signal(s)", "failure signal(s)",
          "resource signal(s)"],
    ]),
    (Symptom::NoAnswer, &[&[
        "did not receive a response from your custom resource",
        "custom resource failed to stabilize in expected time",
    ]]),
    (Symptom::UntagDenied, &[DENIED, &[":untag", ":deletetags", ":removetags"]]),
    (Symptom::Permissions, &[DENIED]),
    (Symptom::AlreadyExists, &[&[
        "already exists", "alreadyexists", "earlyvalidation::resourceexistencecheck",
    ]]),
];

/// `kind` is the type of the resource that it is about, if any.
pub(super) fn reason(text: Option<&str>, kind: Option<&str>) -> Reason {
    let text = text.unwrap_or_default().trim();
    let subject = format!("{}\n{text}", kind.unwrap_or_default()).to_lowercase();
    let has_one = |phrases: &&[&str]| phrases.iter().any(|phrase| subject.contains(phrase));
    let found = PATTERNS.iter().find(|(_, lists)| lists.iter().all(has_one));
    Reason { text: text.to_owned(), symptom: found.map(|(symptom, _)| *symptom) }
}

/// The ARN in `Nested change set ARN was not successfully created`.
pub(super) fn nested_change_set(reason: &str) -> Option<&str> {
    reason.strip_prefix("Nested change set ")?.split(' ').next()
}

/// The pins in `Parameters: [ssm:NAME:VERSION:MS, ...] last modified date does not match ...`.
pub(super) fn mismatched_pins(reason: &str) -> BTreeSet<(Name, Pin)> {
    let Some((before, _)) = reason.split_once(&format!("] {MISMATCH}")) else {
        return BTreeSet::new();
    };
    let Some((_, list)) = before.rsplit_once('[') else {
        return BTreeSet::new();
    };
    list.split(',').filter_map(listed_pin).collect()
}

fn listed_pin(entry: &str) -> Option<(Name, Pin)> {
    let (_service, reference) = entry.trim().split_once(':')?;
    let (name, pin) = reference.split_once(':')?;
    Some((name.parse().ok()?, Pin::parse(pin)?))
}

/// Why CloudFormation refused a call. It calls nearly everything a `ValidationError`, and only the
/// message differs.
impl Error {
    pub(super) fn symptom(&self) -> Option<Symptom> {
        reason(self.validation_message(), None).symptom
    }

    pub(super) fn is_unknown_stack(&self) -> bool {
        self.says("does not exist")
    }

    pub(super) fn is_unknown_type(&self) -> bool {
        self.code == "TypeNotFoundException" || self.says("typeName")
    }

    pub(super) fn is_unused_export(&self) -> bool {
        self.says("is not imported")
    }

    pub(super) fn is_wrong_stack_state(&self) -> bool {
        self.says("state and can not be updated")
    }

    pub(super) fn is_repeated_token(&self) -> bool {
        self.code == "TokenAlreadyExistsException"
    }

    pub(super) fn is_missing_capability(&self) -> bool {
        self.code.starts_with("InsufficientCapabilities")
    }

    fn says(&self, phrase: &str) -> bool {
        self.validation_message().is_some_and(|message| message.contains(phrase))
    }

    fn validation_message(&self) -> Option<&str> {
        (self.code == "ValidationError").then_some(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wording_is_recognised() {
        use Symptom::*;
        let group = "AWS::AutoScaling::AutoScalingGroup";
        #[rustfmt::skip]
        let cases = [
            (Echo, "", "Embedded stack arn:x was not successfully updated. Currently in \
                        UPDATE_ROLLBACK_IN_PROGRESS with reason: Access Denied"),
            (Cancelled, "", "Resource creation cancelled"),
            (ParameterNotFound, "", "Parameters: [ssm:/a, ssm:/b] cannot be found."),
            (ParameterNotFound, "", "Unable to fetch parameters [/a] from parameter store"),
            (StackPolicy, "", "Action denied by stack policy: Statement [#1] does not allow"),
            (StackPolicy, "", "Action not allowed by stack policy"),
            (ExportInUse, "", "Export vpc cannot be deleted as it is in use by app"),
            (ExportInUse, "", "Update canceled. Cannot update export vpc as it is in use by app."),
            (GroupNotStable, group, "Group did not stabilize. Last scaling activity: failed"),
            (GroupNotStable, group, "Received 0 SUCCESS signal(s) out of 2."),
            (NoAnswer, "Custom::X", "Custom Resource failed to stabilize in expected time"),
            (NoAnswer, "", "CloudFormation did not receive a response from your Custom Resource."),
            (UntagDenied, "", "API: ec2:deleteTags You are not authorized to perform this"),
            (UntagDenied, "", "User: x is not authorized to perform: iam:UntagRole on resource"),
            (Permissions, "", "User: x is not authorized to perform: iam:TagRole on resource"),
            (AlreadyExists, "", "/aws/lambda/app already exists"),
            (AlreadyExists, "", "The following hook(s)/validation failed: \
                                 [AWS::EarlyValidation::ResourceExistenceCheck]"),
        ];
        for (symptom, kind, text) in cases {
            assert!(reason(Some(text), Some(kind)).is(symptom), "{text}");
        }
    }

    #[test]
    fn a_reason_that_only_sounds_alike_is_not_guessed_at() {
        for (kind, text) in [
            ("AWS::ECS::Service", "Service arn:x did not stabilize."),
            ("AWS::EC2::Instance", "Received 1 FAILURE signal(s)"),
            ("AWS::EC2::Route", "The gateway [igw-1] cannot be found"),
        ] {
            assert_eq!(reason(Some(text), Some(kind)).symptom, None, "{text}");
        }
    }
}
