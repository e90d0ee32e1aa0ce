//! Errors as AWS reports them.

use crate::Service;

/// An error response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AwsError {
    pub status: u16,
    pub code: String,
    pub message: String,
}

pub(crate) type Result<T, E = AwsError> = std::result::Result<T, E>;

impl AwsError {
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.into(), message: message.into() }
    }

    /// CloudFormation's answer to nearly everything.
    pub fn validation(message: impl Into<String>) -> Self {
        Self::new(400, "ValidationError", message)
    }

    /// Sent with the code and status that the called service uses for throttling.
    pub fn throttled() -> Self {
        Self::new(400, "Throttling", "Rate exceeded")
    }

    /// Sent with the code and status that the called service uses for a refusal.
    pub fn access_denied(message: impl Into<String>) -> Self {
        Self::new(403, "AccessDenied", message)
    }

    pub fn internal() -> Self {
        Self::new(500, "InternalFailure", "An internal error occurred.")
    }

    pub(crate) fn unknown_action(action: &str) -> Self {
        Self::new(400, "InvalidAction", format!("The simulator does not model {action}."))
    }

    pub(crate) fn status_and_code(&self, service: Service) -> (u16, &str) {
        match (self.code.as_str(), service) {
            ("Throttling", Service::Ssm | Service::Sqs | Service::CloudControl) => {
                (400, "ThrottlingException")
            }
            ("Throttling", Service::S3 | Service::ResponseUrl) => (503, "SlowDown"),
            ("AccessDenied", Service::Ssm | Service::CloudControl) => {
                (400, "AccessDeniedException")
            }
            ("AccessDenied", Service::Sns) => (403, "AuthorizationError"),
            ("InternalFailure", Service::Ssm) => (500, "InternalServerError"),
            ("InternalFailure", Service::S3 | Service::Sns) => (500, "InternalError"),
            (code, _) => (self.status, code),
        }
    }
}
