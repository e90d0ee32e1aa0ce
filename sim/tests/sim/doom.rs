use aws_sim::{Alarm, Put};

use super::*;

const ROLE: &str = "arn:aws:iam::111122223333:role/deploy";

/// Sends `template` with a new value, and returns the stack's status and the update's failure.
async fn roll_out(sim: &Sim, template: &str, value: &str) -> (String, String) {
    sim.put("/app/key", value);
    update(sim, template).send().await.unwrap();
    sim.finish_operations();
    let mut stack = sim.stack("app");
    (stack.status, stack.updates.pop().unwrap().failure.unwrap_or_default())
}

#[tokio::test(start_paused = true)]
async fn an_environment_holds_4096_bytes_of_json() {
    let sim = app();
    let room = 4096 - r#"{"KEY":""}"#.len();
    assert_eq!(roll_out(&sim, TEMPLATE, &"x".repeat(room)).await.0, "UPDATE_COMPLETE");
    let (status, failure) = roll_out(&sim, TEMPLATE, &"x".repeat(room + 1)).await;
    assert!(failure.contains("exceeded the 4KB limit"));
    assert_eq!((&*status, harm(&sim)), ("UPDATE_ROLLBACK_COMPLETE", vec![HarmKind::DoomedUpdate]));
}

#[tokio::test(start_paused = true)]
async fn a_function_on_a_blocked_runtime_cannot_even_roll_back() {
    let template = format!("{TEMPLATE}      Runtime: python3.6\n");
    let sim = deployed(Dialect::default(), &template);
    assert_eq!(roll_out(&sim, &template, "new").await.0, "UPDATE_ROLLBACK_FAILED");
}

#[tokio::test(start_paused = true)]
async fn an_attribute_of_a_deleted_resource_fails_any_update() {
    let template = format!(
        "{TEMPLATE}  Own: {{Type: 'AWS::SSM::Parameter', Properties: {{Type: String, Value: a}}}}
Outputs: {{Own: {{Value: !GetAtt Own.Value}}}}"
    );
    let sim = deployed(Dialect::default(), &template);
    sim.delete_resource("app", "Own");
    let (_, failure) = roll_out(&sim, &template, "new").await;
    assert!(failure.starts_with("Unable to retrieve Value attribute for AWS::SSM::Parameter"));
}

#[tokio::test(start_paused = true)]
async fn changing_a_resource_needs_its_old_secret() {
    let template = |version| {
        format!(
            "{TEMPLATE}  Database:
    Type: AWS::RDS::DBInstance
    Properties: {{MasterUserPassword: '{{{{resolve:ssm-secure:/secret:{version}}}}}'}}"
        )
    };
    let sim = Sim::new();
    sim.put("/app/key", "old");
    for value in ["first", "second"] {
        sim.put_with(Put::new("/secret", value).secure());
    }
    sim.deploy(Deploy::new("app", template(2))).unwrap();
    sim.recreate("/secret", "third");
    let (status, failure) = roll_out(&sim, &template(1), "old").await;
    assert_eq!(failure, "Parameters: [ssm-secure:/secret] cannot be found.");
    assert_eq!(status, "UPDATE_ROLLBACK_FAILED");
}

#[tokio::test(start_paused = true)]
async fn rollback_triggers_carry_over_to_each_update() {
    let sim = app();
    sim.deploy(Deploy::new("app", TEMPLATE).rollback_trigger("errors")).unwrap();
    for (state, status) in [
        (Alarm::Firing, "UPDATE_ROLLBACK_COMPLETE"),
        (Alarm::Missing, "UPDATE_ROLLBACK_COMPLETE"),
        (Alarm::Quiet, "UPDATE_COMPLETE"),
    ] {
        sim.set_alarm("errors", state);
        assert_eq!(roll_out(&sim, TEMPLATE, "new").await.0, status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_parameter_that_the_stacks_role_may_not_read_cannot_be_found() {
    let sim = app();
    sim.put("/other", "old");
    sim.deploy(Deploy::new("app", TEMPLATE).role_reading(ROLE, &["/app/*"])).unwrap();
    let refusal = error(update(&sim, &TEMPLATE.replace("/app/key", "/other")).send().await);
    assert_eq!(refusal, "ValidationError: Parameters: [ssm:/other] cannot be found.");
}
