//! What each payload makes the function look at, and which it refuses.

use aws_sim::{AwsError, Deploy, Fault, Service};
use serde_json::{Value, json};
use ssm_pin::lambda::Error;
use ssm_pin::model::digest;

use super::account::{APP, Account, KEY, NEW, OLD, app, assert_says, each, next_release, verdict};

/// `app` and `twin` read [`KEY`], and `other` reads `/other`. All are stale, and nobody has heard.
async fn three_stale_stacks(account: Account) -> Account {
    account.sim.put("/other", OLD);
    let other = Deploy::new("other", APP.replace(KEY, "/other"));
    let account = account.serving([app("app"), app("twin"), other]).await;
    account.sim.recreate("/other", NEW);
    account.recreate_unheard(NEW);
    account
}

fn updated(account: &Account) -> String {
    let mut names = account.sim.stack_names();
    names.retain(|name| account.updates(name) > 0);
    names.join(" ")
}

fn parameter_event(detail: Value) -> Value {
    json!({"source": "aws.ssm", "detail-type": "Parameter Store Change", "detail": detail})
}

#[tokio::test(start_paused = true)]
async fn a_trigger_repairs_the_stacks_it_is_about_and_no_others() {
    let change = |operation, name| parameter_event(json!({"operation": operation, "name": name}));
    let repair = |stacks: &[&str], parameters: &[&str]| json!({"action": "repair", "stacks": stacks, "parameters": parameters});
    let sweep = json!({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}});
    let failed_write = json!({"operation": "Create", "name": KEY, "exception": "AccessDenied"});
    let rows = [
        (change("Create", KEY), "app twin"),
        (change("Create", "key"), "app twin"),
        (change("Create", "/KEY"), ""),
        (change("Update", "/other"), "other"),
        // Events are unordered, so even this one is only a hint.
        (change("Delete", "/other"), "other"),
        (change("LabelParameterVersion", KEY), ""),
        (parameter_event(failed_write), ""),
        (sweep, "app twin other"),
        (json!({"action": "plan"}), ""),
        (json!({"action": "repair"}), "app twin other"),
        (repair(&["twin", "twin"], &[]), "twin"),
        (repair(&[], &["other"]), "other"),
        (repair(&["app", "other"], &[KEY]), "app"),
    ];
    each(rows, async |(payload, expected)| {
        for account in [Account::new as fn() -> _, Account::bare] {
            let mut account = three_stale_stacks(account()).await;
            // With no bucket, a sweep cannot know that it has seen a pin healthy.
            account.set("SSM_PIN_ALLOW", "backlog");
            account.invoke(payload.clone()).await.unwrap();
            account.run().await;
            assert_eq!(updated(&account), expected);
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_is_not_understood_is_refused_before_any_call() {
    let rows = [
        (json!({}), "action"),
        (json!(null), "action"),
        (json!("repair"), "action"),
        (json!({"action": "delete"}), "delete"),
        (json!({"action": "repair", "stack": "app"}), "stack"),
        (json!({"action": "repair", "stacks": "app"}), "stacks"),
        (json!({"action": "repair", "stacks": [""]}), "stacks"),
        (json!({"action": "repair", "parameters": ["a b"]}), "a b"),
        (json!({"action": "repair", "allow": ["managed"]}), "allow"),
        (json!({"action": "repair", "latest": true}), "latest"),
        (json!({"Records": [{"eventSource": "aws:s3"}]}), "SQS"),
        (parameter_event(json!({"operation": "Create"})), "name"),
        (
            json!({"source": "aws.s3", "detail-type": "Object Created", "detail": {}}),
            "Object Created",
        ),
    ];
    each(rows, async |(payload, culprit)| {
        let mut account = Account::new();
        let error = account.invoke(payload).await.unwrap_err();
        assert!(matches!(error, Error::Payload(_)), "{error}");
        assert_says(&error.to_string(), &[culprit]);
        assert_eq!(account.sim.calls(), []);
        assert_eq!(account.metric("Errors"), 1);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_plan_has_the_documented_shape_and_tells_nobody() {
    let mut account = Account::new().serving([super::account::table("db")]).await;
    let from = account.sim.parameter(KEY).unwrap().pin();
    let to = account.sim.recreate(KEY, NEW).pin();
    let report = json!(account.invoke(json!({"action": "plan"})).await.unwrap());

    assert_eq!(report["format_version"], 1);
    let command = "ssm-pin repair db --region us-east-1 --account 111122223333";
    let expected = json!({
        "name": "db",
        "id": account.sim.stack("db").id,
        "outcome": "held",
        "pins": [{"parameter": KEY, "state": "stale", "from": from, "to": to, "value": "changed"}],
        "changes": [{"resource": "Table", "type": "AWS::DynamoDB::Table", "action": "replace",
                     "properties": ["TableName"]}],
        "notes": [],
        "command": format!(
            "{command} --allow replacement:Table --allow stateful:Table --expect {}",
            &digest([format!("key:{to}")])[..12],
        ),
        "keep_command": format!("{command} --keep"),
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&report["stacks"][0][field], value);
    }
    assert_eq!(report["stacks"][0]["reasons"][0]["code"], "replacement");
    let calls = account.sim.calls();
    assert!(calls.iter().all(|call| call.service != Service::Sns));
}

#[tokio::test(start_paused = true)]
async fn a_stack_can_be_named_by_its_arn_and_a_wrong_name_fails_alone() {
    let mut account = three_stale_stacks(Account::new()).await;
    let stacks = [account.sim.stack("app").id, "nonesuch".into()];
    let payload = json!({"action": "repair", "stacks": stacks});
    account.invoke(payload).await.unwrap();
    account.assert_repaired("app");
    assert_eq!(account.verdict("nonesuch"), "error");
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_cannot_be_read_does_not_stop_the_others() {
    let mut account = three_stale_stacks(Account::new()).await;
    let id = account.sim.stack("app").id;
    account.sim.hook(move |_, call, _| {
        match call.action == "GetTemplate" && call.param("StackName") == Some(&id) {
            true => Fault::Error(AwsError::access_denied("no")),
            false => Fault::Pass,
        }
    });
    account.invoke(json!({"action": "repair"})).await.unwrap();
    account.assert_untouched("app", "error");
    assert_eq!(updated(&account), "twin other");
}

#[tokio::test(start_paused = true)]
async fn a_status_event_catalogues_its_own_stack_and_reads_no_other() {
    let mut account = Account::new().serving([app("old")]).await;
    account.sim.deploy(app("app")).unwrap();
    account.run().await;
    let counts = ["ListStacks", "GetTemplate"].map(|action| account.sim.count(action));
    assert_eq!(counts, [0, 1]);
    account.recreate(NEW).await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn a_stack_deployed_a_moment_before_the_recreate_is_repaired() {
    let mut account = Account::new().serving([]).await;
    account.sim.deploy(app("app")).unwrap();
    account.recreate(NEW).await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn repeated_and_reordered_events_give_one_update() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.recreate(KEY, NEW);
    let events = account.sim.take_events();
    for _ in 0..2 {
        for event in events.iter().rev().chain(&events) {
            account.invoke(event.clone()).await.unwrap();
        }
        account.run().await;
        tokio::time::sleep(super::account::HOUR).await;
    }
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn an_update_that_outlasts_the_invocation_is_left_repairing() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.set_update_duration(super::account::HOUR);
    account.recreate_unheard(NEW);
    // The second invocation finds the first one's update.
    for _ in 0..2 {
        assert_eq!(account.ask("repair", "app").await, "repairing");
    }
    account.sim.finish_operations();
    account.run().await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_hangs_never_outlasts_the_invocation() {
    let actions = ["ListStacks", "GetTemplate", "GetParameters", "UpdateStack"];
    let actions = actions.into_iter().chain(["GetObject", "PutObject", "Publish"]);
    each(actions, async |action| {
        let mut account = Account::new().serving([app("app")]).await;
        account.recreate_unheard(NEW);
        account.fail(action, usize::MAX, Fault::Hang);
        let left = std::time::Duration::from_secs(20);
        let result = account.invoke_within(json!({"action": "repair"}), left);
        let report = result.await.unwrap_or_default();
        let claims = report.stacks.iter().any(|e| verdict(e) == "repaired");
        assert_eq!(claims, account.sim.blocked("app").is_none());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_busy_stack_is_repaired_when_its_owners_deploy_ends() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.set_update_duration(super::account::HOUR / 4);
    let deploy = next_release("app").in_background();
    account.sim.deploy(deploy).unwrap();
    account.recreate(NEW).await;
    assert_eq!(verdict(account.entries("app")[0]), "held busy");
    account.assert_repaired("app");
    assert_says(&account.sim.stack("app").processed, &["RELEASE"]);
    assert_eq!(account.headlines(), ["app was repaired"]);
}
