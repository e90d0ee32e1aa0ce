//! The command's own records, and what it does when the bucket is of no use.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use aws_sim::{AwsError, Deploy, Fault};

use super::rig::{Rig, finish};
use crate::support::templates::{APP, KEY, TABLE_NAME, deploy_both, recreate_both};

const FOLDER: &str = ".cache/ssm-pin/111122223333/us-east-1";

async fn planned() -> Rig {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.run("plan").await.exits(0);
    rig.sim.clear_calls();
    rig
}

fn files(rig: &Rig) -> Vec<PathBuf> {
    fs::read_dir(rig.path(FOLDER)).unwrap().map(|file| file.unwrap().path()).collect()
}

#[tokio::test]
async fn an_unchanged_template_is_read_only_once() {
    let rig = planned().await;
    rig.run("plan").await.exits(0).says(&["2 healthy"]);
    assert_eq!(rig.sim.count("GetTemplate"), 0);
    assert_eq!(rig.path(FOLDER).metadata().unwrap().permissions().mode() & 0o77, 0);
    for file in files(&rig) {
        assert!(!fs::read_to_string(file).unwrap().contains("secret"));
    }
}

#[tokio::test]
async fn it_hides_neither_a_recreate_nor_a_deploy() {
    let rig = planned().await;
    rig.sim.put("/other", "one");
    rig.sim.deploy(Deploy::new("app2", APP.replace(KEY, "/other"))).unwrap();
    rig.sim.recreate("/other", "two");
    rig.sim.recreate(TABLE_NAME, "two");
    rig.run("plan").await.exits(2).says(&["app2: 1 stale pin", "orders: 1 stale pin"]);
}

#[tokio::test]
async fn it_keeps_one_file_for_each_stack_that_exists() {
    let rig = planned().await;
    rig.sim.deploy(Deploy::new("app2", APP.replace("app2.zip", "next.zip"))).unwrap();
    rig.sim.delete_stack("orders").unwrap();
    rig.write(&format!("{FOLDER}/left-by-a-crash.123"), "{");
    rig.run("plan").await.exits(0);
    assert_eq!(files(&rig).len(), 1);
}

#[tokio::test]
async fn a_damaged_or_misplaced_file_is_written_again() {
    let rig = planned().await;
    let [first, second] = <[_; 2]>::try_from(files(&rig)).unwrap();
    fs::copy(&first, second).unwrap();
    fs::write(first, b"{\"revision\": \xff").unwrap();
    for _ in 0..2 {
        rig.run("plan").await.exits(0).says(&["2 healthy"]);
        assert_eq!(rig.sim.count("GetTemplate"), 2);
    }
}

#[tokio::test]
async fn a_directory_that_cannot_be_made_is_done_without() {
    let rig = Rig::broken().await;
    rig.write(".cache", "a file");
    assert_eq!(rig.run("plan").await.exits(2).stderr, "");
}

#[tokio::test]
async fn runs_at_once_agree() {
    let rig = Rig::broken().await;
    let runs = futures::future::join_all((0..4).map(|_| finish(rig.start("plan")))).await;
    assert!(runs.iter().all(|run| run.code == 2 && run.stdout == runs[0].stdout));
    rig.run("plan").await.exits(2);
    assert_eq!(files(&rig).len(), 2);
}

#[tokio::test]
async fn an_owner_is_read_again_only_once_its_parameter_has_been_written() {
    let rig = Rig::new().await;
    let owner = "Resources: {Url: {Type: 'AWS::SSM::Parameter', \
                 Properties: {Name: /shop/url, Type: String, Value: one}}}";
    rig.sim.deploy(Deploy::new("shop", owner)).unwrap();
    for _ in 0..2 {
        rig.run("plan").await.exits(0);
        assert_eq!(rig.sim.count("GetTemplate"), 1);
    }
    rig.sim.put("/shop/url", "two");
    for _ in 0..2 {
        rig.run("plan").await.says(&["[owned-edited]"]);
    }
}

#[tokio::test]
async fn a_bucket_that_has_been_deleted_is_done_without() {
    let rig = Rig::broken().await;
    let done = rig.run("repair app2 --yes --bucket deleted").await.exits(0);
    assert!(done.stderr.contains("the bucket deleted does not exist"), "{}", done.stderr);
    done.says(&[".local/state/ssm-pin/backups"]);
    assert_eq!(rig.sim.blocked("app2"), None);
}

#[tokio::test]
async fn a_bucket_that_may_not_be_read_is_mentioned_once() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.install("ssm-pin").await;
    recreate_both(&rig.sim);
    rig.deny("GetObject");
    let done = rig.run("plan --json").await.exits(2);
    assert_eq!(done.json()["stacks"][0]["pins"][0]["value"], "unknown");
    assert_eq!(done.stderr.lines().count(), 1, "{}", done.stderr);
    done.says(&["may not read the bucket ssm-pin-state"]);
}

#[tokio::test]
async fn a_key_that_may_not_be_read_is_mentioned() {
    let rig = Rig::new().await;
    deploy_both(&rig.sim);
    rig.install("ssm-pin").await;
    recreate_both(&rig.sim);
    rig.sim.hook(|_, call, _| match call.params.to_string().contains("fingerprint-key") {
        true => Fault::Error(AwsError::access_denied("No")),
        false => Fault::Pass,
    });
    let denied = "may not read /kept-by-ssm-pin/fingerprint-key";
    rig.run("plan app2").await.exits(2).says(&["value unknown", denied]);
    rig.run("template app2").await.exits(0).says(&[denied]);
}

#[tokio::test]
async fn uses_reads_only_the_stacks_that_use_the_parameter() {
    let rig = planned().await;
    rig.sim.hook(|_, call, _| match call.params.to_string().contains("stack/orders/") {
        true => Fault::Error(AwsError::access_denied("It should not be asked about")),
        false => Fault::Pass,
    });
    assert_eq!(rig.run(&format!("uses {KEY}")).await.exits(0).says(&["app2"]).stderr, "");
}
