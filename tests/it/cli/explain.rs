//! `explain`.

use aws_sim::{AwsError, Deploy, Dialect, Fault, Sim};
use serde_json::{Value, json};

use super::rig::{BINARY, Rig, finish, suggested};
use crate::support::templates::{APP, KEY, deploy_both};

const STACK: &str = "AWS::CloudFormation::Stack";
const ROLE: &str = "AWS::IAM::Role";
const LEAF: &str = "Resources: {Handle: {Type: 'AWS::CloudFormation::WaitConditionHandle'}}";
const PARENT: &str = "Resources: {Child: {Type: 'AWS::CloudFormation::Stack'}}";
const TARGET_GROUP: &str =
    "The following target groups cannot be associated with more than one load balancer: web";
const UNTAG: &str = "User: deployer is not authorized to perform: iam:UntagRole on resource: app";
const EMBEDDED: &str = "Embedded stack was not successfully updated.";

/// `root`, its child `root-Mid-1A`, and that one's child `root-Leaf-2B`.
const TREE: [&str; 3] = ["root", "root-Mid-1A", "root-Leaf-2B"];

async fn nested() -> Rig {
    let (rig, [root, mid, leaf]) = (Rig::new().await, TREE);
    for deploy in [
        Deploy::new(root, PARENT),
        Deploy::new(mid, PARENT).nested_in(root, "Child"),
        Deploy::new(leaf, LEAF).nested_in(mid, "Child"),
    ] {
        rig.sim.deploy(deploy).unwrap();
    }
    rig
}

/// An update of the tree that fails in the leaf, up to the start of the rollback.
fn fail_in_the_leaf(sim: &Sim) {
    let [root, mid, leaf] = TREE;
    for stack in TREE {
        sim.force_status_because(stack, "UPDATE_IN_PROGRESS", "User Initiated");
    }
    let cancelled = "Resource update cancelled";
    sim.add_event(root, "Bystander", ROLE, "UPDATE_FAILED", cancelled);
    let listener = "AWS::ElasticLoadBalancingV2::Listener";
    sim.add_event(leaf, "Listener", listener, "CREATE_FAILED", TARGET_GROUP);
    sim.add_event(leaf, "Later", ROLE, "UPDATE_FAILED", "A later failure");
    sim.add_event(mid, "Child", STACK, "UPDATE_FAILED", EMBEDDED);
    sim.add_event(root, "Child", STACK, "UPDATE_FAILED", EMBEDDED);
    for stack in TREE {
        let summary = "The following resource(s) failed to update: [Child].";
        sim.force_status_because(stack, "UPDATE_ROLLBACK_IN_PROGRESS", summary);
    }
}

fn end_in(sim: &Sim, status: &str) {
    (TREE.iter().rev()).for_each(|stack| sim.force_status(stack, status));
}

pub async fn explain(rig: &Rig, stack: &str) -> Value {
    let done = rig.run(&format!("explain {stack} --json")).await;
    done.exits(0).json()
}

/// One field of each failure.
pub fn each(explanation: &Value, field: &str) -> Value {
    let failures = explanation["failures"].as_array().unwrap().iter();
    failures.map(|failure| failure[field].clone()).collect()
}

#[tokio::test]
async fn the_first_real_failure_is_found_from_any_stack_of_the_tree() {
    let rig = nested().await;
    fail_in_the_leaf(&rig.sim);
    let running = explain(&rig, "root").await;
    assert_eq!(each(&running, "subject"), json!(["Listener"]));
    assert_eq!(running["way_out"]["command"], Value::Null);

    end_in(&rig.sim, "UPDATE_ROLLBACK_COMPLETE");
    let from_root = rig.snapshot("explain_nested", "explain root").await;
    for child in &TREE[1..] {
        let from_child = rig.run(&format!("explain {child}")).await;
        assert_eq!(from_child.stdout, from_root.stdout);
    }
}

#[tokio::test]
async fn a_child_that_was_updated_by_itself_is_explained_by_itself() {
    let (rig, [root, _, leaf]) = (nested().await, TREE);
    rig.sim.fail_updates(leaf, 1, "Its own fault");
    let update = Deploy::new(leaf, LEAF.replace("{Handle", "{Other"));
    rig.sim.deploy(update).unwrap_err();
    let explanation = explain(&rig, leaf).await;
    assert_eq!(each(&explanation, "reason"), json!(["Its own fault"]));
    assert_eq!(explain(&rig, root).await["failures"], json!([]));
}

#[tokio::test]
async fn a_child_that_may_not_be_read_leaves_its_parents_word() {
    let rig = nested().await;
    fail_in_the_leaf(&rig.sim);
    end_in(&rig.sim, "UPDATE_ROLLBACK_COMPLETE");
    rig.sim.hook(|_, call, _| match call.param("StackName") {
        Some(name) if name.contains("Mid") => Fault::Error(AwsError::access_denied("No")),
        _ => Fault::Pass,
    });
    let explanation = explain(&rig, "root").await;
    assert_eq!(each(&explanation, "reason"), json!([EMBEDDED]));
}

#[tokio::test]
async fn a_stuck_rollback_gets_the_roots_command_and_what_it_could_skip() {
    let (rig, [root, mid, leaf]) = (nested().await, TREE);
    let sim = &rig.sim;
    fail_in_the_leaf(sim);
    sim.add_event(root, "Recovered", ROLE, "UPDATE_FAILED", UNTAG);
    sim.force_status(root, "UPDATE_ROLLBACK_FAILED");
    sim.force_status_because(root, "UPDATE_ROLLBACK_IN_PROGRESS", "User Initiated");
    sim.add_event(root, "Recovered", ROLE, "UPDATE_COMPLETE", "");
    sim.add_event(leaf, "LeafRole", ROLE, "UPDATE_FAILED", UNTAG);
    let cancelled = "Resource update cancelled";
    sim.add_event(leaf, "Handle", ROLE, "UPDATE_FAILED", cancelled);
    sim.add_event(mid, "Child", STACK, "UPDATE_FAILED", EMBEDDED);
    sim.add_event(root, "Child", STACK, "UPDATE_FAILED", EMBEDDED);
    sim.add_event(root, "RootRole", ROLE, "UPDATE_FAILED", UNTAG);
    end_in(sim, "UPDATE_ROLLBACK_FAILED");

    let command = format!("explain {leaf}");
    rig.snapshot("explain_stuck", &command).await.exits(0);
    let command = format!("{command} --json");
    let explanation = rig.snapshot("explain_json", &command).await.json();
    assert_eq!(
        explanation["way_out"]["skip"]["command"],
        format!(
            "aws cloudformation continue-update-rollback --stack-name {} --region us-east-1 \
             --resources-to-skip root-Leaf-2B.LeafRole RootRole",
            sim.stack(root).id
        )
    );
    let reads = |action: &String| ["Describe", "List", "Get"].iter().any(|v| action.starts_with(v));
    assert!(sim.counts().keys().all(reads));
}

#[tokio::test]
async fn a_nested_stack_is_itself_skipped_only_once_it_is_deleted() {
    let (rig, [root, mid, leaf]) = (nested().await, TREE);
    fail_in_the_leaf(&rig.sim);
    rig.sim.force_status(leaf, "DELETE_COMPLETE");
    for stack in [mid, root] {
        (rig.sim).add_event(stack, "Child", STACK, "UPDATE_FAILED", EMBEDDED);
        rig.sim.force_status(stack, "UPDATE_ROLLBACK_FAILED");
    }
    let skip = &explain(&rig, root).await["way_out"]["skip"];
    assert_eq!(skip["resources"], json!(["root-Mid-1A.Child"]));
}

#[tokio::test]
async fn a_failed_change_set_is_explained_until_an_update_cures_it() {
    let rig = Rig::broken().await;
    let refusal = rig.sim.deploy(Deploy::new("app2", APP)).unwrap_err();
    rig.sim.clear_change_sets("app2");
    rig.sim.add_failed_change_set("app2", "release", &refusal);
    rig.snapshot("explain_stale_pin", "explain app2").await;

    let explanation = explain(&rig, "app2").await;
    let command = suggested(&explanation["failures"][0]["command"]);
    rig.run(&format!("{command} --yes")).await.exits(0);
    rig.snapshot("explain_nothing", "explain app2").await;
}

#[tokio::test]
async fn only_the_newest_change_set_counts_and_an_empty_one_is_no_failure() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.sim.delete(KEY);
    rig.sim.deploy(Deploy::new("app2", APP)).unwrap_err();
    let causes = each(&explain(&rig, "app2").await, "cause");
    assert_eq!(causes, json!(["parameter-not-found"]));

    let empty = "The submitted information didn't contain changes.";
    rig.sim.add_failed_change_set("app2", "empty", empty);
    assert_eq!(explain(&rig, "app2").await["failures"], json!([]));
}

#[tokio::test]
async fn a_nested_change_sets_failure_is_traced_to_its_stack() {
    let (rig, [root, mid, _]) = (nested().await, TREE);
    let stale = "Parameters: [ssm:/a:1:1] last modified date does not match";
    let arn = rig.sim.add_failed_change_set(mid, "inner", stale);
    let relayed = format!("Nested change set {arn} was not successfully created");
    rig.sim.add_failed_change_set(root, "outer", &relayed);
    let explanation = explain(&rig, root).await;
    assert_eq!(each(&explanation, "stack"), json!([mid]));
    // No stored pin is stale, so a repair would find nothing to do.
    assert_eq!(each(&explanation, "command"), json!([null]));
}

#[tokio::test]
async fn a_stale_pin_that_left_no_record_is_still_reported() {
    let rig = Rig::broken().await;
    rig.snapshot("explain_blocked", "explain app2").await;
    let command = &explain(&rig, "app2").await["blocked"][0]["command"];
    rig.run(&format!("{} --yes", suggested(command))).await.exits(0);
    assert_eq!(rig.sim.blocked("app2"), None);

    let command = &explain(&rig, "orders").await["blocked"][0]["command"];
    assert!(rig.run(suggested(command)).await.exits(2).stdout.contains("[replacement]"));
}

#[tokio::test]
async fn a_stale_pin_in_a_nested_stack_is_reported_for_its_root() {
    let (rig, [root, mid, leaf]) = (Rig::new().await, TREE);
    rig.sim.put(KEY, "secret-old");
    rig.sim.deploy(Deploy::new(root, PARENT)).unwrap();
    rig.sim.deploy(Deploy::new(mid, PARENT).nested_in(root, "Child")).unwrap();
    rig.sim.deploy(Deploy::new(leaf, APP).nested_in(mid, "Child")).unwrap();
    rig.sim.recreate(KEY, "secret-new");
    let blocked = &explain(&rig, root).await["blocked"];
    assert_eq!((&blocked[0]["stack"], &blocked[1]), (&json!(leaf), &Value::Null));
    assert!(rig.run(suggested(&blocked[0]["command"])).await.stdout.contains(KEY));
}

#[tokio::test]
async fn pins_that_cannot_be_checked_are_not_called_sound() {
    let rig = Rig::broken().await;
    rig.sim.hook(|_, call, _| match call.action.as_str() {
        "GetTemplate" => Fault::Error(AwsError::access_denied("No")),
        _ => Fault::Pass,
    });
    rig.snapshot("explain_unchecked", "explain app2").await.exits(0);
}

#[tokio::test]
async fn after_a_failed_repair_the_command_to_try_again_works() {
    let rig = Rig::broken().await;
    rig.sim.fail_updates("app2", 1, "Internal Failure");
    rig.run("repair app2 --yes").await.exits(1);
    rig.snapshot("explain_failed_repair", "explain app2").await;
    let command = &explain(&rig, "app2").await["retry"]["command"];
    rig.run(&format!("{} --yes", suggested(command))).await.exits(0);
    assert_eq!(rig.sim.blocked("app2"), None);
    assert_eq!(explain(&rig, "app2").await["retry"], Value::Null);
}

#[tokio::test]
async fn a_repair_whose_rollback_failed_is_tried_again_only_after_the_way_out() {
    let rig = Rig::broken().await;
    rig.sim.set_dialect(Dialect { rollback_needs_old_pins: true, ..Dialect::default() });
    rig.sim.fail_updates("app2", 1, "Internal Failure");
    rig.run("repair app2 --yes").await.exits(1);
    let explanation = explain(&rig, "app2").await;
    assert_eq!(explanation["blocked"][0]["command"], Value::Null);
    let advice = explanation["failures"][1]["advice"].as_str().unwrap();
    assert!(advice.contains("no repair can run in this state"), "{advice}");

    rig.sim.force_status("app2", "UPDATE_ROLLBACK_IN_PROGRESS");
    rig.sim.force_status("app2", "UPDATE_ROLLBACK_COMPLETE");
    let plan = rig.run(suggested(&explanation["retry"]["command"])).await.exits(2);
    assert!(plan.stdout.contains("--allow failed-before"), "{}", plan.stdout);
}

#[tokio::test]
async fn on_a_terminal_only_commands_run_past_80_columns() {
    let rig = Rig::broken().await;
    rig.sim.set_dialect(Dialect { rollback_needs_old_pins: true, ..Dialect::default() });
    rig.sim.fail_updates("app2", 1, UNTAG);
    rig.run("repair app2 --yes").await.exits(1);
    let line = format!(
        "stty cols 80 rows 24; {} explain app2 2>/dev/null",
        shlex::try_quote(BINARY).unwrap()
    );
    let mut script = rig.program("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]).env("NO_COLOR", "1");
    let screen = finish(script.spawn().unwrap()).await.exits(0).stdout;
    let long = Vec::from_iter(screen.lines().map(str::trim_end).filter(|line| line.len() > 80));
    assert!(!long.is_empty() && long.iter().all(|line| line.starts_with("    aws ")), "{screen}");
}

#[tokio::test]
async fn a_failed_move_to_the_latest_version_can_be_tried_again() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.sim.put(KEY, "secret-newer");
    rig.sim.fail_updates("app2", 1, "Internal Failure");
    rig.run("repair app2 --latest --yes").await.exits(1);
    let explanation = explain(&rig, "app2").await;
    assert_eq!(explanation["blocked"], json!([]));
    let plan = rig.run(suggested(&explanation["retry"]["command"])).await.exits(2);
    assert!(plan.stdout.contains("--allow failed-before"), "{}", plan.stdout);
}

#[tokio::test]
async fn a_stack_that_was_never_created_is_explained_even_after_its_deletion() {
    let rig = Rig::new().await;
    rig.sim.put("/taken", "by hand");
    let template = "Resources: {Setting: {Type: 'AWS::SSM::Parameter', Properties: \
                    {Name: /taken, Type: String, Value: mine}}}";
    rig.sim.deploy(Deploy::new("new", template)).unwrap_err();
    rig.snapshot("explain_never_created", "explain new").await;

    let id = rig.sim.stack("new").id;
    rig.sim.delete_stack("new").unwrap();
    rig.run("explain new").await.fails_saying("give its ARN");
    let explanation = explain(&rig, &id).await;
    assert_eq!(each(&explanation, "cause"), json!(["already-exists"]));
    assert_eq!(explanation["way_out"], Value::Null);
}

#[tokio::test]
async fn an_export_in_use_is_the_stacks_own_failure() {
    let rig = Rig::new().await;
    let exporter = format!("{LEAF}\nOutputs: {{Id: {{Value: one, Export: {{Name: id}}}}}}");
    let importer = format!("{LEAF}\nOutputs: {{Id: {{Value: !ImportValue id}}}}");
    rig.sim.deploy(Deploy::new("base", &exporter)).unwrap();
    rig.sim.deploy(Deploy::new("app", importer)).unwrap();
    let change = Deploy::new("base", exporter.replace("one", "two"));
    rig.sim.deploy(change).unwrap_err();
    rig.snapshot("explain_export", "explain base").await;
}

#[tokio::test]
async fn a_delete_that_was_called_off_is_a_failure() {
    let rig = Rig::new().await;
    rig.sim.deploy(Deploy::new("base", LEAF)).unwrap();
    let why = "Export id cannot be deleted as it is in use by app";
    rig.sim.force_status("base", "DELETE_IN_PROGRESS");
    rig.sim.force_status_because("base", "CREATE_COMPLETE", why);
    let causes = each(&explain(&rig, "base").await, "cause");
    assert_eq!(causes, json!(["export-in-use"]));
}

#[tokio::test]
async fn an_unknown_reason_gets_no_guess_and_a_later_success_ends_it() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    let next = || Deploy::new("app2", APP.replace("app2.zip", "next.zip"));
    rig.sim.fail_updates("app2", 1, "Internal Failure");
    rig.sim.deploy(next()).unwrap_err();
    let failure = &explain(&rig, "app2").await["failures"][0];
    assert_eq!(failure["reason"], "Internal Failure");
    assert!(failure["cause"].is_null() && failure["advice"].is_null());

    rig.sim.deploy(next()).unwrap();
    assert_eq!(explain(&rig, "app2").await["failures"], json!([]));
}

#[tokio::test]
async fn each_state_that_holds_a_repair_has_a_way_out() {
    let rig = Rig::broken().await;
    for (status, action) in [
        ("UPDATE_ROLLBACK_FAILED", "continue-update-rollback"),
        ("UPDATE_FAILED", "rollback-stack"),
        ("ROLLBACK_FAILED", "delete-stack"),
        ("DELETE_FAILED", "delete-stack"),
    ] {
        rig.sim.force_status("app2", status);
        let plan = rig.run("plan app2 --json").await.exits(2).json();
        let command = suggested(&plan["stacks"][0]["command"]);
        let text = rig.run(command).await.exits(0).stdout;
        let way_out =
            format!("aws cloudformation {action} --stack-name {}", rig.sim.stack("app2").id);
        assert!(text.contains(&way_out), "{text}");
    }
}
