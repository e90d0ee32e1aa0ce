//! `selftest`: in process under every answer that AWS might give, and as a command.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use aws_sim::{AwsError, Deploy, Dialect, Fault, Phase, Sim};
use ssm_pin::aws::Share;
use ssm_pin::selftest::{Findings, Question, Selftest};

use super::rig::{ACCESS_KEY, FOR_EVER, Rig, finish, interrupt};
use crate::support::templates::{APP, KEY, TABLE_NAME, deploy_both, recreate_both};
use crate::support::{World, connect};

/// With broken stacks of the owner's, which are not the selftest's to repair.
fn account() -> Sim {
    let sim = Sim::new();
    deploy_both(&sim);
    recreate_both(&sim);
    sim
}

async fn selftest(sim: &Sim, stop: impl Future) -> Findings {
    let aws = Arc::new(connect(sim, ACCESS_KEY, Share::default()));
    Selftest::new(&aws).run(stop, |_| {}).await
}

async fn to_the_end(sim: &Sim) -> Findings {
    selftest(sim, pending::<()>()).await
}

#[track_caller]
fn assert_as_it_was(sim: &Sim) {
    assert_eq!(sim.stack_names(), ["app2", "orders"]);
    let parameters = BTreeSet::from_iter(sim.parameter_names());
    assert_eq!(parameters, [KEY.into(), TABLE_NAME.into()].into());
    assert!(sim.stack("app2").updates.is_empty());
    assert_eq!(sim.harm(), []);
}

fn truth(question: Question, aws: Dialect) -> Option<bool> {
    Some(match question {
        Question::PinAccepted => !aws.rejects_pins_as_input,
        // A change that updates a resource is not ignored.
        Question::PinOnlyChangeStored => {
            !aws.ignores_pin_only_change || aws.new_pin_updates_resource
        }
        Question::FailedRepairRollsBack => !aws.rollback_needs_old_pins,
        Question::OverwriteBreaksPin => aws.overwrite_breaks_pin,
        Question::YamlStaysYaml => !aws.yaml_returns_as_json,
        Question::ExplicitVersionPinned => aws.pins_explicit_versions,
        Question::SecurePinned => return None,
        Question::SubPinned | Question::JoinPinned => aws.pins_built_names,
        Question::ResourceLeftAlone => !aws.new_pin_updates_resource,
        Question::OtherParameterLeavesResourceAlone => {
            !aws.other_parameter_updates_resource && !aws.new_pin_updates_resource
        }
        Question::DirectCreatePins | Question::DirectUpdatePins => !aws.direct_calls_write_no_pins,
    })
}

#[tokio::test(start_paused = true)]
async fn it_tells_the_truth_under_every_switch_and_those_that_interact() {
    // These four all bear on the same-value update.
    let together = (0..16).map(|bits| Dialect {
        rejects_pins_as_input: bits & 1 != 0,
        ignores_pin_only_change: bits & 2 != 0,
        new_pin_updates_resource: bits & 4 != 0,
        direct_calls_write_no_pins: bits & 8 != 0,
        ..Dialect::default()
    });
    passes_truthfully(Dialect::each().chain(together).chain(Dialect::all().last())).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "slow: 1,024 selftests"]
async fn it_tells_the_truth_under_every_combination_of_switches() {
    passes_truthfully(Dialect::all()).await;
}

async fn passes_truthfully(dialects: impl Iterator<Item = Dialect>) {
    for dialect in dialects {
        let sim = account();
        sim.set_dialect(dialect);
        sim.set_update_duration(Duration::from_millis(300));
        sim.enforce_rate_limits(true);
        let findings = to_the_end(&sim).await;
        assert!(findings.passed, "{dialect:?} {findings:#?}");
        for row in &findings.answers {
            assert_eq!(row.result, truth(row.id, dialect), "{dialect:?} {row:?}");
            assert_eq!(row.detail.is_some(), row.result.is_none());
        }
        assert_as_it_was(&sim);
        assert_eq!(sim.throttles(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn stopped_at_any_moment_it_leaves_nothing_behind() {
    for tenths in (0..).step_by(13) {
        let sim = account();
        sim.set_latency(Duration::from_millis(200));
        let stop = tokio::time::sleep(Duration::from_millis(tenths * 100));
        let findings = selftest(&sim, stop).await;
        assert_as_it_was(&sim);
        assert_eq!(findings.passed, !findings.interrupted);
        if findings.passed {
            return assert!(tenths > 0, "it was never stopped");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_fails_it_cleanly_and_names_neither_account_nor_caller() {
    const WHO: &str = "User: arn:aws:iam::111122223333:user/ann of 111122223333 may not";
    for action in
        ["PutParameter", "CreateChangeSet", "ExecuteChangeSet", "GetResource", "UpdateStack"]
    {
        let sim = account();
        sim.hook(move |_, call, _| match call.action == action {
            true => Fault::Error(AwsError::access_denied(WHO)),
            false => Fault::Pass,
        });
        let findings = to_the_end(&sim).await;
        let failed = findings.steps.iter().find(|row| row.result == Some(false));
        assert!(failed.unwrap().detail.as_ref().unwrap().contains(action));
        let text = serde_json::to_string(&findings).unwrap();
        assert!(!findings.passed && !text.contains("111122223333") && !text.contains("user/ann"));
        for row in &findings.answers {
            let honest = row.result == truth(row.id, Dialect::default());
            assert!(honest || (row.result.is_none() && row.detail.is_some()));
        }
        assert_as_it_was(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_created_with_no_answer_is_still_deleted() {
    for action in ["PutParameter", "CreateChangeSet"] {
        let sim = account();
        sim.hook(move |_, call, phase| match phase {
            Phase::After if call.action == action => Fault::Lose,
            _ => Fault::Pass,
        });
        assert!(!to_the_end(&sim).await.passed);
        assert_as_it_was(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_set_that_was_executed_with_no_answer_still_counts() {
    let sim = account();
    sim.hook(|_, call, phase| match phase {
        Phase::After if call.action == "ExecuteChangeSet" => Fault::Lose,
        _ => Fault::Pass,
    });
    assert!(to_the_end(&sim).await.passed);
    assert_as_it_was(&sim);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_deleted_is_named_and_fails_it() {
    let sim = account();
    sim.hook(|_, call, _| match call.action.as_str() {
        "DeleteStack" => Fault::Error(AwsError::access_denied("No")),
        _ => Fault::Pass,
    });
    let findings = to_the_end(&sim).await;
    let named = findings.left_behind.iter().map(|it| it.name.clone());
    let left = BTreeSet::from_iter(sim.stack_names().split_off(2));
    assert!(!findings.passed && !left.is_empty());
    assert_eq!(BTreeSet::from_iter(named), left);
}

#[tokio::test(start_paused = true)]
async fn it_does_not_touch_what_already_has_one_of_its_names() {
    let sim = account();
    let aws = Arc::new(connect(&sim, ACCESS_KEY, Share::default()));
    let selftest = Selftest::new(&aws);
    let [stacks, parameters] = selftest.names();
    let (stack, parameter) = (stacks.replace('*', "repair"), parameters.replace('*', "same"));
    sim.deploy(Deploy::new(&stack, APP)).unwrap();
    sim.put(&parameter, "the owner's");

    assert!(!selftest.run(pending::<()>(), |_| {}).await.passed);
    assert_eq!(sim.parameter(&parameter).unwrap().value, "the owner's");
    assert_eq!(sim.stack(&stack).status, "CREATE_COMPLETE");
    assert_eq!(sim.harm(), []);
}

#[tokio::test(start_paused = true)]
async fn an_installed_function_leaves_its_stacks_alone() {
    let sim = Sim::new();
    let mut world = World::bare(sim.clone());
    let function = async {
        loop {
            world.deliver().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    assert!(selftest(&sim, function).await.passed);
    assert!(!world.reports.is_empty());
    assert!(world.reports.iter().all(|report| report.stacks.is_empty()));
}

#[tokio::test]
async fn the_command_prints_a_report_with_only_the_documented_rights() {
    let rig = Rig::broken().await;
    let manual = include_str!("../../../docs/cli.md");
    let rows = manual.lines().filter(|line| {
        line.starts_with("| To read |") || line.starts_with("| To run `selftest` |")
    });
    let quoted = rows.flat_map(|row| row.split('`'));
    let mut actions: Vec<_> = quoted.filter(|word| word.contains(':')).collect();
    // The simulator invents the action that a type's create handler needs.
    actions.push("ssm:CreateParameter");
    rig.allow_only(&actions);

    rig.snapshot("selftest", "selftest --yes").await.exits(0);
    rig.snapshot("selftest_json", "selftest --yes --json").await;
    assert_as_it_was(&rig.sim);
    assert!(!rig.path(".local").exists());
}

#[tokio::test]
async fn with_no_terminal_and_no_yes_nothing_is_created() {
    let rig = Rig::new().await;
    let done = rig.run("selftest").await.exits(1);
    assert!(done.stderr.contains("pass --yes"));
    assert_eq!(rig.sim.count("PutParameter"), 0);
}

#[tokio::test]
async fn ctrl_c_cleans_up_before_it_exits() {
    let rig = Rig::broken().await;
    let child = rig.start("selftest --yes");
    rig.until(|sim| sim.count("CreateChangeSet") > 0).await;
    interrupt(&child).await;
    let done = finish(child).await.exits(1);
    assert!(done.stdout.contains("interrupted"), "{}", done.stdout);
    assert_as_it_was(&rig.sim);
}

#[tokio::test]
async fn a_second_ctrl_c_gives_up_and_names_what_is_left() {
    use tokio::io::{AsyncBufReadExt, BufReader};
    let rig = Rig::new().await;
    rig.sim.set_update_duration(FOR_EVER);
    let mut child = rig.start("selftest --yes");
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    rig.until(|sim| sim.is_busy()).await;
    interrupt(&child).await;
    while !(lines.next_line().await.unwrap().unwrap()).contains("Cleaning up") {}
    interrupt(&child).await;
    let last = lines.next_line().await.unwrap().unwrap();
    let stack = rig.sim.stack_names().remove(0);
    assert!(last.contains(stack.rsplit_once('-').unwrap().0), "{last}");
    finish(child).await.exits(1);
}
