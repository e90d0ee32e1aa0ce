//! The throwaway stacks. Their only resources are standard parameters, which cost nothing.

use crate::model::Name;

pub(super) const TYPE: &str = "AWS::SSM::Parameter";
pub(super) const COPY: &str = "Copy";
pub(super) const WITNESS: &str = "Witness";

/// Fails an update at [`WITNESS`], as the backstop would.
pub(super) const DENY_WITNESS: &str = r#"{"Statement": [
  {"Effect": "Allow", "Principal": "*", "Action": "Update:*", "Resource": "*"},
  {"Effect": "Deny", "Principal": "*", "Action": "Update:*", "Resource": "LogicalResourceId/Witness"}
]}"#;

/// `Copy` holds `value`. `Witness` is deployed after it, and changes with `edition`.
#[derive(Clone)]
pub(super) struct Body {
    /// What the names of the two start with.
    pub prefix: String,
    /// As YAML.
    pub value: String,
    pub edition: u32,
}

impl Body {
    pub fn edited(&self) -> Self {
        Self { edition: self.edition + 1, ..self.clone() }
    }

    /// The name of the parameter that `Copy` is.
    pub fn copy(&self) -> String {
        format!("{}-copy", self.prefix)
    }

    pub fn text(&self) -> String {
        let copy = self.copy();
        let Self { prefix, value, edition } = self;
        format!(
            "Description: Made by ssm-pin selftest, and safe to delete.
Resources:
  {COPY}:
    Type: {TYPE}
    Properties:
      Name: {copy}
      Type: String
      Tier: Standard
      Value: {value}
  {WITNESS}:
    Type: {TYPE}
    DependsOn: {COPY}
    Properties:
      Name: {prefix}-witness
      Type: String
      Tier: Standard
      Value: edition {edition}
"
        )
    }
}

/// `suffix` is nothing, a version or a pin, with its colon.
pub(super) fn reference(name: &Name, suffix: &str) -> String {
    format!("'{{{{resolve:ssm:{name}{suffix}}}}}'")
}

pub(super) fn plain(name: &Name) -> String {
    reference(name, "")
}

pub(super) fn explicit(name: &Name) -> String {
    reference(name, ":1")
}

pub(super) fn by_sub(name: &Name) -> String {
    format!("!Sub ['{{{{resolve:ssm:${{Name}}}}}}', {{Name: '{name}'}}]")
}

pub(super) fn by_join(name: &Name) -> String {
    format!("!Join ['', ['{{{{resolve:ssm:', '{name}', '}}}}']]")
}
