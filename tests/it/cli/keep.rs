//! `--keep`, with nothing installed and so no fingerprint.

use aws_sim::Deploy;

use super::rig::Rig;
use crate::support::templates::{APP, KEY, ROLE};

const COPY: &str = "/kept-by-ssm-pin/1-1646211600000/orders/table-name";

#[tokio::test]
async fn plan_shows_the_copy_and_creates_nothing() {
    let rig = Rig::broken().await;
    rig.snapshot("plan_keep", "plan orders --keep").await.exits(2);
    assert_eq!((rig.sim.count("PutParameter"), rig.sim.count("UpdateStack")), (0, 0));
}

#[tokio::test]
async fn repair_unblocks_the_stack_and_changes_no_resource() {
    let rig = Rig::broken().await;
    rig.snapshot("repair_keep", "repair orders --keep --yes").await.exits(0);
    assert_eq!(rig.sim.parameter(COPY).unwrap().value, "secret-orders");
    assert_eq!(rig.sim.stack("orders").client_updates()[0].changes, []);
    assert_eq!(rig.sim.blocked("orders"), None);
    rig.snapshot("plan_kept", "plan orders").await.exits(0);
}

#[tokio::test]
async fn template_creates_the_copy_that_it_refers_to() {
    let rig = Rig::broken().await;
    let done = rig.snapshot("template_keep", "template orders --keep").await.exits(0);
    assert_eq!(rig.sim.parameter(COPY).unwrap().value, "secret-orders");
    assert_eq!(rig.sim.count("UpdateStack"), 0);

    rig.sim.deploy(Deploy::new("orders", done.stdout).role(ROLE).direct()).unwrap();
    assert_eq!(rig.sim.stack("orders").property("Orders", "TableName").unwrap(), "secret-orders");
    assert_eq!(rig.sim.blocked("orders"), None);
}

#[tokio::test]
async fn it_is_the_way_out_of_a_retired_parameter() {
    let rig = Rig::broken().await;
    rig.sim.delete(KEY);
    rig.run("repair app2 --yes").await.exits(2).says(&["[missing-parameter]", "--keep"]);
    rig.run("repair app2 --keep --yes").await.exits(0);
    assert_eq!(rig.sim.stack("app2").client_updates()[0].changes, []);
    assert!(rig.sim.parameter(KEY).is_none());

    rig.sim.put("/renamed", "secret-new");
    rig.sim.deploy(Deploy::new("app2", APP.replace(KEY, "/renamed"))).unwrap();
}

#[tokio::test]
async fn a_value_that_cannot_be_read_back_is_not_kept() {
    let rig = Rig::broken().await;
    rig.deny("GetResource");
    rig.run("repair orders --keep --yes").await.exits(2).says(&["[not-kept]"]);
    assert_eq!((rig.sim.count("PutParameter"), rig.sim.count("UpdateStack")), (0, 0));
}

#[tokio::test]
async fn a_copy_with_another_value_is_neither_used_nor_overwritten() {
    let rig = Rig::broken().await;
    rig.sim.put(COPY, "something-else");
    rig.run("repair orders --keep --yes").await.exits(2).says(&["[not-kept]"]);
    assert_eq!(rig.sim.parameter(COPY).unwrap().value, "something-else");
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}
