//! Trees of nested stacks. The fixture objects to a parent's update that changes a descendant.

use aws_sim::{Deploy, Fault, HarmKind, Phase, Sim};
use serde_json::json;
use ssm_pin::plan::Policy;

use super::account::{APP, Account, KEY, NEW, OLD, TOPIC, app, assert_says, each};
use crate::support::templates::ROLE;

const HASHED: &str = "https://s3.amazonaws.com/artifacts/0123456789abcdef0123456789abcdef.template";
const UNHASHED: &str = "https://s3.amazonaws.com/artifacts/latest/child.yaml";
const PLAIN: &str = "Resources:\n  Topic: {Type: 'AWS::SNS::Topic'}\n";

/// `template`, with a child.
fn parent(template: &str, url: &str) -> String {
    let properties = format!("{{TemplateURL: '{url}'}}");
    format!("{template}  Child: {{Type: 'AWS::CloudFormation::Stack', Properties: {properties}}}\n")
}

/// `root`, which reads [`KEY`], its child `middle`, and that one's child `leaf`.
fn tree(middle: &str, leaf: &str) -> [Deploy; 3] {
    [
        Deploy::new("root", parent(APP, HASHED)).role(ROLE),
        Deploy::new("middle", middle).role(ROLE).nested_in("root", "Child"),
        Deploy::new("leaf", leaf).role(ROLE).nested_in("middle", "Child"),
    ]
}

fn child_of_a_plain_root(template: &str) -> [Deploy; 2] {
    let root = Deploy::new("root", parent(PLAIN, UNHASHED));
    [root, Deploy::new("app", template).role(ROLE).nested_in("root", "Child")]
}

#[tokio::test(start_paused = true)]
async fn a_child_whose_outputs_stay_is_repaired_directly() {
    each([(APP, OLD), (APP, NEW), (TOPIC, NEW)], async |(template, value)| {
        let template = format!("{template}Outputs: {{Name: {{Value: fixed}}}}\n");
        let mut account = Account::new().serving(child_of_a_plain_root(&template)).await;
        account.recreate(value).await;
        account.assert_repaired("app");
        assert_eq!(account.sim.stack("root").updates, []);
        account.sim.deploy(Deploy::new("root", parent(PLAIN, HASHED))).unwrap();
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_child_whose_output_would_change_is_kept_or_else_held() {
    let template = format!("{APP}Outputs: {{Key: {{Value: '{{{{resolve:ssm:/key}}}}'}}}}\n");
    let mut account = Account::holding().serving(child_of_a_plain_root(&template)).await;
    account.recreate(NEW).await;
    account.assert_untouched("app", "held nested");
    assert_says(&account.last("app").reasons[0].message, &["Output Key", "root"]);

    account.set("SSM_PIN_KEEP", "true");
    account.sweep().await;
    account.assert_kept("app");
}

#[tokio::test(start_paused = true)]
async fn parents_go_last_whatever_the_trigger() {
    let rows = [(OLD, "event"), (NEW, "event"), (NEW, "sweep"), (NEW, "the root's name")];
    each(rows, async |(value, trigger)| {
        let mut account = Account::new().serving(tree(&parent(APP, HASHED), APP)).await;
        account.sim.recreate(KEY, value);
        if trigger != "event" {
            account.sim.drop_events();
        }
        match trigger {
            "event" => account.run().await,
            "sweep" => account.sweep().await,
            _ => drop(account.ask("repair", "root").await),
        }
        let starts = ["leaf", "middle", "root"].map(|name| {
            assert_eq!((account.sim.blocked(name), account.value(name)), (None, value.into()));
            // Its ancestors' updates deploy it again, with no token of its own.
            let mut updates = account.sim.stack(name).updates;
            updates.retain(|update| update.token.is_some());
            assert_eq!(updates.len(), 1, "{name}");
            updates[0].started_at
        });
        assert!(starts.is_sorted(), "{starts:?}");
        if trigger != "sweep" {
            assert!(account.headlines().iter().all(|headline| headline.ends_with("was repaired")));
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_sweep_does_not_announce_a_parent_that_only_waits_for_its_child() {
    let mut account = Account::new().serving(tree(&parent(PLAIN, HASHED), APP)).await;
    account.recreate_unheard(NEW);
    account.sweep().await;
    assert_eq!(account.headlines(), ["leaf was repaired", "root was repaired"]);
}

#[tokio::test(start_paused = true)]
async fn naming_a_root_names_its_descendants_and_no_other_stack() {
    let stacks = tree(&parent(PLAIN, HASHED), APP).into_iter().chain([app("other")]);
    let mut account = Account::new().serving(stacks).await;
    account.recreate_unheard(NEW);
    account.invoke(json!({"action": "plan", "stacks": ["root"]})).await.unwrap();
    account.assert_untouched("leaf", "repairable");
    account.assert_untouched("root", "held nested");
    account.assert_untouched("other", "unreported");
}

#[tokio::test(start_paused = true)]
async fn a_parent_is_held_if_its_update_could_move_anything_below_it() {
    let pinned = TOPIC.replace(KEY, "/other");
    let built =
        TOPIC.replace("'{{resolve:ssm:/key}}'", "!Sub '{{resolve:ssm:/${AWS::StackName}}}'");
    let typed = TOPIC.replace("'{{resolve:ssm:/key}}'", "!Ref Other")
        + "Parameters: {Other: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /other}}\n";
    let transformed = format!("Transform: AWS::Serverless-2016-10-31\n{PLAIN}");
    let overwrite: fn(&Sim) = |sim| drop(["/other", "/leaf"].map(|name| sim.put(name, NEW)));
    let recreate: fn(&Sim) = |sim| drop(sim.recreate("/other", NEW));
    let delete: fn(&Sim) = |sim| assert!(sim.delete("/other"));
    let strand: fn(&Sim) = |sim| sim.force_status("leaf", "UPDATE_ROLLBACK_FAILED");
    let nothing: fn(&Sim) = |_| {};
    let rows = [
        ("TemplateURL", UNHASHED, PLAIN, nothing),
        ("transform", HASHED, &transformed, nothing),
        ("newer value of /other", HASHED, &pinned, overwrite),
        // The leaf's value is kept.
        ("newer value of", HASHED, &pinned, recreate),
        ("cannot be deployed yet", HASHED, &pinned, delete),
        ("the stack parameter Other", HASHED, &typed, overwrite),
        ("/leaf", HASHED, &built, overwrite),
        ("UPDATE_ROLLBACK_FAILED", HASHED, PLAIN, strand),
    ];
    each(rows, async |(says, url, leaf, meanwhile)| {
        let account = Account::new();
        account.sim.put("/other", OLD);
        account.sim.put("/leaf", OLD);
        let mut account = account.serving(tree(&parent(PLAIN, url), leaf)).await;
        meanwhile(&account.sim);
        account.run().await;
        account.recreate(OLD).await;
        account.sweep().await;
        account.assert_untouched("root", "held nested");
        assert_says(&account.last("root").reasons[0].message, &[says]);
        assert!(account.headlines().contains(&"root is held".into()));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_parent_does_not_pass_on_an_output_that_its_childs_repair_changed() {
    let child = format!("{APP}Outputs: {{Key: {{Value: '{{{{resolve:ssm:/key}}}}'}}}}\n");
    let root = Deploy::new("root", parent(&APP.replace(KEY, "/other"), HASHED)).role(ROLE);
    let account = Account::holding();
    account.sim.put("/other", OLD);
    let child = Deploy::new("child", child).role(ROLE).nested_in("root", "Child");
    let mut account = account.serving([root, child]).await;
    account.recreate(NEW).await;
    let waive = |policy: &mut Policy| policy.allow.push("nested".parse().unwrap());
    assert_eq!(account.command("child", waive).await, "repaired");

    account.sim.recreate("/other", OLD);
    account.run().await;
    account.assert_untouched("root", "held nested");
    assert_says(&account.last("root").reasons[0].message, &["Output that a repair changed"]);
}

#[tokio::test(start_paused = true)]
async fn a_parent_needs_its_policys_permission_to_visit_a_child() {
    let mut account = Account::new().serving(tree(&parent(PLAIN, HASHED), PLAIN)).await;
    let only_fn = json!({"Statement": [
        {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "LogicalResourceId/Fn"},
    ]});
    account.sim.set_stack_policy("root", &only_fn);
    account.recreate(OLD).await;
    account.assert_untouched("root", "held stack-policy:Child");
}

#[tokio::test(start_paused = true)]
async fn a_parent_needs_a_service_role_and_a_hash_in_its_childs_url() {
    let rows = [(HASHED, false, "service role"), (UNHASHED, true, "TemplateURL")];
    each(rows, async |(url, has_role, says)| {
        let mut root = Deploy::new("root", parent(APP, url));
        if has_role {
            root = root.role(ROLE);
        }
        let child = Deploy::new("child", PLAIN).nested_in("root", "Child");
        let mut account = Account::new().serving([root, child]).await;
        account.recreate(OLD).await;
        assert!(account.verdict("root").starts_with("held nested:Child"));
        assert_says(&account.last("root").reasons[0].message, &[says]);
        assert_eq!(account.updates("root"), 0);
        if has_role {
            account.set("SSM_PIN_ALLOW", "nested:Child");
            account.ask("repair", "root").await;
            account.assert_repaired("root");
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_childs_transform_is_remembered_after_its_repair_has_replaced_its_template() {
    let leaf = format!("Transform: AWS::Serverless-2016-10-31\n{APP}");
    let mut account = Account::new().serving(tree(&parent(PLAIN, HASHED), &leaf)).await;
    account.recreate(OLD).await;
    account.assert_repaired("leaf");
    account.assert_untouched("root", "held nested");
    assert_says(&account.last("root").reasons[0].message, &["transform"]);
}

#[tokio::test(start_paused = true)]
async fn an_overwrite_below_a_parent_during_its_planning_is_noticed() {
    let account = Account::new();
    account.sim.put("/other", OLD);
    let leaf = TOPIC.replace(KEY, "/other");
    let mut account = account.serving(tree(&parent(PLAIN, HASHED), &leaf)).await;
    account.recreate_unheard(OLD);
    let mut is_done = false;
    account.sim.hook(move |sim, call, phase| {
        let is_backup = call.param("Key").is_some_and(|key| key.starts_with("backups/"));
        if is_backup && phase == Phase::After && !std::mem::replace(&mut is_done, true) {
            sim.put("/other", NEW);
        }
        Fault::Pass
    });
    account.ask("repair", "root").await;
    account.assert_untouched("root", "held nested");

    // The hold was true.
    account.expected_harm = vec![HarmKind::DescendantChanged];
    account.set("SSM_PIN_ALLOW", "nested");
    account.ask("repair", "root").await;
    account.assert_repaired("root");
}
