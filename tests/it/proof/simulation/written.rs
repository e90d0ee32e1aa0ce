//! A part's reference, as one template writes it.

use serde_json::Value;

use super::design::Part;

pub const COPIES: &str = "/kept-by-ssm-pin/";

#[derive(Debug, Default, PartialEq)]
pub struct Written {
    /// The name, as spelt.
    spelling: String,
    pub version: Option<u64>,
    pub time: Option<i64>,
    pub text: String,
}

/// The version that a copy is named after.
#[derive(Debug, PartialEq)]
pub struct Original {
    pub name: String,
    pub version: u64,
    pub time: i64,
}

impl Original {
    pub fn of(copy: &str) -> Option<Self> {
        let (pin, name) = copy.strip_prefix(COPIES)?.split_once('/')?;
        let (version, time) = pin.split_once('-')?;
        Some(Self {
            name: format!("/{name}"),
            version: version.parse().ok()?,
            time: time.parse().ok()?,
        })
    }
}

pub fn section(tree: &Value, part: &Part) -> &'static str {
    match tree["Resources"].get(&part.id) {
        Some(_) => "Resources",
        None => "Outputs",
    }
}

impl Written {
    /// Empty for a part that reads a stack parameter.
    pub fn find(tree: &Value, part: &Part) -> Self {
        let unit = tree[section(tree, part)][&part.id].to_string();
        let Some((_, rest)) = unit.split_once("{{resolve:ssm:") else {
            return Self::default();
        };
        let text = rest.split("}}").next().unwrap();
        let mut fields = text.split(':');
        Self {
            spelling: fields.next().unwrap().into(),
            version: fields.next().map(|version| version.parse().unwrap()),
            time: fields.next().map(|time| time.parse().unwrap()),
            text: format!("{{{{resolve:ssm:{text}}}}}"),
        }
    }

    /// What CloudFormation looks up, which may be a copy.
    pub fn name(&self) -> String {
        self.spelling.replace("${Stage}", "prod")
    }

    pub fn is_built(&self) -> bool {
        self.spelling.contains("${")
    }

    pub fn original(&self) -> Option<Original> {
        Original::of(&self.spelling)
    }
}
