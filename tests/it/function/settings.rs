//! The environment variables, and what a stack declares for itself.

use aws_sim::{Config, Deploy, Service};
use serde_json::json;
use ssm_pin::lambda::Error;

use super::account::{APP, Account, KEY, NEW, app, assert_says, each, fleet};
use crate::support::templates::ROLE;

const VARIABLES: [&str; 12] = [
    "SSM_PIN_MODE",
    "SSM_PIN_STACKS",
    "SSM_PIN_EXCLUDE_STACKS",
    "SSM_PIN_ALLOW",
    "SSM_PIN_RESOURCE_TYPES",
    "SSM_PIN_BUCKET",
    "SSM_PIN_QUEUE_URL",
    "SSM_PIN_TOPIC_ARN",
    "SSM_PIN_QUIET_SECONDS",
    "SSM_PIN_API_SHARE",
    "SSM_PIN_KEEP",
    "SSM_PIN_FOLLOW",
];

/// [`APP`], with a `Custom::SsmPin` for each of `modes`.
fn declaring(name: &str, modes: &[&str]) -> Deploy {
    let pins = modes.iter().enumerate().map(|(n, mode)| {
        format!("  Pin{n}: {{Type: 'Custom::SsmPin', Properties: {{Mode: {mode}}}}}\n")
    });
    Deploy::new(name, format!("{APP}{}", pins.collect::<String>())).role(ROLE)
}

#[tokio::test(start_paused = true)]
async fn a_bad_variable_is_named_and_nothing_is_done() {
    let rows: [(_, &[_]); 8] = [
        ("SSM_PIN_KEEP", &["sometimes"]),
        ("SSM_PIN_MODE", &["off", "Repair", "dry-run"]),
        ("SSM_PIN_STACKS", &["a b", "app-[12]", ","]),
        ("SSM_PIN_EXCLUDE_STACKS", &["prod;test", "prod_*"]),
        ("SSM_PIN_ALLOW", &["all", "stateful", "failed-before", "busy", "nested:"]),
        ("SSM_PIN_RESOURCE_TYPES", &["AWS::SNS::Topic AWS::*"]),
        ("SSM_PIN_QUIET_SECONDS", &["-1", "1.5", "soon", "901"]),
        ("SSM_PIN_API_SHARE", &["0", "-1", "NaN", "inf", "half"]),
    ];
    let rows = (rows.iter()).flat_map(|(name, values)| values.iter().map(|value| (*name, *value)));
    each(rows, async |(name, value)| {
        let mut account = Account::bare();
        account.set(name, value);
        let error = account.invoke(json!({"action": "repair"})).await;
        let error = error.unwrap_err();
        assert!(matches!(error, Error::Configuration(_)));
        assert_says(&error.to_string(), &[name, value]);
        assert_eq!(account.sim.calls(), []);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn empty_variables_and_sam_locals_unresolved_references_are_unset() {
    let sam_local = vec![
        ("AWS_SAM_LOCAL", "true"),
        ("SSM_PIN_BUCKET", "Bucket"),
        ("SSM_PIN_QUEUE_URL", "Queue"),
        ("SSM_PIN_TOPIC_ARN", "Topic"),
    ];
    let empty = VARIABLES.map(|name| (name, "")).to_vec();
    each([empty, sam_local], async |variables| {
        let mut account = Account::bare();
        for (name, value) in variables {
            account.set(name, value);
        }
        let mut account = account.serving([app("app")]).await;
        account.sim.recreate(KEY, NEW);
        let created = account.sim.take_events().pop().unwrap();
        account.invoke(created).await.unwrap();
        account.assert_repaired("app");
        let needed = [Service::CloudFormation, Service::CloudControl, Service::Ssm];
        let calls = account.sim.calls();
        assert!(calls.iter().all(|call| needed.contains(&call.service)));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn it_works_without_any_one_of_its_bucket_queue_and_topic() {
    each(&VARIABLES[5..8], async |name| {
        let mut account = Account::new();
        account.set(name, "");
        let mut account = account.serving([app("app")]).await;
        account.recreate(NEW).await;
        assert_eq!((account.value("app"), account.updates("app")), (NEW.into(), 1));
        assert_eq!(account.metric("Errors"), 0);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_stricter_of_the_functions_mode_and_the_stacks_applies() {
    let declared: [&[_]; 7] = [
        &[],
        &["repair"],
        &["report"],
        &["'off'"],
        &["off"],
        // What CloudFormation makes of an unquoted `off`.
        &["false"],
        &["repair", "report"],
    ];
    let (repaired, planned, off) = ("repaired", "repairable", "unreported");
    let rows = [
        ("Mode", "repair", [repaired, repaired]),
        ("Mode", "opt-in", [planned, repaired]),
        ("Mode", "report", [planned, planned]),
        ("Paused", "true", [planned, planned]),
    ];
    each(rows, async |(parameter, value, [silent, willing])| {
        let stacks = (declared.iter().enumerate()).map(|(n, m)| declaring(&format!("s{n}"), m));
        let account = Account::with(Config::default(), &[(parameter, value)]);
        let mut account = account.serving(stacks).await;
        account.recreate_unheard(NEW);
        account.invoke(json!({"action": "repair"})).await.unwrap();
        let expected = [silent, willing, planned, off, off, off, planned];
        for (n, verdict) in expected.into_iter().enumerate() {
            let name = format!("s{n}");
            assert_eq!(account.verdict(&name), verdict, "{:?}", declared[n]);
            assert_eq!(account.updates(&name), usize::from(verdict == repaired));
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_stack_left_out_is_never_touched_whatever_it_declares() {
    let globs = [("Stacks", "app-*,db?"), ("ExcludeStacks", "*-prod")];
    let (inside, outside) = (["app-test", "db1"], ["app-prod", "db12", "App-test"]);
    let stacks = inside.iter().chain(&outside);
    let stacks = stacks.map(|name| declaring(name, &["repair"]));
    let account = Account::with(Config::default(), &globs);
    let mut account = account.serving(stacks).await;
    account.recreate(NEW).await;
    inside.iter().for_each(|name| account.assert_repaired(name));
    account.sweep().await;
    for name in outside {
        account.assert_untouched(name, "unreported");
        account.ask("repair", name).await;
        account.assert_untouched(name, "error");
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_of_globs_takes_effect_before_the_next_sweep() {
    let mut account = Account::new();
    account.set("SSM_PIN_STACKS", "first");
    let mut account = account.serving([app("first"), app("second")]).await;
    account.set("SSM_PIN_STACKS", "");
    account.set("SSM_PIN_EXCLUDE_STACKS", "first");
    account.recreate(NEW).await;
    account.assert_untouched("first", "unreported");
    account.assert_repaired("second");
}

#[tokio::test(start_paused = true)]
async fn the_share_bounds_the_rate_of_calls() {
    each([("0.2", 2), ("", 5), ("2", 20)], async |(share, limit)| {
        let mut account = Account::bare();
        account.set("SSM_PIN_API_SHARE", share);
        account.sim.set_page_size(100);
        fleet(25).for_each(|stack| drop(account.sim.deploy(stack)));
        account.invoke(json!({"action": "plan"})).await.unwrap();
        let peak = account.sim.peak_rate("GetTemplate");
        assert!((limit * 9 / 10..=limit).contains(&peak), "{peak}");
    })
    .await;
}
