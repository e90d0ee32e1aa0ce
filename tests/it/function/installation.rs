//! `template.yaml` and `events/`, against the function that they are for.

use std::collections::BTreeSet;

use aws_sim::{Config, CustomRequest, read_template};
use regex_lite::Regex;
use serde_json::{Value, json};
use ssm_pin::model::{Code, Waiver};
use strum::IntoEnumIterator;

use super::account::{Account, KEY, NEW, app, each, file};
use super::cases::waivable_codes;
use crate::support::{QUIET, TIMEOUT, templates};

#[test]
fn the_template_states_the_version_of_the_code() {
    let template = read_template(&file("template.yaml")).unwrap();
    assert_eq!(template["Outputs"]["Version"]["Value"], env!("CARGO_PKG_VERSION"));
}

#[tokio::test(start_paused = true)]
async fn a_change_of_what_it_keeps_or_follows_reaches_the_function_and_invokes_it() {
    let rows =
        [("Keep", "SSM_PIN_KEEP", "true", "false"), ("Follow", "SSM_PIN_FOLLOW", "", "/a/*")];
    each(rows, async |(parameter, variable, default, value)| {
        let before = Account::new();
        let after = Account::with(Config::default(), &[(parameter, value)]);
        for (account, expected) in [(&before, default), (&after, value)] {
            assert_eq!(
                account.declared("Function")["Environment"]["Variables"][variable],
                expected
            );
        }
        assert_ne!(before.declared("Pin")["Revision"], after.declared("Pin")["Revision"]);
    })
    .await;
}

#[test]
fn follow_takes_only_a_list_of_names_and_globs() {
    let template = read_template(&file("template.yaml")).unwrap();
    let pattern = template["Parameters"]["Follow"]["AllowedPattern"].as_str().unwrap();
    let whole = Regex::new(&format!("^(?:{pattern})$")).unwrap();
    for good in ["", "*", "plain", "/app/*/v1.2_x-?,/other"] {
        assert!(whole.is_match(good), "{good}");
    }
    for bad in [",", "/a,", "/a, /b", "/a:1", "/a/[bc]"] {
        assert!(!whole.is_match(bad), "{bad}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_bucket_expires_everything_but_the_catalog() {
    let bucket =
        Account::with(Config::default(), &[("BackupRetentionDays", "7")]).declared("Bucket");
    let mut days = BTreeSet::new();
    for rule in bucket["LifecycleConfiguration"]["Rules"].as_array().unwrap() {
        days.insert(format!("{} {}", rule["Prefix"], rule["ExpirationInDays"]).replace('"', ""));
    }
    assert_eq!(Vec::from_iter(days), ["backups/ 7", "staged/ 1", "uploads/ 1", "v1/repairs/ 7"]);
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
