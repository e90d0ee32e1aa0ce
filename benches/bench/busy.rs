//! How long a repair takes in a busy account: default settings, the quiet period included, in
//! simulated time.

use std::time::Duration;

use aws_sim::{AwsError, Deploy, Fault, Phase, Sim};
use tokio::time::sleep;

use crate::inputs;
use crate::support::World;
use crate::support::busy::until_updated;
use crate::support::templates::{APP, KEY};
use crate::{heading, row};

const LATENCY: Duration = Duration::from_millis(75);
const SHARED: &str = "/shared/build";
const MINUTE: Duration = Duration::from_secs(60);

pub async fn run() {
    heading("In a busy account", &["Work", "Result"]);
    for follow in ["", SHARED] {
        let kind = if follow.is_empty() { "not followed" } else { "followed" };
        let once = beside_overwrites(200, follow, 100 * MINUTE).await;
        row(&[
            format!("A repair, while a parameter with 200 dependents is overwritten, {kind}"),
            once,
        ]);
        let often = beside_overwrites(100, follow, MINUTE).await;
        row(&[format!("The same, with 100 dependents overwritten every minute, {kind}"), often]);
    }
    row(&["A repair, during the first scan of 1,000 stacks", &beside_a_scan().await]);
    row(&["Eight stacks with 4,000 events each", &long_event_logs().await]);
    for count in [60, 200] {
        row(&[format!("One stack with {count} exports that change"), many_exports(count).await]);
    }
    row(&["A stack that also pins a parameter overwritten every 20 s", &heartbeat().await]);
    row(&["An event for an unused parameter, while one stack cannot be read", &unreadable().await]);
    row(&["A rollout to 400 functions of one stack, each read first", &many_functions().await]);
    row(&["200 dependents, all kept", &fan_out("CHANGE_ME", Sim::recreate).await]);
    row(&["200 dependents, all following", &fan_out("new", Sim::put).await]);
}

/// An installation that has seen `app0` repaired once, and so no longer starts slowly.
async fn install(sim: &Sim, follow: &str) -> World {
    let mut world = World::installed(sim.clone());
    world.set("SSM_PIN_FOLLOW", follow);
    world.start().await;
    sim.recreate(KEY, "proven");
    world.run().await;
    // The day in which a recreated parameter's overwrites count as corrections.
    sleep(25 * 60 * MINUTE).await;
    sim.set_latency(LATENCY);
    sim.enforce_rate_limits(true);
    world
}

fn seconds(time: Option<Duration>) -> String {
    time.map_or("never".into(), |time| format!("{:.0} s", time.as_secs_f64()))
}

async fn repair(sim: &Sim, stack: &str) -> Option<Duration> {
    sim.recreate(KEY, "new");
    until_updated(sim, stack).await
}

async fn overwrite_every(sim: &Sim, interval: Duration) {
    loop {
        sim.put(SHARED, &format!("build-{}", sim.now()));
        sleep(interval).await;
    }
}

/// The worst of several moments for the recreate.
async fn beside_overwrites(dependents: usize, follow: &str, interval: Duration) -> String {
    let mut worst = Duration::ZERO;
    for delay in [0, 1, 14, 27, 41, 55, 80, 125] {
        let sim = inputs::estate(1, 0);
        sim.put(SHARED, "first");
        for n in 0..dependents {
            sim.deploy(Deploy::new(&format!("service{n}"), APP.replace(KEY, SHARED))).unwrap();
        }
        let owner = async {
            sleep(Duration::from_secs(delay)).await;
            repair(&sim, "app0").await
        };
        let mut world = install(&sim, follow).await;
        tokio::select! {
            () = overwrite_every(&sim, interval) => {}
            time = world.alongside(owner) => worst = worst.max(time.expect("it should be repaired")),
        }
    }
    seconds(Some(worst))
}

async fn beside_a_scan() -> String {
    let sim = inputs::estate(1, 0);
    let mut world = install(&sim, "").await;
    for n in 0..1000 {
        sim.deploy(Deploy::new(&format!("new{n}"), "Resources: {T: {Type: 'AWS::SNS::Topic'}}"))
            .unwrap();
    }
    sim.drop_events();
    world.invoke(sim.scheduled_event()).await.unwrap();
    let owner = async {
        sleep(Duration::from_secs(20)).await;
        repair(&sim, "app0").await
    };
    seconds(world.alongside(owner).await)
}

/// From the recreate until the last of `stacks` is updated.
async fn until_all_updated(
    sim: &Sim,
    stacks: &[String],
    follow: &str,
    write: impl FnOnce(),
) -> String {
    let mut world = install(sim, follow).await;
    let times = world.alongside(async {
        write();
        futures::future::join_all(stacks.iter().map(|stack| until_updated(sim, stack))).await
    });
    let times: Option<Vec<_>> = times.await.into_iter().collect();
    seconds(times.and_then(|times| times.into_iter().max()))
}

fn apps(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("app{n}")).collect()
}

async fn long_event_logs() -> String {
    let (sim, stacks) = (inputs::estate(8, 0), apps(8));
    stacks.iter().for_each(|stack| sim.add_resource_events(stack, 4000));
    until_all_updated(&sim, &stacks, "", || drop(sim.recreate(KEY, "new"))).await
}

async fn many_exports(count: usize) -> String {
    let (sim, mut template) = (inputs::account(), format!("{APP}Outputs:\n"));
    for n in 0..count {
        template +=
            &format!("  O{n}: {{Value: '{{{{resolve:ssm:{KEY}}}}}', Export: {{Name: e{n}}}}}\n");
    }
    sim.deploy(Deploy::new("app0", template)).unwrap();
    until_all_updated(&sim, &apps(1), "", || drop(sim.recreate(KEY, "new"))).await
}

async fn many_functions() -> String {
    let (sim, function) = (inputs::account(), APP.trim_start_matches("Resources:\n"));
    let functions = (0..400).map(|n| function.replace("ChangeClientPassword", &format!("F{n}")));
    sim.deploy(Deploy::new("app0", format!("Resources:\n{}", String::from_iter(functions))))
        .unwrap();
    until_all_updated(&sim, &apps(1), "", || drop(sim.recreate(KEY, "new"))).await
}

async fn fan_out<T>(value: &str, write: impl Fn(&Sim, &str, &str) -> T) -> String {
    let sim = inputs::estate(200, 0);
    until_all_updated(&sim, &apps(200), KEY, || drop(write(&sim, KEY, value))).await
}

async fn heartbeat() -> String {
    let sim = inputs::account();
    sim.put(SHARED, "first");
    let template = format!("{APP}          BEAT: '{{{{resolve:ssm:{SHARED}}}}}'\n");
    sim.deploy(Deploy::new("app0", template)).unwrap();
    let mut world = install(&sim, "").await;
    tokio::select! {
        () = overwrite_every(&sim, Duration::from_secs(20)) => unreachable!(),
        time = world.alongside(repair(&sim, "app0")) => seconds(time),
    }
}

async fn unreadable() -> String {
    let sim = inputs::estate(1, 200);
    sim.hook(|_, call, phase| {
        let is_secret = call.action == "GetTemplate" && call.params.to_string().contains("/team5/");
        if is_secret && phase == Phase::Before {
            return Fault::Error(AwsError::access_denied("not this one"));
        }
        Fault::Pass
    });
    let mut world = install(&sim, "").await;
    sim.clear_calls();
    sim.put("/unused", "value");
    world.run().await;
    format!("{} calls", sim.calls().len())
}
