//! Writes the update: the corrected template, its backstop and its token.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::versioned;
use super::impact::Impact;
use super::inputs::Inputs;
use super::pins::{Assessed, Pins};
use super::resource_types::{FUNCTION, is_custom, is_stateful};
use super::stack_policy::StackPolicy;
use super::{Answer, Context, Facts, Form, Policy, Stop};
use crate::model::{Lookup, Name, Pin, PinState, Token, Update, digest};
use crate::template::{Deployment, Error, Moves, Stamp, Unit};

/// More than a marker adds to a template.
const MARKER_BYTES: usize = 200;
const NO_CARRIER: Error =
    Error::Uneditable("CloudFormation sees no change, and no resource can carry a marker");

/// An update that the holds have not yet passed.
pub(super) struct Draft {
    /// Of its template, in bytes.
    pub size: usize,
    pub owners_policy: StackPolicy,
    pub backstop: Option<String>,
    pub token: Token,
    /// The resources to try the marker on, best first, if it is to have one.
    pub carriers: Vec<String>,
    moves: Moves,
    /// The pins that its template is to have.
    written: BTreeSet<(Name, Pin)>,

    unpinned: BTreeMap<Lookup, Pin>,
}

impl Draft {
    pub fn new(context: &Context, pins: &Pins, inputs: &Inputs, impact: &Impact) -> Answer<Self> {
        let (facts, form) = (context.facts, context.occasion.form);
        let (mut moves, mut unpinned) = (Moves::default(), inputs.unpinned.clone());
        let mut written = BTreeSet::new();
        for pin in pins.iter() {
            let (name, Some(from)) = (&pin.reference.name, pin.reference.pin()) else {
                continue;
            };
            let to = pin.target.map_or(from, |target| target.pin);
            let stamp = stamp(pin, to, form);
            moves.insert(name, from, stamp);
            match stamp {
                Stamp::Nothing => drop(unpinned.insert(Lookup::latest(name), to)),
                Stamp::Version(v) => drop(unpinned.insert(Lookup::version(name, v), to)),
                Stamp::Pin(_) => drop(written.insert((name.clone(), to))),
            }
        }

        let moved = pins.moving().map(|pin| {
            let to = pin.target.map(|target| target.pin.to_string());
            let from = pin.reference.pin().map(String::from);
            [Some(pin.reference.name.key().to_owned()), from, to]
        });
        let moved: Vec<_> = moved.flatten().flatten().collect();
        let stack = &facts.stack;
        let attempt = [
            stack.id.to_string(),
            stack.revision.to_string(),
            format!("untimed={} marked={}", form.untimed, form.marked),
        ];
        let token = Token::new(&moved, &attempt);

        let owners_policy = StackPolicy::read(facts)?;
        let (mut size, mut carriers) = (facts.template.spliced_size(&moves)?, Vec::new());
        if form.marked {
            size += MARKER_BYTES;
            carriers = marker_carriers(facts, context.policy, &owners_policy)?;
        }
        Ok(Self {
            size,
            backstop: owners_policy.backstop(facts, impact),
            carriers,
            owners_policy,
            token,
            moves,
            written,

            unpinned,
        })
    }

    /// The corrected template. Checking it costs as much as all the rest of a plan.
    pub fn template(&self, facts: &Facts) -> Answer<String> {
        let mut template = facts.template.splice(&self.moves)?;
        let references =
            versioned(template.references()?, &Deployment::new(&template, &facts.bindings)?);
        let mut stamped = references.iter().filter_map(|r| Some((r.name.clone(), r.pin()?)));
        if stamped.any(|pin| !self.written.contains(&pin)) {
            let problem = "a pin is in a stack parameter's value, or is put together from pieces";
            return Err(Error::Uneditable(problem).into());
        }
        if !self.carriers.is_empty() {
            let mark = format!("r{}", &digest([self.token.as_str()])[..16]);
            let mut attempts = self.carriers.iter().flat_map(|id| template.mark(id, &mark));
            template = attempts.next().ok_or(NO_CARRIER)?;
        }
        Ok(template.text().to_owned())
    }

    /// Only for a draft with no holds.
    pub fn finish(self, facts: &Facts) -> Answer<Update> {
        let (stack, template) = (&facts.stack, self.template(facts)?);
        let Some(temporary_policy) = self.backstop else {
            return Err(Stop::Refused("no update is sent without its backstop".into()));
        };
        Ok(Update {
            stack: stack.id.clone(),
            template,
            parameters: stack.parameters.keys().cloned().collect(),
            capabilities: stack.capabilities.clone(),
            temporary_policy,
            token: self.token,
            revision: stack.revision.clone(),
            root: stack.root.clone(),
            unpinned: self.unpinned,
        })
    }
}

fn stamp(pin: &Assessed, to: Pin, form: Form) -> Stamp {
    let stays_behind = pin.state == PinState::Behind && pin.value.is_none();
    match pin.state {
        PinState::Missing => Stamp::Pin(to),
        // Sent as written, so that the next repair still sees it as the author's.
        _ if pin.authored => Stamp::Version(to.version),
        _ if !form.untimed => Stamp::Pin(to),
        _ if stays_behind => Stamp::Version(to.version),
        _ => Stamp::Nothing,
    }
}

/// The resources that a change of `Metadata` can matter to least. It would be sent to a custom
/// resource's provider, would update a nested stack, would set off `cfn-hup`, and might have a
/// secret read again.
fn marker_carriers(facts: &Facts, policy: &Policy, owners: &StackPolicy) -> Answer<Vec<String>> {
    const TRIES: usize = 3;
    let resources = facts.deployment.resources.iter();
    let mut candidates: Vec<_> = resources
        .filter(|(id, unit)| {
            let metadata = unit.body.get("Metadata");
            !is_custom(&unit.kind)
                && !unit.kind.starts_with("AWS::CloudFormation::")
                && unit.body.get("Condition").is_none()
                && metadata.is_none_or(|m| m.get("AWS::CloudFormation::Init").is_none())
                && (!unit.reads_a_secret()
                    || (unit.kind == FUNCTION && facts.stack.has_service_role))
                && owners.allows("Update:Modify", id, &unit.kind)
        })
        .collect();
    let may_update = |unit: &Unit| policy.may_update(&facts.stack, &unit.kind);
    if candidates.iter().any(|(_, unit)| may_update(unit)) {
        candidates.retain(|(_, unit)| may_update(unit));
    }
    if candidates.is_empty() {
        return Err(NO_CARRIER.into());
    }
    candidates.sort_by_key(|(_, unit)| {
        (unit.reads_a_secret(), is_stateful(&unit.kind), unit.kind != FUNCTION)
    });
    Ok(candidates.iter().take(TRIES).map(|(id, _)| id.to_string()).collect())
}
