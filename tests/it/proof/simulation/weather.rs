//! The faults that meet the function's events and calls.

use std::time::Duration;

use aws_sim::{AwsError, Call, Fault, Phase, Sim};
use fastrand::Rng;
use serde_json::Value;

use super::State;
use super::watch::is_saving_a_plan;
use crate::proof::seeds::{chance, pick};

pub const LONGEST_LAG: Duration = Duration::from_secs(45);

/// Each fault's chance, in percent. A seed has only some kinds, so that none drowns the others.
#[derive(Clone, Debug, Default)]
pub struct Weather {
    pub is_rough: bool,
    event_faults: u32,
    errors: u32,
    lag: u32,
    /// How many are still to come.
    crashes: u32,
    pub races: u32,
}

impl Weather {
    pub fn rough(rng: &mut Rng) -> Self {
        Self {
            is_rough: true,
            event_faults: pick(rng, &[0, 10, 25]),
            errors: pick(rng, &[0, 0, 4, 25]),
            lag: pick(rng, &[0, 0, 30, 70]),
            crashes: pick(rng, &[0, 1, 2]),
            races: pick(rng, &[0, 2, 4]),
        }
    }
}

impl State {
    /// The events to deliver now. Some are lost, some come twice, and some are kept for later.
    pub fn due_events(&mut self, sim: &Sim) -> Vec<Value> {
        let (mut due, odds) = (Vec::new(), self.weather.event_faults);
        for event in [sim.take_events(), std::mem::take(&mut self.late)].concat() {
            let fault = chance(&mut self.rng, 2 * odds).then(|| self.rng.u8(..3));
            match fault {
                None => due.push(event),
                Some(0) => self.totals.note("events dropped"),
                Some(1) => {
                    self.totals.note("events duplicated");
                    due.push(event.clone());
                    self.late.push(event);
                }
                Some(_) => {
                    self.totals.note("events reordered");
                    self.late.push(event);
                }
            }
        }
        due
    }

    /// Runs before and after each of the function's calls.
    pub fn intercept(&mut self, sim: &Sim, call: &Call, phase: Phase) -> Fault {
        if self.is_dead {
            return Fault::Hang;
        }
        let stack = self.subject(call);
        let is_update = call.action == "UpdateStack";
        // Left to chance, few faults would fall between a plan and its update.
        let is_near = is_update || is_saving_a_plan(call);
        let odds = |usual| if is_near { 30 } else { usual };
        if phase == Phase::Before {
            self.totals.note("calls");
            self.called.push(call.action.clone());
            if let Some(stack) = stack.filter(|_| self.weather.races > 0)
                && chance(&mut self.rng, odds(1))
            {
                self.race(sim, stack);
            }
            if chance(&mut self.rng, self.weather.errors) {
                self.totals.note("calls throttled");
                self.called.push("(throttled)".into());
                return Fault::Error(AwsError::throttled());
            }
            let lag = self.lag(sim, call);
            self.before_call(sim, call, stack, lag);
            return Fault::Pass;
        }

        if let Some(stack) = stack.filter(|_| is_update) {
            self.after_update(sim, stack);
        }
        if self.weather.crashes > 0 && chance(&mut self.rng, odds(2)) {
            self.weather.crashes -= 1;
            self.totals.note("crashes");
            self.say(sim, "the function crashes");
            self.is_dead = true;
            self.crash.notify_one();
            return Fault::Hang;
        }
        if self.weather.errors > 0 && chance(&mut self.rng, odds(1)) {
            self.totals.note("answers lost");
            self.called.push("(answer lost)".into());
            return Fault::Lose;
        }
        Fault::Pass
    }

    /// The stack that a call is about.
    fn subject(&self, call: &Call) -> Option<usize> {
        let address = call.param("StackName").or(call.param("Key"))?;
        self.uuids.iter().position(|uuid| address.contains(uuid))
    }

    fn race(&mut self, sim: &Sim, stack: usize) {
        self.weather.races -= 1;
        match self.rng.u8(..5) {
            0 | 1 => {
                self.totals.note("races with a deploy");
                self.deploy(sim, stack);
            }
            2 | 3 => {
                self.totals.note("races with a parameter");
                self.write_parameter(sim, stack);
            }
            _ => {
                self.totals.note("races with an edit");
                self.edit_by_hand(sim, stack);
            }
        }
    }

    /// Decided here and not by the simulator, because the audit must know what each read saw.
    fn lag(&mut self, sim: &Sim, call: &Call) -> Duration {
        let mut lag = Duration::ZERO;
        if call.action == "GetParameters" && chance(&mut self.rng, self.weather.lag) {
            lag = pick(&mut self.rng, &[Duration::from_secs(2), LONGEST_LAG]);
            self.totals.note("reads that lag");
            self.called.push(format!("({lag:?} behind)"));
        }
        sim.lag_reads(lag, 1.0);
        lag
    }
}
