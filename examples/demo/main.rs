//! Plays the whole story through the real handler, against the simulator.
//!
//! `--serve [ADDRESS]` instead leaves the broken account on loopback, for trying the binaries.

#[path = "../../tests/support/mod.rs"]
mod support;

use std::error::Error;
use std::net::SocketAddr;

use aws_sim::{Deploy, Sim};
use clap::Parser;
use ssm_pin::model::Outcome;
use support::World;
use support::templates::{APP, KEY, TABLE_NAME, deploy_both, recreate_both};

#[derive(Parser)]
struct Arguments {
    /// Serve an account with two broken stacks, until Ctrl-C
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "127.0.0.1:0")]
    serve: Option<SocketAddr>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    match Arguments::parse().serve {
        Some(address) => serve(address).await,
        None => play().await,
    }
}

async fn play() -> Result<(), Box<dyn Error>> {
    // The quiet period and the updates then take no time.
    tokio::time::pause();
    let mut world = World::installed(Sim::new());
    let sim = world.sim.clone();
    let pin = || sim.stack("app2").pins.join(", ");
    println!("This is a simulated account. Nothing here touches AWS.\n");

    println!("1. Deploy app2 and orders. CloudFormation pins each reference:");
    deploy_both(&sim);
    world.start().await;
    println!("     {}\n", pin());

    println!("2. Delete and recreate {KEY} and {TABLE_NAME}.\n");
    recreate_both(&sim);

    println!("3. Deploying app2 now fails:");
    let refusal = sim.deploy(Deploy::new("app2", APP)).err();
    println!("     {}\n", refusal.ok_or("the deploy should have failed")?);

    println!("4. The events reach ssm-pin, which repairs app2:");
    world.run().await;
    let repaired = world.entries("app2").pop().filter(|entry| entry.outcome == Outcome::Repaired);
    for change in &repaired.ok_or("app2 should have been repaired")?.effects.changes {
        println!("     {change}");
    }
    println!("     {}\n", pin());

    sim.deploy(Deploy::new("app2", APP.replace("app2.zip", "app2-next.zip")))?;
    println!("5. Deploying app2 succeeds: {}\n", sim.stack("app2").status);

    println!("6. Repairing orders would replace its table. It is held, and this notice is sent:\n");
    let notices = sim.notifications();
    let held = notices.iter().find(|notice| notice.message.contains("orders is held"));
    for line in held.ok_or("orders should have been held")?.message.lines() {
        let options = textwrap::Options::new(100).initial_indent("     ");
        let options = options.subsequent_indent("         ").break_words(false);
        println!("{}", textwrap::fill(line, options).trim_end());
    }
    Ok(())
}

async fn serve(address: SocketAddr) -> Result<(), Box<dyn Error>> {
    let sim = Sim::new();
    deploy_both(&sim);
    recreate_both(&sim);
    let server = sim.serve_at(address).await?;
    let region = sim.config().region;
    println!("A simulated account, in which app2 and orders are broken. In another shell:\n");
    println!("  export AWS_ACCESS_KEY_ID=demo AWS_SECRET_ACCESS_KEY=demo AWS_REGION={region}");
    println!("  export AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL={}", server.url());
    println!("  cargo run -- plan");
    println!("  cargo run -- repair app2");
    Ok(tokio::signal::ctrl_c().await?)
}
