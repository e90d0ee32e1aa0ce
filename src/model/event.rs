//! What CloudFormation says about a failure. Its reasons can quote values, so no report holds one.

use serde::Serialize;

use super::{Lookup, Millis, StackId, Status};

/// A kind of reason that ssm-pin recognises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Symptom {
    /// The resource was stopped because another one failed.
    Cancelled,
    /// It only passes on what happened somewhere else.
    Echo,
    NoChanges,
    /// A reference was not taken as input in the form it had.
    ReferenceRejected,
    StalePin,
    ParameterNotFound,
    /// A `SecureString` is read in a way that takes only plain text.
    ParameterIsSecure,
    /// `ssm-secure` names a plain parameter.
    ParameterNotSecure,
    /// A stack parameter takes a `String` and names a `StringList`, or the reverse.
    ParameterType,
    /// `ssm-secure` is in a property that does not take it.
    SecureNotSupported,
    SecretNotFound,
    SecretKeyNotFound,
    /// Early validation failed, and only DescribeEvents says why.
    EarlyValidation,
    /// One of the faults that early validation found.
    InvalidResource,
    Hook,
    ServiceRole,
    StackPolicy,
    UntagDenied,
    Permissions,
    TargetGroupInUse,
    GroupNotStable,
    AlreadyExists,
    ExportInUse,
    ExportTaken,
    CircuitBreaker,
    CdkExportInUse,
    CdkExportChanged,
    CdkExportExists,
    /// A custom resource's provider was itself denied something.
    ProviderDenied,
    ProviderFailed,
    NoAnswer,
}

#[derive(Clone, Debug)]
pub struct Reason {
    pub text: String,
    pub symptom: Option<Symptom>,
    /// The parameters that it says cannot be found.
    pub not_found: Vec<Mention>,
    /// What it says already exists.
    pub taken: Option<Taken>,
}

/// A parameter, as a reason names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    pub lookup: Lookup,
    pub read_by: ReadBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadBy {
    Reference,
    SecureReference,
    /// An `AWS::SSM::Parameter::Value<>`.
    StackParameter,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taken {
    pub name: String,
    /// The stack that has it, if the reason says.
    pub stack: Option<StackId>,
}

impl Reason {
    pub fn is(&self, symptom: Symptom) -> bool {
        self.symptom == Some(symptom)
    }
}

/// One line of a stack's event log, in full.
#[derive(Clone, Debug)]
pub struct Event {
    pub time: Millis,
    /// `None` for an event about the stack itself.
    pub resource: Option<Resource>,
    pub status: Status,
    pub reason: Reason,
    pub attempt: Option<Attempt>,
}

impl Event {
    pub fn logical_id(&self) -> Option<&str> {
        self.resource.as_ref().map(|resource| resource.logical_id.as_str())
    }
}

/// A try at deploying, by the ID that DescribeEvents knows it by.
#[derive(Clone, Debug)]
pub enum Attempt {
    Operation(String),
    ChangeSet(String),
}

/// A fault that early validation or a hook found before anything was deployed.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub resource: Option<Resource>,
    /// The place in the template.
    pub path: Option<String>,
    pub reason: Reason,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub logical_id: String,
    pub kind: String,
    pub physical_id: Option<String>,
    /// The stack behind an `AWS::CloudFormation::Stack`.
    pub child: Option<StackId>,
}

#[derive(Clone, Debug)]
pub struct FailedChangeSet {
    pub stack: StackId,
    pub name: String,
    pub created: Millis,
    pub reason: Reason,
    pub attempt: Option<Attempt>,
}
