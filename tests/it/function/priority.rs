//! The order of work in a busy account, and work that one slice is too short for.

use std::time::Duration;

use aws_sim::{Config, Deploy};
use serde_json::json;

use super::account::{APP, Account, KEY, NEW, OLD, app};
use crate::support::TIMEOUT;
use crate::support::busy::until_updated;

const SHARED: &str = "/shared";

/// `app`, and so many stacks that follow [`SHARED`]. One rollout has succeeded.
async fn following(services: usize) -> Account {
    let account = Account::with(Config::default(), &[("Follow", SHARED)]);
    account.sim.put(SHARED, OLD);
    let service = |n| Deploy::new(&format!("service{n}"), APP.replace(KEY, SHARED));
    let mut account = account.serving((0..services).map(service).chain([app("app")])).await;
    account.recreate("secret-proven").await;
    account
}

#[tokio::test(start_paused = true)]
async fn a_blocked_stack_passes_the_rollouts_that_are_ahead_of_it_in_the_queue() {
    let mut account = following(70).await;
    let sim = account.sim.clone();
    let rolled_out = || {
        let services = sim.stack_names().into_iter().filter(|name| name != "app");
        services.filter(|name| !sim.stack(name).client_updates().is_empty()).count()
    };
    sim.put(SHARED, NEW);
    let owner = async {
        tokio::time::sleep(Duration::from_secs(10)).await;
        sim.recreate(KEY, NEW);
        until_updated(&sim, "app").await.unwrap();
        rolled_out()
    };
    let ahead = account.alongside(owner).await;
    assert!((1..35).contains(&ahead), "{ahead} rollouts went first");
}

#[tokio::test(start_paused = true)]
async fn an_overwrite_that_nobody_follows_takes_no_call_to_cloudformation() {
    let mut account = following(20).await;
    account.set("SSM_PIN_FOLLOW", "");
    tokio::time::sleep(super::account::DAY).await;
    account.sim.clear_calls();
    account.sim.put(SHARED, NEW);
    account.run().await;
    assert_eq!(account.sim.counts().get("DescribeStacks"), None);
    assert!(account.sim.counts().contains_key("GetParameters"));
}

#[tokio::test(start_paused = true)]
async fn a_stack_with_more_exports_than_a_slice_has_calls_for_is_repaired() {
    let mut template = format!("{APP}Outputs:\n");
    for n in 0..130 {
        template +=
            &format!("  O{n}: {{Value: '{{{{resolve:ssm:{KEY}}}}}', Export: {{Name: e{n}}}}}\n");
    }
    let mut account = Account::new().serving([Deploy::new("app", template)]).await;
    account.recreate(NEW).await;
    account.assert_repaired("app");
    assert!(account.sim.counts()["ListImports"] < 140, "it started again");
}

#[tokio::test(start_paused = true)]
async fn a_parameter_that_is_overwritten_all_day_does_not_hold_another_pins_repair() {
    let account = Account::new();
    let sim = account.sim.clone();
    sim.put(SHARED, OLD);
    let template = format!("{APP}          BEAT: '{{{{resolve:ssm:{SHARED}}}}}'\n");
    let mut account = account.serving([Deploy::new("app", template)]).await;
    sim.recreate(KEY, NEW);
    let heartbeat = async {
        for beat in 0..6 {
            sim.put(SHARED, &format!("secret-{beat}"));
            tokio::time::sleep(Duration::from_secs(20)).await;
        }
    };
    account.alongside(heartbeat).await;
    assert_eq!(account.value("app"), NEW);
    assert_eq!(sim.stack("app").property("Fn", "Environment.Variables.BEAT").unwrap(), OLD);
}

#[tokio::test(start_paused = true)]
async fn one_process_does_not_plan_the_same_repair_twice_at_once() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.set_latency(Duration::from_millis(20));
    account.recreate_unheard(NEW);
    let handler = account.handler();
    let repair = || handler.handle(json!({"action": "repair", "stacks": ["app"]}), TIMEOUT);
    let reports = <[_; 2]>::from(tokio::join!(repair(), repair()));
    account.reports.extend(reports.map(Result::unwrap));
    assert_eq!((account.updates("app"), account.sim.count("GetStackPolicy")), (1, 1));
}
