//! What an update will change: moving inputs, followed to resources and on through their
//! attributes. CloudFormation cannot preview this update, so this is the only preview there is.

use std::collections::{BTreeMap, BTreeSet};

use super::inputs::{Cause, Inputs};
use super::resource_types::{TASK_DEFINITION, is_custom, is_identity, is_plain_configuration};
use super::{Facts, Need, Step};
use crate::model::{Action, Change, Schema};
use crate::template::{self, Deployment, Input, Path, Unit};

/// One moving value arriving at one place.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Touch {
    pub path: Path,
    pub cause: Cause,
    pub plain: bool,
}

pub(super) struct Affected<'a> {
    pub unit: &'a Unit,
    pub action: Action,
    /// The one that decides the action comes first.
    pub touches: Vec<Touch>,
    /// The action is only possible, not certain.
    pub conditional: bool,
    /// Nothing says what an update does to this type, so any attribute may move.
    opaque: bool,
}

impl Affected<'_> {
    pub fn is_plain(&self) -> bool {
        self.touches.iter().all(|touch| touch.plain)
    }

    /// Whether the old resource goes. A task definition is replaced at every change, but only by
    /// its own next revision.
    pub fn is_destroyed(&self) -> bool {
        let renames = |touch: &Touch| touch.path.overlaps(&["Properties", "Family"]);
        match self.action {
            Action::Replace if self.unit.kind == TASK_DEFINITION => {
                self.touches.iter().any(renames)
            }
            Action::Replace | Action::Delete => true,
            Action::Update | Action::Add => false,
        }
    }

    /// `None` is the resource's `Ref`.
    fn moves(&self, attribute: Option<&str>) -> bool {
        self.action != Action::Update
            || self.opaque
            || attribute.is_some_and(|name| {
                let echoes = |touch: &Touch| touch.path.is_under(&["Properties", name]);
                !is_identity(&self.unit.kind, name) || self.touches.iter().any(echoes)
            })
    }
}

pub(super) struct Impact<'a> {
    pub resources: BTreeMap<&'a str, Affected<'a>>,
    pub outputs: BTreeMap<&'a str, Vec<Touch>>,
}

/// A unit before and after the update. At least one side is there.
#[derive(Clone, Copy)]
struct Sides<'a> {
    unit: &'a Unit,
    before: Option<&'a Unit>,
    after: Option<&'a Unit>,
}

fn pair<'a>(
    before: &'a BTreeMap<String, Unit>,
    after: &'a BTreeMap<String, Unit>,
) -> BTreeMap<&'a str, Sides<'a>> {
    let sides = before.iter().chain(after).map(|(id, unit)| {
        let (before, after) = (before.get(id), after.get(id));
        (id.as_str(), Sides { unit, before, after })
    });
    sides.collect()
}

impl<'a> Impact<'a> {
    pub fn trace(facts: &'a Facts, inputs: &'a Inputs) -> Step<Self> {
        let (before, after): (&Deployment, _) = (inputs.before(facts), inputs.after(facts));
        let mut impact = Self { resources: BTreeMap::new(), outputs: BTreeMap::new() };
        let resources = pair(&before.resources, &after.resources);
        let mut direct: BTreeMap<_, _> = resources
            .iter()
            .map(|(id, sides)| (*id, direct_touches(*sides, inputs)))
            .filter(|(_, touches)| !touches.is_empty())
            .collect();

        // Each wave reads only from earlier ones, and its schemas are fetched together.
        for wave in waves(&resources, direct.keys().copied())? {
            let mut touched = Vec::new();
            for id in wave {
                let mut touches = direct.remove(id).unwrap_or_default();
                touches.extend(impact.knock_on_touches(resources[id]));
                touched.extend((!touches.is_empty()).then_some((id, touches)));
            }
            let kinds = touched.iter().filter_map(|(id, touches)| {
                let kind = &resources[id].unit.kind;
                let needed = !is_custom(kind) && !touches.iter().all(|touch| touch.plain);
                needed.then(|| Need::Schema(kind.clone()))
            });
            facts.require(kinds)?;
            for (id, touches) in touched {
                let schema = facts.schemas.get(&resources[id].unit.kind);
                let schema = schema.and_then(Option::as_deref);
                let affected = judge(resources[id], touches, schema);
                impact.resources.insert(id, affected);
            }
        }

        for (id, sides) in pair(&before.outputs, &after.outputs) {
            let mut touches = direct_touches(sides, inputs);
            touches.extend(impact.knock_on_touches(sides));
            impact.outputs.extend((!touches.is_empty()).then_some((id, touches)));
        }
        Ok(impact)
    }

    fn knock_on_touches(&self, sides: Sides) -> Vec<Touch> {
        let touches = sides.unit.inputs.iter().filter_map(|(path, input)| {
            let Input::Attribute { resource, name } = input else {
                return None;
            };
            self.resources.get(resource.as_str()).filter(|source| source.moves(name.as_deref()))?;
            let label = match name {
                Some(name) => format!("{resource}.{name}"),
                None => resource.clone(),
            };
            Some(Touch {
                plain: is_plain_configuration(sides.unit, path),
                cause: Cause::new(label, false),
                path: path.clone(),
            })
        });
        touches.collect()
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }

    pub fn changes(&self) -> Vec<Change> {
        let changes = self.resources.iter().map(|(id, affected)| {
            let mut seen = BTreeSet::new();
            let paths = affected.touches.iter().map(|touch| &touch.path);
            let paths = paths.filter(|path| seen.insert(*path));
            Change {
                resource: id.to_string(),
                kind: affected.unit.kind.clone(),
                action: affected.action,
                properties: paths.map(Path::to_string).collect(),
            }
        });
        changes.collect()
    }
}

fn direct_touches(sides: Sides, inputs: &Inputs) -> Vec<Touch> {
    let touch = |path: &Path, cause| Touch {
        plain: is_plain_configuration(sides.unit, path),
        path: path.clone(),
        cause,
    };
    let read = sides.unit.inputs.iter();
    let mut touches: Vec<_> =
        read.filter_map(|(path, input)| Some(touch(path, inputs.cause(input)?))).collect();
    if inputs.reevaluated.is_none() {
        return touches;
    }

    let differences = match (sides.before, sides.after) {
        (Some(before), Some(after)) => before.differences(after),
        _ => vec![Path(vec!["Condition".into()])],
    };
    // Which of the moved parameters that it reads made which difference is not tracked.
    let keys = sides.before.into_iter().chain(sides.after).flat_map(|unit| &unit.reads);
    let causes: BTreeSet<_> = keys.filter_map(|k| inputs.stack_parameters.get(k)).collect();
    let labels: Vec<_> = causes.iter().take(3).map(|c| c.label.as_str()).collect();
    let cause = Cause::new(labels.join(" or "), causes.iter().any(|c| c.unrelated));
    touches.extend(differences.iter().map(|path| touch(path, cause.clone())));
    touches
}

/// The resources that `seeds` could reach through attributes, each after all that it reads.
fn waves<'a>(
    resources: &BTreeMap<&'a str, Sides<'a>>,
    seeds: impl Iterator<Item = &'a str>,
) -> Result<Vec<Vec<&'a str>>, template::Error> {
    let mut readers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (id, sides) in resources {
        for (_, input) in &sides.unit.inputs {
            if let Input::Attribute { resource, .. } = input {
                readers.entry(resource).or_default().insert(id);
            }
        }
    }
    let readers_of = |id: &str| readers.get(id).into_iter().flatten().copied();

    let mut frontier: Vec<_> = seeds.collect();
    let mut unread: BTreeMap<_, usize> = frontier.iter().map(|id| (*id, 0)).collect();
    while let Some(id) = frontier.pop() {
        for reader in readers_of(id) {
            frontier.extend((!unread.contains_key(reader)).then_some(reader));
            *unread.entry(reader).or_default() += 1;
        }
    }

    let mut waves = Vec::new();
    let ready = unread.iter().filter(|(_, count)| **count == 0);
    let mut wave: Vec<_> = ready.map(|(id, _)| *id).collect();
    while !wave.is_empty() {
        let next = wave.iter().flat_map(|id| readers_of(id)).filter(|reader| {
            let count = unread.entry(reader).or_insert(1);
            *count -= 1;
            *count == 0
        });
        let next = next.collect();
        waves.push(std::mem::replace(&mut wave, next));
    }
    match unread.iter().find(|(_, count)| **count > 0) {
        Some((id, _)) => Err(template::Error::Cycle(format!("or before the resource {id}"))),
        None => Ok(waves),
    }
}

fn judge<'a>(sides: Sides<'a>, mut touches: Vec<Touch>, schema: Option<&Schema>) -> Affected<'a> {
    touches.sort_by(|a, b| (a.plain, a).cmp(&(b.plain, b)));
    touches.dedup();
    let plain = touches.iter().all(|touch| touch.plain);
    let reaching = |pointers: &[String]| {
        touches.iter().position(|touch| {
            pointers.iter().any(|pointer| {
                let steps = pointer.split('/').skip(2);
                let place: Vec<_> = ["Properties"].into_iter().chain(steps).collect();
                touch.path.overlaps(&place)
            })
        })
    };
    let under = |key| touches.iter().position(|touch| touch.path.overlaps(&[key]));

    let (action, decisive, conditional) = match (sides.before, sides.after, schema) {
        (None, ..) => (Action::Add, 0, false),
        (_, None, _) => (Action::Delete, 0, false),
        _ if let Some(touch) = under("Condition") => (Action::Delete, touch, true),
        (.., Some(schema)) if !plain => {
            let certain = reaching(&schema.create_only_properties)
                .or(under("Properties").filter(|_| schema.is_immutable()));
            match certain.or(reaching(&schema.conditional_create_only_properties)) {
                Some(touch) => (Action::Replace, touch, certain.is_none()),
                None => (Action::Update, 0, false),
            }
        }
        _ => (Action::Update, 0, false),
    };
    touches[..=decisive].rotate_right(1);
    Affected {
        unit: sides.unit,
        action,
        touches,
        conditional,
        opaque: !plain && schema.is_none_or(Schema::predates_registry),
    }
}
