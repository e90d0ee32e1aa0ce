//! What a template shows of the tool that made it.

use libyaml_safer::{ScalarStyle, TokenData};

use super::{Format, Template, visit_strings, yaml};

impl Template {
    /// The qualifier in the name of the CDK's asset bucket, if the CDK made this template.
    pub fn cdk_qualifier(&self) -> Option<&str> {
        let default = self.tree["Parameters"]["BootstrapVersion"]["Default"].as_str()?;
        let qualifier = default.strip_prefix("/cdk-bootstrap/")?.strip_suffix("/version")?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if qualifier.is_empty() || !qualifier.chars().all(is_allowed) {
            return None;
        }
        Some(qualifier)
    }
}

/// Whether deploying this Original runs a macro. True if it cannot be read.
pub fn has_transform(original: &str) -> bool {
    let Ok(template) = Template::parse(original) else {
        return true;
    };
    let mut found = template.tree.get("Transform").is_some();
    visit_strings(&template.tree, &mut |text| found |= text == "Fn::Transform");
    found
}

/// Whether the SAM CLI wrote this Original. It escapes all non-ASCII text, so nothing was lost.
///
/// `SamResourceId` alone is not enough: it stays in a template that someone has since converted or
/// edited. A wrong yes would corrupt their text, so any sign of another hand is a no.
pub fn is_escaped(original: &str) -> bool {
    let looks_lost = original.contains("???");
    if looks_lost || !original.is_ascii() || !original.contains("SamResourceId") {
        return false;
    }
    let Ok(template) = Template::parse(original) else {
        return false;
    };
    let mut resources = template.section("Resources");
    template.format == Format::Yaml
        && template.text == original
        && resources.any(|(_, resource)| resource["Metadata"]["SamResourceId"].is_string())
        && is_laid_out_by_pyyaml(original)
}

/// The SAM CLI calls PyYAML's `dump`, in block style and with aliases written out.
fn is_laid_out_by_pyyaml(text: &str) -> bool {
    let mut is_alike = true;
    let mut hashes_in_scalars = 0;
    let mut previous = TokenData::StreamEnd;
    let scanned = yaml::scan(text, |token| {
        is_alike &= pyyaml_writes(&previous, &token);
        if let TokenData::Scalar { value, .. } = &token {
            hashes_in_scalars += value.matches('#').count();
        }
        previous = token;
    });
    let has_comments = text.matches('#').count() != hashes_in_scalars;
    scanned.is_ok() && is_alike && !has_comments
}

fn pyyaml_writes(previous: &TokenData, token: &TokenData) -> bool {
    use TokenData::*;
    match (previous, token) {
        // Brackets only for what is empty.
        (FlowMappingStart, _) => matches!(token, FlowMappingEnd),
        (FlowSequenceStart, _) => matches!(token, FlowSequenceEnd),
        // A list is level with its key.
        (Value, BlockSequenceStart) => false,
        (_, Scalar { value, style }) => match style {
            ScalarStyle::Plain | ScalarStyle::SingleQuoted => true,
            ScalarStyle::DoubleQuoted => value.contains(|c: char| !c.is_ascii() || c.is_control()),
            _ => false,
        },
        (_, StreamStart { .. } | StreamEnd | Key | Value | BlockEntry | BlockEnd) => true,
        (_, BlockMappingStart | BlockSequenceStart | FlowMappingStart | FlowSequenceStart) => true,
        _ => false,
    }
}
