//! The evidence for what a `?` was. `cases.rs` has the ones that nothing settles.

use aws_sim::{Deploy, read_template};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::account::{APP, Account, NEW, OLD, assert_says, each};
use crate::support::templates::ROLE;

const CDK_BUCKET: &str = "cdk-abc123-assets-111122223333-us-east-1";

/// As the SAM CLI sends it.
const PACKAGED: &str = r#"Transform: AWS::Serverless-2016-10-31
Resources:
  Fn:
    Type: AWS::Serverless::Function
    Properties:
      Description: "\u6CE8\u6587 ready?"
      Handler: index.handler
      Runtime: nodejs22.x
      CodeUri: s3://artifacts/a.zip
      Environment:
        Variables:
          KEY: '{{resolve:ssm:/key}}'
    Metadata:
      SamResourceId: Fn
"#;

fn described(description: &str) -> String {
    format!("{APP}      Description: {description}\n")
}

fn in_json(yaml: &str) -> String {
    read_template(yaml).unwrap().to_string()
}

async fn serving(account: Account, template: &str) -> Account {
    account.serving([Deploy::new("app", template).role(ROLE)]).await
}

/// Recreates the parameter with the same value, and expects a repair that changes nothing.
async fn assert_settled(account: &mut Account) {
    let (before, updates) = (account.sim.stack("app").resources, account.updates("app"));
    account.recreate(OLD).await;
    account.assert_verdict("app", "repaired");
    assert_eq!((account.updates("app"), account.sim.blocked("app")), (updates + 1, None));
    assert_eq!(account.sim.stack("app").resources["Fn"].properties, before["Fn"].properties);
}

#[tokio::test(start_paused = true)]
async fn an_original_that_the_sam_cli_escaped_settles_them_for_every_later_repair() {
    let mut account = serving(Account::new(), PACKAGED).await;
    account.deny_live_reads();
    for _ in 0..3 {
        assert_settled(&mut account).await;
    }
    assert_eq!(account.sim.stack("app").property("Fn", "Description").unwrap(), "注文 ready?");
}

#[tokio::test(start_paused = true)]
async fn an_original_that_someone_has_edited_since_is_no_evidence() {
    let edited = PACKAGED.replace(r#""\u6CE8\u6587 ready?""#, "Café # by hand");
    let mut account = serving(Account::new(), &edited).await;
    account.deny_live_reads();
    account.recreate(OLD).await;
    account.assert_untouched("app", "held question-mark:Fn");
}

#[tokio::test(start_paused = true)]
async fn the_cdks_copy_shows_that_nothing_was_lost_only_if_nothing_was() {
    let rows = [("Ready?", true, true), ("Ready?", false, false), ("Café", true, false)];
    each(rows, async |(description, is_uploaded, is_settled)| {
        let (account, version) = (Account::new(), "/cdk-bootstrap/abc123/version");
        let mut template = read_template(&described(description)).unwrap();
        template["Parameters"] = json!({
            "BootstrapVersion": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": version},
        });
        let template = template.to_string();
        account.sim.put(version, "21");
        account.sim.create_bucket(CDK_BUCKET);
        if is_uploaded {
            let key = format!("{}.json", hex::encode(Sha256::digest(&template)));
            account.sim.put_object(CDK_BUCKET, &key, &template);
        }
        let mut account = serving(account, &template).await;
        account.deny_live_reads();
        if is_settled {
            assert_settled(&mut account).await;
            assert_settled(&mut account).await;
        } else {
            account.recreate(OLD).await;
            account.assert_untouched("app", "held question-mark:Fn");
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_live_text_is_restored_in_a_rollout_and_in_a_keep() {
    each([NEW, "CHANGE_ME"], async |value| {
        let mut account = serving(Account::new(), &described("Café 注文 🚀?")).await;
        account.recreate(value).await;
        account.assert_repaired("app");
        let description = account.sim.stack("app").property("Fn", "Description");
        assert_eq!(description.unwrap(), "Café 注文 🚀?");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_character_that_starts_a_yaml_value_is_never_deployed_as_a_mark() {
    let mut account = serving(Account::new(), &described("🚀 Orders")).await;
    account.recreate(OLD).await;
    assert_eq!(account.sim.stack("app").property("Fn", "Description").unwrap(), "🚀 Orders");
}

#[tokio::test(start_paused = true)]
async fn a_character_that_starts_a_yaml_value_is_restored() {
    let layers = format!("{APP}      Layers:\n        - ✓ checked\n");
    each([described("🚀 Orders"), layers], async |template| {
        assert_settled(&mut serving(Account::new(), &template).await).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_live_text_that_differs_in_more_is_no_evidence_and_is_not_reported() {
    let mut account = serving(Account::new(), &described("secret-café")).await;
    account.sim.edit_resource("app", "Fn", "Description", "secret-cafés");
    account.recreate(OLD).await;
    account.assert_untouched("app", "held question-mark:Fn");
    assert_says(&account.sim.notifications()[0].message, &["Description", "--source TEMPLATE"]);
}

async fn assert_it_stays_settled_until_the_owner_deploys(template: String) {
    let mut account = serving(Account::new(), &template).await;
    assert_settled(&mut account).await;
    account.deny_live_reads();
    assert_settled(&mut account).await;

    account.sim.deploy(Deploy::new("app", template.replace("role/app", "role/next"))).unwrap();
    account.run().await;
    account.recreate(OLD).await;
    account.assert_verdict("app", "held question-mark:Fn");
}

#[tokio::test(start_paused = true)]
async fn what_the_live_resource_settled_stays_settled_until_the_owner_deploys() {
    let rows = [described("Ready?"), in_json(&described("Ready?")), in_json(&described("Café?"))];
    each(rows, assert_it_stays_settled_until_the_owner_deploys).await;
}

#[tokio::test(start_paused = true)]
async fn a_character_restored_in_yaml_is_not_lost_by_the_next_repair() {
    let mut account = serving(Account::new(), &described("Café?")).await;
    assert_settled(&mut account).await;
    assert_settled(&mut account).await;
}
