//! YAML with CloudFormation's short tags, as JSON.

use std::collections::BTreeMap;

use libyaml_safer::{EventData as Event, Parser, ScalarStyle};
use serde_json::{Map, Number, Value, json};

use super::text;

const MAX_DEPTH: usize = 128;
/// Counts every copy that an alias makes.
const MAX_NODES: usize = 2_000_000;

pub(super) fn read(source: &str) -> Result<Value, String> {
    // The parser panics on a block scalar that ends the text with no newline.
    let source = if source.ends_with('\n') { source.into() } else { format!("{source}\n") };
    let mut parser = Parser::new();
    parser.set_input(source.as_bytes());
    let mut reader = Reader { parser, anchors: BTreeMap::new(), nodes: 0 };
    Ok(reader.node(0)?.unwrap_or_default())
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    /// Each anchored value, with its count of nodes.
    anchors: BTreeMap<String, (Value, usize)>,
    nodes: usize,
}

impl Reader<'_> {
    /// None at the end of the enclosing collection.
    fn node(&mut self, depth: usize) -> Result<Option<Value>, String> {
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err("too deep or too large".into());
        }
        let event = self.parser.parse().map_err(|e| e.to_string())?.data;
        let before = self.nodes;
        self.nodes += 1;
        let (value, anchor, tag) = match event {
            Event::StreamStart { .. } | Event::DocumentStart { .. } => return self.node(depth),
            Event::Alias { anchor } => {
                let (value, nodes) = self.anchors.get(&anchor).ok_or("an alias with no anchor")?;
                self.nodes += nodes;
                return Ok(Some(value.clone()));
            }
            Event::Scalar { value, style: ScalarStyle::Plain, anchor, tag: None, .. } => {
                (plain(&value), anchor, None)
            }
            Event::Scalar { value, anchor, tag, .. } => (value.into(), anchor, tag),
            Event::SequenceStart { anchor, tag, .. } => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (items.collect::<Result<_, _>>()?, anchor, tag)
            }
            Event::MappingStart { anchor, tag, .. } => (self.mapping(depth + 1)?, anchor, tag),
            _ => return Ok(None),
        };
        let value = long_form(tag.as_deref(), value);
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (value.clone(), self.nodes - before));
        }
        Ok(Some(value))
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, String> {
        let mut fields = Map::new();
        while let Some(key) = self.node(depth)? {
            match self.node(depth)?.unwrap_or_default() {
                Value::Object(merged) if key == "<<" => {
                    merged.into_iter().for_each(|(k, v)| _ = fields.entry(k).or_insert(v));
                }
                value => _ = fields.insert(text(&key), value),
            }
        }
        Ok(fields.into())
    }
}

fn plain(source: &str) -> Value {
    match source {
        "" | "~" | "null" => Value::Null,
        "true" | "True" => true.into(),
        "false" | "False" => false.into(),
        // `1.10` and an account ID with a leading zero must keep their digits.
        _ => match source.parse::<Number>() {
            Ok(number) if number.to_string().as_str() == source => number.into(),
            _ => source.into(),
        },
    }
}

fn long_form(tag: Option<&str>, value: Value) -> Value {
    match tag.and_then(|tag| tag.strip_prefix('!')) {
        None | Some("") => value,
        Some(name @ ("Ref" | "Condition")) => json!({name: value}),
        Some("GetAtt") => match value.as_str().and_then(|path| path.split_once('.')) {
            Some((resource, attribute)) => json!({"Fn::GetAtt": [resource, attribute]}),
            None => json!({"Fn::GetAtt": value}),
        },
        Some(name) => json!({format!("Fn::{name}"): value}),
    }
}
