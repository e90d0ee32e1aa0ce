//! What a type's schema says of a resource's identifier and name.

use serde_json::{Value as Node, json};
use ssm_pin::live::identifier;
use ssm_pin::model::Schema;

use super::{declare_a, deploy};

fn pointers(names: &[&str]) -> Node {
    names.iter().map(|name| format!("/properties/{name}")).collect()
}

fn identify(kind: &str, parts: &[&str], properties: Node, physical_id: &str) -> Option<String> {
    let case = declare_a(kind, properties).schema(json!({"primaryIdentifier": pointers(parts)}));
    let unit = &deploy(&case.resource, &json!({})).resources["Main"];
    identifier(unit, physical_id, &case.schema, &case)
}

#[test]
fn a_physical_id_that_is_the_whole_identifier_is_used_as_it_is() {
    assert_eq!(identify("A::B::C", &["Id"], json!({}), "one").unwrap(), "one");
    assert_eq!(identify("A::B::C", &[], json!({}), "one").unwrap(), "one");
    assert_eq!(identify("A::B::C", &["X", "Y"], json!({}), "x|y").unwrap(), "x|y");
}

#[test]
fn the_other_parts_come_from_the_declaration() {
    let route = |api| identify("A::B::Route", &["ApiId", "RouteId"], json!({"ApiId": api}), "r1");
    assert_eq!(route(json!({"Ref": "Other"})).unwrap(), "other-1|r1");
    assert_eq!(route(json!({"Fn::ImportValue": "api"})), None);
    let stream = json!({"GroupName": {"Ref": "Hidden"}, "StreamName": "s"});
    assert_eq!(identify("A::B::Stream", &["GroupName", "StreamName"], stream, "s"), None);
    let permission = json!({"FunctionName": {"Fn::GetAtt": ["Other", "Arn"]}});
    let found = identify("AWS::Lambda::Permission", &["FunctionName", "Id"], permission, "p");
    assert_eq!(found.unwrap(), "other-1|p");
}

#[test]
fn a_services_cluster_comes_from_its_arn_where_that_has_it() {
    let cluster = |properties, path: &str| {
        let arn = format!("arn:aws:ecs:us-east-1:111122223333:service/{path}");
        let found = identify("AWS::ECS::Service", &["ServiceArn", "Cluster"], properties, &arn)?;
        found.strip_prefix(&format!("{arn}|")).map(String::from)
    };
    let imported = || json!({"Cluster": {"Fn::ImportValue": "cluster"}});
    assert_eq!(cluster(imported(), "blue/web").unwrap(), "blue");
    assert_eq!(cluster(imported(), "web"), None);
    assert_eq!(cluster(json!({}), "web").unwrap(), "default");
    let by_arn = json!({"Cluster": "arn:aws:ecs:us-east-1:111122223333:cluster/red"});
    assert_eq!(cluster(by_arn, "web").unwrap(), "red");
}

#[test]
fn a_custom_name_is_one_that_identifies_the_resource_itself() {
    let cases: [(_, &[&str], _, _); 8] = [
        ("DynamoDB::Table", &["TableName"], "TableName", true),
        ("RDS::DBInstance", &["DBInstanceIdentifier"], "DBInstanceIdentifier", true),
        ("EC2::SecurityGroup", &["Id"], "GroupName", true),
        ("EC2::Instance", &["InstanceId"], "KeyName", false),
        ("ECS::TaskDefinition", &["TaskDefinitionArn"], "Family", false),
        ("Lambda::LayerVersion", &["LayerVersionArn"], "LayerName", false),
        ("Lambda::Permission", &["FunctionName", "Id"], "FunctionName", false),
        ("Logs::Transformer", &["LogGroupIdentifier"], "LogGroupIdentifier", false),
    ];
    for (kind, identifier, create_only, is_custom_name) in cases {
        let schema = json!({
            "typeName": format!("AWS::{kind}"),
            "primaryIdentifier": pointers(identifier),
            "createOnlyProperties": pointers(&[create_only]),
        });
        let schema: Schema = serde_json::from_value(schema).unwrap();
        assert_eq!(schema.custom_name_property(), is_custom_name.then_some(create_only), "{kind}");
    }
}

#[test]
fn a_schema_may_lack_any_key() {
    let schema = |json| serde_json::from_value::<Schema>(json).unwrap();
    let empty = schema(json!({}));
    assert!(!empty.can_be_read() && !empty.read_needs("kms:Decrypt"));
    assert_eq!(empty.custom_name_property(), None);
    assert!(schema(json!({"handlers": {"read": {}}})).can_be_read());
    let decrypting = schema(json!({"handlers": {"read": {"permissions": ["kms:Decrypt"]}}}));
    assert!(decrypting.read_needs("kms:Decrypt") && !decrypting.read_needs("iam:PassRole"));
}
