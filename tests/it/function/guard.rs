//! Nothing done by hand is undone, even if CloudFormation turns out to update a resource whose
//! reference has only been written another way.

use aws_sim::{Deploy, Dialect, HarmKind};

use super::account::{APP, Account, KEY, NEW, OLD, app, assert_says, each};
use crate::support::templates::ROLE;

const OTHER: &str = "/other";

/// A second function, which reads [`OTHER`].
const SECOND: &str = "  Second:
    Type: AWS::Lambda::Function
    Properties: {Environment: {Variables: {KEY: '{{resolve:ssm:/other}}'}}}
";

const ONLY_AN_OUTPUT: &str = "\
Resources:
  Queue: {Type: 'AWS::SQS::Queue'}
Outputs:
  Key: {Value: '{{resolve:ssm:/key}}'}
";

fn minding_pins() -> Dialect {
    Dialect { new_pin_updates_resource: true, ..Dialect::default() }
}

async fn serving(dialect: Dialect, template: &str) -> Account {
    let account = Account::holding();
    account.sim.set_dialect(dialect);
    account.sim.put(OTHER, OLD);
    account.serving([Deploy::new("app", template).role(ROLE)]).await
}

#[track_caller]
fn assert_denied(account: &Account, resource: &str) {
    let update = account.sim.stack("app").updates.pop().unwrap();
    assert_eq!(update.undone, []);
    assert_says(&update.failure.unwrap(), &["stack policy", resource]);
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_gets_a_new_pin_is_guarded_if_it_has_drifted_or_cannot_be_read() {
    each([true, false], async |can_be_read| {
        let mut account = serving(minding_pins(), APP).await;
        account.sim.edit_resource("app", "Fn", "Environment.Variables.DEBUG", "on");
        if !can_be_read {
            account.deny_live_reads();
        }
        account.recreate(OLD).await;
        assert_denied(&account, "Fn");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn so_is_one_whose_pin_is_sent_without_its_time() {
    let dialect =
        Dialect { rejects_pins_as_input: true, direct_calls_write_no_pins: true, ..minding_pins() };
    let mut account = serving(dialect, &format!("{APP}{SECOND}")).await;
    account.sim.edit_resource("app", "Second", "Timeout", 60);
    account.recreate(NEW).await;
    assert_denied(&account, "Second");
}

#[tokio::test(start_paused = true)]
async fn so_is_one_that_the_change_would_reach_through_an_attribute() {
    let template = "\
Resources:
  Launch:
    Type: AWS::EC2::LaunchTemplate
    Properties: {LaunchTemplateData: {KeyName: '{{resolve:ssm:/key}}'}}
  Launcher:
    Type: AWS::Lambda::Function
    Properties: {Environment: {Variables: {VERSION: !GetAtt Launch.LatestVersionNumber}}}
";
    let mut account = serving(minding_pins(), template).await;
    account.expected_harm = vec![HarmKind::DoomedUpdate];
    account.sim.edit_resource("app", "Launcher", "Environment.Variables.DEBUG", "on");
    account.recreate(OLD).await;
    assert_denied(&account, "Launcher");
}

#[tokio::test(start_paused = true)]
async fn one_that_cannot_be_guarded_holds_the_repair_if_it_has_drifted() {
    let dependent = SECOND.replace("{KEY:", "{FN: !Ref Fn, KEY:");
    each([(true, "held drifted:Second"), (false, "repaired")], async |(is_edited, verdict)| {
        let mut account = serving(Dialect::default(), &format!("{APP}{dependent}")).await;
        if is_edited {
            account.sim.edit_resource("app", "Second", "Timeout", 60);
        }
        account.sim.recreate(OTHER, OLD);
        account.recreate(NEW).await;
        account.assert_verdict("app", verdict);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn waiving_a_question_mark_does_not_waive_the_drift_of_its_resource() {
    let lossy = |code: &str| {
        format!(
            "  Lossy:\n    Type: AWS::Lambda::Function\n    Properties: {{Code: {{ZipFile: {code}}}}}\n"
        )
    };
    let mapped = lossy("!FindInMap [Code, All, Text]") + "Mappings: {Code: {All: {Text: café}}}\n";
    each([lossy("café"), mapped], async |more| {
        let mut account = serving(Dialect::default(), &format!("{APP}{more}")).await;
        account.set("SSM_PIN_ALLOW", "question-mark");
        account.sim.edit_resource("app", "Lossy", "Timeout", 60);
        account.recreate(OLD).await;
        account.assert_untouched("app", "held drifted:Lossy");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_waived_question_mark_in_an_output_leaves_the_resources_guarded() {
    let template = format!("{APP}Outputs: {{Name: {{Value: !Base64 café}}}}\n");
    let mut account = serving(minding_pins(), &template).await;
    account.set("SSM_PIN_ALLOW", "question-mark");
    account.sim.edit_resource("app", "Fn", "Timeout", 60);
    account.recreate(OLD).await;
    assert_denied(&account, "Fn");
}

#[tokio::test(start_paused = true)]
async fn a_success_that_could_not_have_shown_the_fault_does_not_lower_the_guard() {
    // No resource holds the pin; or one does, and may have been updated for a pasted value.
    each([(ONLY_AN_OUTPUT, true), (APP, false)], async |(template, has_fingerprint)| {
        let first = Deploy::new("first", template.replace(KEY, OTHER));
        let account = Account::speaking(minding_pins());
        account.sim.put(OTHER, OLD);
        let mut account = account.serving([first]).await;
        if !has_fingerprint {
            account.forget_fingerprints();
        }
        account.sim.recreate(OTHER, OLD);
        account.run().await;
        account.assert_repaired("first");

        account = account.serving([app("app")]).await;
        account.sim.edit_resource("app", "Fn", "Timeout", 60);
        account.recreate(OLD).await;
        assert_denied(&account, "Fn");
    })
    .await;
}
