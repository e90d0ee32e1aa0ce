//! What is really so of a stack, from the simulator alone. Nothing here uses the product's code.

use aws_sim::{Deploy, Dialect, Parameter, Preview, Sim, StackView, Update, read_template};
use serde_json::Value;

use super::State;
use super::design::{Design, Part, Sink, VALUES};
use super::written::{Written, section};
use crate::support::BUCKET;

/// A parameter whose value no stack has.
pub const UNKNOWN: &str = "/unknown";
pub const DAY: i64 = 24 * 3600 * 1000;

pub fn is_stable(status: &str) -> bool {
    let verb = status.strip_suffix("_COMPLETE");
    matches!(verb, Some("CREATE" | "UPDATE" | "UPDATE_ROLLBACK"))
}

/// Whether an overwrite may go out: because its parameter is followed, or as a correction.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Advance {
    Never,
    May,
    /// If its value differs, it has to go out or be held.
    Must,
}

/// One part's parameter: what the stack holds, and what a repair would read.
#[derive(Debug)]
pub struct Input {
    pub part: Part,
    /// For a kept value, the parameter that it was copied from.
    pub name: String,
    pub stored: Written,
    /// The version and time of `name` that the stack is pinned to, or has kept.
    pub from: Option<(u64, i64)>,
    /// The value that CloudFormation last gave it.
    pub deployed: String,
    /// The Original template gives a version and no time.
    pub is_authored: bool,
    pub is_followed: bool,
    /// The version that it is pinned to, or its copy, has been deleted.
    pub is_gone: bool,
    /// It has a pin or a copy, and a newer version exists.
    pub is_behind: bool,
    /// It is gone, or CloudFormation minds that it is behind.
    pub is_broken: bool,
    pub advance: Advance,
    /// `None` if what a repair needs does not exist.
    pub target: Option<Parameter>,
    pub has_fingerprint: bool,
    /// Its name is built and has no pin, and every version since the deploy has had the same value.
    history_is_unchanged: bool,
}

impl Input {
    pub fn is_kept(&self) -> bool {
        self.stored.original().is_some()
    }

    pub fn may_move(&self) -> bool {
        self.is_broken || self.advance != Advance::Never
    }

    pub fn differs(&self) -> bool {
        self.target.as_ref().is_none_or(|target| target.value != self.deployed)
    }

    /// One that is read with no pin is passed over while it is of the wrong type.
    fn would_change_something(&self) -> bool {
        match &self.target {
            Some(_) if self.is_mistyped() && self.from.is_none() => false,
            Some(new) if self.part.sink == Sink::Switch => {
                (new.value == VALUES[0]) != (self.deployed == VALUES[0])
            }
            _ => self.differs(),
        }
    }

    pub fn is_mistyped(&self) -> bool {
        (self.target.as_ref()).is_some_and(|target| target.kind == "SecureString")
    }

    /// Whether nothing but live resources is left of the deployed value.
    pub fn is_forgotten(&self) -> bool {
        self.is_gone && !self.has_fingerprint
    }
}

pub struct Truth {
    pub view: StackView,
    pub inputs: Vec<Input>,
    /// When the last successful operation began.
    pub deployed_at: i64,
    pub tree: Value,
}

impl Truth {
    pub fn of(sim: &Sim, state: &State, design: &Design) -> Self {
        let view = sim.stack(&design.stack);
        let [tree, original] = [&view.processed, &view.original].map(|t| read_template(t).unwrap());
        let deployed_at = last_success(&view, |_| true).unwrap_or(design.created);
        let mut truth = Self { inputs: Vec::new(), view, deployed_at, tree };
        for part in &design.parts {
            let input = truth.examine(sim, state, part, &Written::find(&original, part));
            truth.inputs.push(input);
        }
        truth
    }

    fn examine(&self, sim: &Sim, state: &State, part: &Part, submitted: &Written) -> Input {
        let stored = Written::find(&self.tree, part);
        let looked_up = match part.source() {
            Some(source) => self.view.parameters[&source].clone(),
            None => stored.name(),
        };
        let named = match stored.version {
            Some(version) => sim.parameter_version(&looked_up, version),
            None => sim.parameter(&looked_up),
        };
        let (name, from) = match stored.original() {
            Some(original) => (original.name, Some((original.version, original.time))),
            None => (looked_up, stored.version.zip(stored.time)),
        };
        let latest = sim.parameter(&name);
        let is_intact = |named: &Parameter| stored.time.is_none_or(|time| time == named.modified);
        let is_gone = from.is_some() && !named.as_ref().is_some_and(is_intact);
        let is_behind = from.is_some() && !is_gone && latest.is_some() && named != latest;
        let is_authored =
            submitted.version.is_some() && submitted.time.is_none() && stored.original().is_none();
        let is_minded = sim.config().dialect.overwrite_breaks_pin && stored.original().is_none();

        let mut input = Input {
            part: part.clone(),
            deployed: self.deployed_value(part),
            is_followed: state.followed.contains(&name.as_str()) && !is_authored,
            is_broken: is_gone || (is_behind && is_minded && !is_authored),
            has_fingerprint: from.is_some_and(|from| has_fingerprint(sim, from)),
            history_is_unchanged: stored.is_built()
                && stored.version.is_none()
                && self.history_is_unchanged(sim, &name),
            advance: Advance::Never,
            target: named,
            name,
            stored,
            from,
            is_authored,
            is_gone,
            is_behind,
        };
        if let Some(latest) = latest.as_ref().filter(|_| !is_authored && !is_gone) {
            input.advance = self.advance(sim, state, &input, latest);
        }
        if input.may_move() && !is_authored {
            input.target = latest;
        }
        input
    }

    fn advance(&self, sim: &Sim, state: &State, input: &Input, latest: &Parameter) -> Advance {
        // Following starts afresh with the bucket, and lost events can delay its start.
        let followed = if state.was_rough { Advance::May } else { Advance::Must };
        let Some((_, time)) = input.from else {
            let is_newer = latest.modified >= self.deployed_at;
            return if input.is_followed && is_newer { followed } else { Advance::Never };
        };
        if !input.is_behind {
            return Advance::Never;
        }

        let owners_at = last_success(&self.view, |update| update.access_key.is_none());
        let mut ours = state.ledger.correctables.iter().filter(|ours| {
            let took_effect = |u: &Update| u.started_at == ours.at && u.failure.is_none();
            (&ours.stack, &ours.name, ours.time) == (&self.view.name, &input.name, time)
                && Some(ours.at) > owners_at
                && self.view.updates.iter().any(took_effect)
        });
        let is_recent = |time: i64| sim.now() - time < DAY;
        let first = sim.parameter_version(&input.name, 1);
        let was_just_created = first.is_some_and(|first| is_recent(first.modified));
        if input.is_kept() {
            // A keep has judged whatever was there at the time. A correction that is held is dropped.
            let (earlier, later): (Vec<_>, Vec<_>) = ours.partition(|it| it.at <= latest.modified);
            let is_correction = was_just_created && earlier.iter().any(|keep| is_recent(keep.at));
            return match (input.is_followed, earlier.is_empty(), later.is_empty()) {
                (true, _, true) => followed,
                (true, false, false) => Advance::May,
                _ if is_correction => Advance::May,
                _ => Advance::Never,
            };
        }
        match ours.next_back().filter(|_| was_just_created) {
            Some(rollout) if rollout.is_certain => Advance::Must,
            _ if input.is_followed => followed,
            Some(_) => Advance::May,
            None => Advance::Never,
        }
    }

    fn history_is_unchanged(&self, sim: &Sim, name: &str) -> bool {
        let Some(latest) = sim.parameter(name) else {
            return false;
        };
        let versions = (1..=latest.version).rev().filter_map(|v| sim.parameter_version(name, v));
        let mut same = versions.take_while(|version| version.value == latest.value);
        same.any(|version| version.modified < self.deployed_at)
    }

    fn deployed_value(&self, part: &Part) -> String {
        if let Some(source) = part.source() {
            return self.view.resolved[&source].clone();
        }
        match self.view.drifted.get(&part.id) {
            Some(declared) => {
                let pointer = format!("/{}", part.place().replace('.', "/"));
                declared.pointer(&pointer).unwrap().as_str().unwrap().into()
            }
            None if part.sink == Sink::Export => self.view.outputs[&part.id].clone(),
            None => self.view.property(&part.id, part.place()).unwrap(),
        }
    }

    /// What anyone can read of the part's value now.
    pub fn live_value(&self, part: &Part) -> Option<String> {
        match part.sink {
            // The one is write-only, and the other is not stored.
            Sink::Image | Sink::Switch => None,
            Sink::Export => self.view.outputs.get(&part.id).cloned(),
            _ => self.view.property(&part.id, part.place()),
        }
    }

    /// The inputs that have the very same reference, this one included.
    pub fn sharing<'a>(&'a self, input: &'a Input) -> impl Iterator<Item = &'a Input> {
        let reference = |input: &'a Input| (&input.name, input.stored.version, input.stored.time);
        self.inputs.iter().filter(move |other| {
            other.part.source() == input.part.source() && reference(other) == reference(input)
        })
    }

    /// The input behind a resource or Output.
    pub fn input(&self, id: &str) -> Option<&Input> {
        (self.inputs.iter()).find(|input| id.starts_with(&input.part.id))
    }

    /// Whether a repair has a reason to move it. The same value again is none.
    pub fn moves(&self, input: &Input) -> bool {
        input.is_broken || (input.may_move() && (input.differs() || self.is_in_doubt(input)))
    }

    /// Whether anything that can be read shows that it has to move. Only a failed change set
    /// shows that CloudFormation minds an overwrite.
    pub fn is_evident(&self, input: &Input) -> bool {
        let pin = format!(":{}", input.stored.time.unwrap_or_default());
        let mut reasons = self.view.change_sets.iter().flat_map(|set| &set.reason);
        input.is_gone
            || (input.advance == Advance::Must && input.would_change_something())
            || (input.is_broken && reasons.any(|reason| reason.contains(&pin)))
    }

    /// Whether a repair is called for, and only its refusal can reveal another pin to be broken.
    pub fn hides_a_broken_pin(&self) -> bool {
        let calls_for_repair = |i: &Input| self.is_evident(i) || (i.advance != Advance::Never);
        let is_hidden = |input: &Input| input.is_broken && !input.is_gone;
        self.inputs.iter().any(calls_for_repair) && self.inputs.iter().any(is_hidden)
    }

    pub fn has_failed_repair(&self) -> bool {
        let updates = self.view.updates.iter().rev();
        let mut failures = updates.take_while(|update| update.failure.is_some());
        failures.any(|update| update.access_key.is_some())
    }

    pub fn has_pending_change_set(&self) -> bool {
        (self.view.change_sets.iter()).any(|set| set.execution_status == "AVAILABLE")
    }

    /// Whether AWS gives no way to tell that the input still has the deployed value.
    pub fn is_in_doubt(&self, input: &Input) -> bool {
        let Some(target) = input.target.as_ref().filter(|_| !input.is_mistyped()) else {
            return true;
        };
        if input.from.is_some() {
            let has_it = |i: &Input| self.live_value(&i.part).as_ref() == Some(&target.value);
            return input.is_forgotten() && !self.sharing(input).all(has_it);
        }
        self.has_no_record(input) && !input.history_is_unchanged
    }

    /// Whether nothing but live resources tells what the input was deployed with.
    pub fn has_no_record(&self, input: &Input) -> bool {
        let is_newer = input.target.as_ref().is_none_or(|it| it.modified >= self.deployed_at);
        match (input.from, input.part.source()) {
            (Some(_), _) => input.is_forgotten(),
            // `ResolvedValue` tells, unless a failed operation may have set it.
            (None, Some(_)) => {
                is_newer && !["CREATE_COMPLETE", "UPDATE_COMPLETE"].contains(&&*self.view.status)
            }
            (None, None) => is_newer,
        }
    }

    /// What the repair would change, if every value in doubt turned out to differ.
    pub fn worst_case(&self, sim: &Sim) -> Preview {
        let (mut tree, mut unknown_sources) = (self.tree.clone(), Vec::new());
        for input in &self.inputs {
            let target = (input.target.as_ref()).filter(|_| !self.is_in_doubt(input));
            if let Some(source) = input.part.source() {
                unknown_sources.extend(target.is_none().then_some(source));
                continue;
            }
            let text = target.map_or("unknown", |target| &target.value);
            let section = section(&tree, &input.part);
            let unit = &mut tree[section][&input.part.id];
            let resolved = unit.to_string().replace(&input.stored.text, text);
            *unit = serde_json::from_str(&resolved).unwrap();
        }
        let deploy = Deploy::new(&self.view.name, tree.to_string()).direct();
        let deploy = (unknown_sources.iter()).fold(deploy, |d, key| d.parameter(key, UNKNOWN));

        // Only values count here, and the pins have just been taken out.
        let dialect = sim.config().dialect;
        sim.set_dialect(Dialect::default());
        let preview = sim.preview(&deploy);
        sim.set_dialect(dialect);
        preview.unwrap()
    }
}

fn last_success(view: &StackView, wanted: fn(&Update) -> bool) -> Option<i64> {
    let mut updates = view.updates.iter();
    let update = updates.rfind(|update| update.failure.is_none() && wanted(update));
    update.map(|update| update.started_at)
}

fn has_fingerprint(sim: &Sim, (version, time): (u64, i64)) -> bool {
    let mut keys = sim.objects(BUCKET).into_keys();
    keys.any(|key| key.starts_with("v1/prints/") && key.ends_with(&format!("/{version}-{time}")))
}
