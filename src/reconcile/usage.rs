//! The visits that only say what a stack uses.

use super::observe::Observation;
use super::{Engine, Error, Found, Goal, Request};
use crate::model::Listing;
use crate::plan;

impl Engine {
    pub(super) async fn usage(
        &self,
        request: &Request,
        observation: &mut Observation,
    ) -> Result<Found, Error> {
        let (policy, asked) = (&request.policy, &request.parameters);
        let mut parameters = self.decide(observation, plan::used_parameters).await?;
        if request.lists_everything() {
            let stack = observation.facts.stack.id.clone();
            let parameters = parameters.into_values().collect();
            return Ok(Found::Listing(Listing { stack, parameters }));
        }
        if !asked.is_empty() {
            let reads = observation.facts.reads();
            let used = asked.iter().filter(|it| parameters.contains_key(it) || reads.contains(it));
            parameters = used.map(|name| (name.clone(), name.to_string())).collect();
        }

        let mut usages = Vec::new();
        for (name, label) in parameters {
            let usage = self.decide(observation, |facts| plan::usage(facts, policy, &name));
            let Some(mut usage) = usage.await? else {
                continue;
            };
            usage.parameter = label;
            if request.goal == Goal::Forecast {
                let recreation = self.decide(observation, |f| plan::recreation(f, &name)).await?;
                observation.facts.suppose(recreation);
                let forecast = self.decide(observation, |f| plan::forecast(f, policy, &name)).await;
                observation.facts.stop_supposing();
                usage.forecast = Some(forecast?);
            }
            usages.push(usage);
        }
        Ok(Found::Usage(usages))
    }
}
