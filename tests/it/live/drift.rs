use serde_json::json;

use super::{A, B, FUNCTION, declare, declare_a, tags, variables};

#[test]
fn a_variable_that_was_added_changed_or_removed_is_drift() {
    let arn = json!({"Fn::GetAtt": ["Other", "Arn"]});
    let case = declare_a(FUNCTION, variables(json!({"ARN": arn, "MODE": "on"})));
    assert_eq!(case.drift(variables(json!({"MODE": "on", "ARN": "anything"}))), "");
    assert_eq!(
        case.drift(variables(json!({"MODE": "off", "STOP": "1"}))),
        "Environment.Variables.ARN Environment.Variables.MODE Environment.Variables.STOP"
    );
    let undeclared = declare_a(FUNCTION, json!({}));
    assert_eq!(undeclared.drift(variables(json!({"STOP": "1"}))), "Environment.Variables.STOP");
}

#[test]
fn variables_are_compared_exactly() {
    for (name, declared, live) in [
        ("TableName", "orders", "ORDERS"),
        ("RATE", "1", "1.0"),
        ("QUEUE", "jobs", "arn:aws:sqs:us-east-1:111122223333:jobs"),
        ("FLAGS", r#"{"a":1}"#, r#"{"a":1,"b":2}"#),
    ] {
        let case = declare_a(FUNCTION, variables(json!({name: declared})));
        let drift = case.drift(variables(json!({name: live})));
        assert_eq!(drift, format!("Environment.Variables.{name}"));
    }
    let case = declare_a(FUNCTION, variables(json!({"MODE": "on"})));
    let drift = case.drift(variables(json!({"mode": "on"})));
    assert_eq!(drift, "Environment.Variables.MODE Environment.Variables.mode");
}

#[test]
fn only_a_functions_undeclared_settings_count_and_only_off_their_defaults() {
    let function = declare_a(FUNCTION, json!({}));
    let vpc = json!({"SubnetIds": [], "SecurityGroupIds": [], "Ipv6AllowedForDualStack": false});
    let defaults = json!({"Timeout": 3, "MemorySize": 128, "Layers": [], "VpcConfig": vpc, "X": 1});
    assert_eq!(function.drift(defaults), "");
    let edited = json!({
        "Timeout": 9, "MemorySize": 256, "Layers": ["layer"], "VpcConfig": {"SubnetIds": ["s"]},
    });
    assert_eq!(function.drift(edited.clone()), "Layers MemorySize Timeout VpcConfig.SubnetIds");
    assert_eq!(declare(json!({})).drift(edited), "");
}

#[test]
fn what_cannot_be_read_or_evaluated_is_not_drift() {
    let case = declare(json!({
        "Users": [{"Name": "ann", "Password": "p"}],
        "Imported": {"Fn::ImportValue": "x"},
        "Maybe": {"Fn::If": ["Undecided", "a", {"Ref": "AWS::NoValue"}]},
        "Items": [{"Fn::If": ["Undecided", "a", {"Ref": "AWS::NoValue"}]}, "b"],
        "Secret": {"Fn::Sub": "{{resolve:secretsmanager:${Other}:SecretString:key}}"},
        "Secure": "{{resolve:ssm-secure:/s:1}}",
        "Url": {"Fn::Sub": "db://{{resolve:secretsmanager:${Other.Arn}}}@host"},
    }));
    let case = case.schema(json!({"writeOnlyProperties": ["/properties/Users/*/Password"]}));
    let live = json!({"Users": [{"Name": "ann"}], "Items": ["b"], "Url": "db://pass@host"});
    assert_eq!(case.drift(live), "");
}

#[test]
fn a_ref_is_the_physical_id_or_its_arn() {
    let case = declare(json!({"Task": {"Ref": "Other"}, "Revision": "web:4", "Count": "2"}));
    let arn = |name| format!("arn:aws:ecs:us-east-1:111122223333:task-definition/{name}");
    assert_eq!(
        case.drift(json!({"Task": arn("other-1"), "Revision": arn("web:4"), "Count": 2})),
        ""
    );
    let moved = json!({"Task": "other-2", "Revision": arn("web:41"), "Count": 20});
    assert_eq!(case.drift(moved), "Count Revision Task");
    assert_eq!(declare(json!({"Task": arn("web:4")})).drift(json!({"Task": "web:4"})), "");
}

#[test]
fn a_narrowed_policy_is_drift() {
    let live = json!({"Resource": "arn:aws:s3:::bucket/*"});
    assert_eq!(declare(json!({"Resource": "*"})).drift(live), "Resource");
}

#[test]
fn a_reference_must_match_what_is_known_of_its_value() {
    let case = || declare(json!({"Url": format!("{A}:{B}/x")}));
    let live = |url| json!({"Url": url});
    assert_eq!(case().drift(live("any:thing/x")), "");
    assert_eq!(case().drift(live("any:thing/y")), "Url");
    assert_eq!(case().drift(json!({})), "Url");
    for case in [case().known("/a", "a:1"), case().fingerprinted("/a", "a:1")] {
        let case = case.fingerprinted("/b", "b:2");
        assert_eq!(case.drift(live("a:1:b:2/x")), "");
        assert_eq!(case.drift(live("a:9:b:2/x")), "Url");
        assert_eq!(case.drift(live("a:1:b:9/x")), "Url");
    }
}

#[test]
fn lists_come_back_in_any_order() {
    let case = declare(json!({"Ids": [A, "a", "b"]}));
    assert_eq!(case.drift(json!({"Ids": ["a", "b", "c"]})), "");
    assert_eq!(case.drift(json!({"Ids": ["a", "c", "d"]})), "Ids.2");
    assert_eq!(case.drift(json!({"Ids": ["a", "b", "c", "d"]})), "Ids");
}

#[test]
fn added_tags_and_attributes_are_not_drift_but_changed_ones_are() {
    let case = declare(tags(&[("team", "red")]));
    assert_eq!(case.drift(tags(&[("aws:x", "y"), ("team", "red")])), "");
    assert_eq!(case.drift(tags(&[("aws:x", "red"), ("team", "blue")])), "Tags.team.Value");
    let live = json!({"GroupAttributes": [{"Key": "b", "Value": "2"}, {"Key": "a", "Value": "1"}]});
    assert_eq!(declare(json!({"GroupAttributes": [{"Key": "a", "Value": 1}]})).drift(live), "");
}

#[test]
fn a_path_never_holds_a_parameters_value() {
    let case = declare(tags(&[(A, "red")])).known("/a", "private");
    assert_eq!(case.drift(tags(&[("private", "blue")])), "Tags.0.Value");
    let case = declare(json!({"Tags": [{"Key": {"Ref": "Typed"}, "Value": "red"}]}));
    assert_eq!(case.drift(tags(&[("typed", "blue")])), "Tags.0.Value");
    let case = declare(json!({"Policy": A})).known("/a", r#"{"private": 1}"#);
    assert_eq!(case.drift(json!({"Policy": {"private": 2}})), "Policy");
    let case = declare_a(FUNCTION, variables(json!({A: "1"})));
    assert!(!case.drift(variables(json!({"private": "1"}))).contains("private"));
}

#[test]
fn json_may_come_back_as_an_object_as_text_or_with_keys_in_another_case() {
    let text =
        declare(json!({"Policy": format!(r#"{{"Action": ["get"], "Limit": 1, "On": "{A}"}}"#)}));
    let object = declare(json!({"Policy": {"Action": ["get"], "Limit": 1, "On": A}}));
    for case in [text, object].map(|case| case.fingerprinted("/a", "x")) {
        let same = json!({"on": "x", "action": "get", "limit": 1.0});
        assert_eq!(case.drift(json!({"Policy": same})), "");
        assert_eq!(case.drift(json!({"Policy": same.to_string()})), "");
        let edited = json!({"On": "y", "Action": "get", "Limit": 1});
        assert!(case.drift(json!({"Policy": edited})).starts_with("Policy"));
    }
}

#[test]
fn a_name_may_change_case_but_a_description_may_not() {
    let case = declare(json!({"GroupName": "Web", "Description": "Web"}));
    assert_eq!(case.drift(json!({"GroupName": "web", "Description": "web"})), "Description");
}

#[test]
fn a_declared_question_mark_matches_a_lost_character() {
    let case = declare(json!({"Text": "Caf? ok?"}));
    assert_eq!(case.drift(json!({"Text": "Café ok?"})), "");
    assert_eq!(case.drift(json!({"Text": "Cafe ok?"})), "Text");
}
