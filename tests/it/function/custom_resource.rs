//! `Custom::SsmPin`. The fixture objects to an answer that is repeated, too long or malformed.

use std::time::Duration;

use aws_sim::{AwsError, CustomRequest, Deploy, Fault, Phase};
use serde_json::{Value, json};

use super::account::{APP, Account, HOUR, KEY, NEW, app, assert_says, each, table};

fn create(properties: Value) -> CustomRequest {
    CustomRequest::create("publisher", properties)
}

fn for_the_key() -> CustomRequest {
    create(json!({"Parameters": [KEY]}))
}

/// The one answer that the request gets.
async fn answer(account: &mut Account, request: CustomRequest) -> Value {
    let earlier = account.sim.custom_responses().len();
    let event = account.sim.custom_request(request);
    account.invoke(event).await.unwrap();
    let mut answers = account.sim.custom_responses().split_off(earlier);
    assert_eq!(answers.len(), 1);
    answers.remove(0)
}

fn counts([repaired, held, failed, pending]: [&str; 4]) -> Value {
    json!({"Repaired": repaired, "Held": held, "Failed": failed, "Pending": pending})
}

async fn one_stale_stack() -> Account {
    let account = Account::new().serving([app("app")]).await;
    account.recreate_unheard(NEW);
    account
}

#[tokio::test(start_paused = true)]
async fn the_other_dependents_are_deployable_by_the_time_it_answers() {
    let account = Account::new();
    account.sim.put("/other", NEW);
    let other = Deploy::new("other", APP.replace(KEY, "/other"));
    let stacks = [app("publisher"), app("app"), app("bad"), table("db"), other];
    let mut account = account.serving(stacks).await;
    account.sim.fail_updates("bad", 1, "secret-new is invalid");
    account.sim.recreate("/other", NEW);
    account.recreate_unheard(NEW);
    account.at((Phase::Before, "PutResponse"), 1, |sim| {
        assert_eq!(sim.blocked("app"), None);
        Fault::Pass
    });

    let answer = answer(&mut account, for_the_key()).await;
    assert_eq!(answer["Status"], "SUCCESS");
    assert_eq!(answer["Data"], counts(["1", "1", "1", "0"]));
    account.assert_untouched("publisher", "unreported");
    account.assert_untouched("other", "unreported");
    account.run().await;
    assert_eq!(account.headlines().len(), 3, "{:?}", account.headlines());
}

#[tokio::test(start_paused = true)]
async fn good_properties_with_no_parameters_touch_no_stack() {
    let rows = [
        json!({}),
        json!({"Parameters": [], "Revision": 7, "ServiceTimeout": 600}),
        json!({"Mode": "report", "Allow": ["managed", "changed-value:Rule"]}),
        json!({"Mode": "off"}),
        // What CloudFormation makes of an unquoted `off`.
        json!({"Mode": false}),
    ];
    each(rows, async |properties| {
        let mut account = one_stale_stack().await;
        let answer = answer(&mut account, create(properties)).await;
        assert_eq!(answer["Data"], counts(["0"; 4]));
        account.run().await;
        account.assert_untouched("app", "unreported");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_request_fails_with_a_reason_that_names_the_culprit() {
    let absent = Vec::from_iter((0..40).map(|n| format!("/absent/{n:0>200}")));
    let rows = [
        (create(json!({"Parameter": [KEY]})), "Parameter"),
        (create(json!({"Parameters": KEY})), "Parameters"),
        (create(json!({"Parameters": ["a b"]})), "a b"),
        (create(json!({"Parameters": [KEY, "/absent"]})), "/absent"),
        (create(json!({"Parameters": absent})), "/absent"),
        (create(json!({"Mode": "opt-in"})), "Mode"),
        (create(json!({"Mode": "\"é\n".repeat(5000)})), "Mode"),
        (create(json!({"Allow": ["stateful:Db"]})), "stateful"),
        (create(json!({"Allow": ["failed-before"]})), "failed-before"),
        (create(json!({"Allow": ["everything"]})), "everything"),
        (for_the_key().with("ResourceType", "Custom::Pin"), "Type"),
        (for_the_key().with("RequestType", "Read"), "RequestType"),
        (for_the_key().with("RequestType", "Update"), "PhysicalResourceId"),
    ];
    each(rows, async |(request, culprit)| {
        let mut account = one_stale_stack().await;
        let answer = answer(&mut account, request).await;
        assert_eq!(answer["Status"], "FAILED");
        assert_says(answer["Reason"].as_str().unwrap(), &[culprit]);
        assert_eq!(account.updates("app"), 0);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_request_cannot_waive_a_hold_on_another_stack() {
    let mut account = Account::new().serving([app("StackSet-a")]).await;
    account.recreate_unheard(NEW);
    let request = create(json!({"Parameters": [KEY], "Allow": ["managed"]}));
    let answer = answer(&mut account, request).await;
    assert_eq!(answer["Data"], counts(["0", "1", "0", "0"]));
    account.assert_untouched("StackSet-a", "held managed");
}

#[tokio::test(start_paused = true)]
async fn bad_configuration_fails_a_create_but_nothing_fails_a_delete() {
    let mut account = Account::new();
    account.set("SSM_PIN_MODE", "sometimes");
    let failed = answer(&mut account, for_the_key()).await;
    assert_says(failed["Reason"].as_str().unwrap(), &["SSM_PIN_MODE"]);

    let id = failed["PhysicalResourceId"].as_str().unwrap();
    let delete = CustomRequest::delete("publisher", id, json!({"Nonsense": 1}));
    let delete = delete.with("ResourceType", "Custom::Other");
    assert_eq!(answer(&mut account, delete).await["Status"], "SUCCESS");
    assert_eq!(account.sim.counts(), [("PutResponse".into(), 2)].into());
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_does_not_parse_still_succeeds() {
    let delete = CustomRequest::delete("publisher", "id", json!({})).with("ResourceType", 7);
    let answer = answer(&mut Account::new(), delete).await;
    assert_eq!(answer["Status"], "SUCCESS");
    assert_eq!(answer["PhysicalResourceId"], "id");
}

#[tokio::test(start_paused = true)]
async fn the_physical_id_never_changes() {
    let mut account = Account::new().serving([app("publisher")]).await;
    let id = answer(&mut account, create(json!({}))).await["PhysicalResourceId"].take();
    let update = |id, new| CustomRequest::update("publisher", id, json!({}), new);
    let text = id.as_str().unwrap();
    let rows = [
        (for_the_key(), text),
        (update(text, json!({"Parameters": [KEY]})), text),
        (update(text, json!({"Mode": "bad"})), text),
        (update("older-release", json!({})), "older-release"),
        (CustomRequest::delete("publisher", text, json!({})), text),
    ];
    for (request, expected) in rows {
        let answer = answer(&mut account, request).await;
        assert_eq!(answer["PhysicalResourceId"], expected);
    }
}

#[tokio::test(start_paused = true)]
async fn it_answers_before_the_deadline_or_the_service_timeout() {
    each([(None, 300), (Some(3600), 300), (Some(20), 20)], async |(timeout, limit)| {
        let mut account = one_stale_stack().await;
        account.sim.set_update_duration(HOUR);
        let mut properties = json!({"Parameters": [KEY]});
        if let Some(seconds) = timeout {
            properties["ServiceTimeout"] = seconds.into();
        }
        let began = account.sim.now();
        let answer = answer(&mut account, create(properties)).await;
        assert_eq!(answer["Data"], counts(["0", "0", "0", "1"]));
        let calls = account.sim.calls();
        let put = calls.iter().find(|call| call.action == "PutResponse");
        let took = (put.unwrap().at - began) / 1000;
        assert!((limit - 10..limit).contains(&took), "{took} s");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_shortest_service_timeout_does_not_fail_a_request_with_nothing_to_repair() {
    each(1..=3, async |seconds| {
        let mut account = Account::new().serving([]).await;
        account.sim.set_latency(Duration::from_millis(20));
        let answer = answer(&mut account, create(json!({"ServiceTimeout": seconds}))).await;
        assert_eq!(answer["Status"], "SUCCESS", "{answer}");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn it_answers_whatever_goes_wrong() {
    let denied = || Some(Fault::Error(AwsError::access_denied("no")));
    // `None` is a panic.
    let rows = [
        ("GetParameters", None, "FAILED"),
        ("GetParameters", Some(Fault::Hang), "FAILED"),
        ("GetParameters", denied(), "FAILED"),
        ("ListStacks", denied(), "FAILED"),
        ("GetTemplate", None, "SUCCESS"),
        ("GetTemplate", Some(Fault::Hang), "SUCCESS"),
        ("Publish", None, "SUCCESS"),
        ("Publish", Some(Fault::Hang), "SUCCESS"),
    ];
    each(rows, async |(action, fault, status)| {
        let mut account = one_stale_stack().await;
        account.at((Phase::Before, action), usize::MAX, move |_| {
            let panic = || std::panic::resume_unwind(Box::new("secret-in-a-panic"));
            fault.clone().unwrap_or_else(panic)
        });
        let event = account.sim.custom_request(for_the_key());
        let left = Duration::from_secs(20);
        account.invoke_within(event, left).await.unwrap();
        let answers = account.sim.custom_responses();
        assert_eq!(Vec::from_iter(answers.iter().map(|a| &a["Status"])), [status]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_does_not_arrive_is_sent_again() {
    let faults = [Fault::Lose, Fault::Hang, Fault::Error(AwsError::internal())];
    each(faults, async |fault| {
        let mut account = Account::new();
        account.fail("PutResponse", 1, fault);
        assert_eq!(answer(&mut account, for_the_key()).await["Status"], "SUCCESS");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn if_the_answer_is_refused_the_invocation_fails_so_that_lambda_retries() {
    let mut account = Account::new();
    account.fail("PutResponse", 1, Fault::Error(AwsError::access_denied("no")));
    let event = account.sim.custom_request(for_the_key());
    account.invoke(event.clone()).await.unwrap_err();
    account.invoke(event).await.unwrap();
    assert_eq!(account.sim.custom_responses().len(), 1);
}

/// The simulator is the function's only connector, so none of these could be dialled.
#[tokio::test(start_paused = true)]
async fn a_response_url_that_is_untrusted_or_cannot_be_sent_unchanged_gets_no_call() {
    let urls = [
        json!("http://127.0.0.1:2/?X-Amz-Signature=1"),
        json!("ftp://127.0.0.1:1/?X-Amz-Signature=1"),
        json!("https://127.0.0.1:1/a/../b?X-Amz-Signature=1"),
        json!("not a URL"),
        json!(7),
    ];
    each(urls, async |url| {
        let mut account = Account::new();
        let mut event = account.sim.custom_request(for_the_key());
        event["ResponseURL"] = url;
        let error = account.invoke(event).await.unwrap_err();
        assert_says(&error.to_string(), &["ResponseURL"]);
        assert_eq!(account.sim.calls(), []);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn it_queues_a_sweep_only_until_a_scan_has_completed() {
    let mut account = Account::new();
    account.sim.deploy(app("app")).unwrap();
    account.sim.drop_events();
    for queued in [1, 0] {
        answer(&mut account, create(json!({}))).await;
        assert_eq!(account.queue().messages().len(), queued);
        account.run().await;
        assert_eq!(account.keys("v1/stacks/").len(), 1);
    }
}
