//! Tools that may not know a secret create its parameter with a stand-in, for a person to fill in.

use crate::model::{Code, Hold, Name, Secret};
use crate::plan::repair::Repair;
use crate::plan::running::Running;
use crate::plan::{Answer, Facts};

/// In lower case, with only the letters and digits.
#[rustfmt::skip]
const STAND_INS: &[&str] = &[
    "changeit", "dummy", "empty", "fillme", "fillmein", "fixme", "initial",
    "notset", "null", "placeholder", "redacted", "setme", "tba", "tbc", "tbd",
    "temp", "temporary", "tobeadded", "tobedefined", "tobefilled", "tobereplaced", "tobeset",
    "tobeupdated", "todo", "undefined", "uninitialized", "unset",
];
/// Whatever follows these, as in the CDK's `dummy-value-for-NAME`.
#[rustfmt::skip]
const OPENINGS: &[&str] = &[
    "changeme", "changethis", "dummyvalue", "initialvalue", "overwriteme", "placeholder",
    "pleasechange", "replaceme", "replacethis", "replacewith", "setmanually", "updateme",
];

fn is_stand_in(value: &Secret) -> bool {
    let text = value.expose().trim();
    let word: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
    let word = word.to_lowercase();
    // `<set-me>`, but not XML.
    let is_bracketed = text.starts_with('<') && text.ends_with('>') && !text.contains(['/', '@']);
    let is_filler = text.chars().all(|c| "-_.?".contains(c))
        || (word.len() >= 3 && word.chars().all(|c| c == 'x'));
    is_bracketed
        || is_filler
        || STAND_INS.contains(&word.as_str())
        || OPENINGS.iter().any(|opening| word.starts_with(opening))
        || (word.starts_with("your") && word.ends_with("here"))
}

pub(super) fn placeholder(facts: &Facts, repair: &Repair) -> Answer<Vec<Hold>> {
    let mut stand_ins: Vec<&Name> = Vec::new();
    for reference in repair.inputs.references.keys() {
        let (pin, new) = (repair.pins.get(reference), repair.version_after(facts, reference)?);
        if !new.is_some_and(|new| is_stand_in(&new.value))
            || !repair.inputs.after(facts).references().any(|used| used == reference)
        {
            continue;
        }
        let mut deployed = None;
        if let Some(pin) = pin {
            deployed = Running::proven_value(facts, pin)?;
        }
        if !deployed.is_some_and(|deployed| is_stand_in(&deployed)) {
            stand_ins.push(pin.map_or(&reference.name, |pin| &pin.name));
        }
    }

    for key in repair.inputs.stack_parameters.keys() {
        let deployed = facts.stack.parameters.get(key).and_then(|given| given.resolved.as_ref());
        if let Some(lookup) = facts.bindings.ssm.get(key).and_then(|typed| typed.lookup.as_ref())
            && facts.parameters.get(lookup)?.is_some_and(|new| is_stand_in(&new.value))
            && !deployed.is_some_and(is_stand_in)
            && facts.deployment.units().any(|(_, unit)| unit.reads.contains(key))
        {
            stand_ins.push(&lookup.name);
        }
    }

    let holds = stand_ins.into_iter().map(|name| {
        let message = format!(
            "the new value of {} looks like a stand-in that is yet to be filled in. Write the real \
             value, and the repair goes ahead; or allow this",
            facts.label(name)
        );
        Hold::new(Code::Placeholder, message)
    });
    Ok(holds.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stand_ins_are_told_from_values() {
        #[rustfmt::skip]
        let stand_ins = [
            "CHANGE_ME", "change-me-123", "Dummy", "dummy-value-for-/a/b", "<set me>", "-", " ", "...",
            "TODO", "xxxx-xxxx", "YOUR_API_KEY_HERE", "__PLACEHOLDER__", "REPLACE_WITH_TOKEN",
        ];
        for text in stand_ins {
            assert!(is_stand_in(&Secret::new(text)), "{text}");
        }
        for text in ["*", "/", "0", "false", "x", "<a>b</a>", "<ops@example.com>", "template", "é"]
        {
            assert!(!is_stand_in(&Secret::new(text)), "{text}");
        }
    }
}
