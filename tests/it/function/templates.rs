//! Templates as people save them, and as untrusted input.

use aws_sim::{Deploy, read_template};
use serde_json::json;

use super::account::{APP, Account, KEY, NEW, app, assert_says, each};

const REFERENCE: &str = "'{{resolve:ssm:/key}}'";

fn in_json() -> String {
    format!("{:#}", read_template(APP).unwrap())
}

#[tokio::test(start_paused = true)]
async fn however_a_template_was_saved_only_its_pin_changes() {
    let scalar = |text: &str| APP.replace(REFERENCE, &text.replace('|', "|\n           "));
    let rows = [
        APP.replace('\n', "\r\n"),
        APP.trim_end().to_owned(),
        format!("\u{feff}{APP}"),
        format!("\u{feff}# A comment\r\n{APP}"),
        format!("\u{feff}---\n{APP}"),
        format!("%YAML 1.1\n---\n{APP}...\n"),
        format!("? Description\n: explicit key\n{APP}"),
        format!("AWSTemplateFormatVersion: 2010-09-09\n{APP}"),
        APP.replace("KEY: ", "? KEY\n          : "),
        APP.replace("KEY: ", "KEY:\t"),
        APP.replace('\'', "\""),
        scalar("| {{resolve:ssm:/key}}").replace('|', "|-"),
        scalar("| {{resolve:ssm:/key}}").replace('|', ">-"),
        scalar("!Sub | {{resolve:ssm:/key}}").replace('|', "|-"),
        scalar("!Join ['', ['{{resolve:ssm:/key}}']]"),
        scalar("!!str '{{resolve:ssm:/key}}' # a comment"),
        scalar("&key '{{resolve:ssm:/key}}'\n          AGAIN: *key"),
        APP.replace("KEY: ", "<<: {KEY: ").replace("}}'", "}}'}"),
        format!("{}  Twin:\n    <<: *fn\n", APP.replace("Fn:", "Fn: &fn")),
        in_json(),
        read_template(APP).unwrap().to_string(),
        format!("\u{feff}{}", in_json().replace('\n', "\r\n")),
        format!("\n\t{}\n\n", in_json().replace("  ", "\t")),
        in_json().replace('/', "\\/"),
        in_json().replace("\"KEY\"", r#""ROCKET": "\ud83d\ude80 \u00e9", "KEY""#),
        in_json().replace("\"KEY\"", r#""N": 1.10, "BIG": 12345678901234567890123, "KEY""#),
    ];
    each(rows, async |template| {
        let stack = Deploy::new("app", template);
        let mut account = Account::bare().serving([stack]).await;
        let before = account.sim.stack("app").processed;
        let from = account.sim.parameter(KEY).unwrap().pin();
        account.recreate_unheard(NEW);
        account.ask("repair", "app").await;
        account.assert_repaired("app");
        assert_eq!(account.value("app"), NEW);
        let to = account.sim.parameter(KEY).unwrap().pin();
        let expected = before.trim_start_matches('\u{feff}').replace(&from, &to);
        assert_eq!(account.sim.stack("app").processed, expected);
    })
    .await;
}

/// The verdict and error on a stale stack whose stored template has been rewritten. Its neighbour
/// has to be repaired all the same.
async fn read_back(rewrite: impl Fn(&str) -> String) -> (String, String) {
    let mut account = Account::new().serving([app("odd"), app("app")]).await;
    let stored = rewrite(&account.sim.stack("odd").processed);
    account.sim.overwrite_template("odd", &stored);
    account.recreate_unheard(NEW);
    account.invoke(json!({"action": "repair"})).await.unwrap();
    account.assert_repaired("app");
    assert_eq!(account.updates("odd"), 0);
    let error = account.last("odd").error.clone();
    (account.verdict("odd"), error.unwrap_or_default())
}

#[tokio::test(start_paused = true)]
async fn a_hostile_template_is_a_clear_error_for_that_stack_alone() {
    let nest = |open: &str, close: &str| format!("{}x{}", open.repeat(5000), close.repeat(5000));
    let aliases = (1..30).map(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let aliases: String = aliases.collect();
    let subs = (0..30).fold("x".to_owned(), |inner, _| {
        format!("!Sub ['${{a}}${{a}}${{a}}${{a}}', {{a: {inner}}}]")
    });
    let variable = |value: &str| format!("          MORE: {value}\n");
    let ring = (0..5000).map(|n| format!("  C{n}: !Not [!Condition C{}]\n", (n + 1) % 5000));
    let conditional = "  T: {Type: 'AWS::SNS::Topic', Condition: C0}\nConditions:\n";
    let rows = [
        ("limit", variable(&nest("[", "]"))),
        ("limit", variable(&nest("{a: ", "}"))),
        ("limit", variable(&nest("!Base64 [", "]"))),
        ("limit", format!("Metadata:\n{}x\n", "- ".repeat(5000))),
        ("limit", format!("Metadata:\n  a0: &a0 [x]\n{aliases}")),
        ("limit", variable(&subs)),
        ("cycle", format!("{conditional}{}", ring.collect::<String>())),
        ("cycle", format!("{conditional}  C0: !Not [!Condition C0]\n")),
        (
            "cycle",
            variable("!Ref T") + "  T: {Type: 'AWS::SNS::Topic', Properties: {A: !Ref Fn}}\n",
        ),
        ("YAML", variable("&a [*a]")),
        ("YAML", variable("'secret-unclosed")),
        ("malformed pin", variable("'{{resolve:ssm:/key:1:soon}}'")),
        ("malformed pin", variable("'{{resolve:ssm:/key:1:2:3}}'")),
        ("malformed pin", variable("'{{resolve:ssm:/key:1:-5}}'")),
        ("malformed pin", variable("'{{resolve:ssm:/key:1:99999999999999999999}}'")),
    ];
    each(rows, async |(says, more)| {
        let (verdict, error) = read_back(|stored| format!("{stored}{more}")).await;
        assert_eq!(verdict, "error");
        assert_says(&error, &[says]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn text_that_is_no_template_is_an_error_for_that_stack_alone() {
    each(no_templates("{{resolve:ssm:/key}}"), async |(says, text)| {
        let (verdict, error) = read_back(|_| text.clone()).await;
        assert_eq!(verdict, "error");
        assert_says(&error, &[says]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn text_that_is_no_template_and_has_no_reference_is_nobodys_problem() {
    each(no_templates("plain"), async |(_, text)| {
        let mut account = Account::new();
        account.sim.deploy(app("odd")).unwrap();
        account.sim.overwrite_template("odd", &text);
        account.sim.drop_events();
        account.sweep().await;
        assert_eq!(account.ask("plan", "odd").await, "healthy");
        assert_eq!(account.headlines(), [""; 0]);
        assert_eq!(account.metric("Errors"), 0);
        assert!(account.metric("SweepsCompleted") > 0);
    })
    .await;
}

/// Texts with `word` in them, and what the error says of each.
fn no_templates(word: &str) -> [(&'static str, String); 4] {
    [
        ("Resources", format!("['{word}']")),
        ("Resources", format!("Resources: '{word}'")),
        ("JSON", format!(r#"{{"Resources": {{"secret-{word}"#)),
        ("limit", format!(r#"{{"Description": "{word}", "Resources": {}"#, "[".repeat(100_000))),
    ]
}

#[tokio::test(start_paused = true)]
async fn ten_times_the_largest_template_is_still_read() {
    let filler = "x".repeat(20_000);
    let topic = json!({"Type": "AWS::SNS::Topic", "Properties": {"DisplayName": filler}});
    let in_yaml = |stored: &str| {
        let topics = (0..500).map(|n| format!("  T{n}: {topic}\n"));
        format!("{stored}{}", topics.collect::<String>())
    };
    let in_json = |stored: &str| {
        let mut tree = read_template(stored).unwrap();
        (0..500).for_each(|n| tree["Resources"][format!("T{n}")] = topic.clone());
        tree.to_string()
    };
    assert_eq!(read_back(in_yaml).await.0, "held too-large");
    assert_eq!(read_back(in_json).await.0, "held too-large");
}
