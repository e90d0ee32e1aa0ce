//! Plays the tables in `tests/fixtures/cases`: a stack named `app`, what happens to it, and the
//! verdict. A hold that can be waived unattended is then waived, and the repair must succeed.

use std::collections::BTreeMap;

use aws_sim::{ChangeKind, Deploy, Dialect, Put, Sim, read_template};
use serde::Deserialize;
use serde_json::{Value, json};
use ssm_pin::model::{Action, Code, Waiver};
use strum::IntoEnumIterator;

use super::account::{APP, Account, KEY, NEW, OLD, assert_says, each, file};
use crate::support::templates::ROLE;

/// The holds that `SSM_PIN_ALLOW` can waive.
pub fn waivable_codes() -> Vec<String> {
    let codes = Code::iter().map(|code| code.to_string());
    codes.filter(|code| Waiver::unattended(code).is_ok()).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Case {
    /// In place of `app`.
    name: Option<String>,
    /// In place of [`APP`].
    template: Option<String>,
    /// Appended to the template.
    add: String,
    parameters: BTreeMap<String, String>,
    tags: BTreeMap<String, String>,
    no_service_role: bool,
    /// Deploys it as the child of another stack.
    nested: bool,
    pins_explicit_versions: bool,
    pins_built_names: bool,
    variables: BTreeMap<String, String>,
    /// Before the deploy. `/key` is `secret-old` already.
    given: Vec<Step>,
    /// After the first sweep.
    then: Vec<Step>,
    /// Last, `/key` is recreated with a new value, unless one of these is set.
    same_value: bool,
    no_recreate: bool,

    verdict: String,
    /// Each of these is somewhere in the stack's report.
    says: Vec<String>,
    notes: Vec<String>,
    /// Properties at the very end, by `LogicalId.Path`.
    live: BTreeMap<String, Value>,
    /// The waiver is not tried, because the update that it allows would fail.
    doomed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Step {
    Put(String, String),
    PutSecure(String, String),
    /// A value of this many characters.
    PutLong(String, usize),
    Delete(String),
    Recreate(String, String),
    Status(String),
    /// A logical ID, a type and a status.
    Event(String, String, String),
    ChangeSet(String),
    Policy(Value),
    /// Another stack imports this export.
    Import(String),
}

impl Step {
    fn take(&self, sim: &Sim, stack: &str) {
        match self {
            Self::Put(name, value) => drop(sim.put(name, value)),
            Self::PutSecure(name, value) => drop(sim.put_with(Put::new(name, value).secure())),
            Self::PutLong(name, length) => drop(sim.put(name, &format!("{NEW:x<length$}"))),
            Self::Delete(name) => assert!(sim.delete(name)),
            Self::Recreate(name, value) => drop(sim.recreate(name, value)),
            Self::Status(status) => sim.force_status(stack, status),
            Self::Event(id, kind, status) => sim.add_event(stack, id, kind, status, ""),
            Self::ChangeSet(name) => drop(sim.add_pending_change_set(stack, name)),
            Self::Policy(statements) => {
                sim.set_stack_policy(stack, json!({"Statement": statements}));
            }
            Self::Import(export) => {
                let properties = json!({"DisplayName": {"Fn::ImportValue": export}});
                let topic = json!({"Type": "AWS::SNS::Topic", "Properties": properties});
                let template = json!({"Resources": {"Topic": topic}}).to_string();
                sim.deploy(Deploy::new("importer", template)).unwrap();
            }
        }
    }
}

impl Case {
    fn deploy(&self, sim: &Sim, name: &str) -> Deploy {
        let template = self.template.as_deref().unwrap_or(APP);
        let mut deploy = Deploy::new(name, format!("{template}{}", self.add));
        for (key, value) in &self.parameters {
            deploy = deploy.parameter(key, value);
        }
        for (key, value) in &self.tags {
            deploy = deploy.tag(key, value);
        }
        if self.nested {
            let root = "Resources: {Child: {Type: 'AWS::CloudFormation::Stack'}}";
            sim.deploy(Deploy::new("root", root)).unwrap();
            deploy = deploy.nested_in("root", "Child");
        }
        match self.no_service_role {
            true => deploy,
            false => deploy.role(ROLE),
        }
    }

    async fn play(&self) {
        let mut account = Account::speaking(Dialect {
            pins_explicit_versions: self.pins_explicit_versions,
            pins_built_names: self.pins_built_names,
            ..Dialect::default()
        });
        let (sim, name) = (account.sim.clone(), self.name.as_deref().unwrap_or("app"));
        for (variable, value) in &self.variables {
            account.set(variable, value);
        }
        self.given.iter().for_each(|step| step.take(&sim, name));
        let mut account = account.serving([self.deploy(&sim, name)]).await;
        self.then.iter().for_each(|step| step.take(&sim, name));
        if !self.no_recreate {
            sim.recreate(KEY, if self.same_value { OLD } else { NEW });
        }
        account.run().await;

        let entry = account.last(name).clone();
        assert_eq!(account.verdict(name), self.verdict, "{entry:#?}");
        assert_says(&json!(entry).to_string(), &self.says);
        let notes = Vec::from_iter(entry.notes.iter().map(|note| note.code.to_string()));
        assert_eq!(notes, self.notes);

        let holds: Vec<_> = self.verdict.split(' ').skip(1).collect();
        let is_waivable = |hold: &&str| Waiver::unattended(hold).is_ok();
        if self.verdict == "repaired" {
            assert_repaired_as_predicted(&account, name);
        } else {
            account.assert_untouched(name, &self.verdict);
            if !holds.is_empty() && !self.doomed {
                let (waivable, rest): (Vec<_>, Vec<_>) = holds.into_iter().partition(is_waivable);
                waive(&mut account, name, &waivable, &rest).await;
            }
        }

        let stack = sim.stack(name);
        for (path, expected) in &self.live {
            let (id, path) = path.split_once('.').unwrap();
            let pointer = format!("/{}", path.replace('.', "/"));
            let live = stack.resources[id].properties.pointer(&pointer);
            assert_eq!(live, Some(expected));
        }
    }
}

/// Waives what can be, and expects the `rest` to hold.
async fn waive(account: &mut Account, name: &str, waivable: &[&str], rest: &[&str]) {
    let command = account.last(name).command.clone().unwrap();
    let options = Vec::from_iter(waivable.iter().map(|waiver| format!("--allow {waiver}")));
    assert_says(&command, &options);

    let before = account.verdict(name);
    let elsewhere = Vec::from_iter(waivable_codes().iter().map(|code| format!("{code}:Elsewhere")));
    account.set("SSM_PIN_ALLOW", &elsewhere.join(","));
    assert_eq!(account.ask("repair", name).await, before);

    if rest.is_empty() {
        account.set("SSM_PIN_ALLOW", &waivable.join(","));
        account.ask("repair", name).await;
        assert_repaired_as_predicted(account, name);
    } else {
        account.set("SSM_PIN_ALLOW", &waivable_codes().join(","));
        account.ask("repair", name).await;
        account.assert_untouched(name, &format!("held {}", rest.join(" ")));
    }
}

fn assert_repaired_as_predicted(account: &Account, name: &str) {
    account.assert_repaired(name);
    let (entry, stack) = (account.last(name), account.sim.stack(name));
    // A waived `?` changes text on purpose, and nothing can say which.
    if stack.processed.contains('?') {
        return;
    }
    // A nested stack is always visited, which is why it holds.
    let changes = stack.client_updates()[0].changes.iter();
    for change in changes.filter(|change| change.resource_type != "AWS::CloudFormation::Stack") {
        let mut predicted = entry.effects.changes.iter();
        let predicted = predicted.find(|c| c.resource == change.logical_id);
        let predicted = predicted.unwrap_or_else(|| panic!("unforeseen: {change:?}"));
        assert!(change.kind == ChangeKind::Modify || predicted.action != Action::Update);
    }
}

async fn play(table: &str) {
    let tree = read_template(&file(&format!("tests/fixtures/cases/{table}.yaml"))).unwrap();
    let cases: BTreeMap<String, Case> = serde_json::from_value(tree).unwrap();
    each(cases.keys(), async |name| cases[name].play().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_value_is_followed_to_everything_it_would_change() {
    play("impact").await;
}

#[tokio::test(start_paused = true)]
async fn other_inputs_that_would_move_are_found() {
    play("inputs").await;
}

#[tokio::test(start_paused = true)]
async fn a_stacks_circumstances_can_hold_it() {
    play("circumstances").await;
}

#[tokio::test(start_paused = true)]
async fn only_a_question_mark_that_may_be_a_lost_character_holds() {
    play("question-marks").await;
}

#[tokio::test(start_paused = true)]
async fn a_version_that_its_author_chose_is_kept() {
    play("authored-versions").await;
}
