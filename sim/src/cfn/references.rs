//! Dynamic references to Parameter Store: their grammar, and looking them up.

use std::ops::Range;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::account::Account;
use crate::iam::VIA_CLOUDFORMATION;
use crate::{Parameter, ssm};

pub(super) const OPENING: &str = "{{resolve:ssm";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reference {
    pub secure: bool,
    pub name: String,
    pub version: Option<u64>,
    pub time: Option<i64>,
    /// The version was submitted with no time, so no overwrite can break its pin.
    pub chosen: bool,
}

pub(super) fn incorrect_format(reference: &str) -> String {
    format!("Incorrect format is used in the following SSM reference: [{reference}]")
}

impl Reference {
    /// Parses a whole `{{resolve:...}}`.
    pub fn parse(source: &str) -> Result<Self, String> {
        let parsed = || {
            let mut parts = source.strip_prefix("{{resolve:")?.strip_suffix("}}")?.split(':');
            let secure = parts.next().filter(|s| ["ssm", "ssm-secure"].contains(s))? != "ssm";
            let legal = |c: char| c.is_ascii_alphanumeric() || "_.-/".contains(c);
            let name = parts.next().filter(|name| !name.is_empty() && name.chars().all(legal))?;
            let version: Option<u64> = parts.next().map(str::parse).transpose().ok()?;
            let time: Option<i64> = parts.next().map(str::parse).transpose().ok()?;
            let chosen = version.is_some() && time.is_none();
            parts.next().is_none().then(|| Self {
                secure,
                name: name.into(),
                version,
                time,
                chosen,
            })
        };
        parsed().ok_or_else(|| incorrect_format(source))
    }

    fn label(&self) -> String {
        format!("{}:{}", if self.secure { "ssm-secure" } else { "ssm" }, self.name)
    }
}

/// Where the references in a string are. A `${Variable}` inside one does not close it.
pub(super) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find(OPENING)?;
        at = start;
        loop {
            let brace = at + text[at..].find('}')?;
            let closes_variable = text[at..brace].contains("${");
            at = brace + 1;
            if !closes_variable && text[at..].starts_with('}') {
                at += 1;
                return Some(start..at);
            }
        }
    })
}

/// Cuts each reference in `value` down to its parameter's name, and returns them as they were.
pub(super) fn reduce_to_names(value: &mut Value) -> Vec<Reference> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(reduce_to_names).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(reduce_to_names).collect(),
        Value::String(text) => {
            let mut found = Vec::new();
            for span in spans(text).collect::<Vec<_>>().into_iter().rev() {
                if let Ok(reference) = Reference::parse(&text[span.clone()]) {
                    text.replace_range(span, &reference.label());
                    found.push(reference);
                }
            }
            found
        }
        _ => Vec::new(),
    }
}

/// Parameter Store as one stack operation sees it.
#[derive(Clone, Copy)]
pub(super) struct Resolver<'a> {
    pub account: &'a Account,
    /// Without a service role, it reads with the caller's rights.
    pub role: Option<&'a str>,
}

impl<'a> Resolver<'a> {
    /// A parameter that may not be read is reported as if it did not exist.
    pub fn get(&self, name: &str, version: Option<u64>) -> Option<&'a Parameter> {
        if let Some(globs) = self.role.and_then(|role| self.account.cfn.role_reads.get(role)) {
            globs.iter().find(|glob| WildMatch::new(glob).matches(name))?;
        }
        if self.role.is_none() && self.account.caller.is_some() {
            let arn = ssm::arn(&self.account.config, name);
            self.account.authorize_with("ssm:GetParameters", &arn, VIA_CLOUDFORMATION).ok()?;
        }
        self.account.parameters.get(name, version)
    }

    /// Fails as CloudFormation does, listing every reference that has the same fault.
    pub fn check(&self, references: &[Reference]) -> Result<(), String> {
        let (mut absent, mut mismatched) = (Vec::new(), Vec::new());
        for reference in references {
            let Some(mut found) = self.get(&reference.name, reference.version) else {
                absent.push(reference.label());
                continue;
            };
            let name = &reference.name;
            if found.is_secure() && !reference.secure {
                return Err(format!("Non-secure ssm prefix was used for secure parameter {name}"));
            }
            if reference.secure && !found.is_secure() {
                return Err(format!(
                    "Secure ssm-secure prefix was used for non-secure parameter {name}"
                ));
            }
            if self.account.config.dialect.overwrite_breaks_pin && !reference.chosen {
                found = self.account.parameters.get(name, None).unwrap_or(found);
            }
            if let (Some(version), Some(time)) = (reference.version, reference.time)
                && time != found.modified
            {
                mismatched.push(format!("{}:{version}:{time}", reference.label()));
            }
        }
        absent.dedup();
        if !absent.is_empty() {
            Err(format!("Parameters: [{}] cannot be found.", absent.join(", ")))
        } else if !mismatched.is_empty() {
            Err(format!(
                "Parameters: [{}] last modified date does not match with the last modified date \
                 of the retrieved parameters.",
                mismatched.join(", ")
            ))
        } else {
            Ok(())
        }
    }

    /// Replaces each reference with its value. Times were checked when the template was pinned.
    pub fn resolve(&self, value: &mut Value) -> Result<(), String> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.resolve(item)),
            Value::Object(fields) => fields.values_mut().try_for_each(|field| self.resolve(field)),
            Value::String(text) => {
                for span in spans(text).collect::<Vec<_>>().into_iter().rev() {
                    let reference =
                        Reference { time: None, ..Reference::parse(&text[span.clone()])? };
                    self.check(std::slice::from_ref(&reference))?;
                    if let Some(found) =
                        self.account.parameters.get(&reference.name, reference.version)
                    {
                        text.replace_range(span, &found.value);
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
