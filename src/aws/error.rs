//! Sorts the SDK's errors by what can be done about them.

use std::fmt;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

use super::pace::Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Throttling, a timeout, the network or a server's fault. A write may still have happened.
    Transient,
    /// There are no credentials, or they have expired or are not recognised.
    Credentials,
    Denied,
    Other,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub(super) api: Option<Api>,
    pub(super) code: String,
    pub(super) message: String,
}

const TRANSIENT: &[&str] = &[
    "InternalFailure",
    "InternalServerError",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestTimeTooSkewed",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
    "Throttled",
    "Throttling",
    "TooManyRequests",
];

const CREDENTIALS: &[&str] = &[
    "ExpiredToken",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidSignature",
    "InvalidToken",
    "SignatureDoesNotMatch",
    "UnrecognizedClient",
];

impl Error {
    pub(super) fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, api: None, code: String::new(), message: message.into() }
    }

    /// A fault that another try may not meet.
    pub fn passing(message: impl Into<String>) -> Self {
        Self::new(Kind::Transient, message)
    }

    /// A reply that lacks something the API promises.
    pub(super) fn malformed(api: Api, what: &str) -> Self {
        Self::new(Kind::Other, format!("the reply has no valid {what}")).during(api)
    }

    pub(super) fn during(self, api: Api) -> Self {
        let api = Some(api);
        Self { api, ..self }
    }

    pub fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    pub fn is_existing_parameter(&self) -> bool {
        self.code == "ParameterAlreadyExists"
    }

    pub fn is_transient(&self) -> bool {
        self.kind == Kind::Transient
    }
}

impl<E> From<SdkError<E, HttpResponse>> for Error
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        if let SdkError::ServiceError(service) = &error {
            let (meta, status) = (service.err().meta(), service.raw().status().as_u16());
            let code = meta.code().map_or_else(|| format!("HTTP {status}"), String::from);
            let bare = code.trim_end_matches("Exception");
            let message = meta.message().unwrap_or_default();
            // The SDK learns from such a reply how far the clock is out, and signs the next try right.
            let is_skewed =
                message.contains("Signature expired") || message.contains("not yet current");
            let kind = match status {
                429 | 500.. => Kind::Transient,
                _ if is_skewed || TRANSIENT.contains(&bare) => Kind::Transient,
                _ if CREDENTIALS.contains(&bare) => Kind::Credentials,
                _ if status == 403 || bare == "AccessDenied" => Kind::Denied,
                _ => Kind::Other,
            };
            return Self { code, ..Self::new(kind, message) };
        }
        let first: &dyn std::error::Error = &error;
        let causes: Vec<_> = std::iter::successors(Some(first), |error| error.source()).collect();
        let message = causes.last().map(ToString::to_string).unwrap_or_default();
        let no_identity = causes.iter().any(|cause| {
            cause.is::<CredentialsError>() || cause.to_string().contains("no identity")
        });
        let kind = match &error {
            _ if no_identity => Kind::Credentials,
            SdkError::DispatchFailure(failure) if failure.is_user() => Kind::Other,
            SdkError::ConstructionFailure(_) => Kind::Other,
            _ => Kind::Transient,
        };
        Self::new(kind, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failed = self.api.map(|api| format!("{api} failed")).unwrap_or_default();
        let parts = [failed.as_str(), &self.code, &self.message];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        f.write_str(&parts.join(": "))
    }
}

impl std::error::Error for Error {}
