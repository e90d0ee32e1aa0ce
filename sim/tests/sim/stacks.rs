use std::time::Duration;

use aws_sdk_cloudformation::types::{
    Capability, ChangeSetStatus, RegistryType, StackStatus, Tag, TemplateStage,
};
use aws_sim::ChangeKind::{Modify, Replace};
use serde_json::json;
use tokio::time::sleep;

use super::*;

const TABLE: &str = "\
Resources:
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Description: !GetAtt Table.Arn
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: '{{resolve:ssm:/app/key}}'
Outputs:
  Name:
    Value: !Ref Table
    Export: {Name: table}
";

#[tokio::test(start_paused = true)]
async fn a_recreated_parameter_blocks_deploys_until_a_direct_update_moves_the_pin() {
    let sim = app();
    let new = sim.recreate("/app/key", "new");
    assert_eq!(
        sim.deploy(Deploy::new("app", TEMPLATE)).unwrap_err(),
        "Parameters: [ssm:/app/key:1:1638185826080] last modified date does not match with the \
         last modified date of the retrieved parameters."
    );
    let change_sets = cfn(&sim).list_change_sets().stack_name("app").send().await.unwrap();
    assert_eq!(change_sets.summaries()[0].status(), Some(&ChangeSetStatus::Failed));
    let previous = cfn(&sim).update_stack().stack_name("app").use_previous_template(true);
    assert!(error(previous.send().await).contains("does not match"));

    let repaired = sim.stack("app").processed.replace("1:1638185826080", &new.pin());
    let repair = update(&sim, &repaired).client_request_token("mine");
    repair.clone().send().await.unwrap();
    assert!(error(repair.send().await).starts_with("TokenAlreadyExistsException"));
    assert!(error(update(&sim, TEMPLATE).send().await).contains("is in UPDATE_IN_PROGRESS state"));
    sleep(Duration::from_secs(6)).await;

    let stack = sim.stack("app");
    assert_eq!(stack.property("Function", "Environment.Variables.KEY").unwrap(), "new");
    assert_eq!(stack.updates[0].changes[0].properties, ["Environment.Variables.KEY"]);
    assert_eq!((sim.blocked("app"), harm(&sim)), (None, vec![]));
    let events = cfn(&sim).describe_stack_events().stack_name("app").into_paginator().items();
    let events = events.send().try_collect().await.unwrap();
    let tokens: Vec<_> = events.iter().map(|event| event.client_request_token()).collect();
    assert_eq!(tokens, [vec![Some("mine"); 5], vec![None; 4]].concat());
    assert_eq!(
        sim.take_events().last().unwrap()["detail"]["status-details"]["status"],
        "UPDATE_COMPLETE"
    );
}

#[tokio::test(start_paused = true)]
async fn only_the_processed_stage_is_pinned_and_both_lose_their_accents() {
    let source = TEMPLATE.replace('\n', "\r\n");
    let sim = deployed(Dialect::default(), &source);
    let get = |stage| cfn(&sim).get_template().stack_name("app").template_stage(stage).send();
    let original = source.replace('é', "?");
    assert_eq!(get(TemplateStage::Original).await.unwrap().template_body.unwrap(), original);
    let processed = get(TemplateStage::Processed).await.unwrap().template_body.unwrap();
    assert_eq!(processed, original.replace("key}}", "key:1:1638185826080}}"));
}

#[tokio::test(start_paused = true)]
async fn listings_come_in_pages_and_include_deleted_stacks_unless_filtered() {
    let sim = app();
    for n in 0..5 {
        sim.deploy(Deploy::new(&format!("s{n}"), TEMPLATE)).unwrap();
    }
    sim.delete_stack("s2").unwrap();
    let all = cfn(&sim).list_stacks().into_paginator().items().send().try_collect().await.unwrap();
    assert_eq!((all.len(), sim.count("ListStacks")), (6, 3));
    let live = cfn(&sim).list_stacks().stack_status_filter(StackStatus::CreateComplete);
    assert_eq!(live.into_paginator().items().send().try_collect().await.unwrap().len(), 5);
    let gone = cfn(&sim).describe_stacks().stack_name("s2").send().await;
    assert_eq!(error(gone), "ValidationError: Stack with id s2 does not exist");
}

#[tokio::test(start_paused = true)]
async fn a_replacement_reaches_the_resources_that_refer_to_it() {
    let sim = deployed(Dialect::default(), TABLE);
    sim.recreate("/app/key", "new");
    sim.deploy(Deploy::new("app", TABLE).direct()).unwrap();
    let stack = sim.stack("app");
    let changes: Vec<_> =
        stack.updates[0].changes.iter().map(|c| (&*c.logical_id, c.kind)).collect();
    assert_eq!(changes, [("Table", Replace), ("Function", Modify)]);
    assert_eq!(stack.outputs["Name"], "new");
    let describe =
        cfn(&sim).describe_type().r#type(RegistryType::Resource).type_name("AWS::DynamoDB::Table");
    assert!(describe.send().await.unwrap().schema.unwrap().contains("/properties/TableName"));
}

#[tokio::test(start_paused = true)]
async fn a_denial_by_the_temporary_policy_comes_later_as_a_rollback() {
    let sim = deployed(Dialect::default(), TABLE);
    sim.recreate("/app/key", "new");
    let statement = |effect, action| json!({"Effect": effect, "Action": action, "Principal": "*", "Resource": "*"});
    sim.set_stack_policy("app", json!({"Statement": [statement("Allow", "Update:Modify")]}));
    let policy =
        json!({"Statement": [statement("Allow", "Update:*"), statement("Deny", "Update:Replace")]});
    update(&sim, TABLE).stack_policy_during_update_body(policy.to_string()).send().await.unwrap();
    let shown = cfn(&sim).get_stack_policy().stack_name("app").send().await.unwrap();
    assert_eq!(shown.stack_policy_body, Some(policy.to_string()));
    sim.finish_operations();
    let stack = sim.stack("app");
    assert_eq!((&*stack.status, &*stack.outputs["Name"]), ("UPDATE_ROLLBACK_COMPLETE", "old"));
    assert_eq!(
        harm(&sim),
        [HarmKind::PolicyDropped, HarmKind::PolicyDropped, HarmKind::DoomedUpdate]
    );
}

#[tokio::test(start_paused = true)]
async fn an_imported_output_cannot_change() {
    let sim = deployed(Dialect::default(), TABLE);
    let importer =
        "Resources: {T: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !ImportValue table}}}";
    sim.deploy(Deploy::new("user", importer)).unwrap();
    assert_eq!(
        cfn(&sim).list_imports().export_name("table").send().await.unwrap().imports(),
        ["user"]
    );
    sim.put("/app/key", "new");
    let refusal = sim.deploy(Deploy::new("app", TABLE)).unwrap_err();
    assert_eq!(refusal, "Export table cannot be updated as it is in use by user");
}

#[tokio::test(start_paused = true)]
async fn a_careless_update_is_obeyed_and_recorded_as_harm() {
    let sim = app();
    sim.deploy(Deploy::new("app", TEMPLATE).parameter("Stage", "prod")).unwrap();
    sim.add_pending_change_set("app", "waiting");
    update(&sim, TEMPLATE).tags(Tag::builder().key("a").value("b").build()).send().await.unwrap();
    sim.finish_operations();
    let stack = sim.stack("app");
    assert_eq!(stack.property("Function", "Description").unwrap(), "dev in us-east-1");
    assert_eq!(stack.change_sets[0].execution_status, "OBSOLETE");
    assert_eq!(harm(&sim), [HarmKind::SettingSent, HarmKind::ParameterReset]);
}

#[tokio::test(start_paused = true)]
async fn typed_parameters_are_fetched_again_and_no_echo_is_masked() {
    let template = "
Parameters:
  Key: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /app/key}
  Secret: {Type: String, NoEcho: true, Default: hush}
Resources:
  Copy: {Type: 'AWS::SSM::Parameter', Properties: {Type: String, Value: !Ref Key}}";
    let sim = deployed(Dialect::default(), template);
    let stacks = cfn(&sim).describe_stacks().stack_name("app").send().await.unwrap();
    let parameters = stacks.stacks()[0].parameters();
    assert_eq!(
        (parameters[0].resolved_value(), parameters[1].parameter_value()),
        (Some("old"), Some("****"))
    );
    assert!(
        error(update(&sim, template).send().await).ends_with("No updates are to be performed.")
    );
    sim.put("/app/key", "new");
    update(&sim, template).send().await.unwrap();
    sim.finish_operations();
    let resources = cfn(&sim).list_stack_resources().stack_name("app").send().await.unwrap();
    let name = resources.stack_resource_summaries()[0].physical_resource_id().unwrap();
    assert_eq!(sim.parameter(name).unwrap().value, "new");
    sim.delete_stack("app").unwrap();
    assert_eq!(sim.parameter(name), None);
}

#[tokio::test(start_paused = true)]
async fn a_large_sam_template_needs_a_url_and_capabilities() {
    let sim = app();
    let large = format!(
        "Transform: AWS::Serverless-2016-10-31\n{}#{}",
        TEMPLATE.replace("Lambda", "Serverless"),
        "x".repeat(60_000)
    );
    assert!(error(update(&sim, &large).send().await).contains("less than or equal to 51200"));
    sim.put_object("bucket", "a b.yaml", &large);
    let url = "https://bucket.s3.us-east-1.amazonaws.com/a%20b.yaml";
    let call = cfn(&sim).update_stack().stack_name("app").template_url(url);
    assert!(error(call.clone().send().await).ends_with("[CAPABILITY_IAM, CAPABILITY_AUTO_EXPAND]"));
    let call = call.capabilities(Capability::CapabilityNamedIam);
    call.capabilities(Capability::CapabilityAutoExpand).send().await.unwrap();
    sim.finish_operations();
    assert!(sim.stack("app").processed.contains(r#""FunctionRole":{"Type":"AWS::IAM::Role""#));
}

#[tokio::test(start_paused = true)]
async fn a_client_may_do_as_it_likes_with_its_own_stack() {
    let (sim, wait) = (app(), Duration::from_secs(6));
    let cfn = cfn(&sim);
    let id = cfn.create_stack().stack_name("own").template_body(TEMPLATE).send().await.unwrap();
    sleep(wait).await;
    sim.put("/app/key", "new");
    let create =
        cfn.create_change_set().stack_name("own").change_set_name("c").template_body(TEMPLATE);
    let change_set = create.send().await.unwrap().id.unwrap();
    sleep(wait).await;
    let described = cfn.describe_change_set().change_set_name(&change_set).send().await.unwrap();
    assert_eq!(described.changes().len(), 1);
    cfn.execute_change_set().change_set_name(&change_set).send().await.unwrap();
    sleep(wait).await;
    cfn.delete_change_set().change_set_name(&change_set).send().await.unwrap();
    cfn.delete_stack().stack_name("own").send().await.unwrap();
    sleep(wait).await;
    assert_eq!(sim.stack(&id.stack_id.unwrap()).status, "DELETE_COMPLETE");
    assert_eq!(harm(&sim), []);
    cfn.delete_stack().stack_name("app").send().await.unwrap();
    assert_eq!(harm(&sim), [HarmKind::ForbiddenCall]);
}

#[tokio::test(start_paused = true)]
async fn a_child_is_its_parents_physical_resource() {
    let sim =
        deployed(Dialect::default(), "Resources: {Child: {Type: 'AWS::CloudFormation::Stack'}}");
    let child = sim.deploy(Deploy::new("child", TEMPLATE).nested_in("app", "Child")).unwrap();
    let resource =
        cfn(&sim).describe_stack_resource().stack_name("app").logical_resource_id("Child");
    let detail = resource.send().await.unwrap().stack_resource_detail.unwrap();
    assert_eq!(detail.physical_resource_id(), Some(&*child));
    let described = cfn(&sim).describe_stacks().stack_name(child).send().await.unwrap();
    assert_eq!(described.stacks()[0].root_id(), Some(&*sim.stack("app").id));
}

#[tokio::test(start_paused = true)]
async fn one_seed_gives_one_account() {
    assert_eq!(app().stack("app"), app().stack("app"));
}

#[tokio::test(start_paused = true)]
async fn a_preview_says_what_a_deploy_will_change_and_changes_nothing() {
    let sim = Sim::new();
    sim.put("/app/key", "old");
    sim.deploy(Deploy::new("app", TABLE)).unwrap();
    sim.recreate("/app/key", "new");
    let (before, deploy) = (sim.stack("app"), Deploy::new("app", TABLE).direct());

    let preview = sim.preview(&deploy).unwrap();
    assert_eq!(sim.stack("app"), before);
    assert_eq!(preview.outputs_changed, ["Name"]);
    sim.deploy(deploy).unwrap();
    assert_eq!(preview.changes, sim.stack("app").updates[0].changes);
}

#[tokio::test(start_paused = true)]
async fn a_described_list_is_trimmed_and_loses_its_accents() {
    let sim = Sim::new();
    sim.put_with(aws_sim::Put::new("/list", "a, café").list());
    let template = "
Parameters: {List: {Type: 'AWS::SSM::Parameter::Value<List<String>>', Default: /list}}
Resources: {Topic: {Type: 'AWS::SNS::Topic'}}";
    sim.deploy(Deploy::new("app", template).rollback_trigger("alarm")).unwrap();
    let described = cfn(&sim).describe_stacks().stack_name("app").send().await.unwrap();
    let stack = &described.stacks()[0];
    assert_eq!(stack.parameters()[0].resolved_value(), Some("a,caf?"));
    assert_eq!(stack.rollback_configuration().unwrap().rollback_triggers()[0].arn(), Some("alarm"));
    let scalar = Deploy::new("other", template.replace("List<String>", "String"));
    assert!(sim.deploy(scalar).unwrap_err().ends_with("are incompatible"));
}

#[test]
fn yaml_may_close_a_bracket_under_its_key_and_end_without_a_newline() {
    let tree = aws_sim::read_template("A:\n  B: [\n    !Ref C\n  ]\nD: |\n  text").unwrap();
    assert_eq!(tree, json!({"A": {"B": [{"Ref": "C"}]}, "D": "text\n"}));
}
