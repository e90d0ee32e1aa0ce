//! Fetches the facts that planning asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future;

use super::admission::Room;
use super::{Engine, Error};
use crate::aws::Bucket;
use crate::model::{DAY, Lookup, Millis, Phase, Schema, Stack, Token};
use crate::plan::{Answer, Fact, Facts, Need, Policy, Stop};
use crate::template::Template;

/// One look at one stack.
pub(super) struct Observation {
    pub facts: Facts,
    /// The Processed template, exactly as it was fetched.
    pub processed: String,
    /// An update of ours that the stack's history has to reach back to.
    pub sought: Option<Token>,
    /// It picks up from an earlier look that ran out of time.
    pub resumes: bool,
    _room: Option<Room>,
}

fn first_facts(stack: &Stack, text: &str, policy: &Policy, now: Millis) -> Result<Facts, Error> {
    let mut template = Template::parse(text)?;
    if let Some(source) = policy.source() {
        template = template.restore(source)?;
    }
    Ok(Facts::new(stack.clone(), template, now)?)
}

impl Observation {
    /// Of a nested stack, which is read while its ancestor has the room.
    pub fn of_descendant(stack: &Stack, processed: String, now: Millis) -> Result<Self, Error> {
        let facts = first_facts(stack, &processed, &Policy::operator(), now)?;
        Ok(Self { facts, processed, sought: None, resumes: false, _room: None })
    }
}

impl Engine {
    /// The template is read after the revision, so an unmoved revision later vouches for both.
    pub(super) async fn observe(
        &self,
        stack: Stack,
        policy: &Policy,
    ) -> Result<Observation, Error> {
        let processed = self.aws.processed_template(&stack.id).await?;
        let parse = || {
            let now = self.aws.now();
            let facts = match first_facts(&stack, &processed, policy, now) {
                // One that cannot be understood is nobody's problem unless it could hold a pin.
                Err(Error::Template(_)) if !processed.contains("resolve:ssm") => {
                    first_facts(&stack, r#"{"Resources": {}}"#, policy, now)?
                }
                facts => facts?,
            };
            let weight = facts.weight();
            Ok::<_, Error>((facts, weight))
        };
        let (facts, room) = self.admission.admit(&processed, parse).await?;
        Ok(Observation { facts, processed, sought: None, resumes: false, _room: Some(room) })
    }

    pub(super) async fn existing_stack(&self, name_or_id: &str) -> Result<Stack, Error> {
        match self.aws.stack(name_or_id).await? {
            Some(stack) if stack.phase() != Phase::Absent => Ok(stack),
            _ => Err(no_such_stack(name_or_id)),
        }
    }

    /// Puts one question about one stack, outside any run.
    pub async fn ask<T>(
        &self,
        name_or_id: &str,
        policy: &Policy,
        question: impl Fn(&Facts) -> Answer<T>,
    ) -> Result<T, Error> {
        let stack = self.existing_stack(name_or_id).await?;
        let mut observation = self.observe(stack, policy).await?;
        self.decide(&mut observation, question).await
    }

    /// Asks `question` until it has all the facts it needs.
    pub(super) async fn decide<T>(
        &self,
        observation: &mut Observation,
        question: impl Fn(&Facts) -> Answer<T>,
    ) -> Result<T, Error> {
        loop {
            match question(&observation.facts) {
                Ok(answer) => return Ok(answer),
                Err(Stop::Needs(needs)) => Box::pin(self.fetch(observation, needs)).await?,
                Err(Stop::Restored(template)) => observation.facts.restore(*template)?,
                Err(Stop::Template(error)) => return Err(error.into()),
                Err(Stop::Lagging(name)) => {
                    return Err(Error::Lagging(observation.facts.label(&name)));
                }
                Err(Stop::Refused(reason)) => return Err(Error::Refused(reason)),
            }
        }
    }

    async fn fetch(
        &self,
        observation: &mut Observation,
        needs: BTreeSet<Need>,
    ) -> Result<(), Error> {
        if let Some(again) = needs.iter().find(|need| observation.facts.knows(need)) {
            return Err(Error::AskedTwice(again.into()));
        }
        let lookups: Vec<Lookup> = needs.iter().filter_map(Need::lookup).cloned().collect();
        let parameters = async {
            let answers = self.aws.parameters(&lookups).await;
            answers.map_err(|error| Error::redacted(error, &observation.facts, &lookups))
        };
        let others = future::try_join_all(needs.iter().map(|n| self.fetch_one(observation, n)));
        let (parameters, others) = future::try_join(parameters, others).await?;

        let facts = &mut observation.facts;
        facts.parameters.learn(parameters);
        for (need, fact) in needs.into_iter().zip(others) {
            if let Some(fact) = fact {
                facts.learn(need, fact);
            }
        }
        facts.now = self.aws.now();
        Ok(())
    }

    async fn fetch_one(
        &self,
        observation: &Observation,
        need: &Need,
    ) -> Result<Option<Fact>, Error> {
        let (aws, id) = (&self.aws, &observation.facts.stack.id);
        Ok(Some(match need {
            // These are fetched together.
            Need::Parameter(_) => return Ok(None),
            Need::Fingerprint(name, pin) => Fact::Fingerprint(match &self.catalog {
                Some(catalog) => catalog.fingerprint(name, *pin).await?,
                None => None,
            }),
            Need::Schema(kind) => Fact::Schema(self.schema(kind).await?),
            Need::Importers(export) => Fact::Importers(self.importers(export, observation).await?),
            Need::Original => Fact::Original(aws.original_template(id).await?),
            Need::History => Fact::History(aws.history(id, observation.sought.as_ref()).await?),
            Need::StackPolicy => Fact::StackPolicy(aws.stack_policy(id).await?),
            Need::ChangeSets => Fact::ChangeSets(aws.change_sets(id).await?),
            Need::PhaseOf(other) => Fact::PhaseOf(aws.phase(other.as_str()).await?),
            Need::PhysicalIds => Fact::PhysicalIds(aws.physical_ids(id).await?),
            Need::Live(kind, identifier) => Fact::Live(aws.live(kind, identifier).await?),
            Need::Descendants(children) => Fact::Descendants(self.descendants(children).await?),
            Need::IsListed(bucket, key) => {
                match Bucket::new(aws.clone(), bucket.clone()).lists(key).await {
                    Err(error) if error.is_transient() => return Err(error.into()),
                    listed => Fact::IsListed(listed.unwrap_or(false)),
                }
            }
            Need::CopiesWereRefused => Fact::CopiesWereRefused(match &self.catalog {
                Some(catalog) => catalog.copies_were_refused(&observation.facts.stack).await?,
                None => false,
            }),
            Need::Standing(kind) => Fact::Standing(self.standing(*kind).await?),
        }))
    }

    /// A stack can have more exports than one slice has calls for.
    async fn importers(
        &self,
        export: &str,
        observation: &Observation,
    ) -> Result<Vec<String>, Error> {
        const GOOD_FOR: Millis = 5 * 60 * 1000;
        let now = self.aws.now();
        let mut unimported = self.unimported.lock().await;
        unimported.retain(|_, checked| now - *checked < GOOD_FOR);
        if observation.resumes && unimported.contains_key(export) {
            return Ok(Vec::new());
        }
        drop(unimported);

        let importers = self.aws.importers(export).await?;
        let mut unimported = self.unimported.lock().await;
        if importers.is_empty() {
            unimported.insert(export.to_owned(), self.aws.now());
        } else {
            unimported.remove(export);
        }
        Ok(importers)
    }

    /// The lock is held during the call, so that stacks which need the same type share it.
    async fn schema(&self, kind: &str) -> Result<Option<Arc<Schema>>, Error> {
        let (mut schemas, now) = (self.schemas.lock().await, self.aws.now());
        if let Some((fetched, schema)) = schemas.get(kind)
            && now - fetched < DAY
        {
            return Ok(schema.clone());
        }
        let schema = self.aws.schema(kind).await?.map(Arc::new);
        schemas.insert(kind.to_owned(), (now, schema.clone()));
        Ok(schema)
    }
}

pub(super) fn no_such_stack(name_or_id: &str) -> Error {
    Error::Refused(format!("there is no stack {name_or_id} in this account and region"))
}
