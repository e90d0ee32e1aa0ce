//! Until a kind of repair has succeeded, repairs of that kind take turns.

use std::time::Duration;

use aws_sim::{AwsError, Deploy, Dialect, Fault, Phase};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::account::{Account, DAY, HOUR, KEY, NEW, OLD, app, each, fleet, topic};
use crate::support::{BUCKET, QUIET, TIMEOUT};

/// Longer than the queue's delay, so that only a turn keeps two updates apart.
const UPDATE: Duration = Duration::from_secs(50);

async fn serving(account: Account, stacks: impl IntoIterator<Item = Deploy>) -> Account {
    let account = account.serving(stacks).await;
    account.sim.set_update_duration(UPDATE);
    account
}

/// How many updates ran together, from the first on. It forgets those before `since`.
fn waves(account: &Account, since: i64) -> Vec<usize> {
    let stacks = account.sim.stack_names().into_iter().map(|name| account.sim.stack(&name));
    let updates = stacks.flat_map(|stack| stack.updates);
    let mut starts = Vec::from_iter(updates.map(|update| update.started_at));
    starts.retain(|start| *start >= since);
    starts.sort();
    starts.chunk_by(|a, b| b - a < UPDATE.as_millis() as i64).map(<[_]>::len).collect()
}

fn with_verdict(account: &Account, verdict: &str) -> Vec<String> {
    let mut names = account.sim.stack_names();
    names.retain(|name| account.verdict(name) == verdict);
    names
}

fn trials(account: &Account, kind: &str) -> Value {
    let stored = &account.sim.objects(BUCKET)[&format!("v1/trials/{kind}")];
    serde_json::from_slice(&stored.body).unwrap()
}

/// Five stacks whose every update fails, after a recreate.
async fn failing() -> Account {
    let mut account = serving(Account::holding(), fleet(5)).await;
    for name in account.sim.stack_names() {
        account.sim.fail_updates(&name, usize::MAX, "no");
    }
    account.recreate(NEW).await;
    account
}

fn stop_failing(account: &Account) {
    for name in account.sim.stack_names() {
        account.sim.fail_updates(&name, 0, "");
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_of_each_kind_goes_alone_and_its_success_is_remembered() {
    let mut account = serving(Account::new(), fleet(3)).await;
    // The same value, a rollout, and a keep in place of a stand-in.
    for (value, expected) in [(OLD, &[1, 2][..]), (OLD, &[3]), (NEW, &[1, 2]), ("TODO", &[1, 2])] {
        account.sim.advance(2 * DAY);
        account.restart();
        let since = account.sim.now();
        account.recreate(value).await;
        assert_eq!(waves(&account, since), expected, "{value}");
        assert_eq!(with_verdict(&account, "repaired").len(), 3);
    }
    assert!(account.headlines().iter().all(|headline| !headline.ends_with("is held")));
}

#[tokio::test(start_paused = true)]
async fn one_kind_does_not_wait_for_another() {
    let mut account = serving(Account::new(), [app("rollout"), topic("keep")]).await;
    account.recreate(NEW).await;
    assert_eq!(waves(&account, 0), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_first_repair_that_takes_an_hour_is_waited_for() {
    let mut account = serving(Account::new(), fleet(2)).await;
    account.sim.set_update_duration(HOUR);
    account.recreate(NEW).await;
    let [a, b] = ["app0", "app1"].map(|name| account.sim.stack(name).updates[0].started_at);
    assert!((3_600_000..3_700_000).contains(&(a - b).abs()), "{a} {b}");
}

#[tokio::test(start_paused = true)]
async fn after_two_failures_the_rest_are_held_and_one_is_tried_each_day() {
    let mut account = failing().await;
    assert_eq!(waves(&account, 0), [1, 1]);
    assert_eq!(with_verdict(&account, "held unproven").len(), 3);
    let held = account.headlines().into_iter().filter(|headline| headline.ends_with("is held"));
    assert_eq!(held.count(), 3);

    for (hours, expected) in [(23, &[1, 1][..]), (2, &[1, 1, 1]), (1, &[1, 1, 1])] {
        account.sim.advance(hours * HOUR);
        account.restart();
        account.sweep().await;
        assert_eq!(waves(&account, 0), expected);
    }
    stop_failing(&account);
    account.sim.advance(DAY);
    account.sweep().await;
    assert_eq!(with_verdict(&account, "repaired").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_waiver_lets_an_unproven_kind_go_on() {
    let mut account = failing().await;
    stop_failing(&account);
    account.set("SSM_PIN_ALLOW", "unproven");
    account.sweep().await;
    assert_eq!(with_verdict(&account, "repaired").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_command_is_never_held_as_unproven_and_its_success_counts() {
    let mut account = failing().await;
    stop_failing(&account);
    let held = with_verdict(&account, "held unproven");
    assert_eq!(account.command(&held[0], |_| {}).await, "repaired");
    account.run().await;
    let since = account.sim.now();
    account.sweep().await;
    assert_eq!(waves(&account, since), [2]);
    held[1..].iter().for_each(|name| account.assert_repaired(name));
}

#[tokio::test(start_paused = true)]
async fn the_commands_failures_count_too() {
    let mut account = serving(Account::holding(), fleet(3)).await;
    account.recreate_unheard(NEW);
    for name in ["app0", "app1"] {
        account.sim.fail_updates(name, 1, "no");
        assert_eq!(account.command(name, |_| {}).await, "failed");
    }
    account.run().await;
    account.sweep().await;
    account.assert_untouched("app2", "held unproven");
}

#[tokio::test(start_paused = true)]
async fn an_update_that_touches_more_than_was_planned_proves_nothing() {
    let dialect = Dialect { new_pin_updates_resource: true, ..Dialect::default() };
    let mut account = serving(Account::speaking(dialect), fleet(4)).await;
    account.recreate(OLD).await;
    assert_eq!(waves(&account, 0), [1, 1]);
    assert_eq!(with_verdict(&account, "held unproven").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_is_refused_is_no_failure_and_frees_the_turn() {
    let mut account = serving(Account::new(), fleet(4)).await;
    account.fail("UpdateStack", 3, Fault::Error(AwsError::access_denied("no")));
    account.recreate(NEW).await;
    assert_eq!(with_verdict(&account, "error").len(), 3);
    assert_eq!(with_verdict(&account, "repaired").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_others_follow_though_every_status_event_is_lost() {
    let mut account = serving(Account::new(), fleet(3)).await;
    account.sim.recreate(KEY, NEW);
    account.deliver().await;
    while let Some(due) = account.queue().next_due() {
        sleep(due).await;
        account.work().await;
        account.sim.drop_events();
    }
    assert_eq!(waves(&account, 0), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_taking_the_turn_leaves_nobody_waiting() {
    // Its update was never sent, was accepted, or its stack has been deleted since.
    let rows = [(Phase::Before, false), (Phase::After, false), (Phase::Before, true)];
    each(rows, async |(phase, is_deleted)| {
        let mut account = serving(Account::new(), fleet(2)).await;
        account.recreate_unheard(NEW);
        account.at((phase, "UpdateStack"), 1, |_| Fault::Hang);
        let (handler, began) = (account.handler(), account.sim.now());
        let dying = handler.handle(json!({"action": "repair", "stacks": ["app0"]}), TIMEOUT);
        timeout(Duration::from_secs(3), dying).await.unwrap_err();
        assert_eq!(account.keys("v1/trials/"), ["v1/trials/rollout"]);
        if is_deleted {
            account.sim.delete_stack("app0").unwrap();
        }

        account.restart();
        assert_eq!(account.ask("repair", "app1").await, "repaired");
        let waited = account.sim.stack("app1").updates[0].started_at - began;
        assert!((UPDATE.as_millis() as i64..150_000).contains(&waited), "{waited} ms");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_has_lapsed_is_free_and_looking_at_it_writes_nothing() {
    let mut account = serving(Account::new(), fleet(2)).await;
    account.recreate_unheard(NEW);
    account.at((Phase::Before, "UpdateStack"), 1, |_| Fault::Hang);
    let handler = account.handler();
    let dying = handler.handle(json!({"action": "repair", "stacks": ["app0"]}), TIMEOUT);
    timeout(Duration::from_secs(3), dying).await.unwrap_err();
    account.restart();
    account.sim.advance(HOUR);

    let turn = |account: &Account| account.sim.object(BUCKET, "v1/trials/rollout").unwrap();
    let lapsed = turn(&account);
    assert_eq!(account.ask("plan", "app1").await, "repairable");
    assert_eq!(turn(&account), lapsed);
    assert_eq!(account.ask("repair", "app1").await, "repaired");
}

#[tokio::test(start_paused = true)]
async fn two_processes_share_one_turn() {
    let mut account = serving(Account::new(), fleet(2)).await;
    account.sim.set_latency(Duration::from_millis(50));
    account.recreate_unheard(NEW);
    let [first, second] = ["app0", "app1"].map(|name| {
        account.restart();
        let handler = account.handler();
        async move { handler.handle(json!({"action": "repair", "stacks": [name]}), TIMEOUT).await }
    });
    let reports = <[_; 2]>::from(tokio::join!(first, second));
    account.reports.extend(reports.map(Result::unwrap));
    assert_eq!(with_verdict(&account, "repaired").len(), 2);
    assert_eq!(waves(&account, 0), [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn in_a_direct_invocation_they_take_turns_with_or_without_a_bucket() {
    each([Account::new as fn() -> _, Account::bare], async |account| {
        let mut account = serving(account(), fleet(3)).await;
        account.recreate_unheard(NEW);
        sleep(QUIET).await;
        account.invoke(json!({"action": "repair"})).await.unwrap();
        assert_eq!(with_verdict(&account, "repaired").len(), 3);
        assert_eq!(waves(&account, 0), [1, 2]);
    })
    .await;
}

/// A repair of one stack, by a process of its own.
fn repair_apart(account: &mut Account, stack: &str) -> impl Future<Output = ()> + use<> {
    account.restart();
    let (handler, payload) = (account.handler(), json!({"action": "repair", "stacks": [stack]}));
    async move { drop(handler.handle(payload, TIMEOUT).await) }
}

#[tokio::test(start_paused = true)]
async fn a_visit_that_gives_up_does_not_free_the_turn_of_another_to_the_same_stack() {
    let mut account = serving(Account::new(), fleet(2)).await;
    account.recreate_unheard(NEW);
    let mut faults = [Fault::Hang, Fault::Error(AwsError::access_denied("no"))].into_iter();
    account.at((Phase::Before, "UpdateStack"), 2, move |_| faults.next().unwrap());
    let began = account.sim.now();
    // For all that the second can tell, the first one's update is still on its way.
    timeout(Duration::from_secs(3), repair_apart(&mut account, "app0")).await.unwrap_err();
    repair_apart(&mut account, "app0").await;

    assert_eq!(account.ask("repair", "app1").await, "repaired");
    assert!(account.sim.stack("app1").updates[0].started_at - began >= 120_000);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_two_visits_take_with_different_plans_allows_for_either() {
    let dialect = Dialect { ignores_pin_only_change: true, ..Dialect::default() };
    // Each is refused, and then sends a marker. In some of these the second takes the turn last,
    // with a plan that has no marker, and the first one's update is the one that is accepted.
    each(0..40, async |delay| {
        let mut account = serving(Account::speaking(dialect), [app("app")]).await;
        account.sim.set_latency(Duration::from_millis(20));
        account.recreate_unheard(OLD);
        let [first, second] = [(); 2].map(|()| repair_apart(&mut account, "app"));
        tokio::join!(first, async {
            sleep(Duration::from_millis(40 * delay)).await;
            second.await;
        });
        account.run().await;
        assert_eq!(trials(&account, "same")["proven"], true);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_repair_that_turns_into_another_kind_frees_the_turn_that_it_took() {
    let mut account = serving(Account::new(), [app("app")]).await;
    account.recreate_unheard(OLD);
    account.at((Phase::Before, "UpdateStack"), 1, |sim| {
        sim.recreate(KEY, NEW);
        Fault::Pass
    });
    assert_eq!(account.ask("repair", "app").await, "repaired");
    assert_eq!(trials(&account, "same")["running"], json!(null));
    assert_eq!(trials(&account, "rollout")["proven"], true);
}
