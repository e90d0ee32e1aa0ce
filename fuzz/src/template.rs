//! Reads any text as a template, evaluates it, and makes each kind of edit. Any step may refuse;
//! none may panic, hang, or change more than it says.

#![no_main]

use std::collections::BTreeSet;

use libfuzzer_sys::fuzz_target;
use ssm_pin_fuzz::model::{
    Pin, Reference, Revision, Secret, Stack, StackId, StackParameter, Status,
};
use ssm_pin_fuzz::template::{
    Bindings, Deployment, Doubt, Moves, Stamp, Template, has_transform, is_escaped,
};

fuzz_target!(|text: &str| {
    let Ok(template) = Template::parse(text) else {
        return;
    };
    has_transform(text);
    is_escaped(text);
    evaluate(&template);
    restore(&template);
    if let Ok(references) = template.references() {
        splice(&template, &references);
        rename(&template, &references);
        mark(&template, &references);
    }
});

/// Any other parameter that a template declares counts as masked.
fn stack() -> Stack {
    let parameter = |value: &str| StackParameter {
        value: Some(Secret::new(value)),
        resolved: Some(Secret::new("a,b")),
    };
    let parameters = [("Stage", "prod"), ("Source", "/a"), ("List", "x, y")];
    Stack {
        id: StackId::parse("arn:aws:cloudformation:us-east-1:111122223333:stack/app/0").unwrap(),
        revision: Revision { status: Status("CREATE_COMPLETE".into()), updated: 0 },
        parameters: (parameters.map(|(key, value)| (key.into(), parameter(value)))).into(),
        capabilities: Vec::new(),
        tag_keys: Vec::new(),
        exports: Default::default(),
        outputs: Default::default(),
        has_rollback_triggers: false,
        has_service_role: false,
        root: None,
    }
}

fn evaluate(template: &Template) {
    let stack = stack();
    drop(Template::authored_references(template.text(), &stack));
    let mut bindings = Bindings::deployed(template, &stack);
    let Ok(before) = Deployment::new(template, &bindings) else {
        return;
    };
    confirm(template, &stack, &before);
    bindings.change("Source", None);
    let Ok(after) = Deployment::new(template, &bindings) else {
        return;
    };
    for (id, unit) in &before.resources {
        // A value that becomes unknown cannot be what switches a resource off for certain.
        let differences = unit.differences(&after.resources[id]);
        assert_eq!(differences.is_empty(), unit.body == after.resources[id].body);
        if let Some(description) = unit.property("Description") {
            description.least_length(&|_| 1);
        }
    }
}

fn splice(template: &Template, references: &BTreeSet<Reference>) {
    let time = 1_660_915_285_249;
    let pin = Stamp::Pin(Pin { version: 2, time });
    for (stamp, version, time) in [
        (pin, Some(2), Some(time)),
        (Stamp::Version(7), Some(7), None),
        (Stamp::Nothing, None, None),
    ] {
        let (mut moves, mut expected) = (Moves::default(), BTreeSet::new());
        for mut reference in references.iter().cloned() {
            if let Some(from) = reference.pin() {
                moves.insert(&reference.name, from, stamp);
                (reference.version, reference.time) = (version, time);
            }
            expected.insert(reference);
        }
        if let Ok(spliced) = template.splice(&moves) {
            let rest =
                |t: &Template| t.text().replace(|c: char| c.is_ascii_digit() || c == ':', "");
            assert_eq!(rest(&spliced), rest(template));
            assert_eq!(spliced.references().unwrap(), expected);
        }
    }
}

fn rename(template: &Template, references: &BTreeSet<Reference>) {
    let Some(from) = references.first() else {
        return;
    };
    let to = Reference { name: "/copy".parse().unwrap(), version: None, time: None, ..*from };
    let mut moves = Moves::default();
    moves.rename(from, &to.name, Stamp::Nothing);
    if let Ok(renamed) = template.splice(&moves) {
        let expected = references.iter().skip(1).cloned().chain([to]).collect();
        assert_eq!(renamed.references().unwrap(), expected);
    }
}

/// Evidence that every doubtful string is as it looks leaves no doubt.
fn confirm(template: &Template, stack: &Stack, deployment: &Deployment) {
    let doubts = template.doubts(stack, deployment);
    doubts.iter().for_each(|doubt| drop(doubt.context()));
    let same = |doubt: &Doubt| Some(doubt.text.clone());
    if let Ok(confirmed) = template.respell(same, stack, deployment) {
        assert!(confirmed.doubts(stack, deployment).is_empty());
    }
}

fn mark(template: &Template, references: &BTreeSet<Reference>) {
    let Ok(marked) = template.mark("Main", "r1") else {
        return;
    };
    if !template.text().contains("SsmPinRepair") {
        assert_eq!(marked.references().unwrap(), *references);
        let mut rest = marked.text().chars();
        assert!(template.text().chars().all(|kept| rest.any(|c| c == kept)));
    }
}

/// Takes the text for the owner's file, and restores what GetTemplate would return of it.
fn restore(source: &Template) {
    let mask = |text: &str| text.replace(|c: char| !c.is_ascii(), "?");
    if let Ok(fetched) = Template::parse(&mask(source.text()))
        && let Ok(restored) = fetched.restore(source)
    {
        // JSON takes the characters as escapes.
        if !restored.text().contains("\\u") {
            assert_eq!(mask(restored.text()), mask(fetched.text()));
        }
        assert_eq!(restored.references().ok(), fetched.references().ok());
    }
}
