//! Pinning: adding a version and a time to a template's references.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::references::{OPENING, Reference, Resolver, incorrect_format, spans};
use super::{Submission, Template};
use crate::template::{Scope, text};

const MAX_REFERENCES: usize = 60;

type Result<T> = std::result::Result<T, String>;

pub(super) struct Pinner<'a> {
    resolver: Resolver<'a>,
    scope: &'a Scope,
    rejects_pins: bool,
    writes_pins: bool,
    references: BTreeSet<Reference>,
    /// Each reference as written and as pinned, for editing the source text.
    edits: BTreeMap<String, String>,
    /// Some edit cannot be made by search and replace.
    needs_json: bool,
}

impl<'a> Pinner<'a> {
    pub fn new(resolver: Resolver<'a>, scope: &'a Scope, submission: &Submission) -> Self {
        let dialect = resolver.account.config.dialect;
        let rejects_pins =
            dialect.rejects_pins_as_input && matches!(submission.template, Template::Body(_));
        let writes_pins = submission.by_change_set || !dialect.direct_calls_write_no_pins;
        let (references, edits) = Default::default();
        Self { resolver, scope, rejects_pins, writes_pins, references, edits, needs_json: false }
    }

    /// Pins `tree` in place. Returns the processed template, which keeps the layout of `source`
    /// where it can, and the pins in it.
    pub fn pin(
        mut self,
        tree: &mut Value,
        source: Option<&str>,
    ) -> Result<(String, Vec<Reference>)> {
        for (section, node) in tree.as_object_mut().into_iter().flatten() {
            if section != "Description" && section != "Metadata" {
                self.walk(node)?;
            }
        }
        let mut references: Vec<Reference> =
            std::mem::take(&mut self.references).into_iter().collect();
        if references.len() > MAX_REFERENCES {
            return Err(format!(
                "Template format error: more than {MAX_REFERENCES} dynamic references"
            ));
        }
        self.resolver.check(&references)?;
        references.retain(|reference| reference.time.is_some());
        let converts =
            self.resolver.account.config.dialect.yaml_returns_as_json && !references.is_empty();
        let keeps_layout = |source: &&str| {
            !self.needs_json
                && (!converts || source.trim_start().starts_with('{'))
                && self.edits.keys().all(|written| source.contains(written))
        };
        let processed = match source.filter(keeps_layout) {
            Some(source) => {
                self.edits.iter().fold(source.to_owned(), |text, (a, b)| text.replace(a, b))
            }
            None => tree.to_string(),
        };
        Ok((processed, references))
    }

    fn walk(&mut self, node: &mut Value) -> Result<()> {
        match node {
            Value::String(text) => self.string(text, &Value::Null, false),
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.walk(item)),
            Value::Object(fields) => {
                fields.iter_mut().try_for_each(|(key, field)| match key.as_str() {
                    "Fn::Sub" => self.sub(field),
                    "Fn::Join" => self.join(field),
                    _ => self.walk(field),
                })
            }
            _ => Ok(()),
        }
    }

    fn sub(&mut self, argument: &mut Value) -> Result<()> {
        if let Value::String(pattern) = argument {
            return self.string(pattern, &Value::Null, true);
        }
        match argument.as_array_mut().map(Vec::as_mut_slice) {
            Some([Value::String(pattern), variables]) => {
                self.walk(variables)?;
                self.string(pattern, variables, true)
            }
            _ => self.walk(argument),
        }
    }

    fn string(&mut self, text: &mut String, variables: &Value, in_sub: bool) -> Result<()> {
        for span in spans(text).collect::<Vec<_>>().into_iter().rev() {
            let written = text[span.clone()].to_owned();
            let suffix = match written.contains("${") {
                false => self.suffix(&written, false)?,
                // A name that depends on a resource can only be resolved later, unpinned.
                true => match self.scope.substitute(&written, variables, &()) {
                    Ok(built) if in_sub => self.suffix(&built, true)?,
                    _ => continue,
                },
            };
            if !suffix.is_empty() {
                text.insert_str(span.end - 2, &suffix);
                let pinned = &text[span.start..span.end + suffix.len()];
                self.needs_json |=
                    self.edits.insert(written, pinned.into()).is_some_and(|was| was != pinned);
            }
        }
        Ok(())
    }

    /// Finds the references that open in one part and close in a later one.
    fn join(&mut self, argument: &mut Value) -> Result<()> {
        self.walk(argument)?;
        let Some([delimiter, Value::Array(parts)]) = argument.as_array_mut().map(Vec::as_mut_slice)
        else {
            return Ok(());
        };
        let mut open: Option<String> = None;
        for part in parts {
            if let (Some(begun), Value::String(literal)) = (&open, &mut *part)
                && let Some(close) = literal.find("}}")
            {
                let suffix = self.suffix(&format!("{begun}{}", &literal[..close + 2]), true)?;
                literal.insert_str(close, &suffix);
                self.needs_json |= !suffix.is_empty();
                open = None;
            }
            open = self.scope.string(part, &()).ok().and_then(|value| {
                let joined = open.take().unwrap_or_default() + &value;
                let tail = &joined[joined.rfind(OPENING)?..];
                (!tail.contains("}}")).then(|| tail.to_owned() + &text(delimiter))
            });
        }
        Ok(())
    }

    /// Notes a reference, and returns what pinning adds before its closing braces.
    fn suffix(&mut self, source: &str, built: bool) -> Result<String> {
        let dialect = self.resolver.account.config.dialect;
        let mut reference = Reference::parse(source)?;
        if reference.time.is_some() && self.rejects_pins {
            return Err(incorrect_format(source));
        }
        let pins = self.writes_pins
            && reference.time.is_none()
            && (dialect.pins_built_names || !built)
            && (dialect.pins_explicit_versions || !(reference.secure || reference.chosen));
        let mut suffix = String::new();
        if pins
            && let Some(found) =
                self.resolver.account.parameters.get(&reference.name, reference.version)
        {
            suffix = match reference.version {
                Some(_) => format!(":{}", found.modified),
                None => format!(":{}", found.pin()),
            };
            (reference.version, reference.time) = (Some(found.version), Some(found.modified));
        }
        self.references.insert(reference);
        Ok(suffix)
    }
}
