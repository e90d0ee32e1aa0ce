use crate::aws::{self, Kind};
use crate::catalog::BackupError;
use crate::model::Lookup;
use crate::plan::Facts;
use crate::template;

/// Why a stack has no verdict. No message holds a parameter's value.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Aws(#[from] aws::Error),
    #[error(transparent)]
    Template(#[from] template::Error),
    #[error(transparent)]
    Backup(#[from] BackupError),
    #[error("{0}")]
    Refused(String),
    #[error(
        "Parameter Store's answer for {0} is older than the stack's pin of it; try again shortly"
    )]
    Lagging(String),
    #[error("the stack or its parameters kept changing while the repair was planned")]
    Restless,
    #[error("time ran out")]
    OutOfTime,
    #[error("ssm-pin failed unexpectedly; please report this")]
    Panicked,
    #[error("ssm-pin asked twice for the fact {0}; please report this")]
    AskedTwice(&'static str),
}

impl Error {
    /// AWS's messages quote the names of parameters, and a name can hold a value.
    pub(super) fn redacted(error: aws::Error, facts: &Facts, asked: &[Lookup]) -> Self {
        Self::Aws(error.reworded(|message| facts.redact(message, asked)))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Aws(error) | Self::Backup(BackupError::Bucket(error)) => error.kind,
            Self::Lagging(_) | Self::Restless | Self::OutOfTime => Kind::Transient,
            _ => Kind::Other,
        }
    }
}
