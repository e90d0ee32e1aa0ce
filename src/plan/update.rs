//! Writes the update: the corrected template, its backstop and its token.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::versioned;
use super::holds::lack_to_update;
use super::impact::Impact;
use super::inputs::Inputs;
use super::pins::{Assessed, Pins};
use super::resource_types::{FUNCTION, NESTED_STACK, has_blocked_runtime, is_custom, is_stateful};
use super::stack_policy::StackPolicy;
use super::{Answer, Context, Facts, Form, Stop};
use crate::model::{
    Lookup, Name, Pin, PinState, RepairKind, Token, TokenParts, Update, ValueChange, digest,
};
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
    pub kind: RepairKind,
    /// A digest of the versions that go out, for `--expect`.
    pub targets: String,
    /// Every resource that the update may touch.
    pub touches: BTreeSet<String>,
    /// The resources to try the marker on, best first, if it is to have one.
    carriers: Vec<String>,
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

        let kind = if impact.is_empty() { RepairKind::Same } else { RepairKind::Rollout };
        let token = token(context, kind, pins)?;

        let owners_policy = StackPolicy::read(facts)?;
        let (mut size, mut carriers) = (facts.template.spliced_size(&moves)?, Vec::new());
        if form.marked {
            size += MARKER_BYTES;
            carriers = marker_carriers(context, &owners_policy)?;
        }
        // An update of a parent visits each nested stack, changed or not.
        let mut touches: BTreeSet<_> = impact.resources.keys().map(ToString::to_string).collect();
        touches.extend(inputs.after(facts).of_type(NESTED_STACK).map(|(id, _)| id.clone()));
        touches.extend(carriers.iter().cloned());
        Ok(Self {
            size,
            backstop: owners_policy.backstop(facts, impact),
            carriers,
            owners_policy,
            token,
            kind,
            targets: targets(pins, inputs),
            touches,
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
            kind: self.kind,
            touches: self.touches,
            revision: stack.revision.clone(),
            root: stack.root.clone(),
            unpinned: self.unpinned,
        })
    }
}

fn token(context: &Context, kind: RepairKind, pins: &Pins) -> Answer<Token> {
    let (stack, form) = (&context.facts.stack, context.occasion.form);
    let (mut moves, mut changed) = (Vec::new(), Vec::new());
    for pin in pins.moving() {
        if let (Some(from), Some(to)) = (pin.reference.pin(), pin.target) {
            let name = &pin.reference.name;
            moves.extend([name.key().to_owned(), from.to_string(), to.pin.to_string()]);
            if pin.value != Some(ValueChange::Unchanged) {
                changed.push((name, to.pin));
            }
        }
    }
    let attempt = [
        stack.id.to_string(),
        stack.revision.to_string(),
        format!("untimed={} marked={}", form.untimed, form.marked),
    ];
    Ok(Token::new(&TokenParts {
        kind,
        moves: &moves,
        attempt: &attempt,
        is_lossless: false,
        is_untransformed: false,
        pins: &changed,
    }))
}

/// It changes whenever a version that a waiver could let through does.
fn targets(pins: &Pins, inputs: &Inputs) -> String {
    let mut versions = Vec::new();
    for pin in pins.moving() {
        versions.extend(pin.target.map(|to| format!("{}:{}", pin.reference.name.key(), to.pin)));
    }
    // Only the version: such a name can hold a value.
    versions.extend(inputs.unpinned_versions_that_move.iter().map(Pin::to_string));
    digest(versions)[..12].to_owned()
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
fn marker_carriers(context: &Context, owners: &StackPolicy) -> Answer<Vec<String>> {
    const TRIES: usize = 3;
    let facts = context.facts;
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
                && !has_blocked_runtime(unit)
                && owners.allows("Update:Modify", id, &unit.kind)
        })
        .collect();
    let may_update = |unit: &Unit| lack_to_update(context, unit).is_none();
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
