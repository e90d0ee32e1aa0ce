//! CloudFormation's phrases: the reasons that it gives for a failure, and for refusing a call.

use std::collections::BTreeSet;

use super::Error;
use crate::model::{Lookup, Mention, Name, Pin, ReadBy, Reason, StackId, Symptom, Taken};

/// A reason fits if, for each list, it or its resource's type has one of the phrases.
type Pattern = &'static [&'static [&'static str]];

const DENIED: &[&str] = &[
    "not authorized",
    "accessdenied",
    "access denied",
    "unauthorizedoperation",
    "unauthorizedtaggingoperation",
];

/// The second is how it was put in 2021.
const MISMATCH: &[&str] =
    &["last modified date does not match", "were updated before values were used"];

/// What CloudFormation puts before a provider's own message, now and formerly.
const PROVIDER_SAYS: &[&str] = &[
    "[failed] from custom resource",
    "failed to create resource.",
    "failed to update resource.",
    "failed to delete resource.",
];
const CUSTOM: &[&str] = &["custom::", "::customresource", "from custom resource"];
const EXISTS: &[&str] = &["already exists", "alreadyexists"];

/// In lower case. The first that fits counts.
#[rustfmt::skip]
const PATTERNS: &[(Symptom, Pattern)] = &[
    (Symptom::Echo, &[&["embedded stack"], &["was not successfully"]]),
    (Symptom::Echo, &[&[
        "the following resource(s) failed to", "user initiated", "initiated by parent stack",
    ]]),
    (Symptom::Cancelled, &[&["resource creation cancelled", "resource update cancelled"]]),
    // A provider can say anything, so its words are not taken for CloudFormation's.
    (Symptom::CdkExportInUse, &[CUSTOM, &["exports cannot be updated"]]),
    (Symptom::CdkExportChanged, &[CUSTOM, &["some exports have changed"]]),
    (Symptom::CdkExportExists, &[&["crossregionexportwriter"], EXISTS]),
    (Symptom::ProviderDenied, &[CUSTOM, PROVIDER_SAYS, DENIED]),
    (Symptom::ProviderFailed, &[CUSTOM, PROVIDER_SAYS]),
    (Symptom::EarlyValidation, &[&["aws::earlyvalidation::"]]),
    (Symptom::EarlyValidation, &[&["validation failed"], &["describeevents"]]),
    (Symptom::Hook, &[&["the following hook(s)"]]),
    (Symptom::NoChanges, &[&["didn't contain changes", "no updates are to be performed"]]),
    (Symptom::ReferenceRejected, &[&["incorrect format is used in the following ssm reference"]]),
    (Symptom::StalePin, &[MISMATCH]),
    (Symptom::ParameterNotFound, &[&["parameters: [ssm"], &["] cannot be found"]]),
    (Symptom::ParameterNotFound, &[&["unable to fetch parameters"]]),
    (Symptom::ParameterIsSecure, &[&[
        "prefix was used for secure parameter", "have types not supported by cloudformation",
    ]]),
    (Symptom::ParameterNotSecure, &[&["prefix was used for non-secure parameter"]]),
    (Symptom::ParameterType, &[&["types for ssm parameters"], &["are incompatible"]]),
    (Symptom::SecureNotSupported, &[&["ssm secure reference is not supported in"]]),
    (Symptom::CircuitBreaker, &[&["deployment circuit breaker"]]),
    (Symptom::SecretKeyNotFound, &[&["could not find a value associated with jsonkey"]]),
    (Symptom::SecretNotFound, &[&[
        "find the specified secret", "secret because it was marked for deletion",
    ]]),
    (Symptom::ServiceRole, &[&["role arn:"], &["is invalid or cannot be assumed"]]),
    (Symptom::StackPolicy, &[&["denied by stack policy", "not allowed by stack policy"]]),
    (Symptom::ExportInUse, &[&["export "], &["as it is in use by"]]),
    (Symptom::ExportTaken, &[&["is already exported by stack"]]),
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
    (Symptom::AlreadyExists, &[EXISTS]),
];

/// `kind` is the type of the resource that it is about, if any.
pub(super) fn reason(text: Option<&str>, kind: Option<&str>) -> Reason {
    let text = text.unwrap_or_default().trim();
    let subject = format!("{}\n{text}", kind.unwrap_or_default()).to_lowercase();
    let has_one = |phrases: &&[&str]| phrases.iter().any(|phrase| subject.contains(phrase));
    let found = PATTERNS.iter().find(|(_, lists)| lists.iter().all(has_one));
    let symptom = found.map(|(symptom, _)| *symptom);
    let mut reason = Reason { text: text.to_owned(), symptom, not_found: Vec::new(), taken: None };
    match symptom {
        Some(Symptom::ParameterNotFound) => reason.not_found = not_found(text),
        Some(Symptom::AlreadyExists) => reason.taken = taken(text),
        _ => {}
    }
    reason
}

/// The entries of the list in brackets that `phrase` follows.
fn listed_before<'a>(reason: &'a str, phrase: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let before = reason.split_once(&format!("] {phrase}")).map(|(before, _)| before);
    let list = before.and_then(|before| before.rsplit_once('['));
    list.into_iter().flat_map(|(_, list)| list.split(',')).map(str::trim)
}

/// From `Parameters: [ssm:NAME, ...] cannot be found`, or `Unable to fetch parameters [NAME, ...]
/// from parameter store`.
fn not_found(reason: &str) -> Vec<Mention> {
    let references = listed_before(reason, "cannot be found").filter_map(|entry| {
        let (service, reference) = entry.split_once(':')?;
        let read_by = if service == "ssm" { ReadBy::Reference } else { ReadBy::SecureReference };
        let lookup = match listed_pin(entry) {
            Some((name, pin)) => Lookup::version(&name, pin.version),
            None => reference.parse().ok()?,
        };
        Some(Mention { lookup, read_by })
    });
    let typed = listed_before(reason, "from parameter store").filter_map(|entry| {
        Some(Mention { lookup: entry.parse().ok()?, read_by: ReadBy::StackParameter })
    });
    references.chain(typed).collect()
}

/// From `NAME already exists`, `... identifier 'NAME' already exists` or `... in stack ARN`.
fn taken(reason: &str) -> Option<Taken> {
    let (before, after) = reason.split_once(" already exists")?;
    let name = before.rsplit(' ').next()?.trim_matches(['\'', '"']);
    let stack = after.strip_prefix(" in stack ").and_then(|rest| rest.split(' ').next());
    let stack = stack.and_then(|arn| StackId::parse(arn.trim_end_matches(['.', '"'])));
    Some(Taken { name: name.to_owned(), stack })
}

/// The ARN in `Nested change set ARN was not successfully created`.
pub(super) fn nested_change_set(reason: &str) -> Option<&str> {
    reason.strip_prefix("Nested change set ")?.split(' ').next()
}

/// The pins in `Parameters: [ssm:NAME:VERSION:MS, ...] last modified date does not match ...`.
pub(super) fn mismatched_pins(reason: &str) -> BTreeSet<(Name, Pin)> {
    let entries = MISMATCH.iter().flat_map(|phrase| listed_before(reason, phrase));
    entries.filter_map(listed_pin).collect()
}

fn listed_pin(entry: &str) -> Option<(Name, Pin)> {
    let (_service, reference) = entry.split_once(':')?;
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
        let writer = "Custom::CrossRegionExportWriter";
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
            (EarlyValidation, "", "The following hook(s)/validation failed: \
                                   [AWS::EarlyValidation::ResourceExistenceCheck]"),
            (Hook, "", "The following hook(s)/validation failed: [Org::Guard::Tags]"),
            (StalePin, "", "Parameters: [ssm:/a:1:2] were updated before values were used"),
            (ParameterIsSecure, "", "Non-secure ssm prefix was used for secure parameter /a"),
            (ParameterIsSecure, "", "Parameters [/a] referenced by template have types not \
                                     supported by CloudFormation."),
            (ParameterNotSecure, "", "Secure ssm-secure prefix was used for non-secure parameter a"),
            (ParameterType, "", "Types for SSM parameters [/a] defined in CFN template and SSM \
                                 are incompatible"),
            (SecureNotSupported, "", "SSM Secure reference is not supported in: [AWS::A::B/C]"),
            (SecretNotFound, "", "Secrets Manager can’t find the specified secret."),
            (SecretNotFound, "", "You can't perform this operation on the secret because it was \
                                  marked for deletion."),
            (SecretKeyNotFound, "", "Could not find a value associated with JSONKey in SecretString"),
            (ServiceRole, "", "Role arn:aws:iam::1:role/a is invalid or cannot be assumed"),
            (ExportTaken, "", "Export with name vpc is already exported by stack base"),
            (CircuitBreaker, "", "Error occurred during operation 'ECS Deployment Circuit Breaker \
                                  was triggered'."),
            (CdkExportInUse, writer, "Error: Exports cannot be updated: /cdk/exports/a is in use"),
            (CdkExportChanged, writer, "Error: Some exports have changed!"),
            (CdkExportExists, writer, "ParameterAlreadyExists: The parameter already exists."),
            (ProviderDenied, "Custom::X", "Failed to update resource. AccessDenied: s3:UntagResource"),
            (ProviderFailed, "Custom::X", "Received response status [FAILED] from custom resource. \
                                           Message returned: the table already exists"),
            // Here it is CloudFormation that was denied.
            (Permissions, "Custom::X", "User: x is not authorized to perform: lambda:InvokeFunction"),
        ];
        for (symptom, kind, text) in cases {
            assert!(reason(Some(text), Some(kind)).is(symptom), "{text}");
        }
    }

    #[test]
    fn pins_are_read_from_both_wordings_of_the_mismatch() {
        for phrase in MISMATCH {
            let pins = mismatched_pins(&format!("Parameters: [ssm:/a:1:20, ssm:b:3:40] {phrase}"));
            let pins = Vec::from_iter(pins.iter().map(|(name, pin)| format!("{name}:{pin}")));
            assert_eq!(pins, ["/a:1:20", "b:3:40"]);
        }
    }

    #[test]
    fn a_missing_parameter_comes_with_its_version_and_its_form() {
        let mention = |text: &str, read_by| Mention { lookup: text.parse().unwrap(), read_by };
        assert_eq!(
            not_found("Parameters: [ssm:/a, ssm:/b:2:30, ssm-secure:c:4] cannot be found."),
            [
                mention("/a", ReadBy::Reference),
                mention("/b:2", ReadBy::Reference),
                mention("c:4", ReadBy::SecureReference),
            ]
        );
        assert_eq!(
            not_found("Unable to fetch parameters [/a,/b:live] from parameter store"),
            [mention("/a", ReadBy::StackParameter), mention("/b:live", ReadBy::StackParameter)]
        );
    }

    #[test]
    fn a_reason_that_only_sounds_alike_is_not_guessed_at() {
        for (kind, text) in [
            ("AWS::ECS::Service", "Service arn:x did not stabilize."),
            ("AWS::EC2::Instance", "Received 1 FAILURE signal(s)"),
            ("AWS::Lambda::Function", "The role defined for the function cannot be assumed"),
            ("AWS::SecretsManager::Secret", "A secret with this name is scheduled for deletion"),
            ("AWS::EC2::Route", "The gateway [igw-1] cannot be found"),
        ] {
            assert_eq!(reason(Some(text), Some(kind)).symptom, None, "{text}");
        }
    }
}
