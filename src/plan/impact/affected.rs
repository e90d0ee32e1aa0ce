//! What an update does to one resource that it touches, going by its type's schema.

use super::{Sides, Touch};
use crate::model::{Action, Schema};
use crate::plan::resource_types::{TASK_DEFINITION, is_custom, is_identity};
use crate::plan::{Answer, Facts};
use crate::template::Unit;

pub(in crate::plan) struct Affected<'a> {
    pub unit: &'a Unit,
    pub action: Action,
    /// Never empty. The one that decides the action comes first.
    pub touches: Vec<Touch>,
    /// False if a conditionally create-only property or an undecided condition may leave it at an
    /// update in place.
    pub is_certain: bool,
    behaviour: Behaviour<'a>,
}

/// What is known of how the resource takes this update.
#[derive(Clone, Copy)]
enum Behaviour<'a> {
    /// Only plain configuration changes, and ssm-pin knows what that does.
    Plain,
    Described(&'a Schema),
    /// A custom resource, or a type with no schema.
    Unknown,
}

impl<'a> Affected<'a> {
    pub(super) fn judge(
        facts: &'a Facts,
        sides: Sides<'a>,
        mut touches: Vec<Touch>,
    ) -> Answer<Self> {
        touches.sort_by(|a, b| (a.plain, a).cmp(&(b.plain, b)));
        touches.dedup();
        let unit = sides.unit();
        let behaviour = if is_custom(&unit.kind) {
            Behaviour::Unknown
        } else if touches.iter().all(|touch| touch.plain) {
            Behaviour::Plain
        } else {
            facts.schema(&unit.kind)?.as_deref().map_or(Behaviour::Unknown, Behaviour::Described)
        };

        let mut affected =
            Self { unit, action: Action::Update, touches, is_certain: true, behaviour };
        match sides {
            Sides::OnlyAfter(_) => affected.action = Action::Add,
            Sides::OnlyBefore(_) => affected.action = Action::Delete,
            // A task definition is immutable: each change is a new revision.
            Sides::Both { .. } if unit.kind == TASK_DEFINITION && affected.is_plain() => {
                affected.action = Action::Replace;
            }
            Sides::Both { .. } => affected.look_for_destruction(),
        }
        Ok(affected)
    }

    fn look_for_destruction(&mut self) {
        if self.bring_forward(|touch| touch.path.overlaps(&["Condition"])) {
            (self.action, self.is_certain) = (Action::Delete, false);
            return;
        }
        let Behaviour::Described(schema) = self.behaviour else {
            return;
        };
        let is_property = |touch: &Touch| touch.path.overlaps(&["Properties"]);
        if self.bring_forward(|touch| reaches(touch, &schema.create_only_properties))
            || (schema.is_immutable() && self.bring_forward(is_property))
        {
            self.action = Action::Replace;
        } else if self.bring_forward(|t| reaches(t, &schema.conditional_create_only_properties)) {
            (self.action, self.is_certain) = (Action::Replace, false);
        }
    }

    /// Makes the first touch that passes `test` the deciding one. False if there is none.
    fn bring_forward(&mut self, test: impl Fn(&Touch) -> bool) -> bool {
        let Some(index) = self.touches.iter().position(test) else {
            return false;
        };
        let deciding = self.touches.remove(index);
        self.touches.insert(0, deciding);
        true
    }

    pub fn schema(&self) -> Option<&'a Schema> {
        match self.behaviour {
            Behaviour::Described(schema) => Some(schema),
            Behaviour::Plain | Behaviour::Unknown => None,
        }
    }

    pub fn deciding_touch(&self) -> &Touch {
        &self.touches[0]
    }

    pub fn is_plain(&self) -> bool {
        self.touches.iter().all(|touch| touch.plain)
    }

    /// Whether the old resource goes. A task definition is replaced at every change, but only by
    /// its own next revision.
    pub fn is_destroyed(&self) -> bool {
        match self.action {
            Action::Replace if self.unit.kind == TASK_DEFINITION => self.touches_property("Family"),
            Action::Replace | Action::Delete => true,
            Action::Update | Action::Add => false,
        }
    }

    pub fn touches_property(&self, name: &str) -> bool {
        self.touches.iter().any(|touch| touch.path.overlaps(&["Properties", name]))
    }

    /// Whether an attribute, or with `None` the resource's `Ref`, may be different afterwards.
    pub(super) fn moves(&self, attribute: Option<&str>) -> bool {
        let is_unpredictable = match self.behaviour {
            Behaviour::Plain => false,
            Behaviour::Described(schema) => schema.predates_registry(),
            Behaviour::Unknown => true,
        };
        if self.action != Action::Update || is_unpredictable {
            return true;
        }
        let Some(name) = attribute else {
            return false;
        };
        let mirrors_a_change = |touch: &Touch| touch.path.is_under(&["Properties", name]);
        let is_fixed = self.schema().is_some_and(|schema| schema.is_fixed(name));
        !(is_fixed || is_identity(&self.unit.kind, name))
            || self.touches.iter().any(mirrors_a_change)
    }
}

/// `pointers` are a schema's, such as `/properties/Rules/*/Name`.
fn reaches(touch: &Touch, pointers: &[String]) -> bool {
    pointers.iter().any(|pointer| {
        let mut place = vec!["Properties"];
        place.extend(pointer.split('/').skip(2));
        touch.path.overlaps(&place)
    })
}
