//! The bucket is a cache: losing it costs time and fingerprints, and it does not grow for ever.

use aws_sim::{AwsError, Deploy, Fault};
use serde_json::json;

use super::account::{APP, Account, DAY, HOUR, KEY, NEW, OLD, app, each, next_release, table};
use crate::support::BUCKET;

const UNRECOGNISED: &str = "held replacement:Table stateful:Table";

/// Deletes everything under `prefix`, or overwrites it with `body`.
fn damage(account: &Account, prefix: &str, body: Option<&str>) {
    let keys = account.keys(prefix);
    assert!(!keys.is_empty());
    for key in keys {
        match body {
            Some(body) => account.sim.put_object(BUCKET, &key, body),
            None => account.sim.delete_object(BUCKET, &key),
        }
    }
}

fn damages() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let prefixes = ["v1/", "v1/scanned", "v1/stacks/", "v1/uses/", "v1/prints/"];
    (prefixes.into_iter()).flat_map(|prefix| [(prefix, None), (prefix, Some("{\"junk"))])
}

#[tokio::test(start_paused = true)]
async fn damage_costs_only_time_and_fingerprints() {
    each(damages(), async |(prefix, body)| {
        let mut account = Account::new().serving([app("app"), table("db")]).await;
        damage(&account, prefix, body);
        account.deny_live_reads();
        account.recreate(OLD).await;
        account.sweep().await;
        if "v1/prints/".starts_with(prefix) {
            assert_eq!((account.updates("app"), account.updates("db")), (0, 0));
            account.sim.clear_hook();
            account.invoke(json!({"action": "repair"})).await.unwrap();
        }
        account.assert_unchanged("app");
        account.assert_unchanged("db");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn damage_heals_within_a_day() {
    each(damages(), async |(prefix, body)| {
        let mut account = Account::new().serving([table("db")]).await;
        damage(&account, prefix, body);
        for wait in [DAY, HOUR] {
            account.sim.advance(wait);
            account.sweep().await;
        }
        account.sim.clear_calls();
        account.deny_live_reads();
        account.recreate(OLD).await;
        account.assert_repaired("db");
        assert_eq!(account.sim.count("ListStacks"), 0);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_could_not_be_read_is_announced_and_catalogued_by_a_later_sweep() {
    let account = Account::new();
    account.fail("GetTemplate", usize::MAX, Fault::Error(AwsError::access_denied("no")));
    let mut account = account.serving([app("app")]).await;
    assert_eq!(account.headlines(), ["app could not be checked or repaired"]);
    account.sim.put("/unused", OLD);
    account.run().await;
    assert_eq!(account.sim.count("ListStacks"), 0);

    account.sim.clear_hook();
    account.sweep().await;
    account.recreate(NEW).await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn a_deleted_name_that_was_built_from_a_value_is_not_stored() {
    let account = Account::new();
    account.sim.put("/tenant", "secret-tenant");
    account.sim.put("/secret-tenant/other", OLD);
    let more = "          OTHER: !Sub '{{resolve:ssm:/${Tenant}/other:1}}'
Parameters:
  Tenant: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /tenant}
";
    let mut account = account.serving([Deploy::new("app", format!("{APP}{more}"))]).await;
    account.sim.delete("/secret-tenant/other");
    account.recreate(NEW).await;
    // The fixture then looks for the value in the bucket.
    account.assert_untouched("app", "held missing-parameter");
}

#[tokio::test(start_paused = true)]
async fn a_sweep_finds_a_stack_whose_events_were_all_lost() {
    let mut account = Account::new().serving([]).await;
    account.sim.deploy(table("db")).unwrap();
    account.sim.drop_events();
    account.sweep().await;
    account.deny_live_reads();
    account.recreate_unheard(OLD);
    account.sweep().await;
    account.assert_repaired("db");
}

#[tokio::test(start_paused = true)]
async fn a_deploy_supersedes_the_stacks_record_and_uses() {
    let mut account = Account::new().serving([app("app")]).await;
    let before = account.keys("v1/uses/");
    account.sim.put("/other", OLD);
    let moved = Deploy::new("app", APP.replace(KEY, "/other"));
    account.sim.deploy(moved).unwrap();
    account.run().await;
    let uses = account.keys("v1/uses/");
    assert_eq!((account.keys("v1/stacks/").len(), uses.len()), (1, 1));
    assert_ne!(uses, before);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_stack_is_forgotten_even_if_its_event_is_lost() {
    each([true, false], async |heard| {
        let mut account = Account::new().serving([app("app")]).await;
        account.recreate(NEW).await;
        account.sim.delete_stack("app").unwrap();
        if !heard {
            account.sim.drop_events();
            account.sim.advance(2 * DAY);
            account.sweep().await;
        }
        account.run().await;
        for prefix in ["v1/stacks/", "v1/uses/", "v1/notices/"] {
            assert_eq!(account.keys(prefix), [""; 0]);
        }
        let backups = account.keys("backups/");
        assert_eq!(backups.iter().filter(|key| key.ends_with(".template")).count(), 2);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn tidying_removes_only_fingerprints_that_no_pin_needs() {
    let account = Account::new();
    account.sim.put("/other", OLD);
    let other = Deploy::new("other", APP.replace(KEY, "/other"));
    let mut account = account.serving([table("db"), other]).await;
    account.sim.delete_stack("other").unwrap();
    // Now the fingerprint is the only trace of the value.
    account.sim.delete(KEY);
    for _ in 0..3 {
        account.sim.advance(200 * DAY);
        account.sweep().await;
    }
    assert_eq!(account.keys("v1/prints/").len(), 1);
    account.deny_live_reads();
    account.recreate(OLD).await;
    account.assert_repaired("db");
}

#[tokio::test(start_paused = true)]
async fn tidying_keeps_the_fingerprints_of_a_stack_that_it_cannot_read() {
    each([None, Some("{\"junk")], async |body| {
        let mut account = Account::new().serving([table("db")]).await;
        account.sim.delete(KEY);
        account.run().await;
        account.sim.advance(200 * DAY);
        let sweep = account.sim.scheduled_event();
        account.invoke(sweep).await.unwrap();
        tokio::time::sleep(crate::support::QUIET).await;
        assert!(account.work().await);
        // The sweep has queued the tidying.
        damage(&account, "v1/stacks/", body);
        account.run().await;
        account.deny_live_reads();
        account.recreate(OLD).await;
        account.assert_repaired("db");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_value_that_was_never_seen_is_not_taken_to_be_the_same() {
    let mut account = Account::bare().serving([table("db")]).await;
    account.deny_live_reads();
    account.recreate(OLD).await;
    account.assert_untouched("db", UNRECOGNISED);
}

/// `app` went stale before the product was installed.
async fn backlog() -> Account {
    let mut account = Account::new();
    account.sim.deploy(app("app")).unwrap();
    account.recreate_unheard(NEW);
    account.sweep().await;
    account.assert_untouched("app", "held backlog");
    account
}

#[tokio::test(start_paused = true)]
async fn a_backlog_stays_held_through_sweeps_and_status_events() {
    let mut account = backlog().await;
    account.sim.advance(DAY);
    account.sweep().await;
    account.sim.force_status("app", "UPDATE_ROLLBACK_COMPLETE");
    account.run().await;
    account.assert_untouched("app", "held backlog");
    assert_eq!(account.headlines(), ["app is held"]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_goes_ahead_on_a_waiver_or_any_other_trigger() {
    let mut account = backlog().await;
    account.set("SSM_PIN_ALLOW", "backlog");
    account.sweep().await;
    account.assert_repaired("app");
    drop(account);

    let mut account = backlog().await;
    account.ask("repair", "app").await;
    account.assert_repaired("app");
    drop(account);

    let mut account = backlog().await;
    account.sim.put(KEY, OLD);
    account.run().await;
    account.assert_repaired("app");
}

#[tokio::test(start_paused = true)]
async fn a_throttled_search_for_another_parameter_does_not_release_a_backlog() {
    let mut account = Account::new();
    account.sim.deploy(next_release("app")).unwrap();
    account.recreate_unheard(NEW);
    let until = account.sim.now() + 100_000;
    account.sim.hook(move |sim, call, _| match call.action == "GetTemplate" && sim.now() < until {
        true => Fault::Error(AwsError::throttled()),
        false => Fault::Pass,
    });
    account.sim.put("/unrelated", NEW);
    account.run().await;
    assert_eq!(account.keys("v1/stacks/").len(), 1, "it was read in the end");
    assert_eq!(account.updates("app"), 0);
}
