//! `plan`, `repair` and `template`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use aws_sim::Deploy;

use super::rig::{FOR_EVER, Rig, finish, interrupt, suggested};
use crate::support::templates::{APP, KEY, TABLE_NAME, deploy_both};
use crate::support::{BUCKET, World};

#[tokio::test]
async fn plan_shows_what_is_stale_and_changes_nothing() {
    let rig = Rig::broken().await;
    rig.snapshot("plan", "plan").await.exits(2);
    rig.snapshot("plan_json", "plan --json").await.exits(2);
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}

#[tokio::test]
async fn a_healthy_account_exits_0_and_needs_no_confirmation() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    for command in ["plan", "repair", "repair app2 --yes"] {
        assert_eq!(rig.run(command).await.exits(0).stderr, "");
    }
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}

#[tokio::test]
async fn repair_unblocks_what_it_can_and_holds_the_rest() {
    let rig = Rig::broken().await;
    rig.snapshot("repair", "repair --yes").await.exits(2);
    assert_eq!(rig.sim.blocked("app2"), None);
    assert!(rig.sim.stack("orders").client_updates().is_empty());
    assert_eq!(rig.sim.harm(), []);
}

#[tokio::test]
async fn with_no_terminal_and_no_yes_nothing_is_updated() {
    let rig = Rig::broken().await;
    let done = rig.snapshot("repair_unconfirmed", "repair app2").await;
    done.exits(1);
    let done = rig.run("repair app2 --json").await.exits(1);
    assert_eq!(done.json()["stacks"][0]["outcome"], "repairable");
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}

#[tokio::test]
async fn the_suggested_command_goes_ahead() {
    let rig = Rig::broken().await;
    let held = rig.run("repair orders --yes --json").await.exits(2).json();
    let command = suggested(&held["stacks"][0]["command"]);
    rig.run(&format!("{command} --yes")).await.exits(0);
    assert_eq!(rig.sim.blocked("orders"), None);
}

#[tokio::test]
async fn a_parameter_narrows_the_repair_to_its_dependents() {
    let rig = Rig::broken().await;
    let command = format!("repair --parameter {KEY} --yes --json");
    rig.snapshot("repair_json", &command).await.exits(0);
}

#[tokio::test]
async fn a_repair_that_fails_exits_1_and_points_to_the_reason() {
    let rig = Rig::broken().await;
    rig.sim.fail_updates("app2", 1, "It choked on secret-new");
    let failed = rig.snapshot("repair_failed", "repair app2 --yes").await;
    assert!(!failed.exits(1).stdout.contains("secret-new"));
    let explained = rig.run("explain app2").await.exits(0);
    assert!(explained.stdout.contains("It choked on secret-new"));
}

#[tokio::test]
async fn an_absent_stack_is_an_error_that_does_not_stop_the_others() {
    let rig = Rig::broken().await;
    let done = rig.run("repair absent app2 --yes").await.exits(1);
    assert!(done.stderr.contains("there is no stack absent"));
    assert_eq!(rig.sim.blocked("app2"), None);
}

#[tokio::test]
async fn with_no_bucket_the_templates_are_saved_privately_first() {
    let rig = Rig::broken().await;
    let before = rig.sim.stack("app2");
    let report = rig.run("repair app2 --yes --json").await.exits(0).json();
    let folder = Path::new(report["stacks"][0]["backup"].as_str().unwrap());
    assert!(folder.starts_with(rig.path(".local/state/ssm-pin")));
    let saved = |file| fs::read_to_string(folder.join(file)).unwrap();
    assert_eq!(saved("original.template"), before.original);
    assert_eq!(saved("processed.template"), before.processed);
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o77, 0);
}

#[tokio::test]
async fn the_installed_stacks_fingerprints_clear_a_same_value_repair() {
    let rig = Rig::new().await;
    let sim = &rig.sim;
    deploy_both(sim);
    sim.create_bucket(BUCKET);
    let mut function = World::bare(sim.clone());
    function.set("SSM_PIN_BUCKET", BUCKET);
    function.set("SSM_PIN_API_SHARE", "1000");
    function.invoke(sim.scheduled_event()).await.unwrap();
    sim.recreate(TABLE_NAME, "secret-orders");
    // Or the table itself would show that its name is the same.
    rig.deny("GetResource");
    rig.run("repair orders --yes").await.exits(2);

    let installed = format!(
        "Resources: {{Handle: {{Type: 'AWS::CloudFormation::WaitConditionHandle'}}}}\n\
         Outputs: {{Bucket: {{Value: {BUCKET}}}}}"
    );
    sim.deploy(Deploy::new("ssm-pin", installed)).unwrap();
    let report = rig.run("repair orders --yes --json").await.exits(0).json();
    let entry = &report["stacks"][0];
    assert_eq!(entry["pins"][0]["value"], "unchanged");
    let backup = entry["backup"].as_str().unwrap();
    let folder = backup.strip_prefix(&format!("s3://{BUCKET}/")).unwrap();
    let original = sim.object(BUCKET, &format!("{folder}original.template"));
    assert!(original.is_some() && !rig.path(".local").exists());
    assert_eq!(sim.stack("orders").client_updates()[0].changes, []);
}

#[tokio::test]
async fn repair_waits_out_someone_elses_operation() {
    let rig = Rig::broken().await;
    rig.sim.force_status("app2", "UPDATE_IN_PROGRESS");
    let child = rig.start("repair app2 --yes");
    // The bucket's discovery, the first look, and two polls.
    rig.until(|sim| sim.count("DescribeStacks") >= 4).await;
    assert_eq!(rig.sim.count("UpdateStack"), 0);
    rig.sim.force_status("app2", "UPDATE_ROLLBACK_COMPLETE");
    finish(child).await.exits(0);
    assert_eq!(rig.sim.blocked("app2"), None);
}

#[tokio::test]
async fn ctrl_c_says_what_is_still_running_and_the_same_command_resumes() {
    let rig = Rig::broken().await;
    rig.sim.set_update_duration(FOR_EVER);
    let child = rig.start("repair app2 --yes");
    rig.until(|sim| sim.is_busy()).await;
    interrupt(&child).await;
    finish(child).await.fails_saying("still updating app2");

    rig.sim.clear_calls();
    let child = rig.start("repair app2 --yes");
    rig.until(|sim| sim.count("DescribeStacks") >= 3).await;
    rig.sim.finish_operations();
    assert!(finish(child).await.exits(0).stdout.contains("repaired"));
    assert_eq!(rig.sim.stack("app2").client_updates().len(), 1);
}

#[tokio::test]
async fn template_prints_a_file_that_cures_the_stack() {
    let rig = Rig::broken().await;
    let printed = rig.snapshot("template", "template app2").await.exits(0);
    rig.snapshot("template_json", "template app2 --json").await;
    let written = rig.run("template app2 -o fixed.yaml").await.exits(0);
    assert_eq!(written.stdout, "");
    let file = fs::read_to_string(rig.path("fixed.yaml")).unwrap();
    assert_eq!(file, printed.stdout);
    assert_eq!(rig.sim.count("UpdateStack"), 0);

    rig.sim.deploy(Deploy::new("app2", file).direct()).unwrap();
    rig.sim.deploy(Deploy::new("app2", APP)).unwrap();
}

#[tokio::test]
async fn template_writes_nothing_while_a_parameter_is_missing() {
    let rig = Rig::broken().await;
    rig.sim.delete(KEY);
    let done = rig.snapshot("template_held", "template app2 -o fixed.yaml");
    done.await.exits(2);
    assert!(!rig.path("fixed.yaml").exists());
}

#[tokio::test]
async fn the_commands_that_only_look_need_only_read_rights() {
    let rig = Rig::broken().await;
    rig.allow_only(&[
        "cloudformation:Describe*",
        "cloudformation:Get*",
        "cloudformation:List*",
        "lambda:Get*",
        "dynamodb:Describe*",
        "dynamodb:List*",
        "ssm:GetParameters",
    ]);
    rig.run("plan").await.exits(2);
    rig.run(&format!("uses {KEY}")).await.exits(2);
    rig.run("template app2").await.exits(0);
    rig.run("explain app2").await.exits(0);
    assert_eq!(rig.sim.refusals(), []);

    let refused = rig.run("repair app2 --yes").await.exits(1);
    assert!(refused.stderr.contains("cloudformation:UpdateStack"));
}
