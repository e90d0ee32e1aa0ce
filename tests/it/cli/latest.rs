//! `--latest`.

use aws_sim::Deploy;

use super::rig::{Rig, printed_commands};
use crate::support::templates::APP;

const FORMS: [&str; 3] = ["PINNED", "TYPED", "BUILT"];

/// One function reads a parameter in each form, and each has been overwritten since.
async fn overwritten(stacks: &[(&str, &[&str])]) -> Rig {
    let rig = Rig::new().await;
    for form in FORMS {
        rig.sim.put_at(&format!("/us-east-1/{form}"), "old", 1_638_185_826_080);
    }
    for (name, forms) in stacks {
        let mut template = APP.split("          SENDGRID").next().unwrap().to_owned();
        for form in *forms {
            let value = match *form {
                "PINNED" => "'{{resolve:ssm:/us-east-1/PINNED}}'",
                "TYPED" => "!Ref Typed",
                _ => "!Sub '{{resolve:ssm:/${AWS::Region}/BUILT}}'",
            };
            template += &format!("          {form}: {value}\n");
        }
        if forms.contains(&"TYPED") {
            template += "Parameters:\n  Typed: {Type: 'AWS::SSM::Parameter::Value<String>', \
                         Default: /us-east-1/TYPED}\n";
        }
        rig.sim.deploy(Deploy::new(name, template)).unwrap();
    }
    rig.sim.advance(std::time::Duration::from_secs(60));
    for form in FORMS {
        rig.sim.put(&format!("/us-east-1/{form}"), "new");
    }
    rig
}

fn running(rig: &Rig, stack: &str, form: &str) -> String {
    let path = format!("Environment.Variables.{form}");
    rig.sim.stack(stack).property("ChangeClientPassword", &path).unwrap()
}

#[tokio::test]
async fn it_rolls_out_an_overwrite_in_each_form_and_only_when_asked() {
    for form in FORMS {
        let rig = overwritten(&[("app", &[form])]).await;
        rig.run("repair --yes").await.exits(0);
        assert_eq!(running(&rig, "app", form), "old");
        rig.run("plan --latest").await.exits(2).says(&[&format!("Variables.{form}")]);
        rig.run("repair --latest --yes").await.exits(0);
        assert_eq!(running(&rig, "app", form), "new");
        rig.run("plan --latest").await.exits(0);
    }
}

#[tokio::test]
async fn with_a_parameter_only_that_one_moves() {
    let rig = overwritten(&[("both", &["PINNED", "TYPED"]), ("other", &["PINNED"])]).await;
    rig.run("repair --latest --parameter /us-east-1/TYPED --yes").await.exits(0);
    assert_eq!(running(&rig, "both", "TYPED"), "new");
    assert_eq!(running(&rig, "both", "PINNED"), "old");
    assert!(rig.sim.stack("other").client_updates().is_empty());
}

#[tokio::test]
async fn plan_mentions_pins_that_are_behind_and_leads_to_latest() {
    let rig = overwritten(&[("one", &["PINNED"]), ("two", &["PINNED"])]).await;
    rig.snapshot("plan_behind", "plan").await.exits(0);
    let done = rig.run("plan one").await.exits(0).says(&["1 stack is on an older version"]);
    let latest = rig.run(&printed_commands(&done.stdout)[0]).await.exits(2);
    assert!(!latest.says(&["Plan: 1 to repair."]).stdout.contains("--latest"));
}
