//! Confirming a repair at the prompt, on a terminal.

use aws_sim::Deploy;

use super::rig::Rig;
use crate::support::templates::{APP, KEY};

const OTHER: &str = "/app2/other";

#[tokio::test]
async fn yes_makes_the_repair_that_was_shown() {
    for yes in ["y", "YES"] {
        let rig = Rig::broken().await;
        let prompt = rig.prompt("repair app2").await;
        assert!(prompt.screen.contains("ChangeClientPassword"), "{}", prompt.screen);
        let question = "Update app2 in account 111122223333, us-east-1?";
        assert!(prompt.screen.contains(question), "{}", prompt.screen);
        assert_eq!(rig.sim.count("UpdateStack"), 0);

        prompt.answer(yes).await.exits(0);
        assert_eq!(rig.sim.blocked("app2"), None);
        assert_eq!(rig.sim.harm(), []);
    }
}

#[tokio::test]
async fn any_other_answer_updates_nothing() {
    for no in ["n", "", "yesterday"] {
        let rig = Rig::broken().await;
        rig.prompt("repair app2").await.answer(no).await.exits(2);
        assert_eq!(rig.sim.count("UpdateStack"), 0);
    }
}

#[tokio::test]
async fn yes_does_not_cover_a_resource_that_joined_the_plan_afterwards() {
    let second = APP.replace("Resources:\n", "").replace("ChangeClientPassword", "Late");
    assert_growth_is_refused(&second.replace(KEY, OTHER)).await;
}

#[tokio::test]
async fn yes_does_not_cover_an_output_that_joined_the_plan_afterwards() {
    assert_growth_is_refused("Outputs:\n  Late: {Value: '{{resolve:ssm:/app2/other}}'}\n").await;
}

/// `more` adds something named `Late`, which reads [`OTHER`], to the template.
async fn assert_growth_is_refused(more: &str) {
    let rig = Rig::new().await;
    rig.sim.put(KEY, "secret-old");
    rig.sim.put(OTHER, "secret-old");
    rig.sim.deploy(Deploy::new("app2", format!("{APP}{more}"))).unwrap();
    rig.sim.recreate(KEY, "secret-new");

    let prompt = rig.prompt("repair app2").await;
    assert!(!prompt.screen.contains("Late"), "{}", prompt.screen);
    rig.sim.recreate(OTHER, "secret-new");
    let done = prompt.answer("y").await.exits(1);
    assert!(done.stdout.contains("confirmed"), "{}", done.stdout);
    assert_eq!(rig.sim.count("UpdateStack"), 0);

    let prompt = rig.prompt("repair app2").await;
    assert!(prompt.screen.contains("Late"), "{}", prompt.screen);
    prompt.answer("y").await.exits(0);
    assert_eq!(rig.sim.blocked("app2"), None);
}
