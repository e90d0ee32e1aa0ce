//! The fixture. When it is dropped, it checks what must be true at the end of every test.

use std::fmt::Debug;
use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use aws_sim::{AwsError, Config, Deploy, Dialect, Fault, HarmKind, Phase, Queue, Sim};
use futures::FutureExt;
use serde_json::{Value, json};
use ssm_pin::aws::Share;
use ssm_pin::model::Entry;
use ssm_pin::plan::Policy;
use ssm_pin::reconcile::{Cause, Engine, Goal, Request, Target};
use tempfile::NamedTempFile;
use tracing::subscriber::DefaultGuard;

use crate::support::templates::ROLE;
use crate::support::{BUCKET, FUNCTION_KEY, World, connect};

pub const KEY: &str = "/key";
/// Every value starts with `secret-`, so that a leak can be found.
pub const OLD: &str = "secret-old";
pub const NEW: &str = "secret-new";
const COPIES: &str = "/kept-by-ssm-pin/";
pub const FINGERPRINT_KEY: &str = "/kept-by-ssm-pin/fingerprint-key";
const FUNCTION_ROLE: &str = "arn:aws:iam::111122223333:role/ssm-pin";
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// [`KEY`] as plain configuration. More resources, then more sections, can be appended.
pub const APP: &str = "\
Resources:
  Fn:
    Type: AWS::Lambda::Function
    Properties:
      Role: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/app
      Environment:
        Variables:
          KEY: '{{resolve:ssm:/key}}'
";

/// [`KEY`] where only the same value is harmless.
pub const TABLE: &str = "\
Resources:
  Table:
    Type: AWS::DynamoDB::Table
    Properties: {TableName: '{{resolve:ssm:/key}}'}
";

/// [`KEY`] where a new value replaces nothing, but does not go out unasked.
pub const TOPIC: &str = "\
Resources:
  Topic:
    Type: AWS::SNS::Topic
    Properties: {DisplayName: '{{resolve:ssm:/key}}'}
";

pub fn app(name: &str) -> Deploy {
    Deploy::new(name, APP)
}

pub fn table(name: &str) -> Deploy {
    Deploy::new(name, TABLE).role(ROLE)
}

pub fn topic(name: &str) -> Deploy {
    Deploy::new(name, TOPIC).role(ROLE)
}

/// [`APP`] with one more variable, so that there is something to deploy.
pub fn next_release(name: &str) -> Deploy {
    Deploy::new(name, format!("{APP}          RELEASE: next\n"))
}

pub fn fleet(size: usize) -> impl Iterator<Item = Deploy> {
    (0..size).map(|n| app(&format!("app{n}")))
}

/// A file of the project, by its path from the root.
pub fn file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Stands in for one of AWS's policies. Like the real one, this `ReadOnlyAccess` reads every
/// service's data, but no secret.
fn managed_policy(arn: &str) -> Value {
    let reads = ["*:BatchGet*", "*:Describe*", "*:Get*", "*:List*", "*:Receive*", "*:Scan"];
    match arn.split_once(":iam::aws:policy/") {
        Some((_, "AdministratorAccess")) => {
            json!({"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]})
        }
        Some((_, "ReadOnlyAccess")) => json!({"Statement": [
            {"Effect": "Allow", "Action": reads, "Resource": "*"},
            {"Effect": "Deny", "Action": "secretsmanager:GetSecretValue", "Resource": "*"},
        ]}),
        _ => panic!("there is no stand-in for {arn}"),
    }
}

pub struct Account {
    world: World,
    /// What `template.yaml` is evaluated with.
    given: Vec<(String, String)>,
    /// What the test has waived, or provoked on purpose.
    pub expected_harm: Vec<HarmKind>,
    log: NamedTempFile,
    _logging: DefaultGuard,
}

impl Account {
    pub fn new() -> Self {
        Self::with(Config::default(), &[])
    }

    /// With `Keep` off, so that a new value which cannot go out is held.
    pub fn holding() -> Self {
        Self::with(Config::default(), &[("Keep", "false")])
    }

    pub fn speaking(dialect: Dialect) -> Self {
        let account = Self::new();
        account.sim.set_dialect(dialect);
        account
    }

    /// Installed from `template.yaml`, with these of its parameters. [`KEY`] exists.
    pub fn with(config: Config, parameters: &[(&str, &str)]) -> Self {
        let mut account = Self::of(World::installed(Sim::with(config)));
        let (url, arn) = (account.queue().url(), account.queue().arn());
        let resources = [
            ("AWS::StackName", "ssm-pin"),
            ("Bucket", BUCKET),
            ("Role.Arn", FUNCTION_ROLE),
            ("Queue", &url),
            ("Queue.Arn", &arn),
            ("Topic", "ssm-pin"),
        ];
        let given = parameters.iter().chain(&resources);
        account.given = given.map(|(k, v)| (k.to_string(), v.to_string())).collect();

        account.enforce_in(&account.sim);
        let function = account.declared("Function");
        for (name, value) in function["Environment"]["Variables"].as_object().unwrap() {
            let text = value.as_str().map_or(value.to_string(), String::from);
            account.set(name, &text);
        }
        account
    }

    /// With no bucket, queue, topic or role. [`KEY`] exists.
    pub fn bare() -> Self {
        Self::of(World::bare(Sim::new()))
    }

    fn of(world: World) -> Self {
        world.sim.put(KEY, OLD);
        let log = NamedTempFile::new().unwrap();
        let writer: File = log.reopen().unwrap();
        let logger = tracing_subscriber::fmt().json().with_writer(writer);
        Self {
            world,
            given: Vec::new(),
            expected_harm: Vec::new(),
            log,
            _logging: tracing::subscriber::set_default(logger.finish()),
        }
    }

    /// Deploys these stacks, and lets the first sweep see them.
    pub async fn serving(mut self, stacks: impl IntoIterator<Item = Deploy>) -> Self {
        for stack in stacks {
            self.sim.deploy(stack).unwrap();
        }
        self.start().await;
        self
    }

    /// The `Properties` of a resource in `template.yaml`.
    pub fn declared(&self, logical_id: &str) -> Value {
        let given: Vec<_> = self.given.iter().map(|(k, v)| (&**k, &**v)).collect();
        let template = file("template.yaml");
        let properties = self.sim.evaluate_resource(&template, logical_id, &given);
        properties.unwrap()
    }

    /// The role's inline policies, as one.
    pub fn policy(&self) -> Value {
        let role = self.declared("Role");
        let mut statements = Vec::new();
        for policy in role["Policies"].as_array().unwrap() {
            statements.extend(policy["PolicyDocument"]["Statement"].as_array().unwrap());
        }
        json!({"Statement": statements})
    }

    /// Gives the function this installation's role, and the bucket its policy.
    pub fn enforce_in(&self, sim: &Sim) {
        sim.enforce(FUNCTION_KEY, &self.policy().to_string());
        let managed = self.declared("Role")["ManagedPolicyArns"].take();
        for arn in managed.as_array().unwrap() {
            sim.attach(FUNCTION_KEY, &managed_policy(arn.as_str().unwrap()).to_string());
        }
        sim.set_principal(FUNCTION_KEY, FUNCTION_ROLE);
        sim.set_bucket_policy(BUCKET, &self.declared("BucketPolicy")["PolicyDocument"].to_string());
    }

    pub fn queue(&self) -> Queue {
        self.world.queue.clone().unwrap()
    }

    /// Recreates [`KEY`], and lets everything play out.
    pub async fn recreate(&mut self, value: &str) {
        self.sim.recreate(KEY, value);
        self.run().await;
    }

    /// Recreates [`KEY`], and loses the events.
    pub fn recreate_unheard(&self, value: &str) {
        self.sim.recreate(KEY, value);
        self.sim.drop_events();
    }

    /// Invokes `plan` or `repair` for one stack, and returns the [`verdict`].
    pub async fn ask(&mut self, action: &str, stack: &str) -> String {
        let payload = json!({"action": action, "stacks": [stack]});
        verdict(&self.invoke(payload).await.unwrap().stacks[0])
    }

    /// Repairs one stack as the command does, with an operator's rights and the installation's
    /// bucket. Returns the [`verdict`].
    pub async fn command(&self, stack: &str, options: impl FnOnce(&mut Policy)) -> String {
        verdict(&self.command_entry(stack, options).await)
    }

    pub async fn command_entry(&self, stack: &str, options: impl FnOnce(&mut Policy)) -> Entry {
        let mut policy = Policy { has_bucket: true, ..Policy::operator() };
        options(&mut policy);
        let aws = Arc::new(connect(&self.sim, "OPERATORKEY", Share::default()));
        let state = tempfile::tempdir().unwrap();
        let engine = Engine::for_operator(aws, Some(BUCKET.into()), state.path().into(), |_| {});
        let request = Request::new(Goal::Repair, policy);
        let run = engine.run(&request, vec![Target::new(stack, Cause::Named)]).await;
        run.unwrap().report().stacks.remove(0)
    }

    /// The last that the function said of a stack.
    #[track_caller]
    pub fn last(&self, stack: &str) -> &Entry {
        self.entries(stack).pop().expect("it was reported")
    }

    /// The last [`verdict`] on a stack, or `unreported`.
    pub fn verdict(&self, stack: &str) -> String {
        let last = self.entries(stack).pop();
        last.map_or("unreported".into(), verdict)
    }

    /// How many updates the function has started.
    pub fn updates(&self, stack: &str) -> usize {
        self.sim.stack(stack).client_updates().len()
    }

    /// What the function in [`APP`] has been given.
    pub fn value(&self, stack: &str) -> String {
        let stack = self.sim.stack(stack);
        stack.property("Fn", "Environment.Variables.KEY").unwrap()
    }

    #[track_caller]
    pub fn assert_verdict(&self, stack: &str, verdict: &str) {
        assert_eq!(self.verdict(stack), verdict, "{}", json!(self.entries(stack).pop()));
    }

    #[track_caller]
    pub fn assert_repaired(&self, stack: &str) {
        self.assert_verdict(stack, "repaired");
        assert_eq!(self.sim.blocked(stack), None);
        assert_eq!(self.updates(stack), 1);
    }

    /// It was repaired, and no resource or Output changed.
    #[track_caller]
    pub fn assert_unchanged(&self, stack: &str) {
        self.assert_repaired(stack);
        let stack = self.sim.stack(stack);
        let update = stack.client_updates()[0];
        assert_eq!((&update.changes, &update.outputs_changed), (&vec![], &vec![]));
    }

    /// As [`Self::assert_unchanged`], and it now reads a copy.
    #[track_caller]
    pub fn assert_kept(&self, stack: &str) {
        self.assert_unchanged(stack);
        assert_says(&self.sim.stack(stack).processed, &[format!("{{{{resolve:ssm:{COPIES}")]);
    }

    /// The names of the parameters that hold kept values.
    pub fn copies(&self) -> Vec<String> {
        let mut names = self.sim.parameter_names();
        names.retain(|name| name.starts_with(COPIES) && name != FINGERPRINT_KEY);
        names
    }

    #[track_caller]
    pub fn assert_untouched(&self, stack: &str, verdict: &str) {
        self.assert_verdict(stack, verdict);
        assert_eq!(self.updates(stack), 0);
    }

    /// The subject of each notice, without its prefix, account and region.
    pub fn headlines(&self) -> Vec<String> {
        let subjects = self.sim.notifications().into_iter().flat_map(|n| n.subject);
        let headline = |s: String| s["ssm-pin: ".len()..s.rfind(" (").unwrap()].to_owned();
        subjects.map(headline).collect()
    }

    /// The sum of a metric over every invocation.
    pub fn metric(&self, name: &str) -> i64 {
        let records = self.metrics.lock().unwrap();
        records.iter().map(|r| r[name].as_i64().unwrap()).sum()
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let keys = self.sim.objects(BUCKET).into_keys();
        keys.filter(|key| key.starts_with(prefix)).collect()
    }

    pub fn forget_fingerprints(&self) {
        for key in self.keys("v1/prints/") {
            self.sim.delete_object(BUCKET, &key);
        }
    }

    /// Leaves no live resource to go by. It replaces any earlier hook.
    pub fn deny_live_reads(&self) {
        let denied = AwsError::access_denied("not for a resource that holds secret-old");
        self.fail("GetResource", usize::MAX, Fault::Error(denied));
    }

    /// Runs `act` at the next `times` calls of `action`. It replaces any earlier hook.
    pub fn at(
        &self,
        (phase, action): (Phase, &'static str),
        mut times: usize,
        mut act: impl FnMut(&Sim) -> Fault + Send + 'static,
    ) {
        self.sim.hook(move |sim, call, now| {
            if now != phase || call.action != action || times == 0 {
                return Fault::Pass;
            }
            times -= 1;
            act(sim)
        });
    }

    pub fn fail(&self, action: &'static str, times: usize, fault: Fault) {
        self.at((Phase::Before, action), times, move |_| fault.clone());
    }

    /// Everything that has left the function, bar its requests to CloudFormation.
    fn output(&self) -> String {
        let mut output = format!(
            "{} {:?} {:?} {:?} {:?} {}",
            json!(self.reports),
            self.errors,
            self.metrics.lock().unwrap(),
            self.sim.notifications(),
            self.sim.custom_responses(),
            std::fs::read_to_string(self.log.path()).unwrap(),
        );
        if self.world.queue.is_some() {
            for (key, object) in self.sim.objects(BUCKET) {
                output += &format!("\n{key} {}", String::from_utf8_lossy(&object.body));
            }
        }
        output
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let harm = self.sim.harm();
        assert_eq!(Vec::from_iter(harm.iter().map(|it| it.kind)), self.expected_harm, "{harm:?}");
        assert_eq!(self.sim.refusals(), [], "the role lacks a grant");
        let output = self.output();
        for secret in ["secret-", "X-Amz-Signature"] {
            // The one thing of ours that looks like a value is the code of a note.
            let mut leaks = output.match_indices(secret).map(|(at, _)| &output[at..]);
            let leak = leaks.find(|text| !text.starts_with("secret-reread"));
            assert_eq!(leak.map(|t| &t[..t.floor_char_boundary(200)]), None);
        }
    }
}

impl Deref for Account {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Account {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

/// The outcome and its reasons: `held replacement:Table stateful:Table`.
pub fn verdict(entry: &Entry) -> String {
    let reasons = entry.reasons.iter().map(|hold| match &hold.resource {
        Some(resource) => format!(" {}:{resource}", hold.code),
        None => format!(" {}", hold.code),
    });
    format!("{}{}", entry.outcome, reasons.collect::<String>())
}

/// Checks every row of a table, and then names all those that failed.
pub async fn each<T: Debug>(rows: impl IntoIterator<Item = T>, check: impl AsyncFn(T)) {
    let (mut failed, mut count) = (Vec::new(), 0);
    for row in rows {
        let label: String = format!("{row:?}").chars().take(200).collect();
        let checked = AssertUnwindSafe(Box::pin(check(row))).catch_unwind();
        if checked.await.is_err() {
            eprintln!("...in the row {label}\n");
            failed.push(label);
        }
        count += 1;
    }
    assert!(count > 0 && failed.is_empty(), "failed rows: {failed:#?}");
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[impl AsRef<str>]) {
    for part in parts.iter().map(AsRef::as_ref) {
        assert!(text.contains(part), "{part:?} is not in {text}");
    }
}
