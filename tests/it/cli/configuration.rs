//! Arguments, AWS's configuration, and what reaches the terminal.

use aws_sim::{AwsError, Fault};
use serde_json::json;
use tokio::process::Command;

use super::rig::{Rig, suggested};

fn without_keys(command: &mut Command) {
    command.env_remove("AWS_ACCESS_KEY_ID");
    command.env_remove("AWS_SECRET_ACCESS_KEY");
}

fn without_region(command: &mut Command) {
    command.env_remove("AWS_REGION");
}

#[tokio::test]
async fn help_fits_80_columns_and_has_examples() {
    let rig = Rig::new().await;
    rig.snapshot("help", "--help").await.exits(0);
    for command in
        "plan repair status template uses restore explain selftest completions".split(' ')
    {
        let narrow = |command: &mut Command| _ = command.env("COLUMNS", "80");
        let help = rig.run_with(&format!("{command} --help"), narrow).await;
        let help = help.exits(0).stdout;
        assert!(help.contains("Example"), "{help}");
        assert!(help.lines().all(|line| line.len() <= 80), "{help}");
    }
}

#[tokio::test]
async fn completions_need_no_account() {
    let rig = Rig::new().await;
    for shell in ["bash", "zsh", "fish"] {
        let command = format!("completions {shell}");
        let script = rig.run_with(&command, without_region).await.exits(0);
        assert!(script.stdout.contains("selftest"));
    }
    assert_eq!(rig.sim.calls(), []);
}

#[tokio::test]
async fn a_mistake_in_the_arguments_exits_1_before_any_call() {
    let rig = Rig::broken().await;
    for (arguments, named) in [
        ("", "Usage"),
        ("plan --nonsense", "--nonsense"),
        ("repair '' --yes", "a stack's name"),
        ("repair --yes --allow everything", "everything"),
        ("repair --yes --allow stack-state", "cannot be waived"),
        ("uses 'a b'", "not a parameter name"),
    ] {
        let done = rig.run(arguments).await.exits(1);
        assert!(done.stderr.contains(named), "{}", done.stderr);
        assert_eq!(done.stdout, "");
    }
    assert_eq!(rig.sim.calls(), []);
}

#[tokio::test]
async fn with_no_region_one_line_names_the_fix() {
    let rig = Rig::broken().await;
    let done = rig.run_with("plan", without_region).await;
    done.fails_saying("pass --region");
}

#[tokio::test]
async fn an_arn_names_the_stack_and_its_region() {
    let rig = Rig::broken().await;
    let id = rig.sim.stack("app2").id;
    for (command, code) in [("plan", 2), ("template", 0), ("explain", 0), ("repair -y", 0)] {
        let done = rig.run_with(&format!("{command} {id}"), without_region).await;
        done.exits(code);
    }
    assert_eq!(rig.sim.blocked("app2"), None);
}

/// With a bucket given, the first call is the command's own and not the bucket's discovery.
const FIRST_CALLS: [&str; 5] = [
    "plan",
    "plan --bucket state",
    "repair app2 orders --yes --bucket state",
    "explain app2 --bucket state",
    "restore /a --yes --bucket state",
];

#[tokio::test]
async fn with_no_credentials_one_line_names_the_fix() {
    let rig = Rig::broken().await;
    for command in FIRST_CALLS {
        let done = rig.run_with(command, without_keys).await;
        done.fails_saying("aws sso login");
    }
}

#[tokio::test]
async fn with_expired_credentials_one_line_names_the_fix() {
    let rig = Rig::broken().await;
    let expired = "The security token included in the request is expired";
    (rig.sim).hook(move |_, _, _| Fault::Error(AwsError::new(403, "ExpiredToken", expired)));
    for command in FIRST_CALLS {
        rig.run(command).await.fails_saying("aws sso login");
    }
}

#[tokio::test]
async fn a_profile_can_get_its_credentials_from_a_process() {
    let rig = Rig::broken().await;
    let keys = json!({"Version": 1, "AccessKeyId": "FROMPROCESS", "SecretAccessKey": "none"});
    rig.write("keys.json", keys.to_string());
    let profile = "[profile ops]\nregion = us-east-1\ncredential_process = cat keys.json\n";
    let config = rig.write("config", profile);
    let set_up = |command: &mut Command| {
        without_keys(command);
        without_region(command.env("AWS_CONFIG_FILE", &config));
    };
    let plan = rig.run_with("plan orders --profile ops --json", set_up);
    let plan = plan.await.exits(2).json();
    let command = format!("{} --yes", suggested(&plan["stacks"][0]["command"]));
    rig.run_with(&command, set_up).await.exits(0);
    let calls = rig.sim.calls();
    assert!(calls.iter().all(|call| &*call.access_key == "FROMPROCESS"));
}

#[tokio::test]
async fn colour_is_off_in_a_pipe_and_with_no_color() {
    let rig = Rig::broken().await;
    let forced = ("CLICOLOR_FORCE", "1");
    for (variables, coloured) in
        [(vec![], false), (vec![forced], true), (vec![forced, ("NO_COLOR", "1")], false)]
    {
        let done = rig.run_with("plan", |command| _ = command.envs(variables));
        assert_eq!(done.await.stdout.contains('\u{1b}'), coloured);
    }
}

#[tokio::test]
async fn control_characters_from_aws_never_reach_the_terminal() {
    const NASTY: &str = "before\u{9b}2J\u{7f}\r\n\u{202e}after";
    let rig = Rig::broken().await;
    let obeyed = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
    let coloured = |command: &mut Command| _ = command.env("CLICOLOR_FORCE", "1");
    rig.sim.add_failed_change_set("app2", "deploy", NASTY);
    rig.sim.hook(|_, call, _| match call.action.as_str() {
        "GetParameters" => Fault::Error(AwsError::access_denied(format!("\u{1b}]0;{NASTY}"))),
        _ => Fault::Pass,
    });
    for command in ["explain app2", "explain app2 --json", "plan", "plan --json"] {
        let done = rig.run_with(command, coloured).await;
        // Our own escapes are all colours.
        let text = (done.stdout + &done.stderr).replace("\u{1b}[", "");
        assert!(text.contains("before") && text.contains("after"), "{text}");
        assert!(!text.contains(obeyed), "{text:?}");
    }
}
