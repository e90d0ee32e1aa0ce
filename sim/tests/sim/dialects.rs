use super::*;

const FORMS: &str = "\
Resources:
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Handler: '{{resolve:ssm:/app/key:1}}'
      Runtime: !Sub '{{resolve:ssm:/${AWS::StackName}/key}}'
      Description: !Join ['', ['a {{resolve:ssm:/', !Ref 'AWS::StackName', '/key}} b']]
";

/// Runs a scenario under the default dialect, then with one switch on.
fn both<T>(
    template: &str,
    switch: impl Fn(&mut Dialect) -> &mut bool,
    scenario: impl Fn(Sim) -> T,
) -> [T; 2] {
    [false, true].map(|on| {
        let mut dialect = Dialect::default();
        *switch(&mut dialect) = on;
        scenario(deployed(dialect, template))
    })
}

fn repair(sim: &Sim, value: &str) -> Result<String, String> {
    let pin = sim.recreate("/app/key", value).pin();
    let template = sim.stack("app").processed.replace("1:1638185826080", &pin);
    sim.deploy(Deploy::new("app", template).direct())
}

#[test]
fn a_pin_may_be_rejected_as_input() {
    let [accepted, rejected] =
        both(TEMPLATE, |d| &mut d.rejects_pins_as_input, |sim| repair(&sim, "new"));
    assert!(accepted.is_ok());
    assert!(rejected.unwrap_err().starts_with("Incorrect format"));
}

#[test]
fn a_pin_only_change_may_be_ignored_unless_metadata_changes_too() {
    let blocked = both(
        TEMPLATE,
        |d| &mut d.ignores_pin_only_change,
        |sim| {
            repair(&sim, "old").unwrap();
            let blocked = sim.blocked("app").is_some();
            sim.deploy(Deploy::new("app", format!("{TEMPLATE}    Metadata: {{A: b}}")).direct())
                .unwrap();
            assert_eq!(sim.blocked("app"), None);
            blocked
        },
    );
    assert_eq!(blocked, [false, true]);
}

#[test]
fn a_failed_repair_may_not_roll_back() {
    let statuses = both(
        TEMPLATE,
        |d| &mut d.rollback_needs_old_pins,
        |sim| {
            sim.fail_updates("app", 1, "no luck");
            assert_eq!(repair(&sim, "new").unwrap_err(), "no luck");
            sim.stack("app").status
        },
    );
    assert_eq!(statuses, ["UPDATE_ROLLBACK_COMPLETE", "UPDATE_ROLLBACK_FAILED"]);
}

#[test]
fn an_overwrite_may_break_a_pin() {
    let blocked = both(
        TEMPLATE,
        |d| &mut d.overwrite_breaks_pin,
        |sim| {
            sim.put("/app/key", "new");
            sim.blocked("app").is_some()
        },
    );
    assert_eq!(blocked, [false, true]);
}

#[test]
fn yaml_may_come_back_as_json() {
    let json = both(
        TEMPLATE,
        |d| &mut d.yaml_returns_as_json,
        |sim| sim.stack("app").processed.starts_with('{'),
    );
    assert_eq!(json, [false, true]);
}

#[test]
fn explicit_versions_and_built_names_may_be_pinned() {
    let pins = |sim: Sim| {
        let stack = sim.stack("app");
        assert_eq!(stack.property("Function", "Description").unwrap(), "a old b");
        stack.processed.matches("key:1:1638185826080}}").count()
    };
    assert_eq!(both(FORMS, |d| &mut d.pins_explicit_versions, pins), [0, 1]);
    assert_eq!(both(FORMS, |d| &mut d.pins_built_names, pins), [0, 2]);
}

#[test]
fn a_new_pin_with_the_same_value_may_update_its_resource() {
    let changes = both(
        TEMPLATE,
        |d| &mut d.new_pin_updates_resource,
        |sim| {
            repair(&sim, "old").unwrap();
            sim.stack("app").updates[0].changes.len()
        },
    );
    assert_eq!(changes, [0, 1]);
}

#[test]
fn another_parameter_with_the_same_value_may_update_its_resource() {
    let changes = both(
        TEMPLATE,
        |d| &mut d.other_parameter_updates_resource,
        |sim| {
            repair(&sim, "old").unwrap();
            sim.put("/copy", "old");
            sim.deploy(Deploy::new("app", TEMPLATE.replace("/app/key", "/copy"))).unwrap();
            sim.stack("app").updates.iter().map(|update| update.changes.len()).collect::<Vec<_>>()
        },
    );
    assert_eq!(changes, [[0, 0], [0, 1]]);
}

#[tokio::test(start_paused = true)]
async fn it_may_take_a_change_set_to_write_a_pin() {
    for direct_calls_write_no_pins in [false, true] {
        let sim = deployed(Dialect { direct_calls_write_no_pins, ..Dialect::default() }, TEMPLATE);
        let cfn = cfn(&sim);
        cfn.create_stack().stack_name("direct").template_body(TEMPLATE).send().await.unwrap();
        let create = cfn.create_change_set().stack_name("reviewed").change_set_name("first");
        let create = create.change_set_type("CREATE".into()).template_body(TEMPLATE);
        let id = create.send().await.unwrap().id.unwrap();
        assert_eq!(sim.stack("reviewed").status, "REVIEW_IN_PROGRESS");
        sim.advance(std::time::Duration::from_secs(1));
        cfn.execute_change_set().change_set_name(id).send().await.unwrap();
        sim.finish_operations();

        assert_eq!(sim.stack("reviewed").pins, ["/app/key:1:1638185826080"]);
        assert_eq!(sim.stack("direct").processed == TEMPLATE, direct_calls_write_no_pins);
        assert_eq!(harm(&sim), []);
    }
}
