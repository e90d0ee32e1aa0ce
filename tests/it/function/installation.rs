//! `template.yaml` and `events/`, against the function that they are for.

use std::collections::BTreeSet;

use aws_sim::{Config, CustomRequest, Deploy, read_template};
use regex_lite::Regex;
use serde_json::{Value, json};
use ssm_pin::model::{Code, Waiver};
use strum::IntoEnumIterator;

use super::account::{APP, Account, KEY, NEW, app, each, file, table};
use super::cases::waivable_codes;
use crate::support::templates::{self, ROLE};
use crate::support::{FUNCTION_KEY, QUIET, TIMEOUT, connect};

/// Lambda polls the queue and writes the log with the function's role.
const FOR_LAMBDA: [&str; 5] = [
    "logs:CreateLogStream",
    "logs:PutLogEvents",
    "sqs:DeleteMessage",
    "sqs:GetQueueAttributes",
    "sqs:ReceiveMessage",
];

/// What CloudFormation's handler for a function needs beyond what the simulator asks of it.
const FOR_THE_UPDATE_HANDLER: [&str; 12] = [
    // It reads every part of the function back, and polls until the update has taken effect.
    "lambda:GetFunctionCodeSigningConfig",
    "lambda:GetFunctionConfiguration",
    "lambda:GetFunctionRecursionConfig",
    "lambda:GetFunctionScalingConfig",
    "lambda:GetRuntimeManagementConfig",
    "lambda:ListTags",
    // It sends the whole configuration, and Lambda checks the caller's access to what that names.
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcs",
    "ec2:GetSecurityGroupsForVpc",
    "elasticfilesystem:DescribeMountTargets",
    "lambda:GetLayerVersion",
];

/// The actions that the role is allowed, in the statements that `wanted` picks.
fn grants(account: &Account, wanted: impl Fn(&Value) -> bool) -> BTreeSet<String> {
    let policy = account.policy();
    let statements = policy["Statement"].as_array().unwrap().iter();
    let allowed = statements.filter(|s| s["Effect"] == "Allow" && wanted(s));
    let actions = allowed.flat_map(|statement| match &statement["Action"] {
        Value::Array(actions) => actions.clone(),
        action => vec![action.clone()],
    });
    actions.map(|a| a.as_str().unwrap().to_owned()).collect()
}

fn is_for_cloudformation(statement: &Value) -> bool {
    statement["Condition"]["ForAnyValue:StringEquals"]["aws:CalledVia"]
        == json!(["cloudformation.amazonaws.com"])
}

#[tokio::test(start_paused = true)]
async fn every_grant_is_needed() {
    let more = "  Own: {Type: 'AWS::SSM::Parameter', Properties: {Type: String, Value: x}}
Outputs:
  Key: {Value: '{{resolve:ssm:/key}}', Export: {Name: key}}
";
    let stack = Deploy::new("app", format!("{APP}{more}"));
    let mut account = Account::new().serving([stack, table("db")]).await;
    account.recreate(NEW).await;
    account.assert_repaired("app");

    let used = account.sim.actions_used();
    let unused = &grants(&account, |_| true) - &used;
    let explained = FOR_LAMBDA.into_iter().chain(FOR_THE_UPDATE_HANDLER);
    let explained: BTreeSet<_> = explained.map(String::from).collect();
    let for_attributes = grants(&account, reads_attributes);
    assert_eq!(&unused - &for_attributes, &explained - &for_attributes);
}

/// The simulator resolves `Fn::GetAtt` without asking for rights.
fn reads_attributes(statement: &Value) -> bool {
    statement["Sid"].as_str().unwrap().starts_with("HandlersRead")
}

#[tokio::test(start_paused = true)]
async fn the_rights_for_attributes_only_describe_and_only_for_cloudformation() {
    let account = Account::new();
    let actions = grants(&account, reads_attributes);
    assert!(actions.contains("iam:GetRole"));
    assert_eq!(actions, grants(&account, |s| reads_attributes(s) && is_for_cloudformation(s)));
    for action in &actions {
        let verb = action.split_once(':').unwrap().1;
        assert!(
            ["Describe", "Get", "GET", "List"].iter().any(|read| verb.starts_with(read)),
            "{action}"
        );
        for data in ["s3:GetObject", "dynamodb:GetItem", "kinesis:GetRecords", "logs:GetLogEvents"]
        {
            assert!(!wildmatch::WildMatch::new(action).matches(data), "{action}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_cloudformation_can_use_the_update_handlers_rights() {
    let own = grants(&Account::new(), |s| !is_for_cloudformation(s));
    let services = BTreeSet::from_iter(own.iter().flat_map(|action| action.split(':').next()));
    let expected = ["cloudformation", "logs", "s3", "sns", "sqs", "ssm"];
    assert_eq!(services, expected.into());
}

#[tokio::test(start_paused = true)]
async fn in_report_mode_the_role_can_change_nothing_of_the_owners() {
    let account = Account::with(Config::default(), &[("Mode", "report")]);
    for action in grants(&account, |_| true) {
        let (service, verb) = action.split_once(':').unwrap();
        let reads = ["Describe", "Get", "List"].map(|read| verb.starts_with(read));
        let is_ours = ["logs", "s3", "sns", "sqs"].contains(&service);
        assert!(is_ours || reads.contains(&true), "{action}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_role_stops_an_update_that_the_functions_own_settings_would_not() {
    let globs = [("Stacks", "app-*,billing"), ("ExcludeStacks", "*-?od")];
    let rows: [(&[_], _, _); 7] = [
        (&globs, "app-test", "repaired"),
        (&globs, "billing", "repaired"),
        (&globs, "billing2", "error"),
        (&globs, "app-mod", "error"),
        (&[("ExcludeStacks", "a,b")], "b", "error"),
        (&[("Mode", "report")], "app", "error"),
        (&[("Paused", "true")], "app", "error"),
    ];
    each(rows, async |(parameters, stack, verdict)| {
        let policy = Account::with(Config::default(), parameters).policy();
        // Apart from the fixture, which would object to the refusals.
        let mut world = crate::support::World::bare(aws_sim::Sim::new());
        world.sim.enforce(FUNCTION_KEY, &policy.to_string());
        world.sim.put(KEY, NEW);
        world.sim.deploy(app(stack).role(ROLE)).unwrap();
        world.sim.recreate(KEY, NEW);
        let report = world.invoke(json!({"action": "repair"})).await.unwrap();
        assert_eq!(report.stacks[0].outcome.to_string(), verdict);
        let refused = Vec::from_iter(world.sim.refusals().into_iter().map(|r| r.action));
        let expected = (verdict == "error").then_some("cloudformation:UpdateStack");
        assert_eq!(refused, expected.as_slice());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_role_can_neither_read_nor_remove_a_backup() {
    let policy = Account::new().policy();
    let sim = aws_sim::Sim::new();
    sim.put_object(crate::support::BUCKET, "backups/app", "");
    sim.enforce(FUNCTION_KEY, &policy.to_string());
    let aws = std::sync::Arc::new(connect(&sim, FUNCTION_KEY, Default::default()));
    let bucket = ssm_pin::aws::Bucket::new(aws, crate::support::BUCKET.into());
    assert!(bucket.get("backups/app").await.is_err());
    drop(bucket.delete(&["backups/app".into()]).await);
    let refused = Vec::from_iter(sim.refusals().into_iter().map(|r| r.action));
    assert_eq!(refused, ["s3:GetObject", "s3:DeleteObject"]);
}

#[tokio::test(start_paused = true)]
async fn the_tests_run_with_the_templates_timeouts() {
    let account = Account::new();
    let (function, queue) = (account.declared("Function"), account.declared("Queue"));
    let seconds = |value: &Value| value.to_string().trim_matches('"').parse::<u64>().unwrap();
    assert_eq!(seconds(&function["Timeout"]), TIMEOUT.as_secs());
    assert_eq!(seconds(&queue["DelaySeconds"]), QUIET.as_secs());
    assert!(seconds(&queue["VisibilityTimeout"]) > TIMEOUT.as_secs());
    // The worker's report has no `batchItemFailures`.
    let source = &function["Events"]["Worker"]["Properties"];
    assert_eq!(source.get("FunctionResponseTypes"), None);
}

#[tokio::test(start_paused = true)]
async fn the_template_offers_exactly_the_waivers_that_the_function_takes() {
    let template = read_template(&file("template.yaml")).unwrap();
    let allow = &template["Parameters"]["Allow"];
    // It ends `(,(?!$)|$))*` to forbid a last comma, and `Regex` cannot look ahead.
    let pattern = allow["AllowedPattern"].as_str().unwrap().replace("(?!$)", r"\b");
    let whole = Regex::new(&format!("^(?:{pattern})$")).unwrap();
    let words = |text: &str| -> BTreeSet<String> {
        text.split(|c: char| !c.is_alphabetic() && c != '-').map(String::from).collect()
    };
    let described = words(allow["ConstraintDescription"].as_str().unwrap());
    for code in Code::iter().map(|code| code.to_string()) {
        let is_waivable = Waiver::unattended(&code).is_ok();
        assert_eq!(whole.is_match(&code), is_waivable, "{code}");
        assert_eq!(whole.is_match(&format!("{code}:Table1")), is_waivable, "{code}");
        assert_eq!(described.contains(&code), is_waivable, "{code} in ConstraintDescription");
    }
    // Nor does it offer a word that is no code at all.
    let offered = Regex::new("[a-z][a-z-]{2,}").unwrap();
    for word in offered.find_iter(&pattern.replace("[A-Za-z0-9]", "")) {
        Waiver::unattended(word.as_str()).unwrap();
    }

    let all = waivable_codes().join(",");
    assert!(whole.is_match(&all));
    assert!(!whole.is_match(&format!("{all},")));
    let mut account = Account::with(Config::default(), &[("Allow", &all)]);
    account.invoke(json!({"action": "plan"})).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_templates_own_resource_starts_the_sweep_that_its_alarm_watches() {
    let mut account = Account::new();
    let request = CustomRequest::create("ssm-pin", account.declared("Pin"));
    let request = account.sim.custom_request(request);
    account.invoke(request).await.unwrap();
    assert_eq!(account.sim.custom_responses()[0]["Status"], "SUCCESS");
    account.run().await;

    for (alarm, sum) in [("NoSweepAlarm", 1), ("FailedRepairsAlarm", 0)] {
        let alarm = account.declared(alarm);
        let total = account.metric(alarm["MetricName"].as_str().unwrap());
        assert_eq!(total.min(1), sum);
        let record = account.metrics.lock().unwrap()[0].clone();
        let declared = &record["_aws"]["CloudWatchMetrics"][0];
        assert_eq!(declared["Namespace"], alarm["Namespace"]);
        assert_eq!(declared["Dimensions"][0][0], alarm["Dimensions"][0]["Name"]);
    }
}

/// As much of EventBridge's pattern language as the rules use.
fn matches(pattern: &Value, event: &Value) -> bool {
    match pattern {
        Value::Object(fields) => fields.iter().all(|(key, p)| matches(p, &event[key])),
        Value::Array(options) => options.iter().any(|option| {
            match (option["anything-but"]["suffix"].as_str(), event.as_str()) {
                (Some(suffix), Some(text)) => !text.ends_with(suffix),
                _ => option == event,
            }
        }),
        _ => panic!("{pattern} is not a pattern"),
    }
}

#[tokio::test(start_paused = true)]
async fn each_sample_event_matches_only_its_own_rule_and_is_acted_on() {
    let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/events")).unwrap();
    let names = directory.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    each(names, async |name| {
        let (rule, verdict) = match name.as_str() {
            "parameter-created.json" => (Some("ParameterChangeRule"), "repaired"),
            "stack-status.json" => (Some("StackStatusRule"), "repaired"),
            "plan.json" => (None, "repairable"),
            _ => (None, "repaired"),
        };
        let mut account = Account::new();
        templates::deploy_both(&account.sim);
        account.start().await;
        templates::recreate_both(&account.sim);
        account.sim.drop_events();

        let mut event: Value = serde_json::from_str(&file(&format!("events/{name}"))).unwrap();
        for candidate in ["ParameterChangeRule", "StackStatusRule"] {
            let pattern = &account.declared(candidate)["EventPattern"];
            assert_eq!(matches(pattern, &event), rule == Some(candidate));
        }
        if let Some(id) = event.pointer_mut("/detail/stack-id") {
            *id = account.sim.stack("app2").id.into();
        }
        if event.get("ResponseURL").is_some() {
            let issued = CustomRequest::create("publisher", json!({}));
            let issued = account.sim.custom_request(issued);
            for field in ["ResponseURL", "StackId", "RequestId"] {
                event[field] = issued[field].clone();
            }
        }
        account.invoke(event).await.unwrap();
        account.run().await;
        assert_eq!(account.verdict("app2"), verdict);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_events_that_the_rules_let_through_are_enough() {
    let mut account = Account::new().serving([app("app")]).await;
    let rules = ["ParameterChangeRule", "StackStatusRule"].map(|rule| account.declared(rule));
    account.sim.recreate(KEY, NEW);
    let mut withheld = 0;
    for _ in 0..2 {
        for event in account.sim.take_events() {
            match rules.iter().any(|r| matches(&r["EventPattern"], &event)) {
                true => drop(account.invoke(event).await.unwrap()),
                false => withheld += 1,
            }
        }
        tokio::time::sleep(QUIET).await;
        assert!(account.work().await);
        account.sim.finish_operations();
    }
    account.assert_repaired("app");
    assert!(withheld > 0);
}
