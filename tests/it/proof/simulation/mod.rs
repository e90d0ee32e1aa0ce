//! The installed function, through a random history with every kind of fault.

mod aftermath;
mod audit;
mod design;
mod leaks;
mod ledger;
mod owner;
mod trials;
mod truth;
mod verdict;
mod watch;
mod weather;
mod written;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use aws_sim::{BatchOutcome, Config, Dialect, Sim};
use fastrand::Rng;
use serde_json::{Value, json};
use ssm_pin::model::{Code, Outcome, Pin, Report};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::seeds::{self, Totals, chance, paused, pick};
use crate::support::{BUCKET, TIMEOUT, World};
use aftermath::Accepted;
use design::{Design, Mood, NAMES};
use leaks::Log;
use ledger::Ledger;
use truth::Truth;
use watch::Watch;
use weather::{LONGEST_LAG, Weather};

const WAIVERS: [&str; 12] = [
    "replacement",
    "replacement:R0",
    "changed-value",
    "side-effect",
    "backlog",
    "pending-change-set",
    "managed",
    "nested",
    "drifted",
    "placeholder",
    "rollback-triggers",
    "unproven",
];

#[test]
fn no_history_makes_the_function_do_harm_or_leave_a_harmless_repair() {
    let expected = [
        "answers lost",
        "calls throttled",
        "copies made",
        "corrections",
        "crashes",
        "events dropped",
        "events duplicated",
        "events reordered",
        "followed: built names",
        "followed: pins",
        "followed: stack parameters",
        "held: backlog",
        "held: changed-value",
        "held: drifted",
        "held: failed-before",
        "held: missing-parameter",
        "held: permissions",
        "held: placeholder",
        "held: replacement",
        "held: rollback-triggers",
        "held: side-effect",
        "held: stack-state",
        "held: stateful",
        "held: unproven",
        "held: would-fail",
        "log lines",
        "races with a deploy",
        "races with a parameter",
        "races with an edit",
        "reads that lag",
        "same values with no fingerprint",
        "stacks left deployable",
        "the owner's deploy rolls back",
        "updates",
        "updates denied",
        "updates refused",
        "updates with a marker",
        "values kept",
        "waived drift",
        "waived replacements and deletions",
    ];
    seeds::check(400, &expected, |seed, totals| paused(simulate(seed, totals)));
}

/// What the owner, the faults and the audit share. The simulator's hook holds it too.
#[derive(Default)]
struct State {
    rng: Rng,
    weather: Weather,
    mood: Mood,
    was_rough: bool,
    update_duration: Duration,
    waivers: Vec<&'static str>,
    keeps: bool,
    followed: Vec<&'static str>,
    stacks: Vec<Design>,
    uuids: Vec<String>,
    watches: Vec<Watch>,
    /// Events that are still on their way.
    late: Vec<Value>,
    crash: Arc<Notify>,
    is_dead: bool,
    accepted: Vec<Accepted>,
    ledger: Ledger,
    /// A stack has been reported as held.
    has_held: bool,
    /// A hold may have cleared in a way that sends no event.
    awaits_a_sweep: bool,
    /// The calls since the last line of the trace.
    called: Vec<String>,
    trace: Vec<String>,
    faults: Vec<String>,
    totals: Totals,
}

impl State {
    fn say(&mut self, sim: &Sim, line: impl AsRef<str>) {
        if !self.called.is_empty() {
            let calls = std::mem::take(&mut self.called).join(" ");
            self.trace.push(format!("{:16}{calls}", ""));
        }
        self.trace.push(format!("{} {}", sim.now(), line.as_ref()));
    }

    /// Not a panic, which the function would catch.
    fn fail(&mut self, sim: &Sim, fault: String) {
        self.say(sim, format!("FAULT {fault}"));
        self.faults.push(fault);
    }

    fn waives(&self, code: &str, resource: Option<&str>) -> bool {
        let narrow = resource.map(|resource| format!("{code}:{resource}"));
        (self.waivers.iter()).any(|waiver| *waiver == code || Some(*waiver) == narrow.as_deref())
    }

    fn read_report(&mut self, sim: &Sim, report: &Report) {
        for entry in &report.stacks {
            let holds = entry.reasons.iter().map(|hold| hold.code.to_string());
            let why: Vec<_> = holds.chain(entry.error.clone()).collect();
            self.totals.note(format!("reported: {}", entry.outcome));
            self.say(sim, format!("{}: {} {why:?}", entry.name, entry.outcome));
            self.has_held |= entry.outcome == Outcome::Held;
            self.awaits_a_sweep |= entry.reasons.iter().any(|hold| hold.code == Code::Unproven);
            for pin in &entry.pins {
                let ends = Pin::parse(&pin.from).zip(pin.to);
                if ends.is_some_and(|(from, to)| to.time < from.time) {
                    self.fail(sim, format!("a plan takes a pin back in time: {pin:?}"));
                }
            }
            if why.iter().any(|why| why.contains("failed unexpectedly")) {
                self.fail(sim, "the function panicked".into());
            }
        }
    }
}

struct Run {
    sim: Sim,
    world: World,
    state: Arc<Mutex<State>>,
    /// Every batch that the queue has delivered.
    messages: Vec<String>,
}

async fn simulate(seed: u64, totals: &mut Totals) -> Result<(), String> {
    let log = Log::default();
    let _capturing = log.capture();
    let mut run = Run::new(seed, std::mem::take(totals));
    run.live().await;
    run.calm_down().await;

    let mut state = run.state();
    state.check_aftermath(&run.sim);
    if let Some(text) = leaks::find(&run.world, &log, &run.messages) {
        state.fail(&run.sim, format!("a value leaked: {text}"));
    }
    state.totals.add("log lines", log.text().lines().count());
    *totals = std::mem::take(&mut state.totals);
    match state.faults.first() {
        Some(fault) => Err(format!("{}\n\n{fault}", state.trace.join("\n"))),
        None => Ok(()),
    }
}

impl Run {
    fn new(seed: u64, totals: Totals) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Each switch is on for a quarter of the seeds.
        let dialect = Dialect::from_wide_bits(rng.u16(..) & rng.u16(..));
        let sim = Sim::with(Config { seed, dialect, ..Config::default() });
        sim.set_page_size(pick(&mut rng, &[5, 100, 100, 100]));
        sim.set_latency(Duration::from_millis(20));
        let update_duration = Duration::from_secs(pick(&mut rng, &[3, 6, 50]));
        sim.set_update_duration(update_duration);
        sim.enforce_rate_limits(true);
        let odds = pick(&mut rng, &[0, 0, 30, 70, 90]);
        let mut waivers = WAIVERS.to_vec();
        waivers.retain(|_| chance(&mut rng, odds));
        let mut world = World::installed(sim.clone());
        world.set("SSM_PIN_ALLOW", &waivers.join(","));
        let keeps = chance(&mut rng, 75);
        world.set("SSM_PIN_KEEP", &keeps.to_string());
        let mood = match rng.u8(..100) {
            0..8 => Mood::Unlucky,
            8..45 => Mood::Smooth,
            _ => Mood::Wild,
        };
        let odds = pick(&mut rng, if mood == Mood::Smooth { &[0, 70] } else { &[0, 0, 0, 50] });
        let mut followed = NAMES.to_vec();
        followed.retain(|_| chance(&mut rng, odds));
        world.set("SSM_PIN_FOLLOW", &followed.join(","));

        let setup = format!("{mood:?}, waiving {waivers:?}, keeps={keeps}, following {followed:?}");
        let mut state = State {
            rng,
            mood,
            update_duration,
            waivers,
            keeps,
            followed,
            totals,
            ..State::default()
        };
        state.say(&sim, format!("{dialect:?}, {setup}"));
        state.furnish(&sim);
        for design in &state.stacks {
            let id = sim.stack(&design.stack).id;
            state.uuids.extend(id.rsplit('/').next().map(String::from));
            state.watches.push(Watch::default());
        }
        sim.drop_events();
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        sim.hook(move |sim, call, phase| shared.lock().unwrap().intercept(sim, call, phase));
        Self { sim, world, state, messages: Vec::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The owner works, and the function keeps up as well as the faults let it.
    async fn live(&mut self) {
        let mut rng = self.state().rng.fork();
        let is_rough = chance(&mut rng, 85);
        if !is_rough || chance(&mut rng, 85) {
            self.sweep().await;
            self.state().check_fingerprints(&self.sim);
        }
        if is_rough {
            let weather = Weather::rough(&mut rng);
            self.state().say(&self.sim, format!("{weather:?}"));
            self.state().weather = weather;
            self.state().was_rough = true;
        }
        for _ in 0..rng.u8(2..=6) {
            self.state().act(&self.sim);
            match rng.u8(..100) {
                0..4 => drop(self.invoke(self.sim.scheduled_event()).await),
                4..14 => drop(self.invoke(json!({"action": "repair"})).await),
                14..18 => self.overlap().await,
                _ => {}
            }
            let is_patient = self.state().mood != Mood::Wild && rng.bool();
            let pause = if is_patient { 120 } else { pick(&mut rng, &[0, 1, 20, 33, 45, 120]) };
            let pause = Duration::from_secs(pause);
            self.play(Instant::now() + pause).await;
            sleep(Duration::from_secs(1)).await;
        }
        // Or most repairs would still be queued when the faults stop.
        let pause = Duration::from_secs(pick(&mut rng, &[0, 100, 450, 450]));
        self.play(Instant::now() + pause).await;
        if rng.bool() {
            self.state().overwrite_after_repair(&self.sim);
            self.play(Instant::now() + pause).await;
        }
    }

    /// Faults stop. One sweep must put everything right, and the next find nothing to write.
    async fn calm_down(&mut self) {
        let (sim, stacks) = (self.sim.clone(), self.state().stacks.clone());
        let was_rough = self.state().was_rough;
        self.state().weather = Weather::default();
        self.state().say(&sim, "faults stop");
        (stacks.iter()).for_each(|design| sim.fail_updates(&design.stack, 0, ""));
        self.drain().await;
        sleep(LONGEST_LAG).await;
        let overwrites_break = sim.config().dialect.overwrite_breaks_pin;
        if overwrites_break {
            // Failed change sets are looked for daily, and send no event.
            sim.advance(Duration::from_secs(24 * 3600));
        }

        let count = |wanted: fn(&aws_sim::Update) -> bool| {
            let updates = stacks.iter().flat_map(|d| sim.stack(&d.stack).updates);
            updates.filter(wanted).count()
        };
        let (updates, failures) = (count(|_| true), count(|u| u.failure.is_some()));
        let may_have_waited = was_rough || overwrites_break || self.state().awaits_a_sweep;
        self.sweep().await;
        if !may_have_waited && count(|_| true) > updates {
            let fault = "no event was lost, yet a repair waited for the sweep";
            self.state().fail(&sim, fault.into());
        }
        if count(|u| u.failure.is_some()) > failures {
            // That the stack is now held is news.
            self.sweep().await;
        }

        let heard = self.world.reports.len();
        self.sweep_in_vain().await;
        if overwrites_break {
            // That hourly sweep has not repeated what the daily one found.
            self.invoke(json!({"action": "plan"})).await;
        }
        let mut state = self.state();
        for design in &stacks {
            let mut entries = self.world.reports[heard..].iter().flat_map(|r| &r.stacks);
            let entry = entries.find(|entry| entry.name == design.stack);
            state.check_verdict(&sim, design, entry);
        }
        if !was_rough {
            state.check_fingerprints(&sim);
        }
    }

    async fn sweep_in_vain(&mut self) {
        let (sim, since) = (self.sim.clone(), self.sim.now());
        sim.clear_calls();
        self.sweep().await;

        let mut state = self.state();
        let mut objects = sim.objects(BUCKET);
        // Every sweep ends by saying, in the same words, that it has covered the account.
        objects.retain(|key, object| object.modified >= since && key != "v1/scanned");
        let calls = ["UpdateStack", "Publish", "DeleteObjects"].into_iter();
        let calls = calls.filter(|call| sim.count(call) > 0).map(String::from);
        let mut writes: Vec<_> = calls.chain(objects.into_keys()).collect();
        let truths: Vec<_> = state.stacks.iter().map(|d| Truth::of(&sim, &state, d)).collect();
        let mut updates = truths.iter().flat_map(|truth| &truth.view.updates);
        if truths.iter().any(Truth::hides_a_broken_pin) && updates.all(|u| u.started_at < since) {
            let attempt = ["UpdateStack", "backups/", "v1/trials/"];
            let refused = writes.extract_if(.., |w| attempt.iter().any(|a| w.starts_with(a)));
            let what = "excused: a sweep repeats a refused update";
            state.totals.add(what, refused.count().min(1));
        }
        if !writes.is_empty() {
            state.fail(&sim, format!("the second sweep wrote: {writes:?}"));
        }
    }

    async fn sweep(&mut self) {
        self.state().say(&self.sim, "a sweep");
        self.invoke(self.sim.scheduled_event()).await;
        self.drain().await;
    }

    async fn drain(&mut self) {
        if !self.play(Instant::now() + Duration::from_secs(3600)).await {
            let fault = "the function is still at work after an hour";
            self.state().fail(&self.sim, fault.into());
        }
    }

    /// Delivers events and queued work until `end`. Returns early, with true, once all is quiet.
    async fn play(&mut self, end: Instant) -> bool {
        let queue = self.world.queue.clone().unwrap();
        loop {
            let events = self.state().due_events(&self.sim);
            let mut is_active = !events.is_empty();
            for event in events {
                // Lambda tries an event again, but not for ever.
                if !self.invoke(event.clone()).await && self.state().rng.bool() {
                    self.state().late.push(event);
                }
            }
            if let Some(batch) = queue.next_batch() {
                is_active = true;
                self.messages.push(batch.event.to_string());
                match self.invoke(batch.event.clone()).await {
                    true => queue.finish(batch, BatchOutcome::Success),
                    false => queue.finish(batch, BatchOutcome::Failure),
                }
            }
            let left = end.saturating_duration_since(Instant::now());
            let step = (is_active || self.sim.is_busy()).then_some(Duration::from_secs(1));
            match step.into_iter().chain(queue.next_due()).min() {
                None => return true,
                Some(_) if left.is_zero() => return false,
                Some(pause) => sleep(pause.min(left).max(Duration::from_millis(1))).await,
            }
        }
    }

    /// False if the invocation failed or crashed.
    async fn invoke(&mut self, event: Value) -> bool {
        let crash = self.state().crash.clone();
        self.state().watches.iter_mut().for_each(|watch| watch.live_reads.clear());
        let result = tokio::select! {
            biased;
            () = crash.notified() => None,
            result = self.world.invoke(event) => Some(result),
        };
        match &result {
            Some(Ok(report)) => self.state().read_report(&self.sim, report),
            Some(Err(error)) => self.state().say(&self.sim, format!("it fails: {error}")),
            None => {
                self.state().is_dead = false;
                self.world.restart();
            }
        }
        matches!(result, Some(Ok(_)))
    }

    /// Two execution environments repair the account at once, with no other fault.
    async fn overlap(&mut self) {
        let weather = std::mem::take(&mut self.state().weather);
        self.state().totals.note("overlapping invocations");
        let (rival, payload) = (self.world.handler(), json!({"action": "repair"}));
        self.world.restart();
        let (report, _) =
            tokio::join!(rival.handle(payload.clone(), TIMEOUT), self.invoke(payload));
        self.world.reports.extend(report);
        self.state().weather = weather;
    }
}
