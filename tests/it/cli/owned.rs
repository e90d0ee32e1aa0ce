//! A stack's own parameters, and `restore`.

use aws_sim::{Deploy, Fault, Phase};

use super::rig::{FOR_EVER, Rig, suggested};

const NAME: &str = "/shop/hosts";
const OWNER: &str = "\
Parameters:
  Stage: {Type: String, Default: live}
Resources:
  Hosts:
    Type: AWS::SSM::Parameter
    Properties:
      Name: /shop/hosts
      Type: StringList
      Value: !Sub 'a.${Stage},b.${Stage}'
      Tier: Advanced
      Description: The hosts
      AllowedPattern: '[a-z.,]+'
      Tags: {team: shop}
";

async fn deleted(template: &str) -> Rig {
    let rig = Rig::new().await;
    rig.sim.deploy(Deploy::new("shop", template)).unwrap();
    assert!(rig.sim.delete(NAME));
    rig
}

#[tokio::test]
async fn restore_puts_back_every_declared_field() {
    let rig = deleted(OWNER).await;
    rig.snapshot("plan_owned_missing", "plan").await.exits(2);
    let uses = format!("uses {NAME}");
    rig.snapshot("uses_owned_missing", &uses).await.exits(2);
    let restore = format!("restore {NAME} --yes");
    let restored = rig.snapshot("restore", &restore).await.exits(0);
    let (_, repair) = restored.stdout.split_once(": ssm-pin ").unwrap();
    rig.run(repair).await.exits(0);

    let found = rig.sim.parameter(NAME).unwrap();
    let fields = [&found.value, &found.kind, &found.tier];
    assert_eq!(fields, ["a.live,b.live", "StringList", "Advanced"]);
    assert_eq!(found.description.as_deref(), Some("The hosts"));
    assert_eq!(found.allowed_pattern.as_deref(), Some("[a-z.,]+"));
    assert_eq!(found.tags["team"], "shop");
    rig.run("plan").await.exits(0);
}

#[tokio::test]
async fn a_generated_name_is_found_and_the_suggested_restore_works() {
    let rig = Rig::new().await;
    let unnamed = OWNER.replace("      Name: /shop/hosts\n", "");
    rig.sim.deploy(Deploy::new("shop", unnamed)).unwrap();
    let name = rig.sim.stack("shop").resources["Hosts"].physical_id.clone();
    rig.sim.delete(&name);

    let uses = rig.run(&format!("uses {name} --json")).await.exits(2);
    assert_eq!(uses.json()["stacks"][0]["name"], "shop");
    let plan = rig.run("plan --json").await.exits(2).json();
    let command = suggested(&plan["stacks"][0]["notes"][0]["command"]);
    let command = format!("{command} --yes --json");
    rig.snapshot("restore_json", &command).await.exits(0);
    assert_eq!(rig.sim.parameter(&name).unwrap().name, name);
}

#[tokio::test]
async fn a_value_edited_by_hand_is_noted_and_never_overwritten() {
    let rig = deleted(OWNER).await;
    rig.sim.put(NAME, "edited");
    rig.snapshot("plan_owned_edited", "plan").await.exits(0);
    let restore = format!("restore {NAME} --yes");
    rig.snapshot("restore_exists", &restore).await.exits(0);
    assert_eq!(rig.sim.count("PutParameter"), 0);
}

#[tokio::test]
async fn restore_loses_a_race_rather_than_overwrite() {
    let rig = deleted(OWNER).await;
    rig.sim.hook(|sim, call, phase| {
        if call.action == "PutParameter" && phase == Phase::Before {
            sim.put(NAME, "theirs");
        }
        Fault::Pass
    });
    let done = rig.run(&format!("restore {NAME} --yes")).await;
    done.fails_saying("ParameterAlreadyExists");
    assert_eq!(rig.sim.parameter(NAME).unwrap().value, "theirs");
}

#[tokio::test]
async fn restore_refuses_what_it_cannot_be_sure_of() {
    let from_a_resource =
        OWNER.replace("${Stage},", "${Queue.Arn},") + "  Queue: {Type: 'AWS::SQS::Queue'}\n";
    let masked = OWNER.replace("Default: live", "Default: live, NoEcho: true");
    let accented = OWNER.replace("The hosts", "Les hôtes");
    for (template, arguments, why) in [
        (&*from_a_resource, "/shop/hosts -y", "cannot be evaluated"),
        (&masked, "/shop/hosts -y", "cannot be evaluated"),
        (&accented, "/shop/hosts -y", "--source"),
        (OWNER, "/shop/hosts", "pass --yes"),
        (OWNER, "/other -y", "no stack in this account and region declares"),
        (OWNER, "/other -y --stack shop", "shop does not declare"),
    ] {
        let rig = deleted(template).await;
        let done = rig.run(&format!("restore {arguments}")).await;
        done.fails_saying(why);
        assert_eq!(rig.sim.count("PutParameter"), 0);

        // The note offers no command that would be refused, and gives the same advice.
        let note = &rig.run("plan --json").await.exits(2).json()["stacks"][0]["notes"][0];
        assert_eq!(note["command"].is_string(), template == OWNER);
        assert!(template == OWNER || note["message"].as_str().unwrap().contains(why));
    }
}

#[tokio::test]
async fn restore_evaluates_refs_to_the_stacks_own_resources() {
    for value in ["!Sub '${Queue},b'", "!Join [',', [!Ref Queue, b]]"] {
        let template = OWNER
            .replace("!Sub 'a.${Stage},b.${Stage}'", value)
            .replace("AllowedPattern: '[a-z.,]+'", "DataType: text")
            .replace("The hosts", "!Ref Queue");
        let rig = deleted(&(template + "  Queue: {Type: 'AWS::SQS::Queue'}\n")).await;
        run_the_offered_restore(&rig, "plan").await;
        let queue = rig.sim.stack("shop").resources["Queue"].physical_id.clone();
        let found = rig.sim.parameter(NAME).unwrap();
        assert_eq!((found.value, found.description), (format!("{queue},b"), Some(queue)));
    }
}

async fn run_the_offered_restore(rig: &Rig, plan: &str) {
    let report = rig.run(&format!("{plan} --json")).await.exits(2).json();
    let command = suggested(&report["stacks"][0]["notes"][0]["command"]);
    rig.run(&format!("{command} --yes")).await.exits(0);
}

#[tokio::test]
async fn restore_needs_no_source_where_the_original_lost_nothing() {
    let rig = Rig::new().await;
    // As the SAM CLI writes it.
    let escaped = r#"Resources:
  Hosts:
    Type: AWS::SSM::Parameter
    Properties:
      Name: /shop/hosts
      Type: String
      Value: "Les h\xF4tes"
    Metadata:
      SamResourceId: Hosts
"#;
    let processed = escaped.replace(r"\xF4", "ô");
    rig.sim.deploy(Deploy::new("shop", escaped).processed(processed)).unwrap();
    rig.sim.delete(NAME);
    run_the_offered_restore(&rig, "plan").await;
    assert_eq!(rig.sim.parameter(NAME).unwrap().value, "Les hôtes");
}

#[tokio::test]
async fn a_plan_with_a_source_offers_a_restore_with_it() {
    let accented = OWNER.replace("The hosts", "Les hôtes");
    let rig = deleted(&accented).await;
    rig.write("shop.yaml", accented);
    run_the_offered_restore(&rig, "plan shop --source shop.yaml").await;
}

#[tokio::test]
async fn a_stack_that_is_stuck_still_owns_its_parameter() {
    let rig = deleted(OWNER).await;
    rig.sim.force_status("shop", "UPDATE_ROLLBACK_FAILED");
    let found = rig.run(&format!("uses {NAME} --json")).await.exits(2).json();
    assert_eq!(found["stacks"][0]["notes"][0]["code"], "owned-missing");
    rig.run(&format!("restore {NAME} --yes")).await.exits(0);
    assert_eq!(rig.sim.parameter(NAME).unwrap().value, "a.live,b.live");
}

#[tokio::test]
async fn nothing_is_called_missing_or_restored_while_an_operation_runs() {
    let rig = deleted(OWNER).await;
    rig.sim.set_update_duration(FOR_EVER);
    let next = format!("{OWNER}  Queue: {{Type: 'AWS::SQS::Queue'}}\n");
    rig.sim.deploy(Deploy::new("shop", next).in_background()).unwrap();
    let found = rig.run(&format!("uses {NAME}")).await.exits(0);
    assert!(found.stdout.contains("shop: owns it") && !found.stdout.contains("owned-missing"));
    rig.run(&format!("restore {NAME} --yes")).await.fails_saying("is UPDATE_IN_PROGRESS");
    assert_eq!(rig.sim.count("PutParameter"), 0);
}

#[tokio::test]
async fn of_two_owners_one_must_be_named() {
    let rig = deleted(OWNER).await;
    let copy = Deploy::new("copy", OWNER).parameter("Stage", "test");
    rig.sim.deploy(copy).unwrap();
    rig.sim.delete(NAME);
    let restore = format!("restore {NAME} --yes");
    rig.run(&restore).await.fails_saying("--stack");
    rig.run(&format!("{restore} --stack copy")).await.exits(0);
    assert_eq!(rig.sim.parameter(NAME).unwrap().value, "a.test,b.test");
}

#[tokio::test]
async fn restore_takes_lost_characters_from_the_source() {
    let accented = OWNER.replace("The hosts", "Les hôtes");
    let rig = deleted(&accented).await;
    rig.write("shop.yaml", accented);
    let restore = format!("restore {NAME} --yes --stack shop --source shop.yaml");
    rig.run(&restore).await.exits(0);
    let description = rig.sim.parameter(NAME).unwrap().description;
    assert_eq!(description.as_deref(), Some("Les hôtes"));
}

#[tokio::test]
async fn a_stack_that_failed_to_create_its_parameter_is_not_its_owner() {
    let rig = Rig::new().await;
    rig.sim.deploy(Deploy::new("shop", OWNER)).unwrap();
    drop(rig.sim.deploy(Deploy::new("late", OWNER).parameter("Stage", "test")));
    rig.sim.delete(NAME);
    let found = rig.run(&format!("uses {NAME}")).await.exits(2).stdout;
    assert!(found.contains("late: declares it as Hosts, but does not have it\n\n"), "{found}");
    let restore = format!("restore {NAME} --yes");
    rig.run(&format!("{restore} --stack late")).await.fails_saying("does not have it");
    rig.run(&restore).await.exits(0);
    assert_eq!(rig.sim.parameter(NAME).unwrap().value, "a.live,b.live");
}
