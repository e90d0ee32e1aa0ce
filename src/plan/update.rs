//! Writes the update: the corrected template, its backstop and its token.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::versioned;
use super::guard::Guard;
use super::impact::Impact;
use super::inputs::Inputs;
use super::pins::{Assessed, Course, Pins};
use super::resource_types::NESTED_STACK;
use super::stack_policy::StackPolicy;
use super::{Answer, Context, Facts, Form, Stop, marker, tree};
use crate::model::{
    KeptCopy, Lookup, Name, Pin, RepairKind, Token, TokenParts, Update, ValueChange, digest,
};
use crate::template::{Deployment, Error, Moves, Stamp};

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
    /// Every resource that the update is expected to touch.
    pub touches: BTreeSet<String>,
    /// Others that it may touch.
    tolerated: BTreeSet<String>,
    /// Those of them that hold the repair if they have drifted.
    pub unguarded: BTreeSet<String>,
    /// The resources to try the marker on, best first, if it is to have one.
    carriers: Vec<String>,
    copies: Vec<KeptCopy>,
    edits: Edits,
}

/// How the references are rewritten, and what that leaves CloudFormation to look up.
#[derive(Default)]
struct Edits {
    moves: Moves,
    /// The pins that the template is to have.
    written: BTreeSet<(Name, Pin)>,
    /// The versions that the plan relies on, and that no pin has CloudFormation check.
    unpinned: BTreeMap<Lookup, Pin>,
    lost_copies: BTreeSet<Lookup>,
}

impl Edits {
    fn add(&mut self, pin: &Assessed, form: Form) {
        let reference = pin.reference;
        if pin.is_kept() && pin.named.is_none() {
            self.lost_copies.insert(Lookup::latest(&reference.name));
        }
        if let Course::Keeps(copy) = &pin.course {
            // The copy may not exist yet, and never changes, so it goes by its plain name.
            self.moves.rename(reference, &copy.name, Stamp::Nothing);
            // A version written before the update must not pass for one that the keep has judged.
            self.unpinned.extend(pin.latest.map(|latest| (Lookup::latest(&pin.name), latest.pin)));
            return;
        }
        let (name, to) = match (pin.movement(), reference.pin()) {
            (Some(movement), _) => (&pin.name, movement.to.pin),
            (None, Some(from)) => (&reference.name, from),
            (None, None) => return,
        };
        let stamp = pin.stamp(to, form);
        match reference.pin() {
            Some(from) if *name == reference.name => self.moves.insert(name, from, stamp),
            _ => self.moves.rename(reference, name, stamp),
        }
        match stamp {
            Stamp::Nothing => drop(self.unpinned.insert(Lookup::latest(name), to)),
            Stamp::Version(v) => drop(self.unpinned.insert(Lookup::version(name, v), to)),
            Stamp::Pin(_) => drop(self.written.insert((name.clone(), to))),
        }
    }
}

impl Draft {
    pub fn new(context: &Context, pins: &Pins, inputs: &Inputs, impact: &Impact) -> Answer<Self> {
        let (facts, form) = (context.facts, context.occasion.form);
        let mut edits = Edits { unpinned: inputs.unpinned.clone(), ..Edits::default() };
        for pin in pins.iter() {
            edits.add(pin, form);
        }
        let copies: Vec<_> = pins.copies().map(|(_, copy)| copy.clone()).collect();
        let kind = if !copies.is_empty() {
            RepairKind::Keep
        } else if impact.is_empty() {
            RepairKind::Same
        } else {
            RepairKind::Rollout
        };

        let owners_policy = StackPolicy::read(facts)?;
        let guard = Guard::new(context, pins, impact)?;
        let (mut size, mut carriers) = (facts.template.spliced_size(&edits.moves)?, Vec::new());
        if form.marked {
            size += marker::MAX_BYTES;
            carriers = marker::carriers(context, &owners_policy, &guard.must_not_change)?;
        }
        // An update of a parent visits each nested stack, changed or not.
        let mut touches: BTreeSet<_> = impact.resources.keys().map(ToString::to_string).collect();
        touches.extend(inputs.after(facts).of_type(NESTED_STACK).map(|(id, _)| id.clone()));
        touches.extend(carriers.iter().cloned());

        Ok(Self {
            size,
            backstop: owners_policy.backstop(facts, impact, &guard, &touches),
            owners_policy,
            token: token(context, kind, pins, inputs, impact)?,
            kind,
            targets: targets(pins, inputs),
            touches,
            tolerated: guard.tolerated().map(String::from).collect(),
            unguarded: guard.unguarded.into_iter().map(String::from).collect(),
            carriers,
            copies,
            edits,
        })
    }

    pub fn copies(&self) -> &[KeptCopy] {
        &self.copies
    }

    /// The corrected template. Checking it costs as much as all the rest of a plan.
    pub fn template(&self, facts: &Facts) -> Answer<String> {
        let template = facts.template.splice(&self.edits.moves)?;
        // The deployment is freed at once: a marker takes yet another tree.
        let references =
            versioned(template.references()?, &Deployment::new(&template, &facts.bindings)?);
        let mut stamped = references.iter().filter_map(|r| Some((r.name.clone(), r.pin()?)));
        if stamped.any(|pin| !self.edits.written.contains(&pin)) {
            let problem = "a pin is in a stack parameter's value, or is put together from pieces";
            return Err(Error::Uneditable(problem).into());
        }
        if self.carriers.is_empty() {
            return Ok(template.text().to_owned());
        }
        Ok(marker::mark(&template, &self.carriers, &self.token)?.text().to_owned())
    }

    /// Only for a draft with no holds.
    pub fn finish(self, context: &Context) -> Answer<Update> {
        let facts = context.facts;
        let (stack, template) = (&facts.stack, self.template(facts)?);
        // Such a pin cannot be checked beforehand, so only CloudFormation's refusal shows it up.
        let is_hidden = |refused @ (_, pin): &(Name, Pin)| {
            !self.edits.written.contains(refused) && template.contains(&format!(":{pin}}}}}"))
        };
        if context.occasion.mismatched.iter().any(is_hidden) {
            let reason = "CloudFormation refuses a pin whose name the template builds from a masked \
                          value, or in a branch that is not deployed. Update the stack directly, \
                          from its own source";
            return Err(Stop::Refused(reason.into()));
        }
        let Some(temporary_policy) = self.backstop else {
            return Err(Stop::Refused("no update is sent without its backstop".into()));
        };
        let mut unpinned = self.edits.unpinned;
        if facts.deployment.of_type(NESTED_STACK).next().is_some() {
            let descendants = facts.descendants(tree::children(facts)?)?;
            unpinned.extend(descendants.iter().flat_map(|it| it.versions.clone()));
        }
        Ok(Update {
            stack: stack.id.clone(),
            template,
            parameters: stack.parameters.keys().cloned().collect(),
            capabilities: stack.capabilities.clone(),
            temporary_policy,
            token: self.token,
            kind: self.kind,
            touches: self.touches,
            tolerated: self.tolerated,
            copies: self.copies,
            revision: stack.revision.clone(),
            root: stack.root.clone(),
            unpinned,
            lost_copies: self.edits.lost_copies,
        })
    }
}

fn token(
    context: &Context,
    kind: RepairKind,
    pins: &Pins,
    inputs: &Inputs,
    impact: &Impact,
) -> Answer<Token> {
    let (facts, form) = (context.facts, context.occasion.form);
    let (mut moves, mut listed) = (Vec::new(), Vec::new());
    for (pin, movement) in pins.moves() {
        let from = pin.from.map(String::from).unwrap_or_default();
        moves.extend([pin.name.key().to_owned(), from, movement.to.pin.to_string()]);
        if movement.value != ValueChange::Unchanged {
            listed.push((&pin.name, movement.to.pin));
        }
    }
    for (pin, copy) in pins.copies() {
        // With the reference's own pin, since a copy that was deleted is kept a second time.
        let old = pin.reference.pin().map(String::from).unwrap_or_default();
        moves.extend([pin.reference.name.key().to_owned(), old, copy.name.to_string()]);
        listed.extend(pin.from.map(|from| (&pin.name, from)));
    }
    if !pins.need_attention() {
        moves.extend(inputs.unpinned_versions_that_move.iter().map(Pin::to_string));
    }
    let attempt = [
        facts.stack.id.to_string(),
        facts.stack.revision.to_string(),
        format!("untimed={} marked={}", form.untimed, form.marked),
    ];
    Ok(Token::new(&TokenParts {
        kind,
        moves: &moves,
        attempt: &attempt,
        is_lossless: facts.template.text().is_ascii(),
        // Only a parent's repair ever asks, and finding out takes a parse.
        is_untransformed: facts.stack.root.is_some() && !tree::has_transform(facts)?,
        changes_nested_outputs: facts.stack.root.is_some() && !impact.outputs.is_empty(),
        is_vacuous: !puts_its_kind_to_the_test(facts, kind, pins),
        pins: &listed,
    }))
}

/// Whether the update could show its kind's assumption to be wrong: that a resource is left alone
/// when its reference gets a new pin, or names a copy. One that reaches only Outputs could not.
fn puts_its_kind_to_the_test(facts: &Facts, kind: RepairKind, pins: &Pins) -> bool {
    if kind == RepairKind::Rollout {
        return true;
    }
    let is_rewritten = |pin: &&Assessed| match &pin.course {
        Course::Keeps(copy) => copy.name != pin.reference.name,
        Course::Moves(_) if kind == RepairKind::Keep => false,
        Course::Moves(_) => pin.reference.time.is_some() || pin.is_kept(),
        Course::Stays => false,
    };
    pins.iter().filter(is_rewritten).any(|pin| {
        facts.holders(pin.reference).into_iter().any(|(_, unit)| {
            let mut places = unit.places_of(pin.reference);
            unit.kind != NESTED_STACK && places.any(|path| path.is_under(&["Properties"]))
        })
    })
}

/// It changes whenever a version that a waiver could let through does.
fn targets(pins: &Pins, inputs: &Inputs) -> String {
    let mut versions = Vec::new();
    for (pin, movement) in pins.moves() {
        if movement.value != ValueChange::Unchanged {
            versions.push(format!("{}:{}", pin.name.key(), movement.to.pin));
        }
    }
    // Only the version: such a name can hold a value.
    versions.extend(inputs.unpinned_versions_that_move.iter().map(Pin::to_string));
    digest(versions)[..12].to_owned()
}
