//! The state of a pin, and when it moves.

use std::time::Duration;

use aws_sim::{AwsError, Deploy, Dialect, Fault};
use ssm_pin::model::{History, PinState, StackEvent, Status};

use super::account::{
    APP, Account, DAY, HOUR, KEY, NEW, OLD, app, each, next_release, table, verdict,
};

const PLACEHOLDER: &str = "secret-placeholder";

#[tokio::test(start_paused = true)]
async fn a_pin_is_compared_with_its_own_version() {
    use PinState::{Behind, Missing, Stale};
    // The pin is on version 2. Then: whether it is deleted, and how many times it is written.
    let rows = [
        (false, 0, None, "healthy"),
        (false, 1, Some(Behind), "healthy"),
        (true, 0, Some(Missing), "held missing-parameter"),
        (true, 1, Some(Stale), "repairable"),
        (true, 2, Some(Stale), "repairable"),
        (true, 3, Some(Stale), "repairable"),
        // Parameter Store keeps 100 versions.
        (false, 100, Some(Stale), "repairable"),
    ];
    each(rows, async |(deleted, writes, state, expected)| {
        let account = Account::new();
        account.sim.put(KEY, OLD);
        let mut account = account.serving([app("app")]).await;
        assert!(!deleted || account.sim.delete(KEY));
        (0..writes).for_each(|_| drop(account.sim.put(KEY, NEW)));

        assert_eq!(account.ask("plan", "app").await, expected);
        assert_eq!(account.sim.blocked("app").is_none(), expected == "healthy");
        let pin = account.last("app").pins.first();
        assert_eq!(pin.map(|pin| pin.state), state);
        let latest = account.sim.parameter(KEY).filter(|_| state == Some(Stale));
        let to = pin.and_then(|pin| Some(pin.to?.to_string()));
        assert_eq!(to, latest.map(|latest| latest.pin()));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_time_is_never_a_millisecond_out() {
    let mut account = Account::bare().serving([app("app")]).await;
    for millis in [80, 81, 249, 1, 999, 0] {
        account.sim.advance(HOUR);
        account.sim.delete(KEY);
        let time = account.sim.now() / 1000 * 1000 - 1000 + millis;
        account.sim.put_at(KEY, NEW, time);
        assert_eq!(account.ask("repair", "app").await, "repaired");
        assert_eq!(account.sim.stack("app").pins, [format!("{KEY}:1:{time}")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_lookup_is_an_error_and_never_a_missing_parameter() {
    let denied = AwsError::access_denied("no");
    let errors = [AwsError::throttled(), AwsError::internal(), denied];
    each(errors, async |error| {
        let mut account = Account::new().serving([app("app")]).await;
        account.fail("GetParameters", usize::MAX, Fault::Error(error));
        account.ask("repair", "app").await;
        account.assert_untouched("app", "error");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_missing_parameter_holds_until_it_is_back() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.delete(KEY);
    account.run().await;
    account.assert_untouched("app", "held missing-parameter");
    account.sim.advance(2 * DAY);
    account.recreate(NEW).await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn one_update_moves_every_stale_pin_and_leaves_one_that_is_behind() {
    let account = Account::new();
    let mut template = APP.to_owned();
    // More than one GetParameters takes, and with names that start alike.
    let names = Vec::from_iter((0..12).map(|n| format!("/key{n}")));
    for (n, name) in names.iter().enumerate() {
        account.sim.put(name, OLD);
        template +=
            &format!("          V{n}: a{{{{resolve:ssm:{name}}}}}{{{{resolve:ssm:key}}}}\n");
    }
    let mut account = account.serving([Deploy::new("app", template)]).await;
    account.sim.put(KEY, NEW);
    for name in &names {
        account.sim.recreate(name, NEW);
    }
    account.run().await;
    account.assert_repaired("app");
    let live = (account.sim.stack("app")).property("Fn", "Environment.Variables.V11");
    assert_eq!(live.unwrap(), format!("a{NEW}{OLD}"));
    assert_eq!(account.value("app"), OLD);
}

#[tokio::test(start_paused = true)]
async fn an_ordinary_overwrite_is_not_deployed() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.put(KEY, NEW);
    account.run().await;
    account.sweep().await;
    account.ask("repair", "app").await;
    account.assert_untouched("app", "healthy");
    assert!(account.headlines().is_empty());
}

#[tokio::test(start_paused = true)]
async fn our_pin_follows_corrections_for_a_day_after_the_recreate() {
    each([true, false], async |heard| {
        let mut account = Account::new().serving([app("app")]).await;
        account.recreate(PLACEHOLDER).await;
        // The day runs from the recreate, not from the last correction.
        let steps = [
            (1, "secret-1", "secret-1"),
            (22, "secret-23", "secret-23"),
            (2, "secret-25", "secret-23"),
        ];
        for (hours, written, deployed) in steps {
            account.sim.advance(hours * HOUR);
            account.sim.put(KEY, written);
            if !heard {
                account.sim.drop_events();
                account.sweep().await;
            }
            account.run().await;
            assert_eq!(account.value("app"), deployed);
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_owners_deploy_ends_the_following() {
    let mut account = Account::new().serving([app("app")]).await;
    account.recreate(PLACEHOLDER).await;
    account.sim.deploy(next_release("app")).unwrap();
    account.sim.put(KEY, NEW);
    account.run().await;
    assert_eq!(account.value("app"), PLACEHOLDER);
}

#[tokio::test(start_paused = true)]
async fn a_correction_is_judged_like_any_other_new_value() {
    let mut account = Account::new().serving([table("db")]).await;
    account.recreate(PLACEHOLDER).await;
    account.assert_untouched("db", "held replacement:Table stateful:Table");
    account.sim.put(KEY, OLD);
    account.run().await;
    account.assert_repaired("db");

    account.sim.put(KEY, NEW);
    account.run().await;
    assert_eq!((account.updates("db"), account.sim.blocked("db")), (1, None));
}

#[tokio::test(start_paused = true)]
async fn a_second_recreate_with_the_same_value_is_recognised_too() {
    let mut account = Account::new().serving([table("db")]).await;
    for round in 1..=3 {
        account.recreate(OLD).await;
        let state = (account.updates("db"), account.sim.blocked("db"));
        assert_eq!(state, (round, None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_change_set_is_believed_over_parameter_store() {
    for by_sweep in [false, true] {
        let account =
            Account::speaking(Dialect { overwrite_breaks_pin: true, ..Dialect::default() });
        let mut account = account.serving([app("app")]).await;
        account.sim.advance(2 * DAY);
        account.sweep().await;
        account.sim.put(KEY, NEW);
        account.run().await;
        assert_eq!(account.updates("app"), 0);

        account.sim.deploy(next_release("app")).unwrap_err();
        if by_sweep {
            // A failed change set has no event, and only the day's first sweep looks for one.
            account.sim.advance(DAY);
            account.sweep().await;
        } else {
            account.ask("repair", "app").await;
        }
        account.assert_repaired("app");
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_set_that_failed_before_the_last_deploy_is_not_believed() {
    let dialect =
        Dialect { overwrite_breaks_pin: true, pins_explicit_versions: true, ..Dialect::default() };
    let mut account = Account::speaking(dialect).serving([app("app")]).await;
    let by_version = APP.replace(KEY, &format!("{KEY}:1")) + "          RELEASE: next\n";
    account.sim.put(KEY, NEW);
    account.sim.deploy(next_release("app")).unwrap_err();

    // The stack gets the very pin that was refused, this time as its author's choice.
    account.sim.advance(DAY);
    account.sim.deploy(Deploy::new("app", by_version).direct()).unwrap();
    account.sim.advance(DAY);
    assert_eq!(account.ask("repair", "app").await, "healthy");
    assert_eq!(account.updates("app"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_lagging_read_never_moves_a_pin_backwards() {
    let mut account = Account::new().serving([app("app")]).await;
    account.recreate(NEW).await;
    account.sim.lag_reads(Duration::from_secs(80), 1.0);
    assert_eq!(account.ask("repair", "app").await, "error");
    assert_eq!((account.value("app"), account.updates("app")), (NEW.into(), 1));
}

#[tokio::test(start_paused = true)]
async fn reads_that_lag_for_less_than_the_quiet_period_change_nothing() {
    each([0.5, 1.0], async |chance| {
        let mut account = Account::new().serving([app("app")]).await;
        account.sim.lag_reads(Duration::from_secs(20), chance);
        account.recreate(NEW).await;
        account.assert_repaired("app");
        let entries = account.entries("app");
        assert!(entries.iter().all(|entry| verdict(entry) != "failed"));
    })
    .await;
}

/// The simulator cannot create a stack by import.
#[test]
fn a_stack_created_by_import_read_its_values_when_the_import_began() {
    let mut history = History::default();
    for (time, status) in
        [(30, "IMPORT_COMPLETE"), (20, "IMPORT_IN_PROGRESS"), (10, "REVIEW_IN_PROGRESS")]
    {
        let (status, token) = (Status(status.into()), None);
        history.push(StackEvent { time, status, token });
    }
    assert_eq!(history.deployed_since(), 20);
    assert_eq!(history.failures().count(), 0);
}
