//! The holds that clear by themselves, and that can be seen without working the repair out.

use crate::model::{Awaits, Code, Hold, Lookup, Millis, Name, Phase};
use crate::plan::pins::Pins;
use crate::plan::{Answer, Context, Facts};

/// `overwritten` are the parameters to be rolled out that the stack reads with no pin.
pub(in crate::plan) fn waiting(
    context: &Context,
    pins: &Pins,
    overwritten: &[Name],
) -> Answer<Vec<Hold>> {
    let mut holds = Vec::new();
    for pin in pins.iter().filter(|pin| pin.is_left_missing()) {
        let lookup = if pin.authored { pin.reference.lookup() } else { Lookup::latest(&pin.name) };
        holds.push(missing_parameter(context.facts, &lookup));
    }
    holds.dedup();
    holds.extend(busy(context.facts)?);
    holds.extend(settling(context, pins, overwritten)?);
    Ok(holds)
}

pub(super) fn missing_parameter(facts: &Facts, lookup: &Lookup) -> Hold {
    let label = facts.label_lookup(lookup);
    let remedy = if lookup.name.key().starts_with("cdk/exports/") {
        "Deploy the CDK stack that exports it: one made by hand would break that stack's next deploy"
    } else {
        "Create it, and the repair can go ahead"
    };
    let message = format!("{label} does not exist. {remedy}");
    Hold::new(Code::MissingParameter, message).until(Awaits::Parameter)
}

fn busy(facts: &Facts) -> Answer<Option<Hold>> {
    let stack = &facts.stack;
    let message = if stack.phase() == Phase::Busy {
        format!("the stack is {}", stack.revision.status)
    } else if let Some(root) = &stack.root
        && *facts.phase_of(root.clone())? == Phase::Busy
    {
        format!("its root, {}, has an operation in progress", root.name())
    } else {
        return Ok(None);
    };
    let message = format!("{message}. The repair can go ahead when that ends");
    Ok(Some(Hold::new(Code::Busy, message).until(Awaits::Operation)))
}

/// Only the parameters that the repair is for count. Another may be overwritten all day.
fn settling(context: &Context, pins: &Pins, overwritten: &[Name]) -> Answer<Option<Hold>> {
    let mut names: Vec<_> =
        pins.iter().filter(|pin| pin.needs_attention()).map(|pin| &pin.name).collect();
    if !pins.block_deploys() {
        names.extend(overwritten);
    }
    for name in names {
        if let Some(latest) = context.facts.parameters.latest(name)?
            && context.is_settling(latest)
        {
            let (name, seconds) = (context.facts.label(name), context.policy.quiet / 1000);
            let message = format!("{name} changed under {seconds} s ago, and more may follow");
            return Ok(Some(Hold::new(Code::Settling, message).until(Awaits::Quiet)));
        }
    }
    Ok(None)
}

/// A read that lags behind a keep makes its new copy look deleted, and would let out the value that
/// was just kept out. Keeping it again needs no wait, since making the copy shows that it is there.
pub(super) fn copy_may_not_show_yet(facts: &Facts, pins: &Pins) -> Option<Hold> {
    const LONGEST_LAG: Millis = 60 * 1000;
    if facts.now - facts.stack.revision.updated >= LONGEST_LAG {
        return None;
    }
    let (pin, _) = pins.moves().find(|(pin, _)| pin.is_kept() && pin.named.is_none())?;
    let message = format!(
        "the kept copy of {} was not found, but the stack was updated under a minute ago, and a new \
         parameter can take a moment to show",
        facts.label(&pin.name)
    );
    Some(Hold::new(Code::Settling, message).until(Awaits::Quiet))
}
