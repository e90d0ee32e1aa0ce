//! Once faults have stopped, each stack is deployable or is held for reasons that are all true.

use aws_sim::{Preview, Sim};
use ssm_pin::model::{Code, Entry, Hold, Outcome};

use super::State;
use super::audit::destroys;
use super::design::{Design, FUNCTION, PROTECTED, Sink, TOO_LONG, is_stand_in};
use super::truth::{Input, Truth, is_stable};
use crate::proof::is_error;

/// The only errors that a stack may be left in, and only if it is ambiguous.
const AMBIGUITY_ERRORS: [&str; 1] = ["both with a version and without"];

impl State {
    /// `entry` is what the last sweep said of the stack.
    pub fn check_verdict(&mut self, sim: &Sim, design: &Design, entry: Option<&Entry>) {
        let (truth, name) = (Truth::of(sim, self, design), &design.stack);
        let entry = entry.filter(|entry| entry.outcome != Outcome::Healthy);
        let Some(entry) = entry else {
            return self.check_silence(sim, &truth);
        };
        if is_error(entry, &AMBIGUITY_ERRORS) && is_ambiguous(&truth) {
            return self.totals.note("excused: one pin for two references");
        }
        if entry.outcome != Outcome::Held || entry.reasons.is_empty() {
            return self.fail(sim, format!("{name} is left as {entry:?}"));
        }
        if !(truth.inputs.iter()).any(|input| truth.moves(input) || input.target.is_none()) {
            self.fail(sim, format!("{name} is held, but needs no repair"));
        }
        self.totals.note("stacks left held");
        let worst = truth.worst_case(sim);
        for hold in &entry.reasons {
            self.totals.note(format!("held: {}", hold.code));
            if self.waives(&hold.code.to_string(), hold.resource.as_deref()) {
                self.fail(sim, format!("{name} is held despite a waiver: {hold:?}"));
            } else if !self.is_true(hold, sim, design, &truth, &worst) {
                let fault = format!("{name} is held for no true reason: {hold:?}, {worst:?}");
                self.fail(sim, fault);
            }
        }
        if self.keeps && entry.reasons.iter().all(is_lifted_by_keeping) && can_keep(&truth, &worst)
        {
            self.fail(sim, format!("{name} is held, but its values could be kept: {entry:?}"));
        }
    }

    fn is_true(
        &self,
        hold: &Hold,
        sim: &Sim,
        design: &Design,
        truth: &Truth,
        worst: &Preview,
    ) -> bool {
        let id = hold.resource.as_deref().unwrap_or_default();
        let input = truth.input(id);
        let change = worst.changes.iter().find(|change| change.logical_id == id);
        let is_output = worst.outputs_changed.iter().any(|output| output == id);
        // A condition on a value in doubt may go either way.
        let is_undecided = |i: &Input| i.part.sink == Sink::Switch && truth.is_in_doubt(i);
        let may_switch = input.is_some_and(is_undecided);
        let grave = input.zip(change).filter(|(i, c)| !i.part.is_plain(c, i.is_followed));
        let grave = grave.map(|(_, change)| destroys(change));
        let mut inputs = truth.inputs.iter();
        match hold.code {
            Code::Busy | Code::Settling | Code::TooLarge => false,
            Code::WouldFail => change.and(input).is_some_and(|input| {
                input.part.sink == Sink::Environment && new_value(input).len() == TOO_LONG
            }),
            Code::Drifted => change.is_some() && truth.view.drifted.contains_key(id),
            Code::Placeholder => inputs.any(|input| {
                is_stand_in(new_value(input)) && (input.differs() || truth.is_in_doubt(input))
            }),
            Code::RollbackTriggers => design.has_alarm,
            Code::Unproven => self.has_unproven_kind(sim),
            Code::MissingParameter => inputs.any(|input| input.target.is_none()),
            Code::ParameterType => inputs.any(Input::is_mistyped),
            Code::Backlog => inputs.any(Input::is_forgotten),
            Code::StackState => !is_stable(&truth.view.status),
            Code::PendingChangeSet => truth.has_pending_change_set(),
            Code::FailedBefore => truth.has_failed_repair(),
            Code::Managed => design.is_managed,
            Code::QuestionMark => !truth.view.processed.is_ascii(),
            Code::Nested => design.is_nested && !worst.outputs_changed.is_empty(),
            Code::ExportInUse => design.is_imported && is_output,
            Code::StackPolicy => design.has_policy && id == PROTECTED && change.is_some(),
            Code::Permissions => {
                !design.has_role
                    && (may_switch || change.is_some_and(|c| c.resource_type != FUNCTION))
            }
            Code::Replacement => may_switch || grave == Some(true),
            Code::ChangedValue => may_switch || grave == Some(false),
            Code::Stateful => change.and(input).is_some_and(|i| i.part.is_stateful()),
            Code::SideEffect => input.is_some_and(|input| {
                let is_repinned =
                    |o: &Input| o.name == input.name && o.is_gone && o.target.is_some();
                (may_switch || is_output || change.is_some())
                    && input.from.is_none()
                    && !inputs.any(is_repinned)
            }),
        }
    }

    /// The sweep found nothing to do about the stack.
    fn check_silence(&mut self, sim: &Sim, truth: &Truth) {
        let name = &truth.view.name;
        let is_due = truth.inputs.iter().any(|input| truth.is_evident(input));
        let overwrite_breaks_pin = sim.config().dialect.overwrite_breaks_pin;
        let is_only_overwritten = !truth.inputs.iter().any(|input| input.is_gone);
        let outcome = match sim.blocked(name) {
            None if !is_due => "stacks left deployable",
            None if is_ambiguous(truth) => "excused: one pin for two references",
            // The overwrite that it cannot take has also broken its pin.
            Some(_) if is_ambiguous(truth) && overwrite_breaks_pin && is_only_overwritten => {
                "excused: an overwrite broke a pin"
            }
            _ if is_due => {
                return self.fail(sim, format!("{name} needs a repair, and nothing says so"));
            }
            _ if !is_stable(&truth.view.status) => "stacks left broken, with sound pins",
            _ if overwrite_breaks_pin => "excused: an overwrite broke a pin",
            blocked => return self.fail(sim, format!("{name} is blocked: {blocked:?}")),
        };
        self.totals.note(outcome);
    }

    /// The fingerprints that the verdicts rely on are really taken.
    pub fn check_fingerprints(&mut self, sim: &Sim) {
        for design in self.stacks.clone() {
            for input in Truth::of(sim, self, &design).inputs {
                if input.from.is_some()
                    && !input.is_gone
                    && !input.is_kept()
                    && !input.has_fingerprint
                {
                    self.fail(sim, format!("{} has no fingerprint", input.name));
                }
            }
        }
    }
}

/// One name is read both with a version, which CloudFormation has pinned, and without.
fn is_ambiguous(truth: &Truth) -> bool {
    let mut authored = truth.inputs.iter().filter(|input| input.is_authored);
    authored.any(|input| {
        let is_versionless = |other: &Input| !other.is_authored && other.part.source().is_none();
        let mut namesakes = truth.inputs.iter().filter(|other| other.name == input.name);
        (input.is_gone || input.is_behind) && namesakes.any(is_versionless)
    })
}

fn new_value(input: &Input) -> &str {
    input.target.as_ref().map_or("", |target| &target.value)
}

fn is_lifted_by_keeping(hold: &Hold) -> bool {
    use Code::*;
    let codes = [ChangedValue, Stateful, Drifted, Placeholder, WouldFail, ExportInUse, StackPolicy];
    codes.contains(&hold.code) || matches!(hold.code, Nested | Permissions)
}

/// Whether nothing stands in the way: every value that would change is that of a stale pin, and can
/// be read back and proven.
fn can_keep(truth: &Truth, worst: &Preview) -> bool {
    let mut changing = truth.inputs.iter().filter(|it| it.differs() || truth.is_in_doubt(it));
    let is_keepable = |input: &Input| {
        let mut sharing = truth.sharing(input);
        input.is_gone
            && input.has_fingerprint
            && !input.is_mistyped()
            && truth.live_value(&input.part).as_ref() == Some(&input.deployed)
            && sharing.all(|other| !other.is_authored && !other.stored.is_built())
    };
    changing.all(is_keepable) && !worst.changes.iter().any(destroys)
}
