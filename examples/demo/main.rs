//! Plays the whole story through the real handler, against the simulator.
//!
//! `--serve [ADDRESS]` instead leaves an account with two broken stacks on loopback, for trying
//! the binaries.

#[path = "../../tests/support/mod.rs"]
mod support;

use std::error::Error;
use std::net::SocketAddr;

use aws_sim::{Deploy, Sim};
use clap::Parser;
use ssm_pin::model::{Entry, Outcome};
use support::World;
use support::templates::{APP, REPORTS, deploy_all, deploy_both, recreate_all, recreate_both};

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
    println!("This is a simulated account. Nothing here touches AWS.\n");

    println!("1. Deploy three stacks. CloudFormation pins each reference:");
    deploy_all(&sim);
    world.start().await;
    for stack in sim.stack_names() {
        show(&format!("{stack:8} {}", sim.stack(&stack).pins.join(", ")));
    }

    println!("\n2. Delete each parameter, and create it with a new value. Every deploy now fails:");
    recreate_all(&sim);
    let refusal = sim.deploy(Deploy::new("app2", APP)).err();
    show(&refusal.ok_or("the deploy should have failed")?);

    println!("\n3. The events reach ssm-pin. There are three endings.");
    world.run().await;
    rolled_out(&world)?;
    kept(&world)?;
    held(&world)
}

fn rolled_out(world: &World) -> Result<(), Box<dyn Error>> {
    println!("\n   Rolled out. In app2 the value is only a function's environment variable:");
    let entry = repair_of(world, "app2")?;
    for line in entry.parameter_lines().iter().chain(&entry.effects.lines()) {
        show(line);
    }
    world.sim.deploy(Deploy::new("app2", APP.replace("app2.zip", "app2-next.zip")))?;
    show(&format!("Its next deploy succeeds: {}", world.sim.stack("app2").status));
    Ok(())
}

fn kept(world: &World) -> Result<(), Box<dyn Error>> {
    println!(
        "\n   Kept. In reports it would change a schedule, so the stack reads a copy of the old one:"
    );
    for line in repair_of(world, "reports")?.parameter_lines() {
        show(&line);
    }
    let schedule = || world.sim.stack("reports").property("Nightly", "ScheduleExpression");
    let before = schedule().unwrap_or_default();
    world.sim.deploy(Deploy::new("reports", REPORTS))?;
    let after = schedule().unwrap_or_default();
    show(&format!("Nothing changes until its next deploy, which succeeds: {before} -> {after}"));
    Ok(())
}

fn held(world: &World) -> Result<(), Box<dyn Error>> {
    println!("\n   Held. In orders it would replace a table, so a person gets this notice:\n");
    let notices = world.sim.notifications();
    let held = notices.iter().find(|notice| notice.message.contains("orders is held"));
    held.ok_or("orders should have been held")?.message.lines().for_each(show);
    Ok(())
}

fn repair_of<'a>(world: &'a World, stack: &str) -> Result<&'a Entry, String> {
    match world.entries(stack).pop() {
        Some(entry) if entry.outcome == Outcome::Repaired => Ok(entry),
        _ => Err(format!("{stack} should have been repaired")),
    }
}

fn show(line: &str) {
    let options = textwrap::Options::new(100).initial_indent("     ");
    let options = options.subsequent_indent("         ").break_words(false);
    println!("{}", textwrap::fill(line, options).trim_end());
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
