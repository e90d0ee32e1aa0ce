//! What a planning step can ask for, and how it asks: it stops, and is run again with the answer.
//!
//! To add a fact, add a line to the table below, and an arm to `Engine::fetch_one`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Descendant, Facts};
use crate::model::{
    ChangeSets, Fingerprint, History, Live, Lookup, Name, Parameter, Phase, Pin, RepairKind,
    Schema, Selector, StackId, Standing,
};
use crate::template::{self, Template};

/// Each line gives a [`Need`], the [`Fact`] that meets it, and a method of [`Facts`] that returns
/// the fact or stops with the need. There is no other way to read one, so a fact that was not
/// fetched cannot pass for "none".
macro_rules! facts {
    ($(
        $(#[$doc:meta])*
        $method:ident: $variant:ident $(($($key:ident: $key_type:ty),+))? -> $answer:ty;
    )+) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
        pub enum Need {
            /// These share calls, and are kept in [`Parameters`].
            Parameter(Lookup),
            $($(#[$doc])* $variant $(($($key_type),+))?,)+
        }

        pub enum Fact {
            $($variant($answer),)+
        }

        impl Facts {$(
            $(#[$doc])*
            pub fn $method(&self $($(, $key: impl Into<$key_type>)+)?) -> Answer<&$answer> {
                let need = Need::$variant $(($($key.into()),+))?;
                match self.fetched.get(&need) {
                    Some(Fact::$variant(answer)) => Ok(answer),
                    _ => Err(Stop::Needs([need].into())),
                }
            }
        )+}
    };
}

facts! {
    /// What the catalog remembers of a version that may be gone.
    fingerprint: Fingerprint(name: Name, pin: Pin) -> Option<Fingerprint>;
    /// The schema of a resource type, if the registry has one.
    schema: Schema(kind: String) -> Option<Arc<Schema>>;
    /// The names of the stacks that import an export.
    importers: Importers(export: String) -> Vec<String>;
    /// The template as its author submitted it.
    original: Original -> String;
    history: History -> History;
    stack_policy: StackPolicy -> Option<String>;
    change_sets: ChangeSets -> ChangeSets;
    /// Of another stack.
    phase_of: PhaseOf(stack: StackId) -> Phase;
    /// By logical ID.
    physical_ids: PhysicalIds -> BTreeMap<String, String>;
    /// A resource as it is running.
    live: Live(kind: String, identifier: String) -> Live;
    /// These nested stacks, and every stack nested in them.
    descendants: Descendants(children: Vec<StackId>) -> Vec<Descendant>;
    /// Whether someone else's bucket can be seen to have a key.
    is_listed: IsListed(bucket: String, key: String) -> bool;
    /// Whether CloudFormation has refused to keep the values of this revision of the stack.
    copies_were_refused: CopiesWereRefused -> bool;
    /// How far the installation has come with a kind of repair.
    standing: Standing(kind: RepairKind) -> Standing;
}

impl Need {
    pub fn lookup(&self) -> Option<&Lookup> {
        match self {
            Self::Parameter(lookup) => Some(lookup),
            _ => None,
        }
    }
}

/// What a planning step returns.
pub type Answer<T> = Result<T, Stop>;

/// Why a planning step has no answer.
pub enum Stop {
    /// Fetch these, and ask again.
    Needs(BTreeSet<Need>),
    /// Carry on with this template, which has lost characters put back, and ask again.
    Restored(Box<Template>),
    Template(template::Error),
    /// Parameter Store answered with something older than the stack's own pin.
    Lagging(Name),
    /// The request cannot be met, for the reason given.
    Refused(String),
}

impl From<template::Error> for Stop {
    fn from(error: template::Error) -> Self {
        Self::Template(error)
    }
}

/// Takes independent steps together, so that all they need is fetched side by side.
pub(super) fn together<T>(steps: impl IntoIterator<Item = Answer<T>>) -> Answer<Vec<T>> {
    let (mut answers, mut needs) = (Vec::new(), BTreeSet::new());
    for step in steps {
        match step {
            Ok(answer) => answers.push(answer),
            Err(Stop::Needs(more)) => needs.extend(more),
            Err(stop) => return Err(stop),
        }
    }
    if needs.is_empty() { Ok(answers) } else { Err(Stop::Needs(needs)) }
}

/// The same for two steps of different kinds.
pub(super) fn both<A, B>(first: Answer<A>, second: Answer<B>) -> Answer<(A, B)> {
    match (first, second) {
        (Err(Stop::Needs(needs)), Err(Stop::Needs(more))) => Err(Stop::Needs(&needs | &more)),
        (first, second) => Ok((first?, second?)),
    }
}

/// Parameter Store's answers. `None` is a definite "does not exist".
#[derive(Default)]
pub struct Parameters {
    answers: BTreeMap<Lookup, Option<Parameter>>,
    /// For a forecast: a parameter that reads as recreated, and its only version.
    pub(super) supposed: Option<(Name, Parameter)>,
}

impl Parameters {
    pub fn learn(&mut self, answers: BTreeMap<Lookup, Option<Parameter>>) {
        self.answers.extend(answers);
    }

    pub fn get(&self, lookup: &Lookup) -> Answer<Option<&Parameter>> {
        if let Some((name, only)) = &self.supposed
            && *name == lookup.name
        {
            return Ok(match lookup.selector {
                Selector::Latest | Selector::Version(1) => Some(only),
                Selector::Version(_) | Selector::Label(_) => None,
            });
        }
        match self.answers.get(lookup) {
            Some(answer) => Ok(answer.as_ref()),
            None => Err(Stop::Needs([Need::Parameter(lookup.clone())].into())),
        }
    }

    /// Whether its value is made up, and so says nothing of what a template would do with it.
    pub(super) fn is_supposed(&self, name: &Name) -> bool {
        self.supposed.as_ref().is_some_and(|(supposed, _)| supposed == name)
    }

    pub fn latest(&self, name: &Name) -> Answer<Option<&Parameter>> {
        self.get(&Lookup::latest(name))
    }

    /// Asks for many at once, so that they share calls.
    pub fn require(&self, lookups: impl IntoIterator<Item = Lookup>) -> Answer<()> {
        together(lookups.into_iter().map(|lookup| self.get(&lookup)))?;
        Ok(())
    }

    /// Every lookup that has been answered.
    pub fn lookups(&self) -> impl Iterator<Item = &Lookup> {
        self.answers.keys()
    }
}
