//! Runs the real binary against a simulated account on loopback.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use aws_sim::{AwsError, Deploy, Fault, Server, Sim};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::support::templates::{deploy_both, recreate_both};
use crate::support::{BUCKET, World};

pub const BINARY: &str = env!("CARGO_BIN_EXE_ssm-pin");
pub const ACCESS_KEY: &str = "OPERATOR";
/// Long enough that an operation ends only when the test ends it.
pub const FOR_EVER: Duration = Duration::from_secs(3600);

pub struct Rig {
    pub sim: Sim,
    home: TempDir,
    _server: Server,
}

pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Rig {
    pub async fn new() -> Self {
        let sim = Sim::new();
        sim.set_update_duration(Duration::from_millis(30));
        Self { _server: sim.serve().await.unwrap(), home: TempDir::new().unwrap(), sim }
    }

    /// `app2` can be repaired, and `orders` is held.
    pub async fn broken() -> Self {
        let rig = Self::new().await;
        deploy_both(&rig.sim);
        recreate_both(&rig.sim);
        rig
    }

    /// Installs the function as `stack`, with no queue to wait for, and lets it sweep.
    pub async fn install(&self, stack: &str) -> World {
        let template = json!({
            "Parameters": {
                "Mode": {"Type": "String", "Default": "repair"},
                "Paused": {"Type": "String", "Default": "false"},
            },
            "Resources": {"Handle": {"Type": "AWS::CloudFormation::WaitConditionHandle"}},
            "Outputs": {"Bucket": {"Value": BUCKET}, "Version": {"Value": "9.8.7"}},
        });
        self.sim.deploy(Deploy::new(stack, template.to_string())).unwrap();
        self.sim.create_bucket(BUCKET);
        let mut function = World::bare(self.sim.clone());
        function.set("SSM_PIN_BUCKET", BUCKET);
        function.set("SSM_PIN_TOPIC_ARN", &self.sim.create_topic("ssm-pin"));
        function.set("SSM_PIN_API_SHARE", "1000");
        function.start().await;
        function
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.home.path().join(file)
    }

    pub fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(file), bytes).unwrap();
        self.path(file)
    }

    /// Allows the operator these actions and no others.
    pub fn allow_only(&self, actions: &[&str]) {
        let statement = json!({"Effect": "Allow", "Action": actions, "Resource": "*"});
        let policy = json!({"Statement": [statement]});
        self.sim.enforce(ACCESS_KEY, &policy.to_string());
    }

    /// Refuses every call whose action starts so.
    pub fn deny(&self, action: &'static str) {
        self.sim.hook(move |_, call, _| match call.action.starts_with(action) {
            true => Fault::Error(AwsError::access_denied("Access Denied")),
            false => Fault::Pass,
        });
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// Nothing of the real environment reaches it but `PATH`.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.home.path())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.home.path())
            .env("AWS_ENDPOINT_URL", self.sim.endpoint())
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_REGION", self.sim.config().region)
            .env("AWS_ACCESS_KEY_ID", ACCESS_KEY)
            .env("AWS_SECRET_ACCESS_KEY", "none")
            .env("SSM_PIN_API_SHARE", "1000")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    pub fn start(&self, arguments: &str) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub async fn run(&self, arguments: &str) -> Done {
        finish(self.start(arguments)).await
    }

    pub async fn run_with(&self, arguments: &str, set_up: impl FnOnce(&mut Command)) -> Done {
        let mut command = self.command(arguments);
        set_up(&mut command);
        finish(command.spawn().unwrap()).await
    }

    /// Runs it, and compares its exit status and both streams with a snapshot.
    pub async fn snapshot(&self, name: &str, arguments: &str) -> Done {
        let done = self.run(arguments).await;
        let text = format!(
            "$ ssm-pin {arguments}\n--- stdout\n{}--- stderr\n{}--- exit {}",
            done.stdout, done.stderr, done.code
        );
        let text: Vec<_> = text.lines().map(steady).collect();
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, text.join("\n"));
        });
        done
    }

    pub async fn until(&self, happened: impl Fn(&Sim) -> bool) {
        for _ in 0..6000 {
            if happened(&self.sim) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        panic!("it never happened: {:?}", self.sim.counts());
    }
}

/// Cuts a line off where it starts to depend on the clock, on chance or on the version.
fn steady(line: &str) -> String {
    let marks = [
        "Backup: ",
        "\"backup\": ",
        "\"operation\": ",
        "\"repair_seconds\": ",
        "\"time\": ",
        "\"version\": ",
        "failed at ",
        "roll back at ",
        "ssm-pin-selftest-",
        "/selftest-ssm-pin/",
    ];
    let cut = marks.iter().find_map(|m| Some(line.find(m)? + m.len()));
    cut.map_or_else(|| line.into(), |at| format!("{}[varies]", &line[..at]))
        .replace(concat!("ssm-pin ", env!("CARGO_PKG_VERSION")), "ssm-pin [version]")
}

pub async fn finish(child: Child) -> Done {
    let output = child.wait_with_output().await.unwrap();
    Done {
        code: output.status.code().expect("no signal should end it"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// As Ctrl-C does.
pub async fn interrupt(child: &Child) {
    let kill = format!("kill -INT {}", child.id().unwrap());
    let status = Command::new("sh").args(["-c", &kill]).status().await;
    assert!(status.unwrap().success());
}

impl Done {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|e| panic!("{e}: {}", self.stderr))
    }

    /// Either stream has each of these.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        let text = format!("{}{}", self.stdout, self.stderr);
        for phrase in phrases {
            assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
        }
        self
    }

    /// It failed with nothing but one line on standard error, which has `phrase`.
    #[track_caller]
    pub fn fails_saying(self, phrase: &str) {
        let Self { stdout, stderr, .. } = self.exits(1);
        assert_eq!((&*stdout, stderr.lines().count()), ("", 1), "{stderr}");
        assert!(stderr.contains(phrase), "{stderr}");
    }
}

/// The arguments of a command that a report suggests.
pub fn suggested(command: &Value) -> &str {
    command.as_str().unwrap().strip_prefix("ssm-pin ").unwrap()
}

/// The arguments of each command that a page or a notice sets out to be pasted.
pub fn printed_commands(text: &str) -> Vec<String> {
    let commands = text.lines().filter_map(|line| {
        let (label, arguments) = line.split_once(" ssm-pin ")?;
        (label.ends_with(':') || label.trim().is_empty()).then(|| arguments.to_owned())
    });
    commands.collect()
}
