//! A stack's recent operations, pieced together from its events.

use std::collections::{BTreeMap, BTreeSet};

use super::{Millis, OperationState, Phase, Status, Token};

/// One line of a stack's event log.
#[derive(Clone, Debug)]
pub struct StackEvent {
    pub time: Millis,
    pub status: Status,
    pub token: Option<Token>,
}

#[derive(Clone, Debug)]
pub struct Operation {
    /// `None` until the event that started it has been read.
    pub began: Option<Millis>,
    pub ended: Millis,
    pub state: OperationState,
    /// Set if ssm-pin started it.
    pub token: Option<Token>,
}

/// Operations, newest first, back to the owner's last successful deploy.
#[derive(Clone, Debug, Default)]
pub struct History {
    operations: Vec<Operation>,
    /// The resources that each of our updates has events about.
    touched: BTreeMap<Token, BTreeSet<String>>,
    expected: Option<Token>,
    complete: bool,
}

impl History {
    /// A pipeline can deploy again before we look at how our own update ended.
    const MAX_DEPLOYS_PASSED: usize = 3;

    pub fn seeking(expected: Option<&Token>) -> Self {
        Self { expected: expected.cloned(), ..Self::default() }
    }

    /// Takes the next older event about the stack itself.
    pub fn push(&mut self, event: StackEvent) {
        if self.complete || event.status.is_under_review() {
            return;
        }
        // An operation can rest midway (a failed rollback that is continued later) and can report
        // "in progress" several times. So it reaches back to the rest before its first start.
        let is_another_operation = match self.operations.last() {
            Some(current) => current.began.is_some() && event.status.phase() != Phase::Busy,
            None => true,
        };
        if is_another_operation && self.suffices() {
            self.complete = true;
            return;
        }
        if is_another_operation {
            let (ended, state) = (event.time, event.status.operation_state());
            self.operations.push(Operation { began: None, ended, state, token: None });
        }

        if let Some(operation) = self.operations.last_mut()
            && event.status.begins_operation()
        {
            operation.began = Some(event.time);
            operation.token = event.token.or(operation.token.take());
            // A delete that is called off, for an export in use, returns to the earlier status.
            if event.status.begins_deletion() && operation.state != OperationState::Running {
                operation.state = OperationState::Failed;
            }
        }
    }

    /// Takes an event that one of our updates caused about a resource.
    pub fn push_touch(&mut self, token: Token, resource: &str) {
        self.touched.entry(token).or_default().insert(resource.to_owned());
    }

    pub fn touched_by(&self, token: &Token) -> impl Iterator<Item = &String> {
        self.touched.get(token).into_iter().flatten()
    }

    fn suffices(&self) -> bool {
        let deploys = self.operations.iter().filter(|op| op.is_owners_deploy()).count();
        match &self.expected {
            Some(token) if self.find(token).is_none() => deploys > Self::MAX_DEPLOYS_PASSED,
            _ => deploys > 0,
        }
    }

    /// Whether older events would add nothing.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    pub fn latest(&self) -> Option<&Operation> {
        self.operations.first()
    }

    pub fn find(&self, token: &Token) -> Option<&Operation> {
        let mut operations = self.operations.iter();
        operations.find(|op| op.token.as_ref() == Some(token))
    }

    /// The last operation that deployed, whoever started it.
    pub fn last_deploy(&self) -> Option<&Operation> {
        let mut operations = self.operations.iter();
        operations.find(|op| op.state == OperationState::Deployed)
    }

    /// When the values now deployed were read at the earliest; 0 if the events do not say.
    pub fn deployed_since(&self) -> Millis {
        let created_by_import = self.operations.last();
        let created_by_import = created_by_import.filter(|op| op.state == OperationState::Imported);
        let operation = self.last_deploy().or(created_by_import);
        operation.and_then(|op| op.began).unwrap_or(0)
    }

    /// Whether nothing has happened since the values now deployed were read.
    pub fn ends_with_a_deploy(&self) -> bool {
        self.latest().and_then(|latest| latest.began) == Some(self.deployed_since())
    }

    /// Whether this update of ours failed, and nothing has been deployed since.
    pub fn still_fails(&self, token: &Token) -> bool {
        self.failures().any(|failure| failure.token.as_ref() == Some(token))
    }

    /// Our updates that have completed since the owner's last deploy, newest first.
    pub fn our_deploys(&self) -> impl Iterator<Item = (&Token, &Operation)> {
        let deploys = self.operations.iter().filter(|op| op.state == OperationState::Deployed);
        deploys.map_while(|deploy| Some((deploy.token.as_ref()?, deploy)))
    }

    /// Our update that sent what is now the stack's Original template, if one did.
    pub fn sender_of_template(&self) -> Option<&Token> {
        let completed = [OperationState::Deployed, OperationState::Imported];
        self.operations.iter().find(|op| completed.contains(&op.state))?.token.as_ref()
    }

    /// The operations that failed since the last deploy.
    pub fn failures(&self) -> impl Iterator<Item = &Operation> {
        let operations = self.operations.iter();
        operations
            .take_while(|op| op.state != OperationState::Deployed)
            .filter(|op| op.state == OperationState::Failed)
    }
}

impl Operation {
    fn is_owners_deploy(&self) -> bool {
        self.began.is_some() && self.state == OperationState::Deployed && self.token.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Events are given oldest first, one a millisecond; a `*` marks ours.
    fn history(events: &[&str]) -> History {
        let mut history = History::default();
        for (time, event) in events.iter().enumerate().rev() {
            history.push(StackEvent {
                time: time as Millis,
                status: Status(event.trim_end_matches('*').to_owned()),
                token: Token::ours("ssm-pin-a-b").filter(|_| event.ends_with('*')),
            });
        }
        history
    }

    #[test]
    fn a_continued_rollback_is_still_our_failure() {
        let history = history(&[
            "CREATE_IN_PROGRESS",
            "CREATE_COMPLETE",
            "UPDATE_IN_PROGRESS*",
            "UPDATE_ROLLBACK_IN_PROGRESS*",
            "UPDATE_ROLLBACK_FAILED*",
            "UPDATE_ROLLBACK_IN_PROGRESS",
            "UPDATE_ROLLBACK_COMPLETE",
        ]);
        let failures: Vec<_> = history.failures().collect();
        assert_eq!(failures.len(), 1);
        assert!(failures[0].token.is_some());
    }

    #[test]
    fn an_operation_begins_at_its_first_event_and_older_ones_are_not_read() {
        let history = history(&[
            "UPDATE_IN_PROGRESS*",
            "UPDATE_ROLLBACK_COMPLETE*",
            "UPDATE_IN_PROGRESS",
            "UPDATE_IN_PROGRESS",
            "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
            "UPDATE_COMPLETE",
            "UPDATE_IN_PROGRESS*",
            "UPDATE_COMPLETE*",
            "IMPORT_IN_PROGRESS",
            "IMPORT_COMPLETE",
        ]);
        assert_eq!(history.our_deploys().count(), 1);
        assert_eq!(history.deployed_since(), 6);
        assert_eq!(history.failures().count(), 0);
        assert!(history.is_complete());
    }
}
