//! What goes out with nobody asking, and what follows it.

use aws_sim::Deploy;

use super::account::{APP, Account, KEY, NEW, OLD, app, each};
use super::cases::play;
use crate::support::templates::ROLE;

#[tokio::test(start_paused = true)]
async fn a_stand_in_a_doomed_update_and_rollback_alarms_each_hold() {
    play("unasked").await;
}

#[tokio::test(start_paused = true)]
async fn a_stand_in_is_held_until_the_next_overwrite() {
    let mut account = Account::holding().serving([app("app")]).await;
    account.recreate("CHANGE_ME").await;
    account.assert_untouched("app", "held placeholder");
    account.sim.put(KEY, NEW);
    account.run().await;
    account.assert_repaired("app");
    assert_eq!(account.value("app"), NEW);
}

#[tokio::test(start_paused = true)]
async fn a_correction_that_is_a_stand_in_does_not_go_out() {
    let mut account = Account::new().serving([app("app")]).await;
    account.recreate(NEW).await;
    account.sim.put(KEY, "dummy");
    account.run().await;
    assert_eq!((account.value("app"), account.sim.blocked("app")), (NEW.into(), None));
}

#[tokio::test(start_paused = true)]
async fn a_same_value_repair_follows_no_overwrite() {
    let mut account = Account::new().serving([app("app")]).await;
    account.recreate(OLD).await;
    account.sim.put(KEY, NEW);
    account.run().await;
    account.sweep().await;
    assert_eq!((account.value("app"), account.updates("app")), (OLD.into(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_function_whose_features_the_role_lacks_needs_a_service_role() {
    let features = [
        "CodeSigningConfigArn: arn:aws:lambda:us-east-1:111122223333:code-signing-config:csc-1",
        "RecursiveLoop: Allow",
        "ReservedConcurrentExecutions: 5",
        "RuntimeManagementConfig: {UpdateRuntimeOn: FunctionUpdate}",
    ];
    each(features, async |feature| {
        let template = format!("{APP}      {feature}\n");
        let stacks = [Deploy::new("own", &template), Deploy::new("lent", &template).role(ROLE)];
        let mut account = Account::holding().serving(stacks).await;
        account.recreate(NEW).await;
        account.assert_untouched("own", "held permissions:Fn");
        account.assert_repaired("lent");
    })
    .await;
}
