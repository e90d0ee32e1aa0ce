//! A printed command works, and is safe to paste.

use aws_sim::Deploy;
use serde_json::json;

use super::rig::{Rig, printed_commands, suggested};
use crate::support::World;
use crate::support::templates::{APP, KEY, TABLE_NAME, deploy_both};

const GREETING: &str = "Outputs:\n  Greeting: {Value: Welcome to the café}\n";

#[derive(Clone, Copy, Debug)]
enum Trouble {
    Replacement,
    Retired,
    Placeholder,
    Drifted,
    PendingChangeSet,
    QuestionMark,
    Stuck,
    FailingUpdate,
    OnlyReported,
}

impl Trouble {
    /// An installation, and one stack that it cannot repair.
    async fn arises(self) -> (Rig, World, &'static str) {
        let rig = Rig::new().await;
        let sim = &rig.sim;
        deploy_both(sim);
        if let Self::QuestionMark = self {
            let template = format!("{APP}{GREETING}");
            rig.write("app2.yaml", &template);
            sim.deploy(Deploy::new("app2", template)).unwrap();
        }
        let mut function = rig.install("ssm-pin").await;
        function.set("SSM_PIN_KEEP", "false");
        if let Self::Replacement = self {
            sim.recreate(TABLE_NAME, "secret-new");
            return (rig, function, "orders");
        }
        sim.recreate(KEY, "secret-new");
        match self {
            Self::Retired => drop(sim.delete(KEY)),
            Self::Placeholder => drop(sim.recreate(KEY, "CHANGE_ME")),
            Self::Drifted => {
                sim.edit_resource("app2", "ChangeClientPassword", "Timeout", json!(60))
            }
            Self::PendingChangeSet => drop(sim.add_pending_change_set("app2", "release")),
            Self::Stuck => sim.force_status("app2", "UPDATE_ROLLBACK_FAILED"),
            Self::FailingUpdate => sim.fail_updates("app2", 1, "Internal Failure"),
            Self::OnlyReported => function.set("SSM_PIN_MODE", "report"),
            Self::Replacement | Self::QuestionMark => {}
        }
        (rig, function, "app2")
    }

    /// Runs each command in an account of its own, having done what the text asks for first.
    async fn try_each_command(self, text: impl AsyncFn(&Rig, &mut World) -> String) {
        for index in 0.. {
            let (rig, mut function, stack) = self.arises().await;
            let text = text(&rig, &mut function).await;
            let commands = printed_commands(&text);
            let command = commands.get(index).unwrap_or_else(|| panic!("{self:?}: {text}"));
            assert!(command.contains("--account 111122223333"), "{text}");
            assert_eq!(command.contains("--allow"), command.contains("--expect"), "{text}");
            if command.starts_with("explain") {
                rig.run(command).await.exits(0).says(&[stack]);
            } else {
                if matches!(self, Self::Retired) && !command.contains("--keep") {
                    rig.sim.put(KEY, "secret-new");
                }
                let command = command.replace("TEMPLATE", "app2.yaml");
                rig.run(&format!("{command} --yes")).await.exits(0);
                assert_eq!(rig.sim.blocked(stack), None, "{command}");
            }
            if index + 1 == commands.len() {
                return;
            }
        }
    }
}

const HOLDS: [Trouble; 7] = [
    Trouble::Replacement,
    Trouble::Retired,
    Trouble::Placeholder,
    Trouble::Drifted,
    Trouble::PendingChangeSet,
    Trouble::QuestionMark,
    Trouble::Stuck,
];

#[tokio::test]
async fn every_command_in_a_plan_works() {
    for trouble in HOLDS {
        trouble.try_each_command(async |rig, _| rig.run("plan").await.exits(2).stdout).await;
    }
}

#[tokio::test]
async fn every_command_in_a_notice_works() {
    let notice = async |rig: &Rig, function: &mut World| {
        function.invoke(rig.sim.scheduled_event()).await.unwrap();
        rig.sim.notifications().pop().expect("it should be announced").message
    };
    for trouble in HOLDS.into_iter().chain([Trouble::FailingUpdate, Trouble::OnlyReported]) {
        trouble.try_each_command(notice).await;
    }
}

#[tokio::test]
async fn a_notice_says_what_its_waivers_give_up() {
    for (trouble, cost) in [
        (Trouble::Replacement, "(this REPLACES or DELETES Orders)"),
        (Trouble::Drifted, "(this UNDOES any change made by hand to ChangeClientPassword)"),
        (Trouble::Placeholder, "(this DEPLOYS the stand-in)"),
        (Trouble::PendingChangeSet, "(this VOIDS the change set)"),
    ] {
        let (rig, mut function, _) = trouble.arises().await;
        function.invoke(rig.sim.scheduled_event()).await.unwrap();
        let notice = rig.sim.notifications().pop().unwrap().message;
        assert!(notice.contains(cost), "{notice}");
    }
}

#[tokio::test]
async fn a_command_for_another_account_does_nothing() {
    let rig = Rig::broken().await;
    let done = rig.run("repair --yes --account 444455556666").await;
    done.fails_saying("for account 444455556666, but the credentials are for 111122223333");
    rig.run("repair --yes --account 4444").await.exits(1).says(&["12 digits"]);
    assert_eq!(rig.sim.calls().len(), 1);
}

#[tokio::test]
async fn waivers_do_not_cover_a_value_that_was_written_afterwards() {
    let rig = Rig::broken().await;
    let held = rig.run("plan orders --json").await.exits(2).json();
    rig.sim.put(TABLE_NAME, "secret-later");
    let command = format!("{} --yes", suggested(&held["stacks"][0]["command"]));
    rig.run(&command).await.exits(1).says(&["--expect"]);
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}

#[tokio::test]
async fn a_held_question_mark_is_shown_in_place_but_only_to_people() {
    let (rig, ..) = Trouble::QuestionMark.arises().await;
    let done = rig.run("plan app2").await.exits(2).says(&["the caf?", "in place of TEMPLATE"]);
    assert!(!rig.run("plan app2 --json").await.stdout.contains("caf?"));

    let pasted = format!("{} --yes", printed_commands(&done.stdout).pop().unwrap());
    rig.run(&pasted).await.fails_saying("TEMPLATE: replace this word");
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}
