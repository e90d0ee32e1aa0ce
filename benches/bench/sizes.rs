//! Both binaries' own speed on small and large inputs: real time, loopback, no pacing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use aws_sim::{CustomRequest, Deploy, Sim};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::function::{FUNCTION, Function, offline};
use crate::inputs::{self, OWNED};
use crate::support::BUCKET;
use crate::support::templates::{KEY, ROLE};
use crate::{heading, median, row, shown};

const CLI: &str = env!("CARGO_BIN_EXE_ssm-pin");
const STACK: &str = "app0";

/// Times in the order that they were first taken, with one column for each input.
#[derive(Default)]
struct Table {
    rows: Vec<(&'static str, Vec<String>)>,
    samples: BTreeMap<&'static str, Vec<Duration>>,
}

impl Table {
    async fn time<T>(&mut self, name: &'static str, work: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let result = work.await;
        self.samples.entry(name).or_default().push(started.elapsed());
        self.cells(name);
        result
    }

    fn cells(&mut self, name: &'static str) -> &mut Vec<String> {
        let at = self.rows.iter().position(|(known, _)| *known == name);
        let at = at.unwrap_or(self.rows.len());
        self.rows.extend((at == self.rows.len()).then(|| (name, vec![name.to_owned()])));
        &mut self.rows[at].1
    }

    fn end_column(&mut self, function: &Function) {
        for (name, samples) in std::mem::take(&mut self.samples) {
            self.cells(name).push(shown(median(samples)));
        }
        self.cells("Function's peak memory").push(format!("{} MB", function.peak_megabytes()));
    }

    fn print(&self, title: &str, columns: &[String]) {
        heading(title, &[&["Work".to_owned()], columns].concat());
        self.rows.iter().for_each(|(_, cells)| row(cells));
    }
}

fn with_bucket(program: &str, sim: &Sim) -> Command {
    let mut command = offline(program, &sim.endpoint());
    command.env("SSM_PIN_BUCKET", BUCKET).env("SSM_PIN_FOLLOW", KEY);
    command
}

async fn cli(sim: &Sim, arguments: &[&str], status: i32) {
    let output = with_bucket(CLI, sim).args(arguments).output().await.unwrap();
    assert_eq!(output.status.code(), Some(status), "{arguments:?}: {output:?}");
}

/// One round of every trigger and command that concerns [`KEY`] and [`STACK`].
async fn round(table: &mut Table, sim: &Sim, function: &mut Function) {
    let recreate = || {
        sim.recreate(KEY, &format!("value{}", sim.now()));
        sim.take_events().pop().unwrap()
    };
    let repaired = || assert_eq!(sim.blocked(STACK), None);
    table.time("Sweep", function.invoke(sim.scheduled_event())).await;
    table.time("`plan`, healthy account", cli(sim, &["plan"], 0)).await;
    table.time("`uses`", cli(sim, &["uses", KEY], 0)).await;

    let created = recreate();
    let plan = json!({"action": "plan", "stacks": [STACK]});
    let report = table.time("Plan payload", function.invoke(plan)).await;
    assert_eq!(report["stacks"][0]["outcome"], "repairable", "{report}");
    table.time("`plan STACK`", cli(sim, &["plan", STACK], 2)).await;
    table.time("`template`", cli(sim, &["template", STACK], 0)).await;
    table.time("`explain`", cli(sim, &["explain", STACK], 0)).await;
    table.time("Parameter event, to repaired", function.invoke(created)).await;
    repaired();
    table.time("Status event", function.invoke(sim.take_events().pop().unwrap())).await;

    recreate();
    let request = CustomRequest::create("producer", json!({"Parameters": [KEY]}));
    table.time("`Custom::SsmPin`", function.invoke(sim.custom_request(request))).await;
    repaired();
    recreate();
    table.time("`repair STACK`", cli(sim, &["repair", STACK, "--yes"], 0)).await;
    repaired();

    let overwrite = || {
        sim.put(KEY, &format!("value{}", sim.now()));
        sim.take_events().pop().unwrap()
    };
    let outcome = |report: Value| report["stacks"][0]["outcome"].clone();
    function.invoke(sim.take_events().pop().unwrap()).await;
    let report = table.time("Followed overwrite, to repaired", function.invoke(overwrite())).await;
    assert_eq!(outcome(report), "repaired");
    overwrite();
    table.time("`repair --latest`", cli(sim, &["repair", STACK, "--latest", "--yes"], 0)).await;
    function.invoke(sim.take_events().pop().unwrap()).await;

    sim.recreate(KEY, "CHANGE_ME");
    let created = sim.take_events().pop().unwrap();
    table.time("`plan --keep`", cli(sim, &["plan", STACK, "--keep"], 2)).await;
    let report = table.time("Parameter event, to kept", function.invoke(created)).await;
    assert!(report["stacks"][0]["pins"][0]["kept"].is_string(), "{report}");
    assert_eq!(outcome(function.invoke(overwrite()).await), "repaired");
}

async fn prepare(table: &mut Table, sim: &Sim) -> Function {
    let producer = "Resources: {Topic: {Type: 'AWS::SNS::Topic'}}";
    sim.deploy(Deploy::new("producer", producer)).unwrap();
    sim.create_bucket(BUCKET);
    sim.set_update_duration(Duration::ZERO);
    let mut function = Function::start(with_bucket(FUNCTION, sim)).await;
    table.time("First scan", function.invoke(sim.scheduled_event())).await;
    function
}

pub async fn templates() {
    let (mut table, mut columns) = (Table::default(), Vec::new());
    for (format, resources, text) in [
        ("YAML", 2, inputs::template(1, 1_000)),
        ("YAML", 50, inputs::template(49, 50_000)),
        ("YAML", 500, inputs::template(499, 990_000)),
        ("JSON", 500, inputs::json_template(499, 980_000)),
    ] {
        columns.push(format!("{} KB {format}, {resources} resources", text.len() / 1000));
        let sim = inputs::account();
        let _server = sim.serve().await.unwrap();
        sim.deploy(Deploy::new(STACK, &text).role(ROLE)).unwrap();
        let mut function = prepare(&mut table, &sim).await;
        for _ in 0..5 {
            round(&mut table, &sim, &mut function).await;
            sim.delete(OWNED);
            table.time("`restore`", cli(&sim, &["restore", OWNED, "--yes"], 0)).await;
        }
        table.end_column(&function);
        table.cells("cfn-lint, parsing alone").push(shown(cfn_lint(&text).await));
    }
    table.print("By size of template", &columns);
}

pub async fn accounts() {
    let (mut table, mut columns) = (Table::default(), Vec::new());
    for stacks in [2, 200, 2_000, 20_000] {
        columns.push(format!("{stacks} stacks"));
        let sim = inputs::estate(1, stacks - 2);
        let _server = sim.serve().await.unwrap();
        let mut function = prepare(&mut table, &sim).await;
        for _ in 0..3 {
            round(&mut table, &sim, &mut function).await;
        }
        table.end_column(&function);
    }
    table.print("By size of account", &columns);
}

/// The function's peak memory when one payload repairs 40 stacks of 1 MB.
pub async fn memory() {
    heading("Memory", &["40 stacks of 1 MB, repaired by one payload", "Peak"]);
    let filled_with = |item: &str| {
        let text = inputs::template(1, 0);
        let items = item.repeat((990_000 - text.len()) / item.len());
        format!("{text}    Metadata: {{Items: [{items}]}}\n")
    };
    // Each of these has the template read or evaluated again.
    let costliest = filled_with("a,")
        .replace("String, Default: prod", "'AWS::SSM::Parameter::Value<String>', Default: /stage")
        .replace(
            "      Environment:",
            &format!("      Description: Why?\n      Handler: '{{{{resolve:ssm:{KEY}}}}}'\n      Environment:"),
        );
    for (shape, text) in [
        ("YAML of small intrinsic functions", inputs::template(499, 990_000)),
        ("JSON of the same", inputs::json_template(499, 980_000)),
        ("YAML of 247,000 one-letter mappings", filled_with("{a},")),
        ("YAML of 495,000 one-letter strings", filled_with("a,")),
        ("YAML of 450,000 nested lists", filled_with("[[[[[]]]]],")),
        ("The strings, kept, with a typed parameter that moved and a `?` to settle", costliest),
    ] {
        let sim = inputs::account();
        let _server = sim.serve().await.unwrap();
        sim.put("/stage", "prod");
        let stacks: Vec<_> = (0..40).map(|n| format!("app{n}")).collect();
        for stack in &stacks {
            // Each declares a parameter of its own.
            let text = text.replace(OWNED, &format!("/{stack}/own"));
            sim.deploy(Deploy::new(stack, text).role(ROLE)).unwrap();
        }
        let mut function = prepare(&mut Table::default(), &sim).await;
        sim.put("/stage", "live");
        sim.recreate(KEY, "new");
        function.invoke(json!({"action": "repair"})).await;
        assert!(stacks.iter().all(|stack| sim.blocked(stack).is_none()));
        row(&[shape, &format!("{} MB", function.peak_megabytes())]);
    }
}

/// The best of three parses, with its imports not counted and its garbage collector on.
async fn cfn_lint(text: &str) -> Duration {
    const SCRIPT: &str = "import sys, timeit; from cfnlint.decode import decode; \
                          print(min(timeit.repeat(lambda: decode(sys.argv[1]), 'gc.enable()', number=1, repeat=3)))";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let output = Command::new("python3").args(["-c", SCRIPT]).arg(file.path()).output().await;
    let seconds = String::from_utf8(output.unwrap().stdout).unwrap();
    Duration::from_secs_f64(seconds.trim().parse().expect("cfn-lint should be installed"))
}
