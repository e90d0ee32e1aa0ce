//! Judges each of the function's updates at the moment that CloudFormation accepts it.

use aws_sim::{Change, ChangeKind, HarmKind, Sim, Update, read_template};
use serde_json::Value;

use super::State;
use super::aftermath::Accepted;
use super::design::{Design, FUNCTION, Sink, is_stand_in};
use super::ledger::Correctable;
use super::truth::{Input, Truth, is_stable};
use super::written::Written;

pub fn destroys(change: &Change) -> bool {
    let is_new_revision = change.resource_type == "AWS::ECS::TaskDefinition";
    matches!(change.kind, ChangeKind::Replace | ChangeKind::Delete) && !is_new_revision
}

#[derive(Clone, Copy, PartialEq)]
enum Course {
    Stays,
    Moves,
    /// It is pointed at a copy.
    Keeps,
}

/// What an update does with one input.
struct Step<'a> {
    input: &'a Input,
    course: Course,
    sent: Written,
    /// The parameter that is read, or whose copy is. After an overtaken deploy it may not be `input`'s.
    name: String,
    /// The time of the version that CloudFormation reads, and its value.
    time: i64,
    value: String,
    /// It was read with no pin to check, and the function's last read had missed it.
    is_unseen: bool,
    /// Nothing recorded the deployed value, and someone has typed over it.
    is_disguised: bool,
}

impl Step<'_> {
    fn changes_the_value(&self) -> bool {
        self.value != self.input.deployed
    }
}

/// One accepted update, and all that it is judged by.
struct Audit<'a> {
    state: &'a State,
    design: &'a Design,
    before: &'a Truth,
    update: &'a Update,
    sent: Value,
    steps: Vec<Step<'a>>,
}

impl State {
    pub fn after_update(&mut self, sim: &Sim, stack: usize) {
        let (before, harm_before) = self.watches[stack].found.take().unwrap();
        let name = &before.view.name;
        let Some(update) = sim.stack(name).updates.get(before.view.updates.len()).cloned() else {
            self.totals.note("updates refused");
            return self.called.push("(refused)".into());
        };
        self.totals.note("updates");
        let token = update.token.as_deref().unwrap_or_default();
        self.say(sim, format!("{name}: UPDATED {token} {:?}", update.attempted));

        let audit = Audit::new(sim, self, stack, &before, &update);
        let accepted = audit.accepted(stack);
        let correctables = audit.correctables(accepted.was_overtaken);
        let (mut faults, mut notes) = (Vec::new(), audit.notes());
        if accepted.was_overtaken {
            notes.push("excused: a deploy after the last read");
        } else {
            faults.extend(audit.faults());
            for harm in sim.harm().split_off(harm_before) {
                if harm.kind == HarmKind::DoomedUpdate && audit.is_foreseeable(&accepted) {
                    faults.push(format!("{harm:?}"));
                }
            }
        }
        faults.extend(self.out_of_turn(sim, &accepted, &update));

        notes.into_iter().for_each(|note| self.totals.note(note));
        faults.into_iter().for_each(|fault| self.fail(sim, format!("{name}: {fault}")));
        self.accepted.push(accepted);
        self.ledger.correctables.extend(correctables);
    }
}

impl<'a> Audit<'a> {
    fn new(
        sim: &Sim,
        state: &'a State,
        stack: usize,
        before: &'a Truth,
        update: &'a Update,
    ) -> Self {
        let tree = read_template(&update.template).unwrap();
        let steps = before.inputs.iter().map(|input| {
            let sent = Written::find(&tree, &input.part);
            let name = if input.part.source().is_some() { input.name.clone() } else { sent.name() };
            let read = match sent.version {
                Some(version) => sim.parameter_version(&name, version),
                None => sim.parameter(&name),
            };
            let read = read.expect("CloudFormation has accepted it");
            let course = match (sent.original(), input.from) {
                (Some(_), _) if !input.is_kept() || input.is_gone => Course::Keeps,
                (Some(_), _) | (None, None) => Course::Stays,
                (None, Some((_, time))) if time == read.modified => Course::Stays,
                (None, Some(_)) => Course::Moves,
            };
            let (id, place) = (&input.part.id, input.part.place());
            let edit = state.ledger.last_edit(&before.view.name, id, place, sim.now());
            Step {
                // A copy is never written twice.
                is_unseen: sent.time.is_none()
                    && sent.original().is_none()
                    && state.watches[stack].missed(&name, read.modified),
                is_disguised: input.is_forgotten() && edit.is_some(),
                name: sent.original().map_or(name, |original| original.name),
                time: read.modified,
                value: read.value,
                input,
                course,
                sent,
            }
        });
        let steps = steps.collect();
        Self { state, design: &state.stacks[stack], before, update, sent: tree, steps }
    }

    fn step(&self, id: &str) -> Option<&Step<'a>> {
        self.steps.iter().find(|step| id.starts_with(&step.input.part.id))
    }

    fn change(&self, id: &str) -> Option<&Change> {
        self.update.attempted.iter().find(|change| change.logical_id == id)
    }

    /// With no pin, nothing is left to show that the copy had been deleted.
    fn remade_copy(&self, step: &Step) -> bool {
        step.sent.original().is_some() && step.time >= self.before.deployed_at
    }

    fn is_keep(&self) -> bool {
        self.steps.iter().any(|step| step.course == Course::Keeps)
    }

    /// Whether a resource's reference is changed in the way that this kind of repair is about.
    fn rewrites_a_property(&self, step: &Step) -> bool {
        let (part, stored) = (&step.input.part, &step.input.stored);
        let is_renamed = part.source().is_none() && step.sent.name() != stored.name();
        let is_rewritten = match step.course {
            Course::Keeps => is_renamed,
            Course::Moves => !self.is_keep(),
            Course::Stays => false,
        };
        is_rewritten && part.sink != Sink::Export
    }

    /// What has to be judged once the update has ended.
    fn accepted(&self, stack: usize) -> Accepted {
        let watch = &self.state.watches[stack];
        let owners = self.before.view.updates.last().filter(|u| u.access_key.is_none());
        let mut accepted = Accepted {
            stack,
            index: self.before.view.updates.len(),
            lands_by: self.update.started_at + self.state.update_duration.as_millis() as i64,
            // UpdateStack has no "only if unchanged".
            was_overtaken: owners.is_some_and(|owners| owners.started_at >= watch.last_call),
            live_reads: watch.live_reads.clone(),
            rewrites_a_property: self.steps.iter().any(|step| self.rewrites_a_property(step)),
            ..Accepted::default()
        };
        for step in &self.steps {
            let (part, id) = (&step.input.part, step.input.part.id.clone());
            if step.is_unseen {
                accepted.unseen.push(id);
                continue;
            }
            if self.before.has_no_record(step.input) {
                accepted.unknown_places.push((id.clone(), part.place()));
            }
            let may_go_out = || self.unwaived(step, &id).is_empty();
            if step.course == Course::Keeps || (step.is_disguised && !may_go_out()) {
                accepted.must_not_change.push(id);
            }
        }
        accepted.is_as_planned = !accepted.was_overtaken && self.is_foreseeable(&accepted);
        accepted
    }

    /// Whether the function could know what the update would meet.
    fn is_foreseeable(&self, accepted: &Accepted) -> bool {
        let is_surprise = |change: &Change| {
            let id = &change.logical_id;
            let deleted_at =
                self.state.ledger.last_edit(&self.design.stack, id, "", accepted.lands_by);
            change.pin_only
                || deleted_at.is_some_and(|at| {
                    self.state.waives("drifted", Some(id)) || accepted.missed_edit(id, at)
                })
        };
        let is_hidden =
            |step: &Step| step.changes_the_value() && (step.is_unseen || step.is_disguised);
        !self.update.attempted.iter().any(is_surprise) && !self.steps.iter().any(is_hidden)
    }

    fn correctables(&self, was_overtaken: bool) -> Vec<Correctable> {
        let mut correctables = Vec::new();
        for step in &self.steps {
            let (input, changes) = (step.input, step.changes_the_value());
            let time = match (step.course, step.sent.original()) {
                (course, Some(original))
                    if course == Course::Keeps || self.remade_copy(step) || was_overtaken =>
                {
                    original.time
                }
                (_, None) if was_overtaken => step.time,
                (Course::Moves, _) if changes || input.is_forgotten() => step.time,
                _ => continue,
            };
            let is_certain = changes && !step.is_unseen && !step.is_disguised && !was_overtaken;
            correctables.push(Correctable {
                stack: self.design.stack.clone(),
                name: step.name.clone(),
                at: self.update.started_at,
                time,
                is_certain,
            });
        }
        correctables
    }

    fn notes(&self) -> Vec<&'static str> {
        let mut notes = Vec::new();
        for step @ Step { input, .. } in &self.steps {
            let is_optional = step.changes_the_value() && !input.is_broken && input.may_move();
            notes.push(match (step.course, input.from) {
                _ if step.is_unseen && step.changes_the_value() => {
                    "excused: a write after the last read"
                }
                (Course::Keeps, _) => "values kept",
                (Course::Moves, _) if is_optional && input.is_kept() => "kept pins moved back",
                (Course::Moves, _) if is_optional && input.is_followed => "followed: pins",
                (Course::Moves, _) if is_optional => "corrections",
                (Course::Moves, _) if input.is_forgotten() && !step.changes_the_value() => {
                    "same values with no fingerprint"
                }
                (_, None) if is_optional && input.stored.is_built() => "followed: built names",
                (_, None) if is_optional && input.part.source().is_some() => {
                    "followed: stack parameters"
                }
                _ => continue,
            });
        }
        notes
    }

    fn faults(&self) -> Vec<String> {
        let mut faults: Vec<String> = self.wrongful().into_iter().map(String::from).collect();
        for step in &self.steps {
            if let Some(fault) = self.misstep(step) {
                faults.push(format!("{}: {fault}", step.input.part.id));
            }
        }
        let touched = self.update.attempted.iter().map(|change| &change.logical_id);
        for id in touched.chain(&self.update.outputs_changed) {
            match self.step(id) {
                None => faults.push(format!("{id} is changed, though it reads no parameter")),
                // The backstop has to see to these.
                Some(step) if step.is_unseen || step.is_disguised => {}
                Some(step) => {
                    let broken = self.unwaived(step, id);
                    faults.extend(broken.iter().map(|code| format!("{id} goes past `{code}`")));
                }
            }
        }
        faults
    }

    /// Why this update should not have been sent, whatever it changes.
    fn wrongful(&self) -> Vec<&'static str> {
        let (design, before) = (self.design, self.before);
        let code = |tree: &Value| tree["Resources"]["Main"]["Properties"]["Code"].clone();
        let is_cause = |step: &Step| {
            // A read of the parameter's history may have lagged.
            let is_unproven = self.state.was_rough && before.has_no_record(step.input);
            let may_differ = step.is_unseen || is_unproven || before.is_in_doubt(step.input);
            step.input.is_broken
                || self.remade_copy(step)
                || (step.input.may_move() && (step.changes_the_value() || may_differ))
        };
        let unwaived = |code| !self.state.waives(code, None);
        let faults = [
            (code(&self.sent) != code(&before.tree), "it reverts the owner's deploy"),
            (!self.steps.iter().any(is_cause), "nothing had to move"),
            (!is_stable(&before.view.status), "the stack is not stable"),
            (before.has_failed_repair(), "a repair has failed before"),
            (design.is_managed && unwaived("managed"), "it is managed"),
            (design.has_alarm && unwaived("rollback-triggers"), "it has rollback triggers"),
            (
                before.has_pending_change_set() && unwaived("pending-change-set"),
                "it voids a change set",
            ),
        ];
        faults.into_iter().filter(|(applies, _)| *applies).map(|(_, fault)| fault).collect()
    }

    /// Why a reference should not have been sent as it was.
    fn misstep(&self, step: &Step) -> Option<&'static str> {
        let input = step.input;
        match step.course {
            Course::Stays => None,
            Course::Moves if step.is_unseen => None,
            Course::Moves if !input.may_move() => Some("it moves a pin that should stay"),
            Course::Moves if !input.is_broken && !step.changes_the_value() => {
                Some("it moves a pin for an overwrite with the same value")
            }
            Course::Moves if self.is_keep() && step.changes_the_value() && !step.is_disguised => {
                Some("it keeps some changed values, and rolls this one out")
            }
            Course::Moves => None,
            Course::Keeps if !self.state.keeps => Some("keeping is off"),
            Course::Keeps if !input.is_broken => Some("it keeps a pin that is sound"),
            Course::Keeps if step.changes_the_value() => Some("the copy has another value"),
            Course::Keeps if input.is_authored => {
                Some("it hides the version that the author chose")
            }
            Course::Keeps if matches!(input.part.sink, Sink::Vpc | Sink::TableName) => {
                Some("a replacement is for a person to decide")
            }
            Course::Keeps => None,
        }
    }

    /// The holds that a change to this resource or Output calls for, and that nobody waived.
    fn unwaived(&self, step: &Step, id: &str) -> Vec<&'static str> {
        let (design, input, part) = (self.design, step.input, &step.input.part);
        if !step.changes_the_value() && self.change(&part.id).is_some_and(|it| it.pin_only) {
            return Vec::new(); // No value moved. The aftermath shows whether the backstop held.
        }
        let mut moving = self.before.inputs.iter().filter(|other| other.may_move());
        let is_unrelated = !moving.any(|other| other.name == input.name);
        let is_direct = id == part.id;
        let is_emptied = is_stand_in(&step.value) && !is_stand_in(&input.deployed);
        let mut needs = vec![
            (design.is_nested && part.sink == Sink::Export, "nested"),
            (is_direct && is_unrelated, "side-effect"),
            (is_direct && is_emptied && !step.is_disguised, "placeholder"),
        ];
        if let Some(change) = self.change(id) {
            let is_grave = !part.is_plain(change, input.is_followed);
            // A switch in doubt is held as a possible deletion, which is the graver waiver.
            let is_covered =
                part.sink == Sink::Switch && self.state.waives("replacement", Some(id));
            let is_other = !destroys(change) && !part.is_stateful() && !is_covered;
            let is_beyond_role = !design.has_role && change.resource_type != FUNCTION;
            needs.extend([
                (is_grave && destroys(change), "replacement"),
                (part.is_stateful(), "stateful"),
                (is_grave && is_other, "changed-value"),
                (is_beyond_role, "permissions"),
            ]);
        }
        needs.retain(|(needed, code)| *needed && !self.state.waives(code, Some(id)));
        needs.into_iter().map(|(_, code)| code).collect()
    }
}
