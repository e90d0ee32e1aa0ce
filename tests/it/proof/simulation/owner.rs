//! What the account's owner does, between invocations and in the middle of them.

use std::time::Duration;

use aws_sim::{Deploy, Put, Sim};
use serde_json::json;

use super::design::{Design, FUNCTION, Mood, NAMES, STAND_IN, Sink, TOO_LONG, VALUES, policy};
use super::ledger::Edit;
use super::truth::UNKNOWN;
use super::written::Original;
use super::{State, truth};
use crate::proof::seeds::{chance, pick};
use crate::support::BUCKET;

impl State {
    pub fn furnish(&mut self, sim: &Sim) {
        sim.put(UNKNOWN, "unknown");
        for name in NAMES.iter().chain(&NAMES) {
            self.ledger.remember(sim.put(name, pick(&mut self.rng, &VALUES)));
        }
        sim.advance(Duration::from_secs(pick(&mut self.rng, &[60, 200_000])));
        let is_unlucky = self.mood == Mood::Unlucky;
        let count = if is_unlucky { 3 } else { pick(&mut self.rng, &[1, 1, 1, 2]) };
        for index in 0..count {
            let mut design =
                Design::random(format!("app{index}"), sim.now(), self.mood, &mut self.rng);
            let mut deploy = design.next_release(&mut self.rng);
            let companion = |name: String, resource| {
                let template = json!({"Resources": {"Only": resource}}).to_string();
                sim.deploy(Deploy::new(&name, template)).unwrap();
            };
            if design.is_nested {
                let root = format!("root{index}");
                companion(root.clone(), json!({"Type": "AWS::CloudFormation::Stack"}));
                deploy = deploy.nested_in(&root, "Only");
            }
            sim.deploy(deploy).unwrap();
            sim.fail_updates(&design.stack, is_unlucky.into(), "the handler refused hush-0");
            if design.has_policy {
                sim.set_stack_policy(&design.stack, policy());
            }
            let exports = design.parts.iter().filter(|part| part.sink == Sink::Export);
            for part in exports.filter(|_| design.is_imported) {
                let export = format!("{}-{}", design.stack, part.id);
                let properties = json!({"DisplayName": {"Fn::ImportValue": export}});
                let topic = json!({"Type": "AWS::SNS::Topic", "Properties": properties});
                companion(format!("imports-{export}"), topic);
            }
            self.say(sim, format!("{design:?}"));
            self.stacks.push(design);
        }
    }

    /// One thing, to one stack or to a parameter that it reads.
    pub fn act(&mut self, sim: &Sim) {
        let index = self.rng.usize(..self.stacks.len());
        let stack = self.stacks[index].stack.clone();
        let status = sim.stack(&stack).status;
        if chance(&mut self.rng, 15) {
            self.edit_by_hand(sim, index);
        }
        let mut copies = sim.parameter_names();
        copies.retain(|name| Original::of(name).is_some());
        let did = match self.rng.u8(..100) {
            0..12 if !copies.is_empty() => {
                sim.delete(&self.rng.choice(copies).unwrap());
                "deletes a copy"
            }
            _ if self.mood != Mood::Wild && chance(&mut self.rng, 60) => {
                return self.write_parameter(sim, index);
            }
            0..66 => return self.write_parameter(sim, index),
            66..84 => return self.deploy(sim, index),
            _ if status == "UPDATE_ROLLBACK_FAILED" => {
                sim.force_status(&stack, "UPDATE_ROLLBACK_IN_PROGRESS");
                sim.force_status(&stack, "UPDATE_ROLLBACK_COMPLETE");
                "continues a rollback"
            }
            84..90 => {
                sim.fail_updates(&stack, 1, "the handler refused hush-0");
                "will see the next update fail"
            }
            90..93 if truth::is_stable(&status) => {
                sim.force_status(&stack, "UPDATE_IN_PROGRESS");
                sim.force_status(&stack, "UPDATE_FAILED");
                "leaves a deploy half done"
            }
            93..96 if sim.blocked(&stack).is_none() => {
                sim.add_pending_change_set(&stack, "review");
                "leaves a change set for review"
            }
            96..98 if self.weather.is_rough => {
                for key in sim.objects(BUCKET).keys() {
                    sim.delete_object(BUCKET, key);
                }
                self.ledger.bucket_was_emptied = true;
                "empties the bucket"
            }
            _ => {
                sim.advance(Duration::from_secs(25 * 3600));
                "waits a day"
            }
        };
        self.totals.note(format!("the owner {did}"));
        self.say(sim, format!("{stack}: the owner {did}"));
    }

    pub fn write_parameter(&mut self, sim: &Sim, index: usize) {
        let parts = &self.stacks[index].parts;
        let mut name = parts[self.rng.usize(..parts.len())].name;
        // A stand-in that has been kept out is what gets corrected.
        let is_stand_in = |name: &&str| sim.parameter(name).is_some_and(|it| it.value == STAND_IN);
        if self.mood == Mood::Smooth {
            name = parts.iter().map(|part| part.name).find(is_stand_in).unwrap_or(name);
        }
        let old = sim.parameter(name);
        let value = &match (&old, self.rng.u8(..100)) {
            (Some(old), 0..25) => old.value.clone(),
            (_, 25..32) => STAND_IN.into(),
            (_, 35..50) if self.mood == Mood::Smooth => STAND_IN.into(),
            (_, 32..35) => format!("{:-<TOO_LONG$}", "hush"),
            _ => pick(&mut self.rng, &VALUES).into(),
        };
        // What is followed, or has just been recreated, is the more interesting to overwrite.
        let is_fresh = old.as_ref().is_some_and(|old| old.version == 1);
        let overwrites = if is_fresh || self.followed.contains(&name) { 60 } else { 15 };
        let did = match self.rng.u8(..100) {
            _ if old.is_some() && chance(&mut self.rng, overwrites) => {
                self.ledger.remember(sim.put(name, value));
                "overwrites"
            }
            0..10 if self.mood == Mood::Wild => {
                sim.delete(name);
                "deletes"
            }
            10..15 if self.mood == Mood::Wild => {
                sim.delete(name);
                self.ledger.remember(sim.put_with(Put::new(name, value).secure()));
                "encrypts"
            }
            _ => {
                sim.delete(name);
                if chance(&mut self.rng, 20) {
                    let first = pick(&mut self.rng, &[STAND_IN, "hush-mistake"]);
                    self.ledger.remember(sim.put(name, first));
                }
                self.ledger.remember(sim.put(name, value));
                "recreates"
            }
        };
        let now = sim.parameter(name).map(|now| format!("{} {:.20}", now.pin(), now.value));
        self.totals.note(format!("the owner {did} a parameter"));
        self.say(sim, format!("the owner {did} {name}: {now:?}"));
    }

    /// Writes again the parameter whose value was last rolled out or kept, if there is one.
    pub fn overwrite_after_repair(&mut self, sim: &Sim) {
        let last = self.ledger.correctables.last();
        if let Some(old) = last.and_then(|last| sim.parameter(&last.name)) {
            let new = sim.put(&old.name, pick(&mut self.rng, &VALUES));
            self.say(
                sim,
                format!("the owner overwrites {}: {} {}", new.name, new.pin(), new.value),
            );
            self.ledger.remember(new);
        }
    }

    /// Changes, scales or deletes one of the stack's resources, outside CloudFormation.
    pub fn edit_by_hand(&mut self, sim: &Sim, index: usize) {
        let (rng, design) = (&mut self.rng, &self.stacks[index]);
        let (stack, part) = (design.stack.clone(), rng.choice(&design.parts).unwrap());
        let id = match part.sink {
            Sink::Environment | Sink::Schedule | Sink::QueueTag => part.id.clone(),
            Sink::Container | Sink::Vpc | Sink::Image => format!("{}Next", part.id),
            Sink::TableName | Sink::Export | Sink::Switch => "Main".into(),
        };
        let is_function = sim.stack(&stack).resources[&id].resource_type == FUNCTION;
        let (path, value) = match (part.sink, rng.u8(..100)) {
            (_, 0..10) => ("", json!(null)),
            (_, 10..35) if is_function => ("Environment.Variables.DEBUG", json!("hush-debug")),
            (_, 35..50) if is_function => ("Timeout", json!(60)),
            (Sink::Container, ..70) => ("DesiredCount", json!(9)),
            (Sink::Container, _) => ("TaskDefinition", json!("from-the-pipeline:7")),
            (Sink::Image, _) => ("DesiredCapacity", json!("9")),
            _ if id == part.id => {
                // People paste the parameter's new value in, while they look for the fault.
                let new = sim.parameter(part.name).map(|new| new.value);
                let pasted = VALUES.into_iter().find(|value| Some(*value) == new.as_deref());
                let other = pick(rng, &VALUES);
                (part.place(), json!(pasted.filter(|_| rng.bool()).unwrap_or(other)))
            }
            _ => ("MemorySize", json!(1024)),
        };
        if path.is_empty() {
            sim.delete_resource(&stack, &id);
        } else {
            sim.edit_resource(&stack, &id, path, value.clone());
        }
        self.totals.note("the owner edits by hand");
        self.say(sim, format!("{stack}: the owner sets {id}'s {path:?} to {value} by hand"));
        self.ledger.edits.push(Edit { stack, id, path, at: sim.now() });
        // No event announces an edit, and this one may have put things back.
        self.awaits_a_sweep |= self.has_held;
    }

    pub fn deploy(&mut self, sim: &Sim, index: usize) {
        let (rng, design) = (&mut self.rng, &mut self.stacks[index]);
        if chance(rng, 15) {
            let part = rng.usize(..design.parts.len());
            design.parts[part].name = pick(rng, &NAMES);
        }
        let (mut deploy, stack) = (design.next_release(rng), design.stack.clone());
        let (direct, slow, fails) = (chance(rng, 65), chance(rng, 35), chance(rng, 25));
        if direct {
            deploy = deploy.direct();
        }
        if slow {
            deploy = deploy.in_background();
        }
        sim.fail_updates(&stack, fails.into(), "the new code is broken");
        let before = sim.stack(&stack).updates.len();
        let result = sim.deploy(deploy).map(drop);
        sim.fail_updates(&stack, 0, "");
        let view = sim.stack(&stack);
        self.totals.note(match view.updates.len() > before {
            true if fails => "the owner's deploy rolls back",
            true => "the owner deploys",
            false => "the owner's deploy is refused",
        });
        let how = format!("direct={direct} slow={slow} fails={fails}");
        let left = format!("{} {:?}", view.status, view.pins);
        let line = format!("{stack}: the owner deploys, {how}: {result:?}, leaving {left}");
        self.say(sim, line);
    }
}
