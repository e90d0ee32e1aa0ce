//! The main job, as the demo tells it.

use aws_sim::{Deploy, Sim};
use ssm_pin::model::{Code, Outcome};

use crate::support::World;
use crate::support::templates::{
    APP, REPORTS, deploy_all, deploy_both, recreate_all, recreate_both,
};

#[tokio::test(start_paused = true)]
async fn a_recreated_parameter_no_longer_blocks_the_deploy() {
    for install in [World::bare, World::installed] {
        let sim = Sim::new();
        let mut world = install(sim.clone());
        deploy_both(&sim);
        let before = sim.stack("app2").processed;
        world.start().await;

        recreate_both(&sim);
        let refusal = sim.deploy(Deploy::new("app2", APP)).unwrap_err();
        assert!(refusal.contains("last modified date does not match"));
        world.run().await;

        let after = before.replace(":1:1638185826080", ":2:1660915285249");
        assert_eq!(sim.stack("app2").processed, after);
        assert_eq!(sim.stack("app2").client_updates().len(), 1);
        assert_eq!(world.entries("app2").pop().unwrap().outcome, Outcome::Repaired);
        sim.deploy(Deploy::new("app2", APP.replace("app2.zip", "next.zip"))).unwrap();

        let held = world.entries("orders").pop().unwrap();
        let codes: Vec<_> = held.reasons.iter().map(|hold| hold.code).collect();
        assert_eq!(codes, [Code::Replacement, Code::Stateful]);
        assert!(sim.stack("orders").client_updates().is_empty());
        assert_eq!(sim.harm(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_cannot_go_out_unasked_waits_for_the_owners_deploy() {
    let sim = Sim::new();
    let mut world = World::installed(sim.clone());
    let schedule = || sim.stack("reports").property("Nightly", "ScheduleExpression").unwrap();
    deploy_all(&sim);
    world.start().await;
    recreate_all(&sim);
    sim.deploy(Deploy::new("reports", REPORTS)).unwrap_err();
    world.run().await;

    let outcome = |stack| world.entries(stack).pop().unwrap().outcome;
    let expected = [Outcome::Repaired, Outcome::Repaired, Outcome::Held];
    assert_eq!(["app2", "reports", "orders"].map(outcome), expected);
    assert_eq!(schedule(), "rate(1 day)");
    sim.deploy(Deploy::new("reports", REPORTS)).unwrap();
    assert_eq!(schedule(), "rate(1 hour)");
    assert_eq!(sim.harm(), []);
}
