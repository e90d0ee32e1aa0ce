use serde_json::{Value, json};

use super::*;

const SHOP: &str = "\
Resources:
  Function:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: checkout
      Code: {ZipFile: pass}
      MemorySize: '256'
      Environment: {Variables: {KEY: '{{resolve:ssm:/app/key}}', PORT: 80}}
  Service:
    Type: AWS::ECS::Service
    Properties:
      Cluster: main
      DesiredCount: 2
      LoadBalancers: [{ContainerName: a}, {ContainerName: b}]
";

async fn read(sim: &Sim, kind: &str, identifier: &str) -> Result<Value, String> {
    let get = cloud_control(sim).get_resource().type_name(kind).identifier(identifier);
    match get.send().await {
        Ok(answer) => {
            Ok(serde_json::from_str(&answer.resource_description.unwrap().properties.unwrap())
                .unwrap())
        }
        Err(error) => Err(error.code().unwrap().into()),
    }
}

#[tokio::test(start_paused = true)]
async fn a_live_function_has_defaults_and_tags_but_no_code() {
    let sim = deployed(Dialect::default(), SHOP);
    let live = read(&sim, "AWS::Lambda::Function", "checkout").await.unwrap();
    assert_eq!(live["Environment"]["Variables"], json!({"KEY": "old", "PORT": "80"}));
    assert_eq!(json!([live["Code"], live["MemorySize"], live["Timeout"]]), json!([{}, 256, 3]));
    assert_eq!(
        live["Tags"][0],
        json!({"Key": "aws:cloudformation:logical-id", "Value": "Function"})
    );
}

#[tokio::test(start_paused = true)]
async fn a_service_is_identified_with_its_cluster() {
    let sim = deployed(Dialect::default(), SHOP);
    sim.scale("app", "Service", 9);
    let (kind, arn) = ("AWS::ECS::Service", &sim.stack("app").resources["Service"].physical_id);
    assert_eq!(read(&sim, kind, arn).await.unwrap_err(), "ValidationException");
    let live = read(&sim, kind, &format!("{arn}|main")).await.unwrap();
    assert_eq!(live["DesiredCount"], 9);
    assert_eq!(live["LoadBalancers"][0]["ContainerName"], "b");
    let as_json = json!({"Cluster": "main", "ServiceArn": arn}).to_string();
    assert_eq!(read(&sim, kind, &as_json).await, Ok(live));
}

#[tokio::test(start_paused = true)]
async fn what_is_deleted_or_has_no_read_handler_cannot_be_read() {
    let sim = deployed(Dialect::default(), SHOP);
    sim.delete_resource("app", "Function");
    for (kind, code) in [
        ("AWS::Lambda::Function", "ResourceNotFoundException"),
        ("AWS::CodeBuild::Project", "UnsupportedActionException"),
        ("Custom::Thing", "UnsupportedActionException"),
        ("AWS::Not::Known", "TypeNotFoundException"),
    ] {
        assert_eq!(read(&sim, kind, "checkout").await.unwrap_err(), code);
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_undoes_hand_edits_only_where_its_handlers_write() {
    let sim = deployed(Dialect::default(), SHOP);
    sim.edit_resource("app", "Function", "Environment.Variables.DEBUG", "1");
    sim.remove_property("app", "Function", "Environment.Variables.PORT");
    sim.edit_resource("app", "Function", "Timeout", 60);
    sim.edit_resource("app", "Function", "ReservedConcurrentExecutions", 5);
    sim.scale("app", "Service", 9);
    sim.put("/app/key", "new");
    update(&sim, SHOP).send().await.unwrap();
    sim.finish_operations();

    let live = sim.live("app", "Function").unwrap();
    assert_eq!(live["Environment"]["Variables"], json!({"KEY": "new", "PORT": "80"}));
    assert_eq!(json!([live["Timeout"], live["ReservedConcurrentExecutions"]]), json!([3, 5]));
    assert_eq!(sim.stack("app").property("Service", "DesiredCount").unwrap(), "9");
    assert_eq!(harm(&sim), [HarmKind::DriftUndone]);
    assert_eq!(
        sim.harm()[0].detail,
        "app: Function Environment.Variables.PORT, Environment.Variables.DEBUG, Timeout"
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_the_update_agrees_with_is_not_lost() {
    let sim = deployed(Dialect::default(), SHOP);
    sim.edit_resource("app", "Function", "Environment.Variables.KEY", "new");
    sim.put("/app/key", "new");
    update(&sim, SHOP).send().await.unwrap();
    sim.finish_operations();
    assert_eq!(harm(&sim), []);
}

#[tokio::test(start_paused = true)]
async fn only_the_resources_that_an_update_touches_have_events() {
    let sim = deployed(Dialect::default(), SHOP);
    let marked = format!("{SHOP}    Metadata: {{A: b}}");
    update(&sim, &marked).client_request_token("mine").send().await.unwrap();
    sim.finish_operations();
    let events = cfn(&sim).describe_stack_events().stack_name("app").into_paginator().items();
    let events = events.send().try_collect().await.unwrap();
    let ours = events.iter().filter(|event| event.client_request_token() == Some("mine"));
    let ids: Vec<_> = ours.filter_map(|event| event.logical_resource_id()).collect();
    assert_eq!(ids, ["app", "app", "Service", "Service", "app"]);
}
