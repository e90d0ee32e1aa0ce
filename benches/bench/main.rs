//! Prints the tables of `docs/performance.md`. `scripts/bench` runs it; name a section to run only
//! that one.

#[path = "../../tests/support/mod.rs"]
mod support;

mod busy;
mod cold;
mod function;
mod inputs;
mod paced;
mod sizes;

use std::time::Duration;

use tokio::runtime::Builder;

fn main() {
    let names: Vec<_> = std::env::args().skip(1).filter(|a| !a.starts_with('-')).collect();
    let wanted = |name: &str| names.is_empty() || names.iter().any(|given| given == name);
    let runtime = |paused| {
        let mut builder = Builder::new_current_thread();
        builder.enable_all().start_paused(paused).build().unwrap()
    };
    if wanted("cold") {
        runtime(false).block_on(cold::run());
    }
    if wanted("templates") {
        runtime(false).block_on(sizes::templates());
    }
    if wanted("accounts") {
        runtime(false).block_on(sizes::accounts());
    }
    if wanted("memory") {
        runtime(false).block_on(sizes::memory());
    }
    if wanted("paced") {
        runtime(true).block_on(paced::run());
    }
    if wanted("busy") {
        runtime(true).block_on(busy::run());
    }
}

fn heading(title: &str, columns: &[impl AsRef<str>]) {
    println!("\n## {title}\n");
    row(columns);
    println!("|{}", "---|".repeat(columns.len()));
}

fn row(cells: &[impl AsRef<str>]) {
    let cells: Vec<_> = cells.iter().map(AsRef::as_ref).collect();
    println!("| {} |", cells.join(" | "));
}

fn median<T: Ord + Copy>(mut samples: Vec<T>) -> T {
    samples.sort();
    samples[samples.len() / 2]
}

fn shown(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.01 => format!("{:.1} ms", seconds * 1000.0),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        seconds => format!("{seconds:.1} s"),
    }
}
