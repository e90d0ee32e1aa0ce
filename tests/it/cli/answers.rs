//! Healthy means deployable, and naming a stack means that stack.

use aws_sim::Deploy;

use super::rig::Rig;
use crate::support::templates::{APP, KEY, deploy_both};

#[tokio::test]
async fn a_named_stack_whose_state_blocks_deploys_is_held() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.sim.force_status("app2", "UPDATE_ROLLBACK_FAILED");
    rig.snapshot("plan_stuck", "plan app2").await.exits(2);
    rig.run("repair app2 --yes").await.exits(2);
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}

#[tokio::test]
async fn a_missing_input_fails_a_plan_but_not_a_repair() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.sim.put("/ami", "ami-1");
    let typed = "Parameters: {Ami: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /ami}}";
    rig.sim.deploy(Deploy::new("bastion", format!("{typed}\n{APP}"))).unwrap();
    rig.sim.delete("/ami");
    rig.snapshot("plan_input_missing", "plan").await.exits(2);
    rig.run("status").await.exits(2);
    for command in ["repair bastion --yes", "repair bastion"] {
        let done = rig.run(command).await.exits(0).says(&["[input-missing]"]);
        assert!(!done.stdout.contains("healthy"), "{}", done.stdout);
    }
}

#[tokio::test]
async fn naming_a_root_names_its_descendants() {
    let rig = Rig::new().await;
    let parent = "Resources: {Child: {Type: 'AWS::CloudFormation::Stack', \
                  Properties: {TemplateURL: 'https://artifacts.s3.amazonaws.com/child.yaml'}}}";
    deploy_both(&rig.sim);
    rig.sim.deploy(Deploy::new("root", parent)).unwrap();
    rig.sim.deploy(Deploy::new("mid", parent).nested_in("root", "Child")).unwrap();
    rig.sim.deploy(Deploy::new("leaf", APP).nested_in("mid", "Child")).unwrap();
    rig.sim.recreate(KEY, "secret-new");

    rig.run("plan root").await.exits(2).says(&["leaf: 1 stale pin"]);
    rig.run("repair root --yes").await.exits(0);
    assert_eq!(rig.sim.blocked("leaf"), None);
    assert_eq!(rig.sim.count("UpdateStack"), 1);
}

#[tokio::test]
async fn if_exists_passes_over_an_absent_stack_and_takes_no_other_instead() {
    let rig = Rig::broken().await;
    for command in ["plan", "repair", "repair --yes"] {
        let done = rig.run(&format!("{command} new --if-exists --json")).await.exits(0);
        assert_eq!(done.says(&["no stack new yet"]).json()["stacks"], serde_json::json!([]));
    }
    rig.run("repair --if-exists --yes").await.exits(1);
    assert_eq!(rig.sim.count("UpdateStack"), 0);

    rig.run("repair new app2 --if-exists --yes").await.exits(0);
    assert_eq!(rig.sim.blocked("app2"), None);
}

#[tokio::test]
async fn if_exists_does_not_pass_over_a_stack_that_may_not_be_seen() {
    let rig = Rig::broken().await;
    rig.deny("DescribeStacks");
    rig.run("repair app2 --if-exists --yes").await.fails_saying("Access Denied");
}
