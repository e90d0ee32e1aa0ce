//! Reads of Parameter Store that show different moments: too rare for a few hundred seeds.

use std::time::Duration;

use aws_sim::{Deploy, Fault, Sim};
use serde_json::json;
use ssm_pin::model::Code;

use crate::support::World;
use crate::support::templates::{APP, KEY, ROLE};

const LAG: Duration = Duration::from_secs(60);

/// The pins that a plan would move, when only the reads of `lookup` lag.
async fn moves_while_lagging(sim: Sim, lookup: String) -> Vec<String> {
    sim.hook(move |sim, call, _| {
        let lags = call.params["Names"] == json!([lookup]);
        sim.lag_reads(LAG, if lags { 1.0 } else { 0.0 });
        Fault::Pass
    });
    let report = World::bare(sim).invoke(json!({"action": "plan"})).await;
    let pins = report.unwrap().stacks.into_iter().flat_map(|e| e.pins);
    let moving = pins.filter(|pin| pin.to.is_some());
    moving.map(|pin| pin.to_string()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_sound_pin_stays_when_the_read_of_its_version_lags() {
    for had_an_earlier_life in [false, true] {
        let sim = Sim::new();
        if had_an_earlier_life {
            sim.put(KEY, "old");
        }
        sim.advance(LAG * 2);
        sim.recreate(KEY, "deployed");
        sim.deploy(Deploy::new("app", APP)).unwrap();
        sim.put(KEY, "not deployed yet");
        assert_eq!(moves_while_lagging(sim, format!("{KEY}:1")).await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn our_pin_does_not_follow_a_lagging_read_back_to_the_deleted_parameter() {
    let sim = Sim::new();
    sim.put(KEY, "old");
    sim.put(KEY, "old again");
    sim.deploy(Deploy::new("app", APP)).unwrap();
    sim.advance(LAG * 2);
    sim.recreate(KEY, "new");
    let mut world = World::bare(sim.clone());
    world.invoke(json!({"action": "repair"})).await.unwrap();
    assert_eq!(sim.blocked("app"), None);
    assert_eq!(moves_while_lagging(sim, KEY.into()).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_lags_behind_a_new_copy_does_not_let_the_kept_out_value_in() {
    let mut world = World::installed(Sim::new());
    world.sim.put(KEY, "deployed");
    world.sim.deploy(Deploy::new("app", APP)).unwrap();
    world.start().await;
    world.sim.edit_resource("app", "ChangeClientPassword", "Timeout", 60);
    world.sim.recreate(KEY, "kept out");
    world.sim.advance(LAG * 2);
    world.invoke(json!({"action": "repair"})).await.unwrap();
    assert!(world.sim.stack("app").processed.contains("kept-by-ssm-pin"));

    world.sim.revert_resource("app", "ChangeClientPassword");
    world.sim.lag_reads(LAG / 2, 1.0);
    let report = world.invoke(json!({"action": "repair"})).await.unwrap();
    assert_eq!(Vec::from_iter(report.stacks[0].reasons.iter().map(|it| it.code)), [Code::Settling]);
    assert_eq!(world.sim.stack("app").client_updates().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_parameters_version_is_not_taken_to_show_that_a_value_is_unchanged() {
    let built = "  Topic:
    Type: AWS::SNS::Topic
    Properties: {DisplayName: !Sub '{{resolve:ssm:/name/${AWS::Partition}}}'}
";
    let (sim, name) = (Sim::new(), "/name/aws");
    sim.put(KEY, "same");
    sim.put(name, "new");
    sim.put(name, "deployed");
    sim.deploy(Deploy::new("app", format!("{APP}{built}")).role(ROLE)).unwrap();
    sim.advance(LAG * 2);
    sim.recreate(KEY, "same");
    sim.recreate(name, "new");
    sim.put(name, "new");
    // Version 1 of either life has the latest value, but only the old one's predates the deploy.
    let first = json!([format!("{name}:1")]);
    sim.hook(move |sim, call, _| {
        sim.lag_reads(LAG, if call.params["Names"] == first { 1.0 } else { 0.0 });
        Fault::Pass
    });
    drop(World::bare(sim.clone()).invoke(json!({"action": "repair"})).await);
    assert!(sim.count("GetResource") > 0, "no repair was planned");
    assert_eq!(sim.count("UpdateStack"), 0);
}
