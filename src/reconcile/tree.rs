//! Reads the nested stacks under a stack that is to be updated.

use std::collections::{BTreeSet, VecDeque};

use super::observe::Observation;
use super::{Engine, Error};
use crate::aws::Kind;
use crate::model::StackId;
use crate::plan::{self, Descendant};

impl Engine {
    /// The caller holds its own template meanwhile, so the process reads these one at a time.
    pub(super) async fn descendants(&self, children: &[StackId]) -> Result<Vec<Descendant>, Error> {
        let (mut unread, mut seen) = (VecDeque::from(children.to_vec()), BTreeSet::new());
        let mut descendants = Vec::new();
        while let Some(id) = unread.pop_front() {
            if !seen.insert(id.clone()) {
                continue;
            }
            let _only_one = self.reading_descendant.lock().await;
            match Box::pin(self.descendant(&id)).await {
                Ok((descendant, children)) => {
                    descendants.push(descendant);
                    unread.extend(children);
                }
                Err(error) if error.kind() == Kind::Transient => return Err(error),
                Err(error) => descendants.push(Descendant::unreadable(id, &error.to_string())),
            }
        }
        Ok(descendants)
    }

    async fn descendant(&self, id: &StackId) -> Result<(Descendant, Vec<StackId>), Error> {
        let stack = self.existing_stack(id.as_str()).await?;
        let processed = self.aws.processed_template(id).await?;
        let mut observation = Observation::of_descendant(&stack, processed, self.aws.now())?;
        let question = |facts: &_| Ok((plan::as_descendant(facts)?, plan::children(facts)?));
        self.decide(&mut observation, question).await
    }
}
