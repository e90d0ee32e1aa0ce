//! What each release has left in its bucket and queue, which every later one has to understand.
//!
//! Never regenerate a fixture from the product: its hashes were computed apart from it.

use std::collections::BTreeMap;

use aws_sim::Deploy;

use super::account::{Account, DAY, FINGERPRINT_KEY, HOUR, NEW, app, each, file};
use crate::support::BUCKET;
use crate::support::templates::{ORDERS, ROLE, TABLE_NAME};

const VALUE: &str = "secret-orders";
const HELD: &str = "held replacement:Orders stateful:Orders";

#[derive(Debug)]
struct Format {
    fixture: &'static str,
    /// Appended to [`ORDERS`].
    more: &'static str,
    key: Option<&'static str>,
}

const FIRST: Format = Format { fixture: "bucket-v1.json", more: "", key: None };
const SECOND: Format = Format {
    fixture: "bucket-v2.json",
    more: "  Pin: {Type: 'Custom::SsmPin', Properties: {Follow: ['/orders/flags/*']}}
Parameters:
  Stage: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /orders/stage}
",
    key: Some("secret-key"),
};

impl Format {
    /// The account that the bucket describes, and the bucket's objects. Only the stack's generated
    /// ID is filled in. No resource may be read, so only a fingerprint can prove a value.
    fn account(&self) -> (Account, BTreeMap<String, String>) {
        let mut account = Account::new();
        account.sim.put_at(TABLE_NAME, VALUE, 1_646_211_600_000);
        account.sim.put("/orders/stage", "secret-stage");
        if let Some(key) = self.key {
            account.sim.put(FINGERPRINT_KEY, key);
            account.set("SSM_PIN_FOLLOW", "/shared/*");
        }
        account.sim.set_time(1_767_300_000_000);
        let orders = Deploy::new("orders", format!("{ORDERS}{}", self.more));
        let id = account.sim.deploy(orders.role(ROLE)).unwrap();
        let text = file(&format!("tests/fixtures/{}", self.fixture));
        let text = text.replace("UUID", id.rsplit('/').next().unwrap());
        let objects: BTreeMap<String, String> = serde_json::from_str(&text).unwrap();
        for (key, body) in &objects {
            account.sim.put_object(BUCKET, key, body);
        }
        account.sim.drop_events();
        account.deny_live_reads();
        (account, objects)
    }
}

async fn recreate(account: &mut Account, value: &str) {
    account.sim.recreate(TABLE_NAME, value);
    account.run().await;
}

/// The fingerprint of the version that the fixtures describe.
fn fingerprint(account: &Account) -> String {
    let key = account.keys("v1/prints/").into_iter().find(|key| key.ends_with("/1-1646211600000"));
    account.sim.object(BUCKET, &key.unwrap()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn fingerprints_of_each_format_prove_a_value() {
    each([FIRST, SECOND], async |format| {
        let (mut account, _) = format.account();
        recreate(&mut account, VALUE).await;
        account.assert_unchanged("orders");
        // The first release's catalog does not list every reader of a parameter.
        assert_eq!(account.sim.count("ListStacks"), usize::from(format.key.is_none()));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_was_announced_is_not_announced_again() {
    each([SECOND, FIRST], async |format| {
        let (mut account, _) = format.account();
        recreate(&mut account, "secret-other").await;
        account.assert_untouched("orders", HELD);
        // The first release did not store when it had, so its weekly reminder is due at once.
        let reminders = usize::from(format.key.is_none());
        account.sweep().await;
        assert_eq!(account.headlines().len(), reminders);
        assert_eq!(account.keys("v1/notices/").len(), 1);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_first_sweep_after_an_upgrade_keys_the_fingerprints_and_loses_nothing() {
    let (mut account, objects) = FIRST.account();
    let backup = "backups/orders/0/ssm-pin-0123456789abcdef-0123456789abcdef/original.template";
    account.sim.put_object(BUCKET, backup, ORDERS);
    for _ in 0..2 {
        account.sim.advance(100 * DAY);
        account.sweep().await;
    }
    assert_eq!(account.sim.count("GetTemplate"), 1);
    assert!(fingerprint(&account).starts_with("hmac:"));
    assert!(objects.keys().all(|key| account.sim.object(BUCKET, key).is_some()));
    assert_eq!(account.sim.object(BUCKET, backup).unwrap(), ORDERS);
    recreate(&mut account, VALUE).await;
    account.assert_unchanged("orders");
}

#[tokio::test(start_paused = true)]
async fn a_first_format_fingerprint_stays_if_its_version_is_gone() {
    let (mut account, _) = FIRST.account();
    let before = fingerprint(&account);
    account.sim.delete(TABLE_NAME);
    for _ in 0..2 {
        account.sim.advance(100 * DAY);
        account.sweep().await;
    }
    assert_eq!(fingerprint(&account), before);
    recreate(&mut account, VALUE).await;
    account.assert_unchanged("orders");
}

#[tokio::test(start_paused = true)]
async fn present_records_spare_a_sweep_the_template_and_survive_the_tidying() {
    let (mut account, objects) = SECOND.account();
    account.sim.advance(100 * DAY);
    account.sweep().await;
    assert_eq!(account.sim.count("GetTemplate"), 0);
    for (key, body) in objects {
        assert_eq!(account.sim.object(BUCKET, &key), Some(body));
    }
}

#[tokio::test(start_paused = true)]
async fn the_present_format_is_what_is_written() {
    let (mut account, mut objects) = SECOND.account();
    let written = ["v1/prints/", "v1/scanned", "v1/stacks/", "v1/uses/"];
    objects.retain(|key, _| written.iter().any(|prefix| key.starts_with(prefix)));
    objects.keys().for_each(|key| account.sim.delete_object(BUCKET, key));
    account.sweep().await;
    let keys = written.iter().flat_map(|prefix| account.keys(prefix));
    let stored = keys.map(|key| (key.clone(), account.sim.object(BUCKET, &key).unwrap()));
    assert_eq!(BTreeMap::from_iter(stored), objects);
}

#[tokio::test(start_paused = true)]
async fn stored_trials_still_hold_a_kind_that_has_failed() {
    let (account, _) = SECOND.account();
    account.sim.clear_hook();
    let mut account = account.serving([app("app")]).await;
    account.set("SSM_PIN_KEEP", "false");
    account.recreate(NEW).await;
    account.assert_untouched("app", "held unproven");
}

/// With `None` the key is deleted.
fn replace_key(account: &Account, key: Option<&str>) {
    account.sim.delete(FINGERPRINT_KEY);
    if let Some(key) = key {
        account.sim.put(FINGERPRINT_KEY, key);
    }
}

#[tokio::test(start_paused = true)]
async fn under_a_lost_or_other_key_a_fingerprint_counts_as_absent() {
    each([None, Some("secret-another-key")], async |key| {
        let (mut account, _) = SECOND.account();
        replace_key(&account, key);
        recreate(&mut account, VALUE).await;
        account.assert_untouched("orders", HELD);
        assert_eq!(account.last("orders").pins[0].value.unwrap().to_string(), "unknown");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn fingerprints_are_taken_again_within_a_day_of_losing_the_key() {
    each([None, Some("secret-another-key")], async |key| {
        let (mut account, _) = SECOND.account();
        replace_key(&account, key);
        for wait in [DAY, HOUR] {
            account.sim.advance(wait);
            account.sweep().await;
        }
        recreate(&mut account, VALUE).await;
        account.assert_unchanged("orders");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn each_installation_makes_a_key_of_its_own_once() {
    let mut keys = Vec::new();
    for _ in 0..2 {
        let mut account = Account::new().serving([app("app")]).await;
        account.restart();
        account.recreate(NEW).await;
        let key = account.sim.parameter(FINGERPRINT_KEY).unwrap();
        assert_eq!((key.version, account.sim.count("PutParameter")), (1, 0));
        keys.push(key.value);
    }
    assert_ne!(keys[0], keys[1]);
}

#[tokio::test(start_paused = true)]
async fn the_messages_that_the_first_release_queued_are_still_worked() {
    let bodies = [
        r#"{"job":"parameters","names":["/orders/table-name"]}"#,
        r#"{"job":"stacks","targets":[{"stack":"orders","cause":"dependent","attempts":2}]}"#,
        r#"{"job":"scan","scan":{"sweep":true,"page":"first","pending":[]},"names":[]}"#,
    ];
    each(bodies, async |body| {
        let (mut account, _) = FIRST.account();
        account.sim.recreate(TABLE_NAME, VALUE);
        account.sim.drop_events();
        account.queue().send("ssm-pin", body);
        account.run().await;
        account.assert_repaired("orders");
    })
    .await;
}
