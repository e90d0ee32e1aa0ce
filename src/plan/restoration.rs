//! Works out a deleted parameter from its owner's template, if every part of it is certain.

use std::collections::BTreeMap;

use super::owned::{self, Owned};
use super::{Answer, Facts, Stop, lost};
use crate::model::{Declaration, Name, Phase, Secret};
use crate::template::Value;

const MARKS: [char; 2] = ['?', char::REPLACEMENT_CHARACTER];

pub(super) enum Restorable {
    As(Box<Declaration>),
    No(Uncertain),
}

/// A property that cannot be put back, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub(super) enum Uncertain {
    #[error(
        "{0} cannot be evaluated from the template. Create the parameter by hand, with the same \
         name and what the template would give it (aws ssm put-parameter)"
    )]
    Unknown(&'static str),
    #[error(
        "{0} has a `?` that may be a lost non-ASCII character. Give `ssm-pin restore` the template \
         file that was deployed, with --stack and --source"
    )]
    Marked(&'static str),
}

/// The parameter `name` as this stack declares it.
pub fn restoration(facts: &Facts, name: &Name) -> Answer<Declaration> {
    let (stack, status) = (facts.stack.id.name(), &facts.stack.revision.status);
    let declared = owned::declared(facts)?;
    let namesakes = declared.iter().filter(|owned| owned.name == *name);
    let refusal = match namesakes.max_by_key(|owned| owned.is_created) {
        None => format!("{stack} does not declare {name}"),
        Some(_) if facts.stack.phase() == Phase::Busy => format!(
            "{stack} declares {name}, but is {status} and may be creating or deleting it. Run this \
             again when that has ended"
        ),
        Some(owned) if !owned.is_created => format!(
            "{stack} declares {name}, but is {status} and does not have it. One made now would \
             fail its next deploy. `ssm-pin explain` shows the way out for that stack"
        ),
        Some(owned) => match restorable(facts, owned)? {
            Restorable::As(declaration) => return Ok(*declaration),
            Restorable::No(doubt) => format!("{} in {stack}: its {doubt}", owned.resource),
        },
    };
    Err(Stop::Refused(refusal))
}

pub(super) fn restorable(facts: &Facts, owned: &Owned) -> Answer<Restorable> {
    let no_ids = BTreeMap::new();
    let has_refs = owned.unit.sources().next().is_some();
    let physical_ids = if has_refs { facts.physical_ids()? } else { &no_ids };
    match (Reader { facts, owned, physical_ids }).declaration() {
        Ok(declaration) => Ok(Restorable::As(Box::new(declaration))),
        Err(doubt) => {
            if let Uncertain::Marked(_) = doubt {
                lost::settle_question_marks(facts)?;
            }
            Ok(Restorable::No(doubt))
        }
    }
}

struct Reader<'a> {
    facts: &'a Facts,
    owned: &'a Owned<'a>,
    physical_ids: &'a BTreeMap<String, String>,
}

impl Reader<'_> {
    fn declaration(&self) -> Result<Declaration, Uncertain> {
        Ok(Declaration {
            name: self.owned.name.clone(),
            value: Secret::new(self.required("Value")?),
            kind: self.required("Type")?.parse().map_err(|_| Uncertain::Unknown("Type"))?,
            tier: self.optional("Tier")?,
            description: self.optional("Description")?,
            allowed_pattern: self.optional("AllowedPattern")?,
            data_type: self.optional("DataType")?,
            policies: self.optional("Policies")?,
            tags: self.tags()?,
        })
    }

    fn required(&self, property: &'static str) -> Result<String, Uncertain> {
        self.optional(property)?.ok_or(Uncertain::Unknown(property))
    }

    fn optional(&self, property: &'static str) -> Result<Option<String>, Uncertain> {
        self.owned.unit.property(property).map(|value| self.text(property, value)).transpose()
    }

    fn tags(&self) -> Result<BTreeMap<String, String>, Uncertain> {
        let mut tags = BTreeMap::new();
        match self.owned.unit.property("Tags") {
            None => {}
            Some(Value::Map(entries)) => {
                for (key, value) in entries.iter().filter(|(_, value)| **value != Value::Absent) {
                    let key = self.text("Tags", &Value::Text(key.clone()))?;
                    tags.insert(key, self.text("Tags", value)?);
                }
            }
            Some(_) => return Err(Uncertain::Unknown("Tags")),
        }
        Ok(tags)
    }

    fn text(&self, property: &'static str, value: &Value) -> Result<String, Uncertain> {
        // A physical ID loses its non-ASCII characters too, and no template has them.
        let id_of = |resource: &str| {
            self.physical_ids.get(resource).map(String::as_str).filter(|id| !id.contains(MARKS))
        };
        let text = owned::with_refs(value, &id_of).ok_or(Uncertain::Unknown(property))?;
        // Text from a mapping or a parameter's default can flow into the resource too.
        let mut doubts = self.facts.doubts().iter();
        if text.contains(MARKS)
            && doubts.any(|doubt| doubt.owner == self.owned.resource || !doubt.is_resource)
        {
            return Err(Uncertain::Marked(property));
        }
        Ok(text)
    }
}
