//! Keeping the deployed value: the copy, and the stack's life with it.

use std::collections::BTreeSet;

use aws_sim::{Deploy, Dialect, Fault, Phase, Put};
use serde_json::json;
use ssm_pin::model::NoteCode;
use ssm_pin::plan::{Keeping, Overwrites};

use super::account::{
    APP, Account, DAY, HOUR, KEY, NEW, OLD, TOPIC, app, assert_says, each, table, topic, verdict,
};
use super::cases::play;
use crate::support::templates::ROLE;

/// Where the version of [`KEY`] that exists now would be kept.
fn copy_name(account: &Account) -> String {
    let pin = account.sim.parameter(KEY).unwrap().pin();
    format!("/kept-by-ssm-pin/{}/key", pin.replace(':', "-"))
}

/// An account in which `stack`, named `app`, has had its value kept; and the copy's name.
async fn kept(stack: Deploy, new_value: &str) -> (Account, String) {
    let mut account = Account::new().serving([stack]).await;
    let copy = copy_name(&account);
    account.recreate(new_value).await;
    account.assert_kept("app");
    (account, copy)
}

fn display_name(account: &Account) -> String {
    account.sim.stack("app").property("Topic", "DisplayName").unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_value_that_cannot_go_out_is_kept_unless_a_person_has_to_decide() {
    play("keeping").await;
}

#[tokio::test(start_paused = true)]
async fn a_kept_pin_is_reported_under_its_real_name_and_is_then_behind() {
    let (mut account, copy) = kept(topic("app"), NEW).await;
    let stored = account.sim.parameter(&copy).unwrap();
    assert_eq!((&*stored.value, &*stored.kind), (OLD, "String"));
    assert_eq!(account.copies(), [&*copy]);
    let pin = |account: &Account| {
        let pin = json!(account.last("app").pins[0]);
        // A copy's name does not say whether a name of one level had its optional slash.
        let name = pin["parameter"].as_str().unwrap().trim_start_matches('/');
        json!([name, pin["state"], pin["kept"]])
    };
    assert_eq!(pin(&account), json!(["key", "stale", copy]));
    let [notice] = &account.sim.notifications()[..] else { panic!("{:?}", account.headlines()) };
    assert_says(&notice.message, &[&copy, "next deploy", "changes DisplayName of Topic"]);

    assert_eq!(account.ask("repair", "app").await, "healthy");
    assert_eq!(pin(&account), json!(["key", "behind", copy]));
}

#[tokio::test(start_paused = true)]
async fn the_owners_next_deploy_takes_the_new_value_and_the_copy_stays() {
    let (mut account, copy) = kept(topic("app"), NEW).await;
    account.sim.deploy(topic("app")).unwrap();
    assert_eq!(display_name(&account), NEW);
    for _ in 0..2 {
        account.sim.advance(100 * DAY);
        account.sweep().await;
    }
    assert_eq!((account.copies(), account.updates("app")), (vec![copy], 1));
}

#[tokio::test(start_paused = true)]
async fn a_kept_stack_is_not_blocked_by_what_becomes_of_the_real_parameter() {
    let (mut account, _) = kept(topic("app"), NEW).await;
    account.sim.advance(2 * DAY);
    account.recreate("secret-newer").await;
    account.sim.delete(KEY);
    account.sweep().await;
    assert_eq!(account.ask("repair", "app").await, "healthy");
    assert_eq!((account.sim.blocked("app"), account.updates("app")), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn stacks_on_the_same_version_share_one_copy() {
    let mut account = Account::new().serving(["a", "b", "c"].map(topic)).await;
    account.recreate(NEW).await;
    ["a", "b", "c"].iter().for_each(|name| account.assert_kept(name));
    let [copy] = &account.copies()[..] else { panic!("{:?}", account.copies()) };
    assert_eq!(account.sim.parameter(copy).unwrap().version, 1);
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_exists_is_used_only_if_it_has_the_right_value() {
    // It is there before the plan, or appears just before ssm-pin's own write.
    let rows = [(OLD, false), (OLD, true), ("secret-wrong", false), ("secret-wrong", true)];
    each(rows, async |(value, is_raced)| {
        let mut account = Account::new().serving([topic("app")]).await;
        let copy = copy_name(&account);
        let put = Put::new(&copy, value);
        if is_raced {
            account.at((Phase::Before, "PutParameter"), 1, move |sim| {
                sim.put_with(put.clone());
                Fault::Pass
            });
        } else {
            account.sim.put_with(put);
        }
        account.recreate(NEW).await;
        if value == OLD {
            account.assert_kept("app");
        } else {
            account.assert_untouched("app", "held changed-value:Topic");
        }
        let stored = account.sim.parameter(&copy).unwrap();
        assert_eq!((&*stored.value, stored.version), (value, 1));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_the_stacks_role_cannot_read_is_tried_once() {
    let stack = Deploy::new("app", TOPIC).role_reading(ROLE, &[KEY]);
    let mut account = Account::new().serving([stack]).await;
    account.recreate(NEW).await;
    account.assert_untouched("app", "held changed-value:Topic");
    assert_says(&account.sim.notifications()[0].message, &["may not read /kept-by-ssm-pin/*"]);

    account.sim.clear_calls();
    account.restart();
    account.sim.advance(DAY);
    account.sweep().await;
    account.assert_untouched("app", "held changed-value:Topic");
    assert_eq!((account.sim.count("UpdateStack"), account.headlines().len()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_failed_change_set_that_names_the_copy_makes_the_stack_blocked_again() {
    let (mut account, copy) = kept(Deploy::new("app", TOPIC), NEW).await;
    let notice = &account.sim.notifications()[0].message;
    assert_says(notice, &["ssm:GetParameters on /kept-by-ssm-pin/*"]);

    let pin = account.sim.stack("app").pins.remove(0);
    assert!(pin.starts_with(&copy));
    let reason = format!("Parameters: [ssm:{pin}] cannot be found.");
    account.sim.add_failed_change_set("app", "release", &reason);
    account.sim.advance(2 * DAY);
    account.sweep().await;
    account.assert_verdict("app", "held changed-value:Topic permissions:Topic");
    assert_says(&account.sim.notifications()[1].message, &["whoever deploys may not read"]);
    assert_eq!(account.updates("app"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_copy_makes_its_pin_stale_and_is_made_again() {
    each([0, 100], async |days| {
        let (mut account, copy) = kept(topic("app"), NEW).await;
        // The old fingerprint has to outlast the tidying.
        for _ in 0..2 {
            account.sim.advance(days * DAY);
            account.sweep().await;
        }
        account.sim.delete(&copy);
        assert!(account.sim.blocked("app").is_some());
        account.run().await;
        account.assert_verdict("app", "repaired");
        assert_eq!(json!(account.last("app").pins[0].state), "stale");
        assert_eq!(account.sim.parameter(&copy).unwrap().value, OLD);
        assert_eq!((account.sim.blocked("app"), display_name(&account)), (None, OLD.into()));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_keep_that_only_had_to_be_written_another_way_is_not_remembered_as_refused() {
    let dialect = Dialect { ignores_pin_only_change: true, ..Dialect::default() };
    let stack = Deploy::new("app", format!("{TOPIC}  Other: {{Type: 'AWS::SNS::Topic'}}\n"));
    let mut account = Account::speaking(dialect).serving([stack.role(ROLE)]).await;
    account.recreate_unheard(NEW);
    account.sim.hook(|sim, call, phase| {
        if (phase, &*call.action) == (Phase::After, "UpdateStack") {
            sim.delete(KEY);
        }
        Fault::Pass
    });
    assert_eq!(account.ask("repair", "app").await, "held missing-parameter");
    account.sim.clear_hook();
    account.sim.put(KEY, NEW);
    account.run().await;
    account.assert_kept("app");
}

#[tokio::test(start_paused = true)]
async fn a_copy_with_no_pin_that_comes_back_before_the_update_calls_the_update_off() {
    let dialect = Dialect { direct_calls_write_no_pins: true, ..Dialect::default() };
    let mut account = Account::speaking(dialect).serving([app("app")]).await;
    account.recreate("CHANGE_ME").await;
    let copy = account.copies().remove(0);
    account.sim.advance(2 * DAY);
    account.sim.put(KEY, NEW);
    account.sim.delete(&copy);
    // As another stack's keep would, once this repair has been planned.
    account.at((Phase::After, "GetResource"), 1, move |sim| {
        sim.put(&copy, OLD);
        Fault::Pass
    });
    account.ask("repair", "app").await;
    assert_eq!((account.updates("app"), account.value("app")), (1, OLD.into()));
    assert_eq!(account.sim.blocked("app"), None);
}

#[tokio::test(start_paused = true)]
async fn a_stand_in_that_was_kept_out_is_followed_for_a_day() {
    each([(1, NEW), (25, OLD)], async |(hours, deployed)| {
        let (mut account, _) = kept(app("app"), "CHANGE_ME").await;
        account.sim.advance(hours * HOUR);
        account.sim.put(KEY, NEW);
        account.run().await;
        account.sweep().await;
        assert_eq!((account.value("app"), account.sim.blocked("app")), (deployed.into(), None));
        let reads_the_copy = account.sim.stack("app").processed.contains("kept-by-ssm-pin");
        assert_eq!(reads_the_copy, deployed == OLD);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_version_that_was_kept_out_is_not_taken_for_a_correction() {
    let mut account = Account::new().serving([app("app")]).await;
    account.sim.edit_resource("app", "Fn", "Timeout", 60);
    account.recreate(NEW).await;
    account.assert_kept("app");
    account.sim.revert_resource("app", "Fn");
    account.sweep().await;
    assert_eq!(account.ask("repair", "app").await, "healthy");
    assert_eq!(account.value("app"), OLD);
}

#[tokio::test(start_paused = true)]
async fn a_correction_that_is_held_leaves_the_stack_kept_and_healthy() {
    let (mut account, _) = kept(topic("app"), NEW).await;
    account.sim.put(KEY, "secret-corrected");
    account.run().await;
    account.sweep().await;
    assert_eq!(account.ask("repair", "app").await, "healthy");
    assert_eq!((account.updates("app"), account.headlines().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn latest_moves_a_kept_pin_back_under_the_usual_holds() {
    let (account, _) = kept(topic("app"), NEW).await;
    let latest = |allow: &'static [&str]| {
        account.command("app", move |policy| {
            policy.overwrites = Overwrites::Latest(BTreeSet::new());
            policy.allow = allow.iter().map(|waiver| waiver.parse().unwrap()).collect();
        })
    };
    assert_eq!(latest(&[]).await, "held changed-value:Topic");
    assert_eq!(latest(&["changed-value"]).await, "repaired");
    let pin = format!("key:{}", account.sim.parameter(KEY).unwrap().pin());
    assert_eq!((account.sim.stack("app").pins, display_name(&account)), (vec![pin], NEW.into()));
}

#[tokio::test(start_paused = true)]
async fn the_command_keeps_only_when_asked_and_then_whatever_the_parameter_has_become() {
    let rows = [
        (Some(NEW), true, "held replacement:Table stateful:Table"),
        (Some(NEW), false, "held replacement:Table stateful:Table"),
        (None, true, "held missing-parameter"),
    ];
    each(rows, async |(value, has_fingerprint, held)| {
        let account = Account::new().serving([table("db")]).await;
        if !has_fingerprint {
            account.forget_fingerprints();
        }
        account.sim.delete(KEY);
        if let Some(value) = value {
            account.sim.put(KEY, value);
        }
        assert_eq!(account.command("db", |_| {}).await, held);
        assert_eq!(account.copies(), [""; 0]);

        let entry = account.command_entry("db", |policy| policy.keeping = Keeping::Always).await;
        assert_eq!(verdict(&entry), "repaired");
        assert_eq!(entry.has_note(NoteCode::KeptUnproven), !has_fingerprint);
        assert_eq!(account.sim.blocked("db"), None);
        assert_eq!(account.sim.stack("db").updates[0].changes, []);
        assert_eq!(account.sim.parameter(&account.copies()[0]).unwrap().value, OLD);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_plan_and_report_mode_copy_nothing() {
    let mut account = Account::new().serving([topic("app")]).await;
    account.recreate_unheard(NEW);
    assert_eq!(account.ask("plan", "app").await, "repairable");
    account.set("SSM_PIN_MODE", "report");
    account.ask("repair", "app").await;
    account.assert_untouched("app", "repairable");
    assert_eq!(account.copies(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_command_in_a_report_mode_notice_makes_the_keep_that_it_describes() {
    let mut account = Account::new().serving([topic("app")]).await;
    account.set("SSM_PIN_MODE", "report");
    account.recreate(NEW).await;
    assert_says(account.last("app").command.as_ref().unwrap(), &["--keep"]);
}

#[tokio::test(start_paused = true)]
async fn the_marker_of_a_keep_goes_on_a_resource_that_does_not_hold_the_value() {
    let account =
        Account::speaking(Dialect { ignores_pin_only_change: true, ..Dialect::default() });
    let template = format!(
        "{APP}      Handler: '{{{{resolve:ssm:/key}}}}'\n  Other: {{Type: 'AWS::SNS::Topic'}}\n"
    );
    let mut account = account.serving([Deploy::new("app", template).role(ROLE)]).await;
    account.recreate(NEW).await;
    account.assert_kept("app");
    assert_eq!(account.sim.stack("app").updates[0].metadata_changed, ["Other"]);
}

#[tokio::test(start_paused = true)]
async fn in_every_dialect_a_same_value_and_a_keep_change_nothing_and_a_rollout_only_its_value() {
    let rows =
        Dialect::each().flat_map(|dialect| ["same", "rollout", "keep"].map(|k| (k, dialect)));
    each(rows, async |(kind, dialect)| {
        // `Other` can carry a marker.
        let template = if kind == "rollout" { APP } else { TOPIC };
        let template = format!("{template}  Other: {{Type: 'AWS::SNS::Topic'}}\n");
        let stack = Deploy::new("app", &template).role(ROLE);
        let mut account = Account::speaking(dialect).serving([stack.clone()]).await;
        let mut expected = account.sim.stack("app").resources;
        account.recreate(if kind == "same" { OLD } else { NEW }).await;

        let after = account.sim.stack("app");
        if kind == "rollout" {
            let function = &mut expected.get_mut("Fn").unwrap().properties;
            function["Environment"]["Variables"]["KEY"] = NEW.into();
        }
        for (id, resource) in &after.resources {
            assert_eq!(resource.properties, expected[id].properties);
            assert_eq!(resource.physical_id, expected[id].physical_id);
        }
        assert!(after.updates[0].token.as_ref().unwrap().starts_with(&format!("ssm-pin-{kind}-")));

        let minds_a_copy =
            dialect.other_parameter_updates_resource || dialect.new_pin_updates_resource;
        if kind == "keep" && minds_a_copy {
            account.assert_verdict("app", "failed");
            assert_says(after.updates[0].failure.as_ref().unwrap(), &["stack policy"]);
        } else {
            account.assert_repaired("app");
            account.sweep().await;
            assert_eq!(account.updates("app"), 1);
            account.sim.deploy(stack).unwrap();
        }
    })
    .await;
}
