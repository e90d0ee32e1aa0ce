//! `status`.

use aws_sim::{AwsError, Deploy, Fault};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::support::templates::{KEY, ORDERS, ROLE, TABLE_NAME, deploy_both, recreate_both};
use crate::support::{BUCKET, World};

const COPY: &str = "/kept-by-ssm-pin/1-1646211600000/orders/table-name";

/// The function has repaired `app2`, and holds `orders`.
async fn served(stack: &str) -> (Rig, World) {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    let mut function = rig.install(stack).await;
    recreate_both(&rig.sim);
    function.invoke(json!({"action": "repair"})).await.unwrap();
    (rig, function)
}

async fn unused_copies(rig: &Rig) -> Value {
    rig.run("status --json").await.json()["unused_copies"].clone()
}

#[tokio::test]
async fn it_shows_the_installation_what_was_repaired_and_what_is_blocked() {
    let (rig, _) = served("ssm-pin").await;
    let done = rig.run("status").await.exits(2).says(&[
        "ssm-pin 9.8.7 is installed in us-east-1, in repair mode.",
        "Last sweep: 2026-",
        "app2: repaired",
        "~ ChangeClientPassword  Environment.Variables.SENDGRID_API_KEY",
        "orders: 1 stale pin, held",
        "Stacks: 1 held, 2 healthy.",
    ]);
    assert!(done.stderr.is_empty() && !done.stdout.contains("secret"), "{}", done.stderr);

    let status = rig.run("status --json").await.exits(2).json();
    assert_eq!((&status["format_version"], &status["installed"]), (&json!(1), &json!(true)));
    assert_eq!(status["installation"]["paused"], false);
    assert_eq!(status["repairs"][0]["changes"][0]["resource"], "ChangeClientPassword");
    assert_eq!(status["stacks"][0]["name"], "orders");
}

#[tokio::test]
async fn with_nothing_installed_it_says_so() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.snapshot("status_bare", "status").await.exits(0);
    rig.snapshot("status_bare_json", "status --json").await.exits(0);
}

#[tokio::test]
async fn it_says_when_the_installation_is_paused() {
    let rig = Rig::new().await;
    rig.install("ssm-pin").await;
    let paused = Deploy::new("ssm-pin", rig.sim.stack("ssm-pin").original).direct();
    rig.sim.deploy(paused.parameter("Paused", "true").parameter("Mode", "report")).unwrap();
    rig.run("status").await.exits(0).says(&["in report mode", "It is paused", "No recent repairs"]);
}

#[tokio::test]
async fn it_finds_a_stack_sets_member() {
    let (rig, _) = served("StackSet-ssm-pin-0a1b2c3d-0000-4000-8000-0123456789ab").await;
    rig.run("status").await.says(&["9.8.7 is installed", "app2: repaired"]);
}

#[tokio::test]
async fn a_bucket_is_enough_for_the_sweep_and_the_repairs() {
    let (rig, _) = served("tools").await;
    let command = format!("status --bucket {BUCKET}");
    rig.run(&command).await.exits(2).says(&["mode unknown", "Last sweep", "app2: repaired"]);
}

#[tokio::test]
async fn a_log_that_may_not_be_read_is_not_taken_for_an_empty_one() {
    let (rig, _) = served("ssm-pin").await;
    rig.deny("ListObjects");
    let done = rig.run("status").await.exits(2).says(&["recent repairs are not known"]);
    assert!(!done.stdout.contains("No recent") && !done.stdout.contains("No sweep"));
}

#[tokio::test]
async fn a_repair_from_the_command_line_is_announced_and_listed_in_full() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    let mut function = rig.install("ssm-pin").await;
    rig.sim.recreate(KEY, "secret-new");
    rig.sim.drop_events();
    rig.run("repair app2 --yes").await.exits(0);
    function.run().await;

    let notices = rig.sim.notifications();
    assert_eq!(notices.len(), 1);
    for part in ["was repaired", KEY, "value changed", "Variables.SENDGRID_API_KEY", "s3://"] {
        assert!(notices[0].message.contains(part), "{}", notices[0].message);
    }
    rig.run("status").await.exits(0).says(&["app2: repaired", "Variables.SENDGRID_API_KEY"]);
}

/// `orders` was kept, and its owner has deployed since.
async fn with_an_unused_copy() -> Rig {
    let rig = Rig::broken().await;
    rig.install("ssm-pin").await;
    rig.run("repair orders --keep --yes").await.exits(0);
    assert_eq!(unused_copies(&rig).await, json!([]));
    rig.sim.put(TABLE_NAME, "secret-orders");
    rig.sim.deploy(Deploy::new("orders", ORDERS).role(ROLE)).unwrap();
    rig
}

#[tokio::test]
async fn a_copy_is_listed_once_no_stack_uses_it() {
    let rig = with_an_unused_copy().await;
    assert_eq!(unused_copies(&rig).await, json!([COPY]));
    rig.run("status").await.says(&["Copies that no stack uses", COPY]);
}

#[tokio::test]
async fn no_copy_is_listed_while_a_stack_cannot_be_read() {
    let rig = with_an_unused_copy().await;
    rig.sim.hook(|_, call, _| match call.action.as_str() {
        "GetTemplate" => Fault::Error(AwsError::access_denied("No")),
        _ => Fault::Pass,
    });
    assert_eq!(unused_copies(&rig).await, Value::Null);
    rig.run("status").await.exits(1).says(&["unused copies are not listed: orders"]);
}

#[tokio::test]
async fn no_copy_is_listed_while_a_stack_could_roll_back_to_it() {
    let rig = with_an_unused_copy().await;
    for status in ["UPDATE_IN_PROGRESS", "UPDATE_FAILED", "UPDATE_ROLLBACK_FAILED"] {
        rig.sim.force_status("orders", status);
        assert_eq!(unused_copies(&rig).await, Value::Null, "{status}");
    }
}
