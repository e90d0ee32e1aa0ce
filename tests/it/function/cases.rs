//! Plays the tables in `tests/fixtures/cases`: a stack named `app`, what happens to it, and the
//! verdict. A hold that can be waived unattended is then waived, and the repair must succeed.
//! `Keep` is off unless a case turns it on, so that holds stay holds.

use std::collections::BTreeMap;

use aws_sim::{ChangeKind, Deploy, Dialect, HarmKind, Put, Sim, read_template};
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

#[derive(Clone, Default, Deserialize)]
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
    rollback_trigger: bool,
    keep: bool,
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
    /// They are lost before the recreate.
    no_fingerprints: bool,
    no_live_reads: bool,

    /// As the report has it; or `kept` or `unchanged`, for a repair that changes no resource.
    verdict: String,
    /// Each of these is somewhere in the stack's report.
    says: Vec<String>,
    notes: Vec<String>,
    /// Properties at the very end, by `LogicalId.Path`.
    live: BTreeMap<String, Value>,
    /// The waiver is not tried, because the update that it allows would fail.
    doomed: bool,
    /// The waiver lets the update write over a change made by hand.
    undoes_drift: bool,
    /// A hold for a `?` that the live resource would settle, if it could be read.
    spelt_live: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Step {
    Put(String, String),
    PutSecure(String, String),
    PutList(String, String),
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
    /// A logical ID, a dotted path and its new value, set outside CloudFormation.
    Edit(String, String, Value),
    DeleteResource(String),
    /// A resource type's schema.
    Schema(Value),
}

impl Step {
    fn take(&self, sim: &Sim, stack: &str) {
        match self {
            Self::Put(name, value) => drop(sim.put(name, value)),
            Self::PutSecure(name, value) => drop(sim.put_with(Put::new(name, value).secure())),
            Self::PutList(name, value) => drop(sim.put_with(Put::new(name, value).list())),
            Self::Edit(id, path, value) => sim.edit_resource(stack, id, path, value.clone()),
            Self::DeleteResource(id) => sim.delete_resource(stack, id),
            Self::Schema(schema) => sim.add_schema(schema.clone()),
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
    fn deploy(&self, name: &str) -> Deploy {
        let template = self.template.as_deref().unwrap_or(APP);
        let mut deploy = Deploy::new(name, format!("{template}{}", self.add));
        for (key, value) in &self.parameters {
            deploy = deploy.parameter(key, value);
        }
        for (key, value) in &self.tags {
            deploy = deploy.tag(key, value);
        }
        if self.rollback_trigger {
            deploy = deploy.rollback_trigger("arn:aws:cloudwatch:us-east-1:111122223333:alarm:a");
        }
        match self.no_service_role {
            true => deploy,
            false => deploy.role(ROLE),
        }
    }

    async fn play(&self) {
        let mut account = if self.keep { Account::new() } else { Account::holding() };
        account.sim.set_dialect(Dialect {
            pins_explicit_versions: self.pins_explicit_versions,
            pins_built_names: self.pins_built_names,
            ..Dialect::default()
        });
        let (sim, name) = (account.sim.clone(), self.name.as_deref().unwrap_or("app"));
        for (variable, value) in &self.variables {
            account.set(variable, value);
        }
        self.given.iter().for_each(|step| step.take(&sim, name));
        let mut account = account.serving([self.deploy(name)]).await;
        self.then.iter().for_each(|step| step.take(&sim, name));
        if self.no_fingerprints {
            account.forget_fingerprints();
        }
        if self.no_live_reads {
            account.deny_live_reads();
        }
        if self.undoes_drift {
            account.expected_harm = vec![HarmKind::DriftUndone];
        }
        if !self.no_recreate {
            sim.recreate(KEY, if self.same_value { OLD } else { NEW });
        }
        account.run().await;

        match self.verdict.as_str() {
            "kept" => account.assert_kept(name),
            "unchanged" => account.assert_unchanged(name),
            "repaired" => assert_repaired_as_predicted(&account, name),
            verdict => account.assert_untouched(name, verdict),
        }
        assert_eq!(account.copies().is_empty(), self.verdict != "kept");
        let entry = account.last(name).clone();
        assert_says(&json!(entry).to_string(), &self.says);
        let notes = Vec::from_iter(entry.notes.iter().map(|note| note.code.to_string()));
        assert_eq!(notes, self.notes, "{:?}", entry.notes);

        let holds: Vec<_> = self.verdict.split(' ').skip(1).collect();
        let is_waivable = |hold: &&str| Waiver::unattended(hold).is_ok();
        if !holds.is_empty() && !self.doomed {
            let (waivable, rest): (Vec<_>, Vec<_>) = holds.into_iter().partition(is_waivable);
            assert_safe_to_paste(entry.command.as_ref().unwrap(), &waivable, &rest);
            let standing = self.variables.get("SSM_PIN_ALLOW").map_or("", String::as_str);
            waive(&mut account, name, standing, &waivable, &rest).await;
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

fn assert_safe_to_paste(command: &str, waivable: &[&str], rest: &[&str]) {
    assert_says(command, &["--account 111122223333"]);
    assert_eq!(command.contains("--allow"), command.contains("--expect"), "{command}");
    // Putting these right writes a version that nobody has judged yet.
    if rest.contains(&"missing-parameter") || rest.contains(&"parameter-type") {
        return assert!(!command.contains("--allow"), "{command}");
    }
    for waiver in waivable {
        if waiver.starts_with("question-mark") {
            assert_says(command, &["--source TEMPLATE"]);
            assert!(!command.contains("question-mark"), "{command}");
        } else {
            assert_says(command, &[format!("--allow {waiver}")]);
        }
    }
}

/// Waives what can be, beside the `standing` waivers, and expects the `rest` to hold.
async fn waive(
    account: &mut Account,
    name: &str,
    standing: &str,
    waivable: &[&str],
    rest: &[&str],
) {
    let allow = |more: String| format!("{standing},{more}").trim_start_matches(',').to_owned();
    let before = account.verdict(name);
    let elsewhere = Vec::from_iter(waivable_codes().iter().map(|code| format!("{code}:Elsewhere")));
    account.set("SSM_PIN_ALLOW", &allow(elsewhere.join(",")));
    assert_eq!(account.ask("repair", name).await, before);

    if rest.is_empty() {
        account.set("SSM_PIN_ALLOW", &allow(waivable.join(",")));
        account.ask("repair", name).await;
        // A waived `?` changes text on purpose, and nothing can say which.
        if waivable.iter().any(|waiver| waiver.starts_with("question-mark")) {
            account.assert_repaired(name);
        } else {
            assert_repaired_as_predicted(account, name);
        }
    } else {
        account.set("SSM_PIN_ALLOW", &waivable_codes().join(","));
        account.ask("repair", name).await;
        account.assert_untouched(name, &format!("held {}", rest.join(" ")));
    }
}

fn assert_repaired_as_predicted(account: &Account, name: &str) {
    account.assert_repaired(name);
    let (entry, stack) = (account.last(name), account.sim.stack(name));
    for change in &stack.client_updates()[0].changes {
        let mut predicted = entry.effects.changes.iter();
        let predicted = predicted.find(|c| c.resource == change.logical_id);
        let predicted = predicted.unwrap_or_else(|| panic!("unforeseen: {change:?}"));
        assert!(change.kind == ChangeKind::Modify || predicted.action != Action::Update);
    }
}

fn read(table: &str) -> BTreeMap<String, Case> {
    let tree = read_template(&file(&format!("tests/fixtures/cases/{table}.yaml"))).unwrap();
    serde_json::from_value(tree).unwrap()
}

pub async fn play(table: &str) {
    let cases = read(table);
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
    let cases = read("question-marks");
    each(cases.keys(), async |name| {
        Case { same_value: true, no_live_reads: true, ..cases[name].clone() }.play().await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_live_resource_says_what_a_question_mark_was() {
    let mut cases = read("question-marks");
    cases.retain(|_, case| case.spelt_live);
    each(cases.keys(), async |name| {
        let (add, verdict) = (cases[name].add.clone(), "unchanged".into());
        Case { add, verdict, same_value: true, ..Case::default() }.play().await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_version_that_its_author_chose_is_kept() {
    play("authored-versions").await;
}
