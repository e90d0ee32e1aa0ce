//! GetTemplate returns `?` for each non-ASCII character. Before one holds a repair, this looks for
//! evidence of what it was, cheapest first.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::running::{Reading, Running};
use super::{Answer, Facts, Stop};
use crate::template::{self, Doubt, Template};

/// Stops with a better template if the evidence gives one. The plan then starts again from that.
pub(super) fn settle_question_marks(facts: &Facts) -> Answer<()> {
    if facts.marks_are_settled || facts.doubts().is_empty() {
        return Ok(());
    }
    let mut template = None;
    if is_lossless(facts)? {
        let original = Template::parse(facts.original()?)?;
        template = unless_uneditable(facts.template.restore(&original))?;
    }
    let best = template.as_ref().unwrap_or(&facts.template);
    match respell_from_live_resources(facts, best)?.or(template) {
        Some(template) => Err(Stop::Restored(Box::new(template))),
        None => Ok(()),
    }
}

/// Whether the Original came back just as it was sent.
fn is_lossless(facts: &Facts) -> Answer<bool> {
    let original = facts.original()?;
    // This is how what a repair has settled stays settled until the owner deploys.
    if let Some(token) = facts.history()?.sender_of_template() {
        return Ok(token.sent_lossless_template());
    }
    if template::is_escaped(original) {
        return Ok(true);
    }
    // The CDK uploads each template under the hash of its text.
    let (Some(qualifier), id) = (facts.template.cdk_qualifier(), &facts.stack.id) else {
        return Ok(false);
    };
    let bucket = format!("cdk-{qualifier}-assets-{}-{}", id.account(), id.region());
    let key = format!("{}.json", hex::encode(Sha256::digest(original)));
    facts.is_listed(bucket, key).copied()
}

fn respell_from_live_resources(facts: &Facts, template: &Template) -> Answer<Option<Template>> {
    let mut owners = BTreeMap::new();
    for doubt in template.doubts(&facts.stack, &facts.deployment) {
        if let Some((id, unit)) = facts.deployment.resources.get_key_value(&doubt.owner)
            && doubt.is_resource
        {
            owners.insert(id.as_str(), unit);
        }
    }
    if owners.is_empty() {
        return Ok(None);
    }
    let owners = Vec::from_iter(owners);
    let running = Running::new(facts, owners.iter().map(|(_, unit)| *unit))?;
    let ids = owners.iter().map(|(id, _)| *id);
    let readings: BTreeMap<_, _> = ids.zip(running.read_all(&owners)?).collect();

    let spelling = |doubt: &Doubt| match readings.get(doubt.owner.as_str()) {
        Some(Reading::Found(resource)) if doubt.is_resource => resource.spelling(&doubt.text),
        _ => None,
    };
    unless_uneditable(template.respell(spelling, &facts.stack, &facts.deployment))
}

/// Evidence that cannot be written into the text settles nothing, and the `?` holds as before.
fn unless_uneditable(edited: Result<Template, template::Error>) -> Answer<Option<Template>> {
    match edited {
        Ok(template) => Ok(Some(template)),
        Err(template::Error::Uneditable(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
