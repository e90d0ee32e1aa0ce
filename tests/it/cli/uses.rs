//! `uses`. A prediction is tested by recreating the parameter afterwards, and seeing what happens.

use std::os::unix::fs::PermissionsExt;

use aws_sim::{Deploy, Dialect, Put};
use serde_json::{Value, json};

use super::rig::{BINARY, Rig, finish};
use crate::support::templates::{APP, KEY, ROLE, TABLE_NAME, deploy_both};
use crate::support::{BUCKET, World};

const REFERENCE: &str = "'{{resolve:ssm:/app2/sendgrid/api-key}}'";
const QUEUE: &str = "  Queue:
    Type: AWS::SQS::Queue
    Properties: {Tags: [{Key: key, Value: '{{resolve:ssm:/app2/sendgrid/api-key}}'}]}
";

fn typed(name: &str) -> String {
    format!(
        "Parameters: {{Name: {{Type: 'AWS::SSM::Parameter::Value<String>', Default: '{name}'}}}}\n"
    )
}

/// [`APP`], but reading `name` through a stack parameter.
fn reader(name: &str) -> String {
    typed(name) + &APP.replace(REFERENCE, "!Ref Name")
}

async fn with_key() -> Rig {
    let rig = Rig::new().await;
    rig.sim.put_at(KEY, "secret-old", 1_638_185_826_080);
    rig
}

/// A function that has catalogued the account. It acts only when it is swept.
async fn install(rig: &Rig) -> World {
    rig.sim.create_bucket(BUCKET);
    let mut function = World::bare(rig.sim.clone());
    function.set("SSM_PIN_BUCKET", BUCKET);
    function.set("SSM_PIN_API_SHARE", "1000");
    function.set("SSM_PIN_QUIET_SECONDS", "0");
    sweep(&mut function).await;
    function
}

async fn sweep(function: &mut World) {
    function.invoke(function.sim.scheduled_event()).await.unwrap();
    function.sim.finish_operations();
}

/// The first stack's entry, after checking that `--check` goes by it.
async fn forecast(rig: &Rig, arguments: &str) -> Value {
    let done = rig.run(&format!("uses {arguments} --check --json")).await;
    assert!(!done.stdout.contains("secret-"), "{}", done.stdout);
    let stack = done.json()["stacks"][0].clone();
    done.exits(if stack["after_recreate"] == "blocked" { 2 } else { 0 });
    stack
}

fn codes(stack: &Value) -> Vec<&str> {
    let reasons = stack["reasons"].as_array().into_iter().flatten();
    reasons.map(|hold| hold["code"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn uses_says_what_recreating_a_parameter_would_do() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.sim.deploy(Deploy::new("reader", reader(TABLE_NAME))).unwrap();
    let command = format!("uses {TABLE_NAME}");
    rig.snapshot("uses", &command).await.exits(0);
    rig.snapshot("uses_json", &format!("{command} --json")).await;
    rig.snapshot("uses_several", &format!("{command} {KEY} /app2/kye --check")).await.exits(2);
    rig.snapshot("uses_all", "uses").await.exits(0);
    rig.snapshot("uses_check_all", "uses --check").await.exits(2);
    rig.run(&format!("uses {KEY} /app2/kye --check")).await.exits(0);
    rig.sim.recreate(TABLE_NAME, "other");
    rig.run(&command).await.exits(2);
}

#[tokio::test]
async fn the_holds_predicted_for_the_command_are_those_that_it_then_meets() {
    let with_ami = typed("/ami")
        + APP
        + "  Host: {Type: 'AWS::EC2::Instance', Properties: {ImageId: !Ref Name}}";
    type Meddling = fn(&Rig);
    let cases: [(&str, Meddling, &str); 5] = [
        (APP, |_| {}, ""),
        (&with_ami, |rig| drop(rig.sim.put("/ami", "ami-2")), "side-effect"),
        (
            APP,
            |rig| rig.sim.remove_property("app2", "ChangeClientPassword", "Environment"),
            "drifted",
        ),
        (APP, |rig| drop(rig.sim.add_pending_change_set("app2", "review")), "pending-change-set"),
        (APP, |rig| rig.sim.force_status("app2", "UPDATE_ROLLBACK_FAILED"), "stack-state"),
    ];
    for (template, meddle, code) in cases {
        let rig = with_key().await;
        rig.sim.put("/ami", "ami-1");
        rig.sim.deploy(Deploy::new("app2", template)).unwrap();
        meddle(&rig);
        let predicted = forecast(&rig, KEY).await;
        assert_eq!(
            predicted["after_recreate"],
            if code.is_empty() { "repaired" } else { "blocked" }
        );
        assert!(code.is_empty() || codes(&predicted).contains(&code), "{predicted}");

        rig.sim.recreate(KEY, "secret-new");
        let planned = rig.run("plan app2 --json").await.json()["stacks"][0].clone();
        assert_eq!(codes(&predicted), codes(&planned));
        assert_eq!(predicted["changes"], planned["changes"]);
    }
}

#[tokio::test]
async fn what_is_predicted_for_the_function_is_what_it_then_does() {
    let reports = format!("{APP}  Pin: {{Type: 'Custom::SsmPin', Properties: {{Mode: report}}}}");
    let named = format!(
        "{APP}  Queue: {{Type: 'AWS::SQS::Queue', Properties: {{QueueName: {REFERENCE}}}}}"
    );
    for (template, fate) in [
        (APP.to_owned(), "repaired"),
        (format!("{APP}{QUEUE}"), "kept"),
        (named, "blocked"),
        (reports, "blocked"),
    ] {
        let rig = with_key().await;
        rig.sim.deploy(Deploy::new("app2", &template)).unwrap();
        let mut function = install(&rig).await;
        rig.sim.clear_calls();
        let predicted = forecast(&rig, &format!("{KEY} --bucket {BUCKET}")).await;
        assert_eq!(predicted["after_recreate"], fate, "{predicted}");
        let writes = ["PutObject", "PutParameter", "UpdateStack"].map(|call| rig.sim.count(call));
        assert_eq!(writes, [0; 3]);

        rig.sim.recreate(KEY, "secret-new");
        sweep(&mut function).await;
        assert_eq!(rig.sim.blocked("app2").is_some(), fate == "blocked", "{template}");
        assert_eq!(rig.sim.count("PutParameter") > 0, fate == "kept");
    }
}

#[tokio::test]
async fn a_kept_pin_is_a_pin_of_the_real_parameter() {
    let rig = with_key().await;
    rig.sim.deploy(Deploy::new("app2", format!("{APP}{QUEUE}"))).unwrap();
    let mut function = install(&rig).await;
    let arguments = format!("{KEY} --bucket {BUCKET}");
    rig.snapshot("uses_would_keep", &format!("uses {arguments}")).await.exits(0);
    rig.sim.recreate(KEY, "secret-new");
    sweep(&mut function).await;

    let stack = forecast(&rig, &arguments).await;
    let copy = format!("/kept-by-ssm-pin/1-1638185826080{KEY}");
    assert_eq!(stack["uses"], json!([{"form": "pinned", "pin": "1:1638185826080", "kept": copy}]));
    assert_eq!(stack["after_recreate"], "deployable");
    assert_eq!(stack["changes"].as_array().unwrap().len(), 2);
    assert_eq!(rig.run("uses").await.stdout, format!("{KEY}: app2\n\nStacks use 1 parameter.\n"));
}

#[tokio::test]
async fn a_secure_string_is_not_predicted_to_be_kept() {
    let rig = Rig::new().await;
    rig.sim.set_dialect(Dialect { pins_explicit_versions: true, ..Dialect::default() });
    rig.sim.put_with(Put::new(KEY, "secret-old").secure());
    let template = format!(
        "Resources: {{Db: {{Type: 'AWS::RDS::DBInstance', Properties: {{MasterUserPassword: {}}}}}}}",
        REFERENCE.replace("ssm:", "ssm-secure:")
    );
    rig.sim.deploy(Deploy::new("db", template).role(ROLE)).unwrap();
    install(&rig).await;
    let stack = forecast(&rig, &format!("{KEY} --bucket {BUCKET}")).await;
    assert_eq!(stack["after_recreate"], "blocked");
    assert!(stack["obstacle"].as_str().unwrap().contains("SecureString"), "{stack}");
}

#[tokio::test]
async fn a_parent_is_blocked_by_a_child_that_would_take_the_new_value_with_it() {
    for (read_by_child, fate) in [(KEY, "blocked"), ("/other", "repaired")] {
        let rig = with_key().await;
        rig.sim.put("/other", "secret-other");
        let url = format!("https://artifacts.s3.amazonaws.com/{}.template", "ab".repeat(16));
        let parent = format!(
            "{APP}  Child: {{Type: 'AWS::CloudFormation::Stack', Properties: {{TemplateURL: '{url}'}}}}"
        );
        rig.sim.deploy(Deploy::new("app2", parent).role(ROLE)).unwrap();
        let child = Deploy::new("app2-Child", reader(read_by_child)).nested_in("app2", "Child");
        rig.sim.deploy(child).unwrap();
        let predicted = forecast(&rig, KEY).await;
        assert_eq!(predicted["after_recreate"], fate, "{predicted}");

        rig.sim.recreate(KEY, "secret-new");
        let planned = rig.run("plan app2 --json").await.json()["stacks"][0].clone();
        assert_eq!(codes(&predicted), codes(&planned));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_fits_a_terminal_of_80_columns() {
    let rig = Rig::broken().await;
    rig.sim.deploy(Deploy::new("reader", reader(KEY))).unwrap();
    let binary = shlex::try_quote(BINARY).unwrap();
    let line = format!("stty cols 80 rows 24; {binary} uses {KEY} {TABLE_NAME} /typo 2>/dev/null");
    let mut script = rig.program("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]).env("NO_COLOR", "1");
    let screen = finish(script.spawn().unwrap()).await.exits(2).stdout;
    assert!(screen.lines().all(|line| line.len() <= 80), "{screen}");
}

#[tokio::test]
async fn a_version_that_a_recreate_would_lose_blocks_the_stack() {
    for template in [APP.replace("key}}", "key:2}}"), reader(&format!("{KEY}:2"))] {
        let rig = with_key().await;
        rig.sim.put(KEY, "secret-second");
        rig.sim.deploy(Deploy::new("app2", template).role(ROLE)).unwrap();
        let stack = forecast(&rig, KEY).await;
        assert_eq!(stack["after_recreate"], "blocked");
        assert_eq!(codes(&stack), ["missing-parameter"]);
        rig.sim.recreate(KEY, "secret-new");
        rig.run(&format!("uses {KEY}")).await.exits(2);
    }
}

#[tokio::test]
async fn an_input_that_is_absent_or_of_the_wrong_type_is_outstanding() {
    let rig = with_key().await;
    rig.sim.deploy(Deploy::new("reader", reader(KEY))).unwrap();
    rig.sim.delete(KEY);
    rig.snapshot("uses_input_missing", &format!("uses {KEY}")).await.exits(2);
    rig.sim.put_with(Put::new(KEY, "secret-new").secure());
    let stack = forecast(&rig, KEY).await;
    assert_eq!(codes(&stack), ["parameter-type"]);
    assert_eq!(stack["notes"][0]["code"], "input-missing");
    rig.run("uses /unrelated").await.exits(0);
}

#[tokio::test]
async fn tasks_and_builds_that_read_it_are_listed_but_events_pass_them_over() {
    let rig = with_key().await;
    let template = "\
Resources:
  Own: {Type: 'AWS::SSM::Parameter', Properties: {Name: /own/key, Type: String, Value: v}}
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ContainerDefinitions:
        - Name: web
          Secrets:
            - {Name: A, ValueFrom: !Sub 'arn:aws:ssm:${AWS::Region}:${AWS::AccountId}:parameter/app2/sendgrid/api-key'}
            - {Name: B, ValueFrom: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:db'}
            - {Name: C, ValueFrom: !Ref Own}
  Build:
    Type: AWS::CodeBuild::Project
    Properties:
      Environment:
        EnvironmentVariables:
          - {Name: A, Type: PARAMETER_STORE, Value: /app2/sendgrid/api-key}
          - {Name: B, Value: /only/text}
";
    rig.sim.deploy(Deploy::new("shop", template)).unwrap();
    let mut function = install(&rig).await;
    rig.snapshot("uses_run_time", &format!("uses {KEY} /own/key --bucket {BUCKET}")).await.exits(0);
    let listed = rig.run(&format!("uses --bucket {BUCKET}")).await.stdout;
    assert_eq!(listed, format!("{KEY}: shop\n/own/key: shop\n\nStacks use 2 parameters.\n"));

    rig.sim.clear_calls();
    function.invoke(json!({"action": "plan", "parameters": [KEY]})).await.unwrap();
    assert_eq!(rig.sim.count("GetTemplate"), 0);
}

#[tokio::test]
async fn the_list_comes_from_records_and_shows_no_name_built_from_a_value() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.sim.put("/tenant", "secret-tenant");
    rig.sim.put("/secret-tenant/key", "secret-key");
    let built = typed("/tenant")
        + &APP.replace(REFERENCE, "!Sub '{{resolve:ssm:/${Name}/key}}'")
        + "  Own: {Type: 'AWS::SSM::Parameter', Properties: {Name: !Sub '/${Name}/own', Type: String, Value: v}}";
    rig.sim.deploy(Deploy::new("built", built)).unwrap();
    install(&rig).await;
    rig.sim.clear_calls();
    let listed = rig.run(&format!("uses --bucket {BUCKET} --json")).await.exits(0).json();
    let names: Vec<_> =
        listed["parameters"].as_array().unwrap().iter().map(|it| &it["parameter"]).collect();
    assert_eq!(names, ["/${Name}/key", "/${Name}/own", KEY, TABLE_NAME, "/tenant"]);
    assert_eq!(rig.sim.count("GetTemplate"), 1);

    rig.sim.delete("/secret-tenant/own");
    for command in ["uses --check", "uses --check --json", "plan"] {
        let done = rig.run(&format!("{command} --bucket {BUCKET}")).await.exits(2);
        assert!(!done.stdout.contains("secret-"), "{}", done.stdout);
    }
    rig.run(&format!("restore /secret-tenant/own --yes --bucket {BUCKET}")).await.exits(0);
}

#[tokio::test]
async fn the_manuals_terraform_gate_stops_only_a_plan_that_would_block() {
    let manual = include_str!("../../../docs/uses.md");
    let recipe = manual.split("```sh\n").find(|block| block.contains("terraform show")).unwrap();
    let recipe = recipe.split("```").next().unwrap();
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    let terraform = rig.write(
        "terraform",
        "#!/bin/sh\ncase $1 in show) cat planned;; apply) echo applied;; esac\n",
    );
    std::fs::set_permissions(terraform, PermissionsExt::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink(BINARY, rig.path("ssm-pin")).unwrap();

    let change = |kind: &str, name: &str, actions: &[&str]| json!({"type": kind, "change": {"actions": actions, "before": {"name": name}}});
    let parameter = |name, actions| change("aws_ssm_parameter", name, actions);
    for (changes, applies) in [
        (Value::Null, true),
        (
            json!([
                parameter(TABLE_NAME, &["update"]),
                change("aws_iam_role", TABLE_NAME, &["delete"])
            ]),
            true,
        ),
        (json!([parameter(KEY, &["delete", "create"])]), true),
        (json!([parameter(KEY, &["delete"]), parameter(TABLE_NAME, &["create", "delete"])]), false),
    ] {
        rig.write("planned", json!({"resource_changes": changes}).to_string());
        let mut shell = rig.program("sh");
        shell.args(["-c", &format!("PATH=$PWD:$PATH\n{recipe}")]);
        let done = finish(shell.spawn().unwrap()).await;
        assert_eq!((done.stdout.contains("applied"), &*done.stderr), (applies, ""), "{changes}");
    }
}
