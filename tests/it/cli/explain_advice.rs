//! `explain`'s advice fits the parameter, the resource and the deploy that a reason is about.

use aws_sim::{AwsError, Deploy, Fault, Sim, ValidationError};
use serde_json::{Value, json};

use super::explain::{each, explain};
use super::rig::{Rig, suggested};
use crate::support::templates::{APP, KEY, ROLE, deploy_both};

const FUNCTION: &str = "AWS::Lambda::Function";
const PARAMETER: &str = "AWS::SSM::Parameter";
const EXPORT: &str = "/cdk/exports/site/certificate";

async fn healthy() -> Rig {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig
}

/// An update by the owner that rolls back, with `fail` for what happens in it.
fn roll_back(sim: &Sim, stack: &str, fail: impl FnOnce()) {
    sim.force_status_because(stack, "UPDATE_IN_PROGRESS", "User Initiated");
    fail();
    sim.force_status(stack, "UPDATE_ROLLBACK_IN_PROGRESS");
    sim.force_status(stack, "UPDATE_ROLLBACK_COMPLETE");
}

/// What is made of an update that fails on the resource `New`.
async fn failing(rig: &Rig, stack: &str, kind: &str, reason: &str) -> Value {
    roll_back(&rig.sim, stack, || rig.sim.add_event(stack, "New", kind, "UPDATE_FAILED", reason));
    explain(rig, stack).await["failures"][0].take()
}

async fn refused(rig: &Rig, stack: &str, reason: &str) -> Value {
    rig.sim.clear_change_sets(stack);
    rig.sim.add_failed_change_set(stack, "release", reason);
    explain(rig, stack).await["failures"][0].take()
}

#[track_caller]
fn assert_advises(failure: &Value, phrase: &str) {
    let advice = failure["advice"].as_str().unwrap_or_default();
    assert!(advice.contains(phrase), "{phrase:?} is not in {failure:#}");
}

fn invalid(change_set: Option<&str>, logical_id: &str, reason: &str) -> ValidationError {
    ValidationError {
        change_set: change_set.map(String::from),
        logical_id: logical_id.into(),
        resource_type: PARAMETER.into(),
        path: format!("/Resources/{logical_id}/Properties"),
        reason: reason.into(),
    }
}

#[tokio::test]
async fn advice_on_a_parameter_that_only_the_new_template_needs_fits_it() {
    let rig = healthy().await;
    for (entry, phrase) in [
        ("ssm:/absent", "create it as a String"),
        ("ssm-secure:/absent:3", "Create it as a SecureString"),
        ("ssm:/app2/sendgrid/api-key:3", "That version does not exist"),
        ("ssm:/app2/sendgrid/api-key", "that deploys needs ssm:GetParameters"),
        ("ssm:/cdk/exports/site/certificate", "Do not create the parameter by hand"),
        ("ssm:/kept-by-ssm-pin/1-2/key", "ssm-pin's copy"),
        ("ssm:/aws/service/retired", "Only AWS writes"),
        ("ssm:/absent, ssm:/aws/service/retired", "/aws/service/retired: Only AWS writes"),
    ] {
        let failure =
            refused(&rig, "app2", &format!("Parameters: [{entry}] cannot be found.")).await;
        assert_advises(&failure, phrase);
        assert_eq!(failure["command"], Value::Null, "a plan would say that all is well");
    }
    for (name, phrase) in [("/absent", "Default"), ("/cdk-bootstrap/abc/version", "Bootstrap")] {
        let reason = format!("Unable to fetch parameters [{name}] from parameter store");
        assert_advises(&refused(&rig, "app2", &reason).await, phrase);
    }
}

#[tokio::test]
async fn a_deleted_cdk_export_is_put_back_and_then_repaired() {
    let rig = Rig::new().await;
    let deploy = || Deploy::new("site", APP.replace(KEY, EXPORT));
    rig.sim.put(EXPORT, "secret-arn");
    rig.sim.deploy(deploy()).unwrap();
    rig.sim.delete(EXPORT);
    rig.sim.deploy(deploy()).unwrap_err();
    let failure = &explain(&rig, "site").await["failures"][0];
    assert_advises(failure, "put back the value");
    assert!(rig.run(suggested(&failure["command"])).await.exits(2).stdout.contains(EXPORT));

    rig.sim.put(EXPORT, "secret-arn");
    let failure = &explain(&rig, "site").await["failures"][0];
    assert_advises(failure, "A repair moves the pin");
    rig.run(&format!("{} --yes", suggested(&failure["command"]))).await.exits(0);
    assert_eq!(rig.sim.blocked("site"), None);
}

#[tokio::test]
async fn the_older_wording_makes_an_overwritten_pin_stale() {
    let rig = healthy().await;
    rig.sim.put(KEY, "secret-newer");
    let reason =
        format!("Parameters: [ssm:{KEY}:1:1638185826080] were updated before values were used");
    let failure = refused(&rig, "app2", &reason).await;
    rig.run(&format!("{} --yes", suggested(&failure["command"]))).await.exits(0);
    assert_eq!(rig.sim.stack("app2").client_updates().len(), 1);
}

#[tokio::test]
async fn a_taken_name_is_traced_to_whoever_has_it() {
    let rig = healthy().await;
    let template = "Resources: {Old: {Type: 'AWS::SSM::Parameter', Properties: \
                    {Name: /shop/url, Type: String, Value: mine}}}";
    rig.sim.deploy(Deploy::new("shop", template)).unwrap();
    let shop = rig.sim.stack("shop").id;
    let in_shop = format!("/shop/url already exists in stack {shop}");
    let by_handler =
        "Resource of type 'AWS::SSM::Parameter' with identifier '/shop/url' already exists.";
    for (stack, kind, reason, phrase) in [
        ("shop", PARAMETER, in_shop.as_str(), "already has it, as Old"),
        ("shop", PARAMETER, by_handler, "already has it, as Old"),
        ("app2", PARAMETER, &in_shop, "belongs to the stack shop"),
        ("shop", "AWS::Logs::LogGroup", "/shop/url already exists", "The log group exists"),
        ("shop", PARAMETER, "rl already exists", "Something has that name"),
    ] {
        assert_advises(&failing(&rig, stack, kind, reason).await, phrase);
    }
}

#[tokio::test]
async fn a_denial_is_put_on_whoever_was_denied() {
    const DENIED: &str = "User: x is not authorized to perform: ssm:PutParameter";
    let rig = healthy().await;
    assert_eq!(rig.sim.stack("orders").role.as_deref(), Some(ROLE));
    let relayed =
        format!("Received response status [FAILED] from custom resource. Message: {DENIED}");
    for (stack, kind, reason, phrase) in [
        ("app2", FUNCTION, DENIED, "the user or role that deploys"),
        ("orders", FUNCTION, DENIED, "the stack's service role"),
        ("orders", "Custom::Share", &relayed, "that function's own role"),
    ] {
        assert_advises(&failing(&rig, stack, kind, reason).await, phrase);
    }
}

#[tokio::test]
async fn a_policys_denial_is_ssm_pins_own_only_in_a_repair() {
    const DENIED: &str = "Action denied by stack policy";
    let rig = Rig::broken().await;
    assert_advises(&failing(&rig, "app2", FUNCTION, DENIED).await, "The stack's policy");
    rig.sim.fail_updates("app2", 1, DENIED);
    rig.run("repair app2 --yes").await.exits(1);
    assert_advises(&explain(&rig, "app2").await["failures"][0], "its own temporary stack policy");
}

#[tokio::test]
async fn a_deleted_secret_is_the_stacks_own_or_one_that_it_reads() {
    const GONE: &str = "Secrets Manager can't find the specified secret.";
    let rig = healthy().await;
    assert_advises(&failing(&rig, "app2", FUNCTION, GONE).await, "old references");
    assert_advises(&failing(&rig, "app2", "AWS::SecretsManager::Secret", GONE).await, "own secret");
}

#[tokio::test]
async fn early_validation_gives_each_fault_of_that_attempt_alone() {
    let rig = healthy().await;
    rig.sim.fail_validation("app2", invalid(None, "Earlier", "Unsupported property [Size]"));
    rig.sim.fail_validation("app2", invalid(None, "Direct", "Unsupported property [Colour]"));
    assert_eq!(each(&explain(&rig, "app2").await, "subject"), json!(["Direct"]));

    for (id, reason) in [
        ("Url", "Required property [Value] not found"),
        ("Host", "Resource of type 'AWS::SSM::Parameter' with identifier '/host' already exists."),
    ] {
        rig.sim.fail_validation("orders", invalid(Some("release"), id, reason));
    }
    rig.snapshot("explain_validation", "explain orders").await;
    let causes = each(&explain(&rig, "orders").await, "cause");
    assert_eq!(causes, json!(["invalid-resource", "already-exists"]));
}

#[tokio::test]
async fn validation_that_may_not_be_read_leaves_the_command_that_reads_it() {
    let rig = healthy().await;
    rig.sim.fail_validation("app2", invalid(Some("release"), "Url", "Unsupported property"));
    rig.sim.hook(|_, call, _| match call.action.as_str() {
        "DescribeEvents" => Fault::Error(AwsError::access_denied("No")),
        _ => Fault::Pass,
    });
    rig.snapshot("explain_validation_denied", "explain app2").await.exits(0);
}

#[tokio::test]
async fn a_hook_is_quoted_with_the_resource_that_it_refused() {
    let rig = healthy().await;
    roll_back(&rig.sim, "app2", || {
        rig.sim.add_hook_failure(
            "app2",
            "Logs",
            "AWS::S3::Bucket",
            "Org::S3::Rules",
            "No versioning.",
        );
        rig.sim.add_hook_failure("app2", "Later", FUNCTION, "Org::Code::Rules", "No tracing.");
    });
    rig.snapshot("explain_hook", "explain app2").await;
}
