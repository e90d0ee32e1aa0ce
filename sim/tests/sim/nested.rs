use super::*;

const PARENT: &str = "\
Resources:
  Child: {Type: 'AWS::CloudFormation::Stack'}
Outputs:
  Key: {Value: !GetAtt Child.Outputs.Key}
";

/// `app`, its child `middle`, and that one's child `leaf`, which uses `/app/key`.
fn tree() -> Sim {
    let sim = deployed(Dialect::default(), PARENT);
    let leaf = format!("{TEMPLATE}Outputs: {{Key: {{Value: '{{{{resolve:ssm:/app/key}}}}'}}}}");
    sim.deploy(Deploy::new("middle", PARENT).nested_in("app", "Child")).unwrap();
    sim.deploy(Deploy::new("leaf", leaf).nested_in("middle", "Child")).unwrap();
    sim
}

async fn update_root(sim: &Sim) {
    update(sim, PARENT).send().await.unwrap();
    sim.advance(std::time::Duration::from_secs(6));
}

#[tokio::test(start_paused = true)]
async fn a_parents_update_pins_every_descendant_afresh() {
    let sim = tree();
    let pin = sim.put("/app/key", "old").pin();
    update_root(&sim).await;
    let leaf = sim.stack("leaf");
    assert_eq!((&*leaf.status, leaf.pins), ("UPDATE_COMPLETE", vec![format!("/app/key:{pin}")]));
    assert_eq!(harm(&sim), []);
}

#[tokio::test(start_paused = true)]
async fn a_change_to_a_descendant_is_harm_and_its_outputs_reach_the_root() {
    let sim = tree();
    sim.put("/app/key", "new");
    update_root(&sim).await;
    assert_eq!(sim.stack("app").outputs["Key"], "new");
    assert_eq!(harm(&sim), [HarmKind::DescendantChanged]);
    assert_eq!(sim.harm()[0].detail, "leaf: Function");
}

#[tokio::test(start_paused = true)]
async fn a_blocked_descendant_fails_the_roots_update() {
    let sim = tree();
    sim.recreate("/app/key", "old");
    update_root(&sim).await;
    let root = sim.stack("app");
    assert!(
        root.updates[0].failure.as_ref().unwrap().contains("last modified date does not match")
    );
    assert_eq!([root.status, sim.stack("middle").status], ["UPDATE_ROLLBACK_COMPLETE"; 2]);
    assert_eq!(harm(&sim), [HarmKind::DoomedUpdate]);
}

#[tokio::test(start_paused = true)]
async fn a_parents_update_discards_what_a_client_sent_to_the_child() {
    let sim = tree();
    let source = sim.stack("leaf").original;
    let marked = source.replace("    Properties:", "    Metadata: {A: b}\n    Properties:");
    cfn(&sim).update_stack().stack_name("leaf").template_body(marked).send().await.unwrap();
    sim.finish_operations();
    sim.deploy(Deploy::new("app", PARENT)).unwrap();
    assert_eq!(sim.stack("leaf").original, source);
    assert!(!sim.is_busy());
}
