//! Following overwrites: of which parameters, since when, and past which holds.

use aws_sim::{Config, Deploy, Dialect};
use ssm_pin::plan::Overwrites;

use super::account::{APP, Account, DAY, HOUR, KEY, NEW, OLD, app, each, topic};
use crate::support::templates::ROLE;

const PINNED: &str = "'{{resolve:ssm:/key}}'";

const SERVICE: &str = "\
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ContainerDefinitions:
        - {Name: web, Image: web, Environment: [{Name: KEY, Value: '{{resolve:ssm:/key}}'}]}
  Service:
    Type: AWS::ECS::Service
    Properties: {Cluster: main, TaskDefinition: !Ref Task, DesiredCount: 2}
";

#[derive(Clone, Copy, Debug)]
enum Form {
    Pin,
    Typed,
    BuiltName,
}

const FORMS: [Form; 3] = [Form::Pin, Form::Typed, Form::BuiltName];

impl Form {
    /// [`APP`], with these resources too, reading [`KEY`] in this way.
    fn app(self, more: &str) -> Deploy {
        let (value, declaration) = match self {
            Self::Pin => (PINNED, "{Type: String, Default: unused}"),
            Self::Typed => {
                ("!Ref P", "{Type: 'AWS::SSM::Parameter::Value<String>', Default: /key}")
            }
            Self::BuiltName => ("!Sub '{{resolve:ssm:/${P}}}'", "{Type: String, Default: key}"),
        };
        let template = APP.replace(PINNED, value);
        Deploy::new("app", format!("{template}{more}Parameters: {{P: {declaration}}}\n")).role(ROLE)
    }
}

fn following(globs: &str) -> Account {
    Account::with(Config::default(), &[("Follow", globs)])
}

async fn overwrite(account: &mut Account, value: &str) {
    account.sim.put(KEY, value);
    account.run().await;
}

#[tokio::test(start_paused = true)]
async fn a_followed_overwrite_reaches_a_stack_however_it_reads_the_parameter() {
    let own = "  Pin: {Type: 'Custom::SsmPin', Properties: {Follow: ['/k*']}}\n";
    let rows = FORMS.map(|form| [(form, "/other,/k?y", ""), (form, "", own)]);
    each(rows.concat(), async |(form, globs, more)| {
        let mut account = following(globs).serving([form.app(more)]).await;
        overwrite(&mut account, NEW).await;
        account.assert_repaired("app");
        assert_eq!(account.value("app"), NEW);

        // Long after any correction, and with its event lost.
        account.sim.advance(3 * DAY);
        account.sim.put(KEY, "secret-newer");
        account.sim.drop_events();
        for _ in 0..2 {
            account.sweep().await;
        }
        assert_eq!((account.value("app"), account.updates("app")), ("secret-newer".into(), 2));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn nothing_is_followed_by_default_or_beyond_the_globs() {
    let rows = FORMS.map(|form| [(form, ""), (form, "/key/*,/KEY")]);
    each(rows.concat(), async |(form, globs)| {
        let mut account = following(globs).serving([form.app("")]).await;
        overwrite(&mut account, NEW).await;
        account.sweep().await;
        assert_eq!(account.ask("repair", "app").await, "healthy");
        assert_eq!(account.updates("app"), 0);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn one_stacks_follow_moves_no_other_stack() {
    let own = "  Pin: {Type: 'Custom::SsmPin', Properties: {Follow: [/key]}}\n";
    let mut account = Account::new().serving([Form::Pin.app(own), app("other")]).await;
    overwrite(&mut account, NEW).await;
    assert_eq!([account.value("app"), account.value("other")], [NEW, OLD]);
}

#[tokio::test(start_paused = true)]
async fn an_authors_explicit_version_follows_nothing() {
    each([false, true], async |pins_explicit_versions| {
        let account = following("*");
        account.sim.set_dialect(Dialect { pins_explicit_versions, ..Dialect::default() });
        let stack = Deploy::new("app", APP.replace(KEY, "/key:1"));
        let mut account = account.serving([stack]).await;
        overwrite(&mut account, NEW).await;
        account.sweep().await;
        assert_eq!(account.updates("app"), 0);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_same_value_again_deploys_nothing() {
    each(FORMS, async |form| {
        let mut account = following(KEY).serving([form.app("")]).await;
        overwrite(&mut account, OLD).await;
        account.sweep().await;
        assert_eq!((account.updates("app"), account.headlines()), (0, vec![]));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn only_followed_parameters_move() {
    let rows = [
        ("'{{resolve:ssm:/other}}'", "repaired"),
        // An update would take this one up too.
        ("!Sub '{{resolve:ssm:/${AWS::StackName}}}'", "held side-effect:Fn"),
    ];
    each(rows, async |(other, verdict)| {
        let account = following(KEY);
        let put_others =
            |account: &Account, value| ["/other", "/app"].map(|n| account.sim.put(n, value));
        put_others(&account, OLD);
        let stack = Form::Pin.app(&format!("          OTHER: {other}\n"));
        let mut account = account.serving([stack]).await;
        put_others(&account, NEW);
        overwrite(&mut account, NEW).await;
        account.assert_verdict("app", verdict);
        let live = account.sim.stack("app").property("Fn", "Environment.Variables.OTHER");
        assert_eq!(live.unwrap(), OLD);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn switching_it_on_deploys_nothing_and_sweeps_catch_what_is_written_since() {
    each(FORMS, async |form| {
        let mut account = Account::new().serving([form.app("")]).await;
        overwrite(&mut account, "secret-before").await;
        account.sim.advance(HOUR);
        account.set("SSM_PIN_FOLLOW", KEY);
        account.sweep().await;
        account.ask("repair", "app").await;
        account.assert_untouched("app", "healthy");

        account.sim.put(KEY, NEW);
        account.sim.drop_events();
        account.restart();
        account.sim.advance(HOUR);
        account.sweep().await;
        account.assert_repaired("app");
        assert_eq!(account.value("app"), NEW);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn following_a_parameter_lets_it_restart_containers() {
    each([false, true], async |is_recreated| {
        let stack = Deploy::new("app", SERVICE).role(ROLE);
        let mut account = following(KEY).serving([stack]).await;
        if is_recreated {
            account.sim.delete(KEY);
        }
        overwrite(&mut account, NEW).await;
        account.assert_repaired("app");
        let stack = account.sim.stack("app");
        let value = stack.property("Task", "ContainerDefinitions.0.Environment.0.Value");
        assert_eq!(value.unwrap(), NEW);
        let revision = stack.property("Service", "TaskDefinition").unwrap();
        assert_eq!(revision, stack.resources["Task"].physical_id);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn every_other_hold_applies_and_leaves_the_stack_deployable() {
    let service = || Deploy::new("app", SERVICE).role(ROLE);
    let image = Deploy::new("app", SERVICE.replace("Image: web", &format!("Image: {PINNED}")));
    let rows = [
        (service(), Some(("Service", "DesiredCount")), NEW, "held drifted:Service"),
        (app("app"), Some(("Fn", "Timeout")), NEW, "held drifted:Fn"),
        (app("app"), None, "CHANGE_ME", "held placeholder"),
        (topic("app"), None, NEW, "held changed-value:Topic"),
        (image.role(ROLE), None, NEW, "held changed-value:Service changed-value:Task"),
    ];
    each(rows, async |(stack, edit, value, verdict)| {
        let mut account = following(KEY).serving([stack]).await;
        if let Some((id, property)) = edit {
            account.sim.edit_resource("app", id, property, 9);
        }
        overwrite(&mut account, value).await;
        account.sweep().await;
        account.assert_untouched("app", verdict);
        assert_eq!((account.sim.blocked("app"), account.copies()), (None, vec![]));
        assert_eq!(account.headlines().len(), 1);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_overwrite_that_is_held_does_not_keep_the_stack_blocked() {
    let account = following("/other");
    account.sim.put("/other", OLD);
    let more =
        "  Topic: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: '{{resolve:ssm:/other}}'}}\n";
    let mut account = account.serving([Form::Pin.app(more)]).await;
    account.sim.put("/other", NEW);
    account.recreate(NEW).await;
    assert_eq!((account.sim.blocked("app"), account.value("app")), (None, NEW.into()));
    assert_eq!(account.sim.stack("app").property("Topic", "DisplayName").unwrap(), OLD);
}

#[tokio::test(start_paused = true)]
async fn a_kept_pin_follows_the_versions_written_after_the_keep() {
    let mut account = following("*").serving([app("app")]).await;
    account.sim.edit_resource("app", "Fn", "Timeout", 60);
    account.recreate(NEW).await;
    account.sim.revert_resource("app", "Fn");
    account.sim.advance(3 * DAY);
    account.sweep().await;
    assert_eq!((account.value("app"), account.updates("app")), (OLD.into(), 1));

    overwrite(&mut account, "secret-newer").await;
    assert_eq!(account.value("app"), "secret-newer");
    assert!(!account.sim.stack("app").processed.contains("kept-by-ssm-pin"));
}

#[tokio::test(start_paused = true)]
async fn latest_does_the_same_by_hand_for_the_parameters_that_are_named() {
    let rows = FORMS.map(|form| [(form, None, NEW), (form, Some(KEY), OLD)]);
    each(rows.concat(), async |(form, named, other)| {
        let account = Account::new();
        account.sim.put("/other", OLD);
        let stack = form.app("          OTHER: '{{resolve:ssm:/other}}'\n");
        let account = account.serving([stack]).await;
        account.sim.put(KEY, NEW);
        account.sim.put("/other", NEW);
        assert_eq!(account.command("app", |_| {}).await, "healthy");

        let names = named.iter().map(|name| name.parse().unwrap()).collect();
        let latest = account.command("app", |policy| policy.overwrites = Overwrites::Latest(names));
        assert_eq!(latest.await, "repaired");
        let live = account.sim.stack("app").property("Fn", "Environment.Variables.OTHER");
        assert_eq!([account.value("app"), live.unwrap()], [NEW, other]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_container_follows_a_parameter_that_another_resource_names_by_version() {
    let old_task = "  Old:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ContainerDefinitions: [{Environment: [{Name: KEY, Value: '{{resolve:ssm:/key:1}}'}]}]
";
    // The two get the very same pin: from the deploy, or only from a repair.
    each([false, true], async |is_after_a_repair| {
        let mut account = following(KEY);
        account.sim.set_dialect(Dialect { pins_explicit_versions: true, ..Dialect::default() });
        if is_after_a_repair {
            account.sim.put(KEY, OLD);
        }
        let stack = Deploy::new("app", format!("{SERVICE}{old_task}")).role(ROLE);
        account = account.serving([stack]).await;
        if is_after_a_repair {
            account.recreate(OLD).await;
            account.assert_repaired("app");
        }
        account.recreate(NEW).await;
        account.assert_verdict("app", "held changed-value:Old");
    })
    .await;
}
