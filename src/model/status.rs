//! CloudFormation's statuses, and what each means to ssm-pin.

use std::fmt;

use serde::{Deserialize, Serialize};

/// CloudFormation's word for a stack's or a resource's state, such as `UPDATE_COMPLETE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// At rest, with resources that match the stored template. Only such a stack is updated.
    Stable,
    /// An operation is running.
    Busy,
    /// At rest after a failure. An update would be refused, or would resume a half-done deploy.
    Broken,
    /// Deleted, or only a change set so far: there is no template.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OperationState {
    Running,
    /// A create or update that completed: every reference was resolved, and its value deployed.
    Deployed,
    /// An import that completed. It leaves existing resources as they were.
    Imported,
    Failed,
}

/// How a stack came to rest in [`Phase::Broken`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breakage {
    /// An update failed, and so did its rollback.
    StuckInRollback,
    /// Its creation failed with rollback switched off.
    HalfCreated,
    /// An update failed with rollback switched off.
    HalfUpdated,
    /// Its creation failed and was rolled back, wholly or in part.
    NeverCreated,
    HalfDeleted,
    /// CloudFormation has no call that recovers it.
    Other,
}

impl Status {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn phase(&self) -> Phase {
        match self.as_str() {
            "CREATE_COMPLETE"
            | "UPDATE_COMPLETE"
            | "UPDATE_ROLLBACK_COMPLETE"
            | "IMPORT_COMPLETE"
            | "IMPORT_ROLLBACK_COMPLETE" => Phase::Stable,
            _ if self.is_deleted() || self.is_under_review() => Phase::Absent,
            status if status.ends_with("_IN_PROGRESS") => Phase::Busy,
            _ => Phase::Broken,
        }
    }

    /// For a stack's status. `None` unless it is broken.
    pub fn breakage(&self) -> Option<Breakage> {
        Some(match self.as_str() {
            _ if self.phase() != Phase::Broken => return None,
            "UPDATE_ROLLBACK_FAILED" => Breakage::StuckInRollback,
            "CREATE_FAILED" => Breakage::HalfCreated,
            "UPDATE_FAILED" => Breakage::HalfUpdated,
            "ROLLBACK_COMPLETE" | "ROLLBACK_FAILED" => Breakage::NeverCreated,
            "DELETE_FAILED" => Breakage::HalfDeleted,
            _ => Breakage::Other,
        })
    }

    /// The state of an operation whose last word this is.
    pub fn operation_state(&self) -> OperationState {
        match self.as_str() {
            "CREATE_COMPLETE" | "UPDATE_COMPLETE" => OperationState::Deployed,
            "IMPORT_COMPLETE" => OperationState::Imported,
            _ if self.phase() == Phase::Busy => OperationState::Running,
            _ => OperationState::Failed,
        }
    }

    /// Whether CloudFormation refuses to deploy the stack. It resumes a failed create or update.
    pub fn blocks_deploys(&self) -> bool {
        !matches!(self.breakage(), None | Some(Breakage::HalfCreated | Breakage::HalfUpdated))
    }

    /// The stack is only a change set so far.
    pub fn is_under_review(&self) -> bool {
        self.0 == "REVIEW_IN_PROGRESS"
    }

    pub fn begins_operation(&self) -> bool {
        matches!(self.as_str(), "CREATE_IN_PROGRESS" | "UPDATE_IN_PROGRESS" | "IMPORT_IN_PROGRESS")
            || self.begins_deletion()
    }

    pub fn begins_deletion(&self) -> bool {
        self.0 == "DELETE_IN_PROGRESS"
    }

    pub fn begins_rollback(&self) -> bool {
        self.0.ends_with("ROLLBACK_IN_PROGRESS")
    }

    pub fn is_deleted(&self) -> bool {
        self.0 == "DELETE_COMPLETE"
    }

    pub fn is_part_of_deletion(&self) -> bool {
        self.0.starts_with("DELETE_")
    }

    pub fn is_part_of_update(&self) -> bool {
        self.0.starts_with("UPDATE_")
    }

    pub fn is_part_of_rollback(&self) -> bool {
        self.0.contains("ROLLBACK")
    }

    pub fn is_failure(&self) -> bool {
        self.0.ends_with("_FAILED")
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
