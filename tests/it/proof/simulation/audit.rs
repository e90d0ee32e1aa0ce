//! Judges each of the function's updates at the moment that CloudFormation accepts it.

use std::time::Duration;

use aws_sim::{Call, Change, ChangeKind, HarmKind, Sim, Update, read_template};

use super::State;
use super::design::{FUNCTION, Sink};
use super::truth::{Input, Truth, Written, is_stable};

/// What the function has seen of one stack.
#[derive(Default)]
pub struct Watch {
    /// When it last made any call about the stack, other than to update it.
    last_call: i64,
    /// The names that it has read since it saved the plan, and the moment that each read showed.
    last_reads: Vec<(String, i64)>,
    /// The stack as an UpdateStack call found it, and how much harm had been done until then.
    found: Option<(Truth, usize)>,
}

pub fn destroys(change: &Change) -> bool {
    let is_new_revision = change.resource_type == "AWS::ECS::TaskDefinition";
    matches!(change.kind, ChangeKind::Replace | ChangeKind::Delete) && !is_new_revision
}

impl State {
    pub fn before_call(&mut self, sim: &Sim, call: &Call, stack: Option<usize>, lag: Duration) {
        for name in call.params["Names"].as_array().into_iter().flatten() {
            let name = name.as_str().unwrap().split(':').next().unwrap();
            let shown = sim.now() - lag.as_millis() as i64;
            (self.watches.iter_mut()).for_each(|watch| watch.last_reads.push((name.into(), shown)));
        }
        let Some(stack) = stack else {
            return;
        };
        let watch = &mut self.watches[stack];
        if call.action == "UpdateStack" {
            watch.found = Some((Truth::of(sim, &self.stacks[stack]), sim.harm().len()));
            return;
        }
        watch.last_call = sim.now();
        if call.action == "PutObject" {
            watch.last_reads.clear();
        }
    }

    pub fn after_update(&mut self, sim: &Sim, stack: usize) {
        let (before, harm_before) = self.watches[stack].found.take().unwrap();
        let name = &before.view.name;
        let Some(update) = sim.stack(name).updates.get(before.view.updates.len()).cloned() else {
            self.totals.note("updates refused");
            return self.called.push("(refused)".into());
        };
        self.totals.note("updates");
        self.say(sim, format!("{name}: UPDATED {:?}", update.attempted));

        // UpdateStack has no "only if unchanged".
        let owners = before.view.updates.last().filter(|u| u.access_key.is_none());
        if owners.is_some_and(|owners| owners.started_at >= self.watches[stack].last_call) {
            self.totals.note("excused: a deploy after the last read");
            return self.excused.push(update.started_at);
        }
        let mut faults = self.wrongful(sim, stack, &before, &update);
        let mut is_foreseeable = !update.attempted.iter().any(|change| change.pin_only);
        let touched = update.attempted.iter().map(|change| &change.logical_id);
        for id in touched.chain(&update.outputs_changed) {
            let Some(input) = before.input(id) else {
                faults.push(format!("{id} is changed, though it reads no parameter"));
                continue;
            };
            let broken = self.unwaived(stack, &before, &update, input, id);
            if self.was_unseen(sim, stack, &update, input) {
                is_foreseeable = false;
                self.totals.note("excused: a write after the last read");
                continue;
            }
            faults.extend(broken.iter().map(|code| format!("{id} goes past `{code}`")));
        }
        let harm = sim.harm().split_off(harm_before).into_iter();
        let harm = harm.filter(|harm| is_foreseeable || harm.kind != HarmKind::DoomedUpdate);
        faults.extend(harm.map(|harm| format!("{harm:?}")));
        for fault in faults {
            self.fail(sim, format!("{name}: {fault}"));
        }
    }

    /// Whether CloudFormation read, with no pin to check, a version that our last read missed.
    fn was_unseen(&self, sim: &Sim, stack: usize, update: &Update, input: &Input) -> bool {
        let sent = Written::find(&read_template(&update.template).unwrap(), &input.part);
        let read = match sent.version {
            Some(version) => sim.parameter_version(&input.name, version),
            None => sim.parameter(&input.name),
        };
        let written = read.filter(|_| sent.time.is_none()).map(|p| p.modified);
        let mut reads = self.watches[stack].last_reads.iter();
        reads.any(|(name, shown)| *name == input.name && Some(*shown) <= written)
    }

    /// Why this update should not have been sent, whatever it changes.
    fn wrongful(&self, sim: &Sim, stack: usize, before: &Truth, update: &Update) -> Vec<String> {
        let design = &self.stacks[stack];
        let sent = read_template(&update.template).unwrap();
        let stored = read_template(&before.view.processed).unwrap();
        let reverts = sent["Resources"]["Main"]["Properties"]["Code"]
            != stored["Resources"]["Main"]["Properties"]["Code"];
        let strays = before.inputs.iter().any(|input| {
            let sent = Written::find(&sent, &input.part);
            let leaves = match sent.version {
                Some(_) => sent.time.is_some() && sent.time != input.stored.time,
                None => input.is_behind && !self.was_unseen(sim, stack, update, input),
            };
            leaves && !input.moves
        });
        let unwaived = |code| !self.waives(code, None);
        let faults = [
            (reverts, "it reverts the owner's deploy"),
            (strays, "it moves a pin that should stay"),
            (!before.inputs.iter().any(|i| i.moves), "no pin had to move"),
            (!is_stable(&before.view.status), "the stack is not stable"),
            (before.has_failed_repair(), "a repair has failed before"),
            (design.is_managed && unwaived("managed"), "it is managed"),
            (
                before.has_pending_change_set() && unwaived("pending-change-set"),
                "it voids a change set",
            ),
        ];
        let faults = faults.into_iter().filter(|(applies, _)| *applies);
        faults.map(|(_, fault)| fault.to_owned()).collect()
    }

    /// The holds that a change to this resource or Output calls for, and that nobody waived.
    fn unwaived(
        &self,
        stack: usize,
        before: &Truth,
        update: &Update,
        input: &Input,
        id: &str,
    ) -> Vec<&'static str> {
        let (design, part) = (&self.stacks[stack], &input.part);
        let change = |id: &str| update.attempted.iter().find(|c| c.logical_id == id);
        if change(&part.id).is_some_and(|change| change.pin_only) {
            return Vec::new(); // No value moved. `check_destruction` sees to the backstop.
        }
        let mut moving = before.inputs.iter().filter(|other| other.moves);
        let is_unrelated = !moving.any(|other| other.name == input.name);
        let is_direct = id == part.id;
        let mut needs =
            vec![(design.is_nested, "nested"), (is_direct && is_unrelated, "side-effect")];
        if let Some(change) = change(id) {
            let is_grave = !part.is_plain(change);
            // A switch in doubt is held as a possible deletion, which is the graver waiver.
            let is_covered = part.sink == Sink::Switch && self.waives("replacement", Some(id));
            let is_other = !destroys(change) && !part.is_stateful() && !is_covered;
            let is_beyond_role = !design.has_role && change.resource_type != FUNCTION;
            needs.extend([
                (is_grave && destroys(change), "replacement"),
                (part.is_stateful(), "stateful"),
                (is_grave && is_other, "changed-value"),
                (is_beyond_role, "permissions"),
            ]);
        }
        needs.retain(|(needed, code)| *needed && !self.waives(code, Some(id)));
        needs.into_iter().map(|(_, code)| code).collect()
    }

    /// Whatever the function set out to do, nothing was in fact replaced or deleted unasked.
    pub fn check_destruction(&mut self, sim: &Sim) {
        for design in self.stacks.clone() {
            let view = sim.stack(&design.stack);
            for update in view.client_updates() {
                let failure = update.failure.as_deref().unwrap_or_default();
                let is_denied = failure.contains("denied by stack policy");
                self.totals.add("updates denied", is_denied.into());
                self.totals.add("updates failed", update.failure.iter().len());
                let marked = update.metadata_changed.len();
                self.totals.add("updates with a marker", marked);
                if self.excused.contains(&update.started_at) {
                    continue;
                }
                for change in update.changes.iter().filter(|change| destroys(change)) {
                    let id = &change.logical_id;
                    if design.part(id).is_some_and(|part| part.is_plain(change)) {
                        self.totals.note("new task definitions");
                    } else if self.waives("replacement", Some(id)) {
                        self.totals.note("waived replacements and deletions");
                    } else {
                        self.fail(sim, format!("{}: no waiver for {change:?}", view.name));
                    }
                }
            }
        }
    }
}
