//! What a template shows of the tool that made it.

use serde_json::json;
use ssm_pin::template::{has_transform, is_escaped};

use super::parse;

const PACKAGED: &str = r#"Transform: AWS::Serverless-2016-10-31
Resources:
  Main:
    Type: AWS::Serverless::Function
    Properties:
      Description: "Caf\xE9, ready?"
      InlineCode: '# first

        a ?? b'
      Layers:
      - Ref: Layer
      Tags: {}
    Metadata:
      SamResourceId: Main
"#;

#[test]
fn only_what_the_sam_cli_itself_wrote_counts_as_escaped() {
    assert!(is_escaped(PACKAGED));
    for (from, to) in [
        ("SamResourceId: Main", "Note: SamResourceId"),
        ("Tags: {}", "Tags: {a: b}"),
        ("Tags: {}", "Tags: {} # later"),
        ("Tags: {}", "Role: |\n        text"),
        ("Tags: {}", "Role: \"text\""),
        ("Tags: {}", "Role: &role text"),
        ("Tags: {}", "Role: a ???"),
        ("Tags: {}", "Role: ? a"),
        ("Tags: {}", "Role: 'open"),
        ("- Ref: Layer", "- !Ref Layer"),
        ("- Ref: Layer", "  - Ref: Layer"),
        ("Transform", "---\nTransform"),
        ("Transform", "?Transform"),
    ] {
        assert!(!is_escaped(&PACKAGED.replace(from, to)), "{to}");
    }
    let processed = json!({"Resources": {"Main": {"Metadata": {"SamResourceId": "Main"}}}});
    assert!(!is_escaped(&processed.to_string()));
}

#[test]
fn a_transform_is_found_anywhere_and_assumed_of_what_cannot_be_read() {
    for text in [
        PACKAGED,
        "Resources: {Main: {Properties: !Transform {Name: Macro}}}",
        r#"{"Resources": {"Fn::\u0054ransform": {}}}"#,
        "Resources: [",
        "",
    ] {
        assert!(has_transform(text), "{text}");
    }
    assert!(!has_transform("Resources: {Transform: {Properties: {Transform: x}}}"));
}

#[test]
fn the_cdks_qualifier_comes_from_its_bootstrap_parameter() {
    let with_default = |default| {
        parse(json!({"Parameters": {"BootstrapVersion": {"Default": default}}, "Resources": {}}))
    };
    assert_eq!(with_default("/cdk-bootstrap/team-1/version").cdk_qualifier(), Some("team-1"));
    for other in ["/cdk-bootstrap//version", "/cdk-bootstrap/a/b/version", "/mine/version"] {
        assert_eq!(with_default(other).cdk_qualifier(), None);
    }
}
