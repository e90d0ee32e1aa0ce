use serde_json::{Value, json};

use super::*;

fn policy(statement: Value) -> String {
    json!({"Statement": statement}).to_string()
}

fn allow(actions: &[&str]) -> String {
    policy(json!({"Effect": "Allow", "Action": actions, "Resource": "*"}))
}

#[tokio::test(start_paused = true)]
async fn a_key_may_be_allowed_a_read_only_when_aws_makes_it() {
    let sim = app();
    let name = &sim.stack("app").resources["Function"].physical_id;
    let get =
        cloud_control(&sim).get_resource().type_name("AWS::Lambda::Function").identifier(name);
    sim.enforce(KEY, &allow(&["cloudformation:*"]));
    assert!(error(get.clone().send().await).starts_with("AccessDeniedException"));

    sim.attach(KEY, &allow(&["lambda:Get*"]));
    let unless_aws_calls = json!({"BoolIfExists": {"aws:ViaAWSService": false}});
    let deny = json!({"Effect": "Deny", "NotAction": "cloudformation:*", "NotResource": "own", "Condition": unless_aws_calls});
    sim.attach(KEY, &policy(deny));
    get.send().await.unwrap();
    assert!(sim.allows_via_service(KEY, "lambda:GetFunction", "other"));
    assert!(!sim.allows(KEY, "lambda:GetFunction", "other"));
    assert!(sim.allows(KEY, "lambda:GetFunction", "own"));
}

#[tokio::test(start_paused = true)]
async fn an_update_with_no_service_role_reads_each_attribute_as_the_caller() {
    let template = format!(
        "{TEMPLATE}  Queue: {{Type: 'AWS::SQS::Queue'}}\nOutputs: {{Arn: {{Value: !GetAtt Queue.Arn}}}}"
    );
    let sim = deployed(Dialect::default(), &template);
    sim.put("/app/key", "new");
    sim.enforce(KEY, &allow(&["cloudformation:*", "ssm:*", "lambda:*", "iam:PassRole"]));
    for status in ["UPDATE_ROLLBACK_COMPLETE", "UPDATE_COMPLETE"] {
        update(&sim, &template).send().await.unwrap();
        sim.finish_operations();
        assert_eq!(sim.stack("app").status, status);
        sim.attach(KEY, &allow(&["sqs:Get*", "sqs:List*"]));
    }
    assert_eq!(sim.refusals()[0].action, "sqs:GetQueueAttributes");
    assert!(sim.actions_used().contains("lambda:UntagResource"));
}

#[tokio::test(start_paused = true)]
async fn a_bucket_policy_can_keep_out_all_but_one_role() {
    let (sim, role) = (Sim::new(), "arn:aws:iam::111122223333:role/writer");
    sim.create_bucket("bucket");
    let deny = json!({
        "Effect": "Deny",
        "Principal": "*",
        "Action": "s3:PutObject",
        "Resource": "arn:aws:s3:::bucket/*",
        "Condition": {"ArnNotEquals": {"aws:PrincipalArn": role}},
    });
    sim.set_bucket_policy("bucket", &policy(deny));
    let put = || s3(&sim).put_object().bucket("bucket").key("key").send();
    assert!(error(put().await).ends_with("explicit deny in a resource-based policy"));
    sim.set_principal(KEY, role);
    put().await.unwrap();
}
