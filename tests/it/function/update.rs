//! The form of the update, and what can go wrong around it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use aws_sim::{AwsError, ChangeKind, Config, Deploy, Dialect, Fault, Phase, read_template};
use serde_json::{Value, json};

use super::account::{
    APP, Account, KEY, NEW, OLD, TABLE, app, assert_says, each, next_release, table,
};
use crate::support::BUCKET;
use crate::support::templates::ROLE;

/// The fields of every UpdateStack from now on.
fn record_requests(account: &Account) -> Arc<Mutex<Vec<Value>>> {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    account.sim.hook(move |_, call, phase| {
        if phase == Phase::Before && call.action == "UpdateStack" {
            seen.lock().unwrap().push(call.params.clone());
        }
        Fault::Pass
    });
    requests
}

/// [`APP`], padded so that its processed template has exactly `bytes`.
fn sized(bytes: usize) -> Deploy {
    let padding = bytes - APP.len() - ":1:1767225600000".len() - "#\n".len();
    Deploy::new("app", format!("{APP}#{}\n", "x".repeat(padding)))
}

#[tokio::test(start_paused = true)]
async fn the_request_keeps_everything_but_the_pins() {
    let more = "Parameters:
  Stage: {Type: String, Default: test}
  Password: {Type: String, NoEcho: true}
";
    let stack = Deploy::new("app", format!("{APP}{more}"))
        .parameter("Stage", "prod")
        .parameter("Password", "secret-password")
        .capability("CAPABILITY_NAMED_IAM")
        .tag("team", "a")
        .topic("arn:aws:sns:us-east-1:111122223333:deploys")
        .role(ROLE);
    let mut account = Account::new().serving([stack]).await;
    let (before, requests) = (account.sim.stack("app"), record_requests(&account));
    let from = account.sim.parameter(KEY).unwrap().pin();
    account.recreate(NEW).await;
    account.assert_repaired("app");

    let mut request = requests.lock().unwrap().pop().unwrap();
    let fields = request.as_object_mut().unwrap();
    let token = fields.remove("ClientRequestToken").unwrap();
    assert!(token.as_str().unwrap().starts_with("ssm-pin-"));
    assert_eq!(json!(account.last("app").operation), token);
    fields.remove("StackPolicyDuringUpdateBody").unwrap();
    fields.retain(|field, _| !["Action", "Version"].contains(&field.as_str()));
    let to = account.sim.parameter(KEY).unwrap().pin();
    let expected = json!({
        "StackName": before.id,
        "TemplateBody": before.processed.replace(&from, &to),
        "Parameters.member.1.ParameterKey": "Password",
        "Parameters.member.1.UsePreviousValue": "true",
        "Parameters.member.2.ParameterKey": "Stage",
        "Parameters.member.2.UsePreviousValue": "true",
        "Capabilities.member.1": "CAPABILITY_NAMED_IAM",
    });
    assert_eq!(request, expected);
}

#[tokio::test(start_paused = true)]
async fn the_backstop_stops_a_replacement_that_the_plan_did_not_foresee() {
    let owners = json!({"Statement": [
        {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": "LogicalResourceId/X"},
    ]});
    each([None, Some(owners)], async |owners| {
        // Apart from the fixture, which would object to an update that was bound to fail.
        let mut world = crate::support::World::installed(aws_sim::Sim::new());
        world.sim.set_dialect(Dialect { new_pin_updates_resource: true, ..Dialect::default() });
        world.sim.put(KEY, OLD);
        world.sim.deploy(table("db")).unwrap();
        if let Some(policy) = &owners {
            world.sim.set_stack_policy("db", policy);
        }
        let before = world.sim.stack("db");
        world.start().await;
        world.sim.recreate(KEY, OLD);
        world.run().await;

        let after = world.sim.stack("db");
        let [update] = &after.client_updates()[..] else {
            panic!("{:?}", after.updates);
        };
        assert_says(update.failure.as_ref().unwrap(), &["stack policy"]);
        assert_eq!(after.resources, before.resources);
        assert_eq!(after.policy, before.policy);
        let sent: Value = serde_json::from_str(update.temporary_policy.as_ref().unwrap()).unwrap();
        let sent = sent["Statement"].as_array().unwrap();
        let owners = owners.iter().flat_map(|p| p["Statement"].as_array()).flatten();
        owners.for_each(|statement| assert!(sent.contains(statement)));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_waiver_lifts_the_backstop_for_that_resource_alone() {
    let more =
        "  Topic: {Type: 'AWS::SNS::Topic', Properties: {TopicName: '{{resolve:ssm:/key}}'}}\n";
    let mut account = Account::with(Config::default(), &[("Allow", "replacement")]);
    let stack = Deploy::new("app", format!("{APP}{more}")).role(ROLE);
    account = account.serving([stack]).await;
    account.recreate(NEW).await;
    account.assert_repaired("app");
    let policy = account.sim.stack("app").updates[0].temporary_policy.clone();

    // The simulator judges the policy, as the lasting one of a stack with the same logical IDs.
    for (id, allowed) in [("Topic", true), ("Fn", false)] {
        let topic = |name| {
            format!(
                "Resources: {{{id}: {{Type: 'AWS::SNS::Topic', Properties: {{TopicName: {name}}}}}}}"
            )
        };
        let first = Deploy::new(id, topic("a")).policy(policy.as_ref().unwrap());
        account.sim.deploy(first).unwrap();
        let replaced = account.sim.deploy(Deploy::new(id, topic("b")));
        assert_eq!(replaced.is_ok(), allowed, "{replaced:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_with_no_room_for_the_backstop_holds() {
    let policy = |id: &str| {
        let resources = ["*".into(), format!("LogicalResourceId/{id}")];
        let allow = json!({"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": resources});
        json!({"Statement": [allow]}).to_string()
    };
    let full = policy(&"x".repeat(16_384 - policy("").len()));
    let mut account = Account::new().serving([app("app").policy(full)]).await;
    account.recreate(NEW).await;
    account.assert_untouched("app", "held stack-policy");
}

#[tokio::test(start_paused = true)]
async fn both_templates_are_saved_first_or_nothing_is_sent() {
    let mut account = Account::new().serving([app("app")]).await;
    let before = account.sim.stack("app");
    account.recreate_unheard(NEW);
    let denied = Fault::Error(AwsError::access_denied("no"));
    account.fail("PutObject", usize::MAX, denied);
    account.ask("repair", "app").await;
    account.assert_untouched("app", "error");

    account.sim.clear_hook();
    account.ask("repair", "app").await;
    let backup = account.last("app").backup.clone().unwrap();
    let folder = backup.strip_prefix(&format!("s3://{BUCKET}/")).unwrap();
    let saved = |stage| account.sim.object(BUCKET, &format!("{folder}{stage}.template")).unwrap();
    assert_eq!(["original", "processed"].map(saved), [before.original, before.processed]);
}

#[tokio::test(start_paused = true)]
async fn a_large_template_goes_by_url_or_is_held() {
    let rows = [
        (51_200, false, Some("TemplateBody")),
        (51_201, false, None),
        (51_200, true, Some("TemplateBody")),
        (51_201, true, Some("TemplateURL")),
        (1_000_000, true, Some("TemplateURL")),
    ];
    each(rows, async |(bytes, has_bucket, field)| {
        let account = if has_bucket { Account::new() } else { Account::bare() };
        let mut account = account.serving([sized(bytes)]).await;
        assert_eq!(account.sim.stack("app").processed.len(), bytes);
        let requests = record_requests(&account);
        account.recreate_unheard(NEW);
        account.ask("repair", "app").await;
        let Some(field) = field else {
            return account.assert_untouched("app", "held too-large");
        };
        account.assert_repaired("app");
        assert!(requests.lock().unwrap()[0].get(field).is_some());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn china_and_govcloud_are_repaired_with_their_own_arns() {
    let rows = [("aws-cn", "cn-north-1"), ("aws-us-gov", "us-gov-west-1")];
    each(rows, async |(partition, region)| {
        let config =
            Config { partition: partition.into(), region: region.into(), ..Config::default() };
        let account = Account::with(config, &[("Stacks", "app,db")]);
        let mut account = account.serving([sized(60_000), table("db")]).await;
        account.recreate(NEW).await;
        account.assert_repaired("app");
        assert_says(account.last("db").command.as_ref().unwrap(), &[region]);
        assert_eq!(account.headlines(), ["db is held", "app was repaired"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn every_dialect_repairs_what_is_harmless_and_holds_what_is_not() {
    // Both refusals in one repair, and then every switch at once.
    let combined = [0b11, u8::MAX].map(Dialect::from_bits);
    each(Dialect::each().chain(combined), async |dialect| {
        let built = APP.replace("'{{resolve:ssm:/key}}'", "!Sub '{{resolve:ssm:/${Name}}}'");
        let built = format!("{built}Parameters: {{Name: {{Type: String, Default: key}}}}\n");
        let stacks = [app("app"), Deploy::new("built", built)];
        let mut account = Account::speaking(dialect).serving(stacks).await;
        account.recreate(OLD).await;
        account.assert_repaired("app");
        assert_eq!(account.sim.blocked("built"), None);

        account.sim.deploy(table("db")).unwrap();
        account.run().await;
        account.recreate(NEW).await;
        assert_eq!((account.value("app"), account.updates("app")), (NEW.into(), 2));
        assert_eq!(account.sim.blocked("built"), None);
        account.assert_untouched("db", "held replacement:Table stateful:Table");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn where_pins_are_rejected_only_one_that_is_behind_keeps_its_version() {
    let account = Account::speaking(Dialect { rejects_pins_as_input: true, ..Dialect::default() });
    account.sim.put("/behind", OLD);
    account.sim.put("/current", OLD);
    let more = "          MORE: '{{resolve:ssm:/behind}} {{resolve:ssm:/current}}'\n";
    let template = format!("{APP}{more}");
    let mut account = account.serving([Deploy::new("app", &template)]).await;
    account.sim.put("/behind", NEW);
    account.recreate(NEW).await;
    account.assert_repaired("app");
    assert_eq!(account.sim.count("UpdateStack"), 2);
    let sent = account.sim.stack("app").updates[0].template.clone();
    assert_eq!(*sent, template.replace("/behind", "/behind:1"));
}

#[tokio::test(start_paused = true)]
async fn where_a_new_pin_is_no_change_one_harmless_resource_gets_a_marker() {
    let unfit = "  A: {Type: 'Custom::Thing'}
  B: {Type: 'AWS::EC2::Instance', Metadata: {'AWS::CloudFormation::Init': {}}}
";
    let with = |metadata: &str| TABLE.replace("    Type", &format!("{metadata}    Type"));
    let in_json = |yaml: &str| read_template(yaml).unwrap();
    let rows = [
        TABLE.replace("  Table:", &format!("{unfit}  Table:")),
        with("    # A comment.\n    Metadata:\n      Owner: me\n").replace('\n', "\r\n"),
        with("    Metadata: {Owner: me}\n"),
        with("    Metadata: {}\n"),
        in_json(&format!("{TABLE}{unfit}")).to_string(),
        format!("{:#}", in_json(&with("    Metadata: {Owner: me}\n"))),
    ];
    each(rows, async |template| {
        let account =
            Account::speaking(Dialect { ignores_pin_only_change: true, ..Dialect::default() });
        let stack = Deploy::new("db", &template).role(ROLE);
        let mut account = account.serving([stack]).await;
        // The second repair finds the first one's marker.
        for round in 1..=2 {
            account.recreate(OLD).await;
            assert_eq!(account.verdict("db"), "repaired", "{:?}", account.last("db"));
            let stack = account.sim.stack("db");
            let update = &stack.updates[round - 1];
            assert_eq!(update.metadata_changed, ["Table"]);
            assert!(update.changes.iter().all(|c| c.kind == ChangeKind::Modify));
            let metadata = stack.resources["Table"].metadata.as_object().unwrap();
            assert_eq!(metadata.len(), 1 + usize::from(template.contains("Owner")));
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_marker_does_not_go_on_a_resource_that_was_changed_by_hand() {
    let account =
        Account::speaking(Dialect { ignores_pin_only_change: true, ..Dialect::default() });
    let more = "  Edited: {Type: 'AWS::Lambda::Function', Properties: {Timeout: 3}}\n";
    let mut account = account.serving([Deploy::new("app", format!("{APP}{more}"))]).await;
    account.sim.edit_resource("app", "Edited", "Timeout", 60);
    account.recreate(OLD).await;
    account.assert_verdict("app", "repaired");
    assert_eq!(account.sim.stack("app").updates[0].metadata_changed, ["Fn"]);
}

#[tokio::test(start_paused = true)]
async fn the_marker_does_not_go_on_a_type_that_the_role_cannot_update() {
    let account =
        Account::speaking(Dialect { ignores_pin_only_change: true, ..Dialect::default() });
    let mut account = account.serving([Deploy::new("db", TABLE)]).await;
    account.recreate(OLD).await;
    account.assert_untouched("db", "held permissions:Table");
}

#[tokio::test(start_paused = true)]
async fn a_wrong_clock_is_not_mistaken_for_bad_credentials() {
    let mut account = Account::new().serving([app("app")]).await;
    let skewed = AwsError::new(403, "SignatureDoesNotMatch", "Signature expired: 20270101T000000Z");
    account.fail("GetStackPolicy", 1, Fault::Error(skewed));
    account.recreate(NEW).await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_gets_one_more_attempt_at_most() {
    let rows = [
        ("No updates are to be performed.", 2),
        ("Incorrect format is used in the following SSM reference: [x]", 2),
        ("Template error: secret-new is not a number", 1),
    ];
    each(rows, async |(message, attempts)| {
        let mut account = Account::new().serving([app("app")]).await;
        let refusal = Fault::Error(AwsError::validation(message));
        account.fail("UpdateStack", usize::MAX, refusal);
        account.recreate(NEW).await;
        account.assert_untouched("app", "error");
        assert_eq!(account.sim.count("UpdateStack"), attempts);
        account.sweep().await;
        assert_eq!(account.headlines(), ["app could not be checked or repaired"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_request_or_response_still_gives_exactly_one_update() {
    let faults = [Fault::Lose, Fault::Hang, Fault::Error(AwsError::internal())];
    let rows = [Phase::Before, Phase::After].map(|phase| faults.clone().map(|f| (phase, f)));
    each(rows.concat(), async |(phase, fault)| {
        let mut account = Account::new().serving([app("app")]).await;
        account.at((phase, "UpdateStack"), 1, move |_| fault.clone());
        account.recreate(NEW).await;
        account.assert_repaired("app");
        assert_eq!(account.headlines(), ["app was repaired"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_owners_deploy_during_the_planning_is_not_reverted() {
    let rows = [
        (Phase::After, "GetTemplate", Fault::Pass),
        (Phase::After, "GetStackPolicy", Fault::Pass),
        (Phase::After, "PutObject", Fault::Pass),
        (Phase::Before, "UpdateStack", Fault::Error(AwsError::throttled())),
    ];
    each(rows, async |(phase, action, fault)| {
        let mut account = Account::new().serving([app("app")]).await;
        // With the same value no resource is read, so only the last check can notice.
        account.recreate_unheard(OLD);
        race_with_a_deploy(&mut account, (phase, action), fault).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_owners_deploy_during_the_planning_is_not_taken_for_drift() {
    each(["GetTemplate", "GetStackPolicy", "GetResource"], async |action| {
        let mut account = Account::new().serving([app("app")]).await;
        account.recreate_unheard(NEW);
        race_with_a_deploy(&mut account, (Phase::After, action), Fault::Pass).await;
    })
    .await;
}

async fn race_with_a_deploy(account: &mut Account, when: (Phase, &'static str), fault: Fault) {
    account.at(when, 1, move |sim| {
        sim.deploy(next_release("app").direct()).unwrap();
        fault.clone()
    });
    account.ask("repair", "app").await;
    account.assert_untouched("app", "healthy");
    assert_says(&account.sim.stack("app").processed, &["RELEASE"]);
}

#[tokio::test(start_paused = true)]
async fn a_value_that_changes_after_the_plan_is_not_deployed_unjudged() {
    each(["ListChangeSets", "UpdateStack"], async |action| {
        let mut account = Account::new().serving([table("db")]).await;
        account.at((Phase::Before, action), 1, |sim| {
            sim.recreate(KEY, NEW);
            Fault::Pass
        });
        account.recreate(OLD).await;
        account.assert_untouched("db", "held replacement:Table stateful:Table");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn two_invocations_at_once_send_the_same_token() {
    // Until a rollout has succeeded, they would take turns.
    let mut account = Account::new().serving([app("first")]).await;
    account.recreate("secret-first").await;
    account.sim.delete_stack("first").unwrap();
    let mut account = account.serving([app("app")]).await;
    account.sim.set_latency(std::time::Duration::from_millis(50));
    let requests = record_requests(&account);
    account.recreate_unheard(NEW);
    let [first, second] = [(); 2].map(|()| {
        account.restart();
        let handler = account.handler();
        let payload = json!({"action": "repair"});
        async move { handler.handle(payload, crate::support::TIMEOUT).await }
    });
    for report in <[_; 2]>::from(tokio::join!(first, second)) {
        account.reports.push(report.unwrap());
        account.assert_repaired("app");
    }
    let requests = requests.lock().unwrap();
    let tokens = BTreeSet::from_iter(requests.iter().map(|r| r["ClientRequestToken"].as_str()));
    assert_eq!((requests.len(), tokens.len()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_failed_repair_is_not_tried_again_until_the_owner_deploys() {
    let rows = [(false, "held failed-before"), (true, "held stack-state failed-before")];
    each(rows, async |(rollback_needs_old_pins, held)| {
        let account = Account::speaking(Dialect { rollback_needs_old_pins, ..Dialect::default() });
        let mut account = account.serving([app("app")]).await;
        account.sim.fail_updates("app", 1, "secret-new is invalid");
        account.recreate(NEW).await;
        assert_eq!(account.verdict("app"), "failed");
        assert_eq!(account.headlines(), ["app failed its repair"]);

        account.recreate("secret-newer").await;
        account.sweep().await;
        assert_eq!(account.ask("repair", "app").await, held);
        assert_eq!((account.updates("app"), account.metric("Failed")), (1, 1));

        if !rollback_needs_old_pins {
            account.sim.deploy(next_release("app").direct()).unwrap();
            account.recreate(OLD).await;
            assert_eq!(account.verdict("app"), "repaired");
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_update_that_leaves_a_stale_pin_is_not_called_repaired() {
    let mut account = Account::new().serving([app("app")]).await;
    account.recreate_unheard(NEW);
    account.at((Phase::After, "UpdateStack"), 1, |sim| {
        sim.delete(KEY);
        Fault::Pass
    });
    assert_eq!(account.ask("repair", "app").await, "held missing-parameter");
}
