//! `--source`, however the file was saved.

use aws_sim::Deploy;

use super::rig::Rig;
use crate::support::templates::KEY;

const TEXT: &str = "Café — 準備 🚀 ready?";

/// No live resource can say what the Output's characters were.
const SAM: &str = "\
Transform: AWS::Serverless-2016-10-31
Resources:
  Greeter:
    Type: AWS::Serverless::Function
    Properties:
      Role: arn:aws:iam::111122223333:role/app
      Runtime: nodejs22.x
      Handler: index.handler
      CodeUri: s3://artifacts/app.zip
      Description: Café — 準備 🚀 ready?
      Environment:
        Variables:
          KEY: 'clé {{resolve:ssm:/app2/sendgrid/api-key}}'
          LETTER: |
            Grüße,
            Zoë
Outputs:
  Greeting:
    Value: Café — 準備 🚀 ready?
";

async fn broken(template: &str) -> Rig {
    let rig = Rig::new().await;
    rig.sim.put(KEY, "old");
    rig.sim.deploy(Deploy::new("app", template)).unwrap();
    rig.sim.recreate(KEY, "new");
    rig
}

fn savings(yaml: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        let marked = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
        marked.encode_utf16().flat_map(bytes).collect()
    };
    let tree = aws_sim::read_template(yaml).unwrap();
    let json = serde_json::to_string_pretty(&tree).unwrap();
    let escape = |unit| match u8::try_from(unit) {
        Ok(byte @ ..128) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let escaped: String = json.encode_utf16().map(escape).collect();
    let quoted = r#""Caf\xe9 \u2014 \u6e96\u5099 \U0001F680 ready?""#;
    vec![
        ("BOM", format!("\u{feff}{yaml}").into()),
        ("CRLF", yaml.replace('\n', "\r\n").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("comments", format!("# Où?\n---\n{yaml}\n# fin").into()),
        ("YAML escapes", yaml.replace(TEXT, quoted).into()),
        ("JSON on one line", tree.to_string().into()),
        ("JSON with a BOM", format!("\u{feff}{json}").into()),
        ("JSON with tabs", json.replace("  ", "\t").into()),
        ("JSON escapes", escaped.into()),
    ]
}

#[tokio::test]
async fn every_way_of_saving_the_source_gives_one_result() {
    let plain = (SAM.replace("Transform: AWS::Serverless-2016-10-31\n", ""))
        .replace("Serverless::", "Lambda::")
        .replace("CodeUri: s3://artifacts/app.zip", "Code: {S3Key: app.zip}");
    // The first is stored as JSON of another shape, and the second as the YAML that it is.
    for yaml in [SAM, &plain] {
        let rig = broken(yaml).await;
        let held = rig.run("repair app --yes").await.exits(2);
        assert!(held.stdout.contains("[question-mark]"));

        rig.write("source", yaml);
        let expected = rig.run("template app --source source").await.exits(0);
        let tree = aws_sim::read_template(&expected.stdout).unwrap();
        assert_eq!(tree["Resources"]["Greeter"]["Properties"]["Description"], TEXT);
        for (saving, bytes) in savings(yaml) {
            rig.write("source", bytes);
            let done = rig.run("template app --source source").await;
            assert_eq!(done.stdout, expected.stdout, "{saving}: {}", done.stderr);
        }

        rig.run("repair app --yes --source source").await.exits(0);
        let live = |path| rig.sim.stack("app").property("Greeter", path).unwrap();
        assert_eq!(live("Description"), TEXT);
        assert_eq!(live("Environment.Variables.KEY"), "clé new");
        assert_eq!(live("Environment.Variables.LETTER"), "Grüße,\nZoë\n");
    }
}

#[tokio::test]
async fn a_source_that_cannot_be_read_is_refused_with_the_reason() {
    let rig = broken(SAM).await;
    rig.write("latin1", b"Resources: {A: {Type: caf\xe9}}");
    rig.write("notes", "Just some notes");
    rig.write("source", SAM);
    for (arguments, why) in [
        ("app --source latin1", "save it as UTF-8"),
        ("app --source notes", "no Resources"),
        ("app --source absent", "absent: No such file"),
        ("--source source", "exactly one STACK"),
    ] {
        let done = rig.run(&format!("repair --yes {arguments}")).await;
        done.fails_saying(why);
    }
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}

#[tokio::test]
async fn a_source_that_has_moved_on_leaves_the_hold_in_place() {
    let rig = broken(SAM).await;
    rig.write("source", SAM.replace("ready?", "set?"));
    let done = rig.run("repair app --yes --source source").await.exits(2);
    assert!(done.stdout.contains("[question-mark]"));
    assert_eq!(rig.sim.count("UpdateStack"), 0);
}
