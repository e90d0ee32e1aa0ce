//! What the function has seen, which decides what it can be blamed for.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_sim::{Call, Sim};

use super::State;
use super::truth::Truth;
use super::written::{COPIES, Original};

/// Of one stack.
#[derive(Default)]
pub struct Watch {
    /// When it last made any call about the stack, other than to update it.
    pub last_call: i64,
    /// The names that it has read since it saved the plan, and the moment that each read showed.
    last_reads: Vec<(String, i64)>,
    /// When this invocation last read each live resource.
    pub live_reads: BTreeMap<String, i64>,
    /// The stack as an UpdateStack call found it, and how much harm had been done until then.
    pub found: Option<(Truth, usize)>,
}

impl Watch {
    /// Whether the last read of a parameter was too early to show the version written at `time`.
    pub fn missed(&self, name: &str, time: i64) -> bool {
        self.last_reads.iter().any(|(read, shown)| read == name && *shown <= time)
    }
}

/// The last thing that the function stores before it sends an update.
pub fn is_saving_a_plan(call: &Call) -> bool {
    call.action == "PutObject" && call.param("Key").is_some_and(|key| key.ends_with("entry.json"))
}

impl State {
    pub fn before_call(&mut self, sim: &Sim, call: &Call, stack: Option<usize>, lag: Duration) {
        for name in call.params["Names"].as_array().into_iter().flatten() {
            let name = name.as_str().unwrap().split(':').next().unwrap();
            let shown = sim.now() - lag.as_millis() as i64;
            (self.watches.iter_mut()).for_each(|watch| watch.last_reads.push((name.into(), shown)));
        }
        match call.action.as_str() {
            "GetResource" => return self.note_live_read(sim, call),
            "PutParameter" => return self.check_copy(sim, call),
            "DeleteParameter" | "DeleteParameters" => {
                return self.fail(sim, "the function deletes a parameter".into());
            }
            _ => {}
        }
        let Some(stack) = stack else {
            return;
        };
        if call.action == "UpdateStack" {
            let truth = Truth::of(sim, self, &self.stacks[stack]);
            self.watches[stack].found = Some((truth, sim.harm().len()));
            return;
        }
        let watch = &mut self.watches[stack];
        watch.last_call = sim.now();
        if is_saving_a_plan(call) {
            watch.last_reads.clear();
        }
    }

    fn note_live_read(&mut self, sim: &Sim, call: &Call) {
        // Every resource that the owner edits has a generated name, which says whose it is.
        let identifier = call.param("Identifier").unwrap();
        for (design, watch) in self.stacks.iter().zip(&mut self.watches) {
            if let Some((_, rest)) = identifier.split_once(&format!("{}-", design.stack))
                && let Some((id, _)) = rest.split_once('-')
            {
                watch.live_reads.insert(id.into(), sim.now());
            }
        }
    }

    fn check_copy(&mut self, sim: &Sim, call: &Call) {
        let name = call.param("Name").unwrap();
        if call.params["Overwrite"] == true || !name.starts_with(COPIES) {
            return self.fail(sim, format!("the function may not write {name} like that"));
        }
        let Some(original) = Original::of(name) else {
            return;
        };
        self.totals.note("copies made");
        let right = self.ledger.value(&original.name, original.time);
        if !self.keeps || right.map(String::as_str) != call.param("Value") {
            self.fail(sim, format!("{name} is not a copy that should be made"));
        }
    }
}
