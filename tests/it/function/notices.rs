//! What people and alarms are told.

use aws_sim::{AwsError, Config, Deploy, Fault, Phase, Put};
use serde_json::json;

use super::account::{
    APP, Account, DAY, HOUR, KEY, NEW, app, assert_says, each, next_release, table,
};

#[tokio::test(start_paused = true)]
async fn each_outcome_is_announced_once_with_what_to_do() {
    let stacks = [app("app"), app("bad"), table("db")];
    let mut account = Account::new().serving(stacks).await;
    account.sim.fail_updates("bad", 1, "secret-new is invalid");
    account.recreate(NEW).await;
    let command =
        "ssm-pin repair db --region us-east-1 --account 111122223333 --allow replacement:Table";
    let expected: [(_, &[_]); 3] = [
        ("app was repaired", &["Environment.Variables.KEY", "s3://"]),
        ("bad failed its repair", &["ssm-pin explain bad"]),
        ("db is held", &["TableName", "would be deleted", command]),
    ];
    let notices = account.sim.notifications();
    assert_eq!(notices.len(), expected.len());
    for (headline, parts) in expected {
        let subject = format!("ssm-pin: {headline} (111122223333 us-east-1)");
        let notice = notices.iter().find(|n| n.subject.as_ref() == Some(&subject));
        let message = &notice.unwrap().message;
        assert_says(message, &["111122223333", "us-east-1", KEY]);
        assert_says(message, parts);
    }

    for _ in 0..2 {
        account.restart();
        account.sim.advance(25 * HOUR);
        account.sweep().await;
        account.invoke(json!({"action": "repair"})).await.unwrap();
    }
    // That it will not be tried again.
    assert_eq!(account.headlines()[3..], ["bad is held"]);
}

#[tokio::test(start_paused = true)]
async fn a_hold_is_announced_again_only_when_its_reasons_change() {
    let mut account = Account::new().serving([table("db")]).await;
    account.recreate(NEW).await;
    account.sweep().await;
    assert_eq!(account.headlines().len(), 1);
    account.sim.add_pending_change_set("db", "release");
    account.sweep().await;
    assert_eq!(account.headlines().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_clears_by_itself_is_announced_only_by_a_sweep() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.delete(KEY);
    account.run().await;
    assert_eq!(account.headlines(), [""; 0]);
    account.sweep().await;
    account.sweep().await;
    assert_eq!(account.headlines(), ["app is held"]);
}

#[tokio::test(start_paused = true)]
async fn in_report_mode_the_notice_has_the_command() {
    let account = Account::with(Config::default(), &[("Mode", "report")]);
    let mut account = account.serving([app("app")]).await;
    account.recreate(NEW).await;
    account.sweep().await;
    assert_eq!(account.headlines(), ["app needs a repair"]);
    let message = &account.sim.notifications()[0].message;
    assert_says(message, &["ssm-pin repair app --region us-east-1"]);
}

#[tokio::test(start_paused = true)]
async fn a_stacks_own_parameter_that_was_deleted_is_announced_once() {
    each(["Name: /own, ", ""], async |name| {
        let properties = format!("{{{name}Type: String, Value: x}}");
        let own = format!(
            "Resources: {{Own: {{Type: 'AWS::SSM::Parameter', Properties: {properties}}}}}"
        );
        let mut account = Account::new().serving([Deploy::new("owner", own)]).await;
        let name = account.sim.stack("owner").resources["Own"].physical_id.clone();
        account.sim.delete(&name);
        account.sweep().await;
        account.sweep().await;
        assert_eq!(json!(account.last("owner").notes[0].code), "owned-missing");
        assert_eq!(account.headlines(), ["owner has lost a parameter"]);
        let message = &account.sim.notifications()[0].message;
        assert_says(message, &["ssm-pin restore", &name]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_repair_is_announced_even_if_the_owner_has_deployed_since() {
    let mut account = Account::new().serving([app("app")]).await;
    account.at((Phase::After, "UpdateStack"), 1, |sim| {
        sim.finish_operations();
        sim.deploy(next_release("app")).unwrap();
        sim.deploy(app("app")).unwrap();
        Fault::Pass
    });
    account.recreate(NEW).await;
    assert_eq!(account.headlines(), ["app was repaired"]);
}

#[tokio::test(start_paused = true)]
async fn the_longest_stack_name_fits_a_notice_for_a_central_topic() {
    let topic = "arn:aws:sns:us-east-1:111122223333:central";
    let account = Account::with(Config::default(), &[("TopicArn", topic)]);
    account.sim.create_topic("central");
    let name = "a".repeat(128);
    let mut account = account.serving([Deploy::new(&name, APP)]).await;
    account.recreate(NEW).await;
    let notice = account.sim.notifications().remove(0);
    assert_eq!(notice.topic_arn, topic);
    assert_says(&notice.message, &[&name, "was repaired"]);
    assert_says(&notice.subject.unwrap(), &["was repaired", "111122223333"]);
}

#[tokio::test(start_paused = true)]
async fn each_invocation_emits_one_record_and_a_repair_is_counted_once() {
    let mut account = Account::new().serving([app("app"), table("db")]).await;
    account.metrics.lock().unwrap().clear();
    account.set("AWS_LAMBDA_FUNCTION_NAME", "renamed");
    account.recreate_unheard(NEW);
    account.sim.advance(HOUR);
    // Both this invocation and the status event see the update end.
    account.invoke(json!({"action": "repair"})).await.unwrap();
    account.run().await;

    let names = ["Repaired", "Held", "Failed", "Errors", "SweepsCompleted"];
    assert_eq!(names.map(|name| account.metric(name)), [1, 1, 0, 0, 0]);
    let records = account.metrics.lock().unwrap().clone();
    assert_eq!(records.len(), account.reports.len());
    for record in &records {
        assert_eq!(record["FunctionName"], "renamed");
        assert!(record["_aws"]["Timestamp"].is_i64());
        let declared = record["_aws"]["CloudWatchMetrics"][0]["Metrics"].as_array();
        for metric in declared.unwrap() {
            assert!(record.get(metric["Name"].as_str().unwrap()).is_some());
        }
    }
    let seconds = records[0]["RepairSeconds"][0].as_i64().unwrap();
    assert!((3606..3615).contains(&seconds), "{seconds}");
}

#[tokio::test(start_paused = true)]
async fn the_harmless_command_comes_first_and_the_other_says_what_it_destroys() {
    let mut account = Account::new().serving([table("db")]).await;
    account.recreate(NEW).await;
    let message = account.sim.notifications().remove(0).message;
    let places = ["--keep", "REPLACES or DELETES Table", "--allow replacement:Table"];
    assert!(places.map(|part| message.find(part).unwrap()).is_sorted(), "{message}");
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_stays_blocked_is_announced_again_each_week() {
    let mut account = Account::new().serving([table("db")]).await;
    account.recreate(NEW).await;
    for (days, notices) in [(6, 1), (2, 2), (2, 2)] {
        account.sim.advance(days * DAY);
        account.sweep().await;
        assert_eq!(account.headlines(), vec!["db is held"; notices]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_denied_or_never_works_gets_a_notice_that_names_it() {
    let actions = ["DescribeStackEvents", "GetStackPolicy", "ListChangeSets", "ListImports"];
    let rows = actions.map(|action| (action, AwsError::access_denied("no")));
    each(
        rows.into_iter().chain([("GetResource", AwsError::throttled())]),
        async |(action, error)| {
            let export = "Outputs: {Key: {Value: '{{resolve:ssm:/key}}', Export: {Name: key}}}\n";
            let mut account =
                Account::new().serving([Deploy::new("app", format!("{APP}{export}"))]).await;
            account.fail(action, usize::MAX, Fault::Error(error));
            account.recreate(NEW).await;
            account.assert_untouched("app", "error");
            assert_eq!(account.headlines(), ["app could not be checked or repaired"]);
            assert_says(&account.sim.notifications()[0].message, &[action]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_unpinned_input_that_is_missing_or_of_the_wrong_type_is_announced() {
    each([None, Some(Put::new(KEY, NEW).list())], async |replacement| {
        let typed =
            "Parameters: {Key: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /key}}";
        let template = APP.replace("'{{resolve:ssm:/key}}'", "!Ref Key") + typed;
        let mut account = Account::new().serving([Deploy::new("app", template)]).await;
        account.sim.delete(KEY);
        if let Some(put) = replacement {
            account.sim.put_with(put);
        }
        account.sweep().await;
        account.assert_untouched("app", "healthy");
        assert_eq!(json!(account.last("app").notes[0].code), "input-missing");
        assert_eq!(account.headlines(), ["app cannot be deployed"]);
    })
    .await;
}
