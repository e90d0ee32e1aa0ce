//! Queued work: what it costs, how it is paced, and that it always ends.

use std::time::Duration;

use aws_sim::{AwsError, Config, Deploy, Fault, Service};
use tokio::time::{Instant, sleep};

use super::account::{APP, Account, KEY, NEW, OLD, app, each, fleet, verdict};
use crate::support::QUIET;

/// Stacks that each read a parameter of their own, `/own/N`.
fn loners(account: &Account, count: usize) -> Vec<Deploy> {
    account.sim.set_page_size(100);
    let stacks = (0..count).map(|n| {
        let name = format!("/own/{n}");
        account.sim.put(&name, OLD);
        Deploy::new(&format!("loner{n}"), APP.replace(KEY, &name))
    });
    stacks.collect()
}

fn cloudformation_calls(account: &Account) -> Vec<String> {
    let calls = account.sim.calls().into_iter();
    let calls = calls.filter(|call| call.service == Service::CloudFormation);
    calls.map(|call| call.action).collect()
}

/// Waits for the next batch and works it. Returns how long that kept the queue.
async fn next_batch(account: &mut Account) -> Option<Duration> {
    sleep(account.queue().next_due()?).await;
    let began = Instant::now();
    assert!(account.work().await);
    Some(began.elapsed())
}

#[tokio::test(start_paused = true)]
async fn a_parameter_that_nobody_uses_costs_no_cloudformation_call() {
    let mut account = Account::new().serving(fleet(3)).await;
    account.sim.put("/unused", OLD);
    account.run().await;
    let sent = account.sim.count("SendMessage");
    account.sim.put("/unused", NEW);
    account.sim.delete("/unused");
    account.run().await;
    assert_eq!(account.sim.count("SendMessage"), sent);
    assert_eq!(cloudformation_calls(&account), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_repair_costs_the_same_in_an_account_of_any_size() {
    let mut costs = Vec::new();
    for size in [0, 40] {
        let account = Account::new();
        let stacks = loners(&account, size).into_iter().chain([app("app")]);
        let mut account = account.serving(stacks).await;
        account.recreate(NEW).await;
        account.assert_repaired("app");
        costs.push(account.sim.counts());
    }
    assert_eq!(costs[0], costs[1]);
    assert_eq!(costs[0].get("ListStacks"), None);
}

#[tokio::test(start_paused = true)]
async fn a_sweep_of_an_unchanged_account_only_lists_stacks() {
    let plain = Deploy::new("plain", "Resources: {T: {Type: 'AWS::SNS::Topic'}}");
    let mut account = Account::new().serving(fleet(5).chain([plain])).await;
    account.sim.advance(super::account::HOUR);
    account.restart();
    account.sweep().await;
    assert_eq!(cloudformation_calls(&account), ["ListStacks"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_500_events_gives_50_stacks_one_update_each_within_the_share() {
    let account = Account::new();
    let stacks = loners(&account, 50);
    let mut account = account.serving(stacks).await;
    account.sim.enforce_rate_limits(true);
    for _ in 0..5 {
        (0..50).for_each(|n| drop(account.sim.recreate(&format!("/own/{n}"), NEW)));
    }
    account.run().await;

    for name in account.sim.stack_names() {
        account.assert_repaired(&name);
    }
    assert_eq!((account.sim.throttles(), account.headlines().len()), (0, 50));
    let shares: [(_, &[_]); 3] = [
        (20, &["GetParameters"]),
        (5, &["DescribeStacks", "GetTemplate", "DescribeStackEvents"]),
        (1, &["UpdateStack", "GetStackPolicy", "ListChangeSets"]),
    ];
    for (share, actions) in shares {
        for action in actions {
            assert!(account.sim.peak_rate(action) <= share, "{action}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_repair_waits_until_the_parameter_has_been_quiet() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.recreate(KEY, "secret-placeholder");
    account.deliver().await;
    sleep(QUIET / 2).await;
    let written = account.sim.put(KEY, NEW).modified;
    // The requeued job has to bring the stack back by itself.
    account.sim.drop_events();
    account.run().await;

    assert_eq!(verdict(account.entries("app")[0]), "held settling");
    account.assert_repaired("app");
    assert_eq!(account.value("app"), NEW);
    let waited = account.sim.stack("app").updates[0].started_at - written;
    assert!((30_000..=61_000).contains(&waited), "{waited} ms");
    assert_eq!(account.headlines(), ["app was repaired"]);
}

#[tokio::test(start_paused = true)]
async fn the_quiet_period_can_be_set() {
    let account = Account::with(Config::default(), &[("QuietSeconds", "100")]);
    let mut account = account.serving([app("app")]).await;
    let began = account.sim.now();
    account.recreate(NEW).await;
    let waited = account.sim.stack("app").updates[0].started_at - began;
    assert!((100_000..=131_000).contains(&waited), "{waited} ms");
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_stays_busy_is_requeued_a_bounded_number_of_times() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.force_status("app", "UPDATE_IN_PROGRESS");
    account.recreate(NEW).await;
    account.assert_untouched("app", "held busy");
    let looks = account.entries("app").len();
    assert!((5..=20).contains(&looks), "{looks} looks");
    assert_eq!(account.queue().duplicates(), 0);

    account.sim.force_status("app", "UPDATE_COMPLETE");
    account.run().await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn a_child_waits_for_its_root() {
    let root = "Resources: {Child: {Type: 'AWS::CloudFormation::Stack'}}";
    let stacks = [Deploy::new("root", root), app("app").nested_in("root", "Child")];
    let mut account = Account::new().serving(stacks).await;
    account.sim.force_status("root", "UPDATE_IN_PROGRESS");
    account.recreate(OLD).await;
    account.assert_untouched("app", "held busy");
    account.sim.force_status("root", "UPDATE_COMPLETE");
    account.sweep().await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_any_one_call_only_delays_the_repair_and_its_notice() {
    let actions = [
        "DescribeStacks",
        "GetTemplate",
        "GetParameters",
        "DescribeStackEvents",
        "GetStackPolicy",
        "ListChangeSets",
        "DescribeType",
        "GetResource",
        "UpdateStack",
        "ListObjectsV2",
        "GetObject",
        "PutObject",
        "Publish",
    ];
    each(actions, async |action| {
        let mut account = Account::new().serving([app("app")]).await;
        let until = account.sim.now() + 120_000;
        account.sim.hook(move |sim, call, _| match call.action == action && sim.now() < until {
            true => Fault::Error(AwsError::internal()),
            false => Fault::Pass,
        });
        account.recreate(NEW).await;
        account.assert_repaired("app");
        assert_eq!(account.headlines(), ["app was repaired"]);
        assert_eq!(account.queue().dead_letters(), [""; 0]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_event_that_cannot_be_queued_fails_so_that_lambda_retries_it() {
    let mut account = Account::new().serving([app("app")]).await;
    account.fail("SendMessage", usize::MAX, Fault::Error(AwsError::internal()));
    account.recreate(NEW).await;
    assert_eq!(account.errors.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_poison_message_is_counted_and_blocks_nothing() {
    let mut account = Account::new().serving([app("app")]).await;
    let poison = ["secret-not-json", "{}", r#"{"job": "from-the-future"}"#];
    for body in poison {
        account.queue().send("ssm-pin", body);
    }
    let began = Instant::now();
    account.recreate(NEW).await;
    account.assert_repaired("app");
    assert!(began.elapsed() < 3 * QUIET);
    assert_eq!(account.metric("Errors"), 3);
}

#[tokio::test(start_paused = true)]
async fn a_long_scan_resumes_and_lets_a_repair_through() {
    // At this share, 60 templates take two minutes.
    let mut account = Account::with(Config::default(), &[("ApiShare", "0.05")]);
    for stack in [app("app")].into_iter().chain(loners(&account, 60)) {
        account.sim.deploy(stack).unwrap();
    }
    account.sim.drop_events();
    let sweep = account.sim.scheduled_event();
    account.invoke(sweep).await.unwrap();
    let mut kept = vec![next_batch(&mut account).await.unwrap()];

    account.sim.recreate(KEY, NEW);
    let mut scanned_first = None;
    loop {
        account.deliver().await;
        account.restart();
        let Some(took) = next_batch(&mut account).await else {
            break;
        };
        kept.push(took);
        if account.updates("app") > 0 {
            scanned_first.get_or_insert(account.metric("SweepsCompleted") > 0);
        }
    }
    assert_eq!(scanned_first, Some(false));
    assert!(kept.iter().all(|took| took.as_secs() < 60), "{kept:?}");
    assert_eq!(account.keys("v1/stacks/").len(), 61);
}

#[tokio::test(start_paused = true)]
async fn a_scan_that_resumes_does_not_read_templates_again() {
    let mut account = Account::with(Config::default(), &[("ApiShare", "0.05")]);
    for stack in loners(&account, 60) {
        account.sim.deploy(stack).unwrap();
    }
    account.sim.set_page_size(20);
    account.sim.drop_events();
    account.sweep().await;
    assert_eq!(account.keys("v1/stacks/").len(), 60);
    // A stack that is in hand when a slice ends may be cut short.
    let reads = account.sim.count("GetTemplate");
    assert!(reads <= 66, "{reads} templates were read");
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_never_kept_for_more_than_a_minute() {
    let actions = ["ListStacks", "GetTemplate", "UpdateStack", "GetObject", "PutObject", "Publish"];
    each(actions, async |action| {
        let mut account = Account::new().serving(fleet(2)).await;
        account.fail(action, usize::MAX, Fault::Hang);
        account.sim.recreate(KEY, NEW);
        let sweep = account.sim.scheduled_event();
        account.invoke(sweep).await.unwrap();
        for _ in 0..3 {
            account.sim.finish_operations();
            account.deliver().await;
            let took = next_batch(&mut account).await.unwrap();
            assert!(took <= 2 * QUIET, "{took:?}");
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn more_dependents_than_fit_in_a_slice_are_all_repaired() {
    let account = Account::with(Config::default(), &[("ApiShare", "0.1")]);
    let mut account = account.serving(fleet(25)).await;
    account.recreate(NEW).await;
    for name in account.sim.stack_names() {
        account.assert_repaired(&name);
    }
}
