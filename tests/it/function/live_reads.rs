//! Looking at what is running: what is read, and what a read that fails is taken to show.

use aws_sim::{AwsError, Deploy, Fault, HarmKind, Phase};

use super::account::{APP, Account, NEW, OLD, TOPIC, app, assert_says, each, table, topic};
use super::cases::play;
use crate::support::templates::ROLE;

#[tokio::test(start_paused = true)]
async fn an_update_never_undoes_a_change_made_outside_cloudformation() {
    play("drift").await;
}

#[tokio::test(start_paused = true)]
async fn with_no_fingerprint_a_value_is_the_same_only_if_every_place_has_it() {
    play("same-value").await;
}

#[tokio::test(start_paused = true)]
async fn only_the_resources_that_a_question_is_about_are_read() {
    let bystander = "  Queue: {Type: 'AWS::SQS::Queue'}\n";
    let rows = [
        // Only until one such repair has succeeded.
        (APP, OLD, "repaired", 1),
        (APP, NEW, "repaired", 1),
        // It is held whatever it is running with.
        (TOPIC, NEW, "held changed-value:Topic", 0),
    ];
    each(rows, async |(template, value, verdict, reads)| {
        let stack = Deploy::new("app", format!("{template}{bystander}")).role(ROLE);
        let mut account = Account::holding().serving([stack]).await;
        account.sim.hook(|_, call, _| {
            assert_ne!(call.param("TypeName"), Some("AWS::SQS::Queue"));
            Fault::Pass
        });
        account.recreate(value).await;
        account.assert_verdict("app", verdict);
        // Whether keeping would work is a question too.
        let about_keeping = usize::from(account.last("app").keep_command.is_some());
        assert_eq!(account.sim.count("GetResource"), reads + about_keeping);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn once_the_same_value_has_been_repinned_that_takes_no_live_read() {
    let mut account = Account::new().serving([app("app")]).await;
    for _ in 0..3 {
        account.recreate(OLD).await;
    }
    assert_eq!((account.updates("app"), account.sim.count("GetResource")), (3, 1));
}

/// Cloud Control's messages can quote a resource's properties.
fn quoting(status: u16, code: &str) -> Fault {
    Fault::Error(AwsError::new(status, code, "while reading {\"KEY\": \"secret-old\"}"))
}

#[tokio::test(start_paused = true)]
async fn a_passing_fault_delays_the_read_but_does_not_replace_it() {
    let faults = [
        quoting(400, "Throttling"),
        quoting(500, "InternalFailure"),
        quoting(503, "ServiceUnavailable"),
        Fault::Lose,
    ];
    each(faults, async |fault| {
        let mut account = Account::holding().serving([app("app"), app("edited")]).await;
        account.sim.edit_resource("edited", "Fn", "Timeout", 60);
        let until = account.sim.now() + 120_000;
        account.sim.hook(move |sim, call, _| {
            let is_down = call.action == "GetResource" && sim.now() < until;
            if is_down { fault.clone() } else { Fault::Pass }
        });
        account.recreate(NEW).await;
        account.assert_repaired("app");
        assert!(account.sim.stack("app").updates[0].started_at >= until);
        account.assert_untouched("edited", "held drifted:Fn");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_read_that_keeps_failing_lets_nothing_go_ahead() {
    let rows = [
        (400, "Throttling"),
        (403, "AccessDenied"),
        (400, "GeneralServiceException"),
        (400, "HandlerFailureException"),
        (400, "ResourceNotFoundException"),
        (400, "UnsupportedActionException"),
        (400, "ValidationException"),
    ];
    each(rows, async |(status, code)| {
        // A rollout, a keep, and a value that only a read could show to be the same.
        for (stack, value) in [(app("s"), NEW), (topic("s"), NEW), (table("s"), OLD)] {
            let mut account = Account::new().serving([stack]).await;
            if value == OLD {
                account.forget_fingerprints();
            }
            account.fail("GetResource", usize::MAX, quoting(status, code));
            account.recreate_unheard(value);
            let verdict = account.ask("repair", "s").await;
            let expected = if code == "Throttling" { "error" } else { "held" };
            assert!(verdict.starts_with(expected), "{verdict}");
            assert_eq!((account.updates("s"), account.copies()), (0, vec![]));
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_backstop_stops_a_change_where_an_edit_made_a_new_value_look_the_same() {
    let mut account = Account::new().serving([topic("app")]).await;
    account.expected_harm = vec![HarmKind::DoomedUpdate];
    account.forget_fingerprints();
    account.sim.edit_resource("app", "Topic", "DisplayName", NEW);
    account.recreate(NEW).await;
    let update = account.sim.stack("app").updates.remove(0);
    assert_says(&update.failure.unwrap(), &["stack policy"]);
    assert_eq!(update.changes, []);
}

#[tokio::test(start_paused = true)]
async fn a_new_key_that_was_pasted_into_a_function_does_not_roll_the_repair_back() {
    let mut account = Account::new().serving([app("app")]).await;
    account.forget_fingerprints();
    account.sim.edit_resource("app", "Fn", "Environment.Variables.KEY", NEW);
    account.recreate(NEW).await;
    account.assert_repaired("app");
    assert_eq!(account.value("app"), NEW);
}

#[tokio::test(start_paused = true)]
async fn a_repair_goes_ahead_once_the_edit_has_been_taken_back() {
    let mut account = Account::holding().serving([app("app")]).await;
    account.at((Phase::Before, "GetResource"), 1, |sim| {
        sim.edit_resource("app", "Fn", "MemorySize", 1024);
        Fault::Pass
    });
    account.recreate(NEW).await;
    account.assert_untouched("app", "held drifted:Fn");
    account.sim.revert_resource("app", "Fn");
    account.sweep().await;
    account.assert_repaired("app");
}
