//! Which `?` is in doubt, and how evidence settles it.

use serde_json::{Value as Node, json};
use ssm_pin::model::Pin;
use ssm_pin::template::{Doubt, Moves, Stamp, Template, mask};

use super::{deploy, parse, property, stack, with_properties};

/// What GetTemplate returns for `text`.
fn fetch(text: impl ToString) -> Template {
    parse(mask(&text.to_string()))
}

fn doubts(template: &Template) -> Vec<Doubt> {
    template.doubts(&stack(&[]), &deploy(template, &[]))
}

fn places(template: &Template) -> Vec<String> {
    doubts(template).iter().map(|doubt| format!("{} {}", doubt.owner, doubt.path)).collect()
}

fn respell(template: &Template, spellings: &[(&str, &str)]) -> Template {
    let spelling = |doubt: &Doubt| {
        let found = spellings.iter().find(|(path, _)| doubt.path.to_string() == *path);
        found.map(|(_, text)| text.to_string())
    };
    template.respell(spelling, &stack(&[]), &deploy(template, &[])).unwrap()
}

fn tree(template: &Template) -> Node {
    serde_json::from_str(template.text()).unwrap()
}

#[test]
fn every_doubtful_string_is_listed_with_its_place() {
    let long = format!("{}\ncafé {}", "a".repeat(50), "b".repeat(50));
    let mut text = with_properties(json!({"A": long, "B": ["ok", {"Fn::Sub": "é"}], "É": "x"}));
    text["Outputs"] = json!({"Out": {"Value": "é"}});
    let template = fetch(text);
    assert_eq!(places(&template), ["Main A", "Main B.1.Fn::Sub", "Main ?", "Out Value"]);

    let doubts = doubts(&template);
    let kinds: Vec<_> = doubts.iter().map(|doubt| (doubt.is_resource, doubt.is_key)).collect();
    assert_eq!(kinds, [(true, false), (true, false), (true, true), (false, false)]);
    assert_eq!(doubts[0].text, mask(&long));
    assert_eq!(doubts[0].context(), format!("...{} caf? {}...", "a".repeat(16), "b".repeat(19)));
}

#[test]
fn a_question_mark_in_a_list_of_punctuation_is_real() {
    let is_doubted = |text| !doubts(&fetch(with_properties(json!({"A": text})))).is_empty();
    for real in [" %+~`#$&*()|[]{}:;<>?!'/@\"\\", "?!@#$%^&*", "exclude = '!#$%&()*+,-.:;<=>?@^_'"]
    {
        assert!(!is_doubted(real), "{real}");
    }
    for lost in [
        "日本語",
        "(東京)",
        "^[€]+$",
        "!@#$%^&*()£?",
        "--------------------✓--------------------",
        "s.replace(/[^€]+$/,\"\");",
        "f(x)=>({...[`${y}`,\"✓\"]});#!",
    ] {
        assert!(is_doubted(lost), "{lost}");
    }
}

#[test]
fn strings_of_one_length_are_told_apart_by_their_place() {
    let mut source = with_properties(json!({"A": "東京", "B": "大阪", "C": ["京都", "🚀?"]}));
    source["Resources"]["Other"] = json!({"Properties": {"A": "奈良"}});
    let restored = fetch(&source).restore(&parse(&source)).unwrap();
    assert_eq!(tree(&restored), source);
    assert!(restored.text().is_ascii() && places(&restored).is_empty());
}

#[test]
fn strings_are_followed_through_the_sam_transform() {
    let original = "
Description: 注文
Globals:
  Function: {Description: 共通, Layers: [甲甲甲]}
Resources:
  First:
    Type: AWS::Serverless::Function
    Properties:
      InlineCode: !Sub print('一番')
      Layers: [乙乙乙]
      Environment: {Variables: {KEY: '鍵 {{resolve:ssm:/key}}'}}
      Events: {Daily: {Properties: {Description: 毎日実行}}}
  Second:
    Type: AWS::Serverless::Function
    Properties: {InlineCode: print('二番'), Description: 個別, Tags: {Team: 営業部門}}
";
    let processed = |layers: [&str; 2]| {
        json!({"Resources": {
            "First": {"Properties": {
                "Code": {"ZipFile": {"Fn::Sub": "print('一番')"}},
                "Description": "共通",
                "Layers": layers,
                "Environment": {"Variables": {"KEY": "鍵 {{resolve:ssm:/kept/key:1:1638185826080}}"}},
            }},
            "FirstDaily": {"Properties": {"Description": "毎日実行"}},
            "Second": {"Properties": {
                "Code": {"ZipFile": "print('二番')"},
                "Description": "個別",
                "Tags": [{"Key": "Team", "Value": "営業部門"}],
            }},
        }})
    };
    let restored = fetch(processed(["甲甲甲", "乙乙乙"])).restore(&parse(original)).unwrap();
    // Two lists were merged, so which item is which would be a guess.
    assert_eq!(tree(&restored), processed(["???", "???"]));
    assert_eq!(places(&restored), ["First Layers.0", "First Layers.1"]);
}

#[test]
fn keys_that_came_back_alike_stay_in_doubt() {
    let source = with_properties(json!({"Tags": {"東京": "a", "大阪": "b"}, "A": "café"}));
    let restored = fetch(&source).restore(&parse(&source)).unwrap();
    assert_eq!(places(&restored), ["Main Tags.??", "Main Tags.??"]);
}

#[test]
fn evidence_settles_one_place_at_a_time_and_accumulates() {
    let pinned = "{{resolve:ssm:/key:1:1638185826080}}";
    let properties = json!({"A": "ok?", "B": "ok?", "C": "ok?", "D": "ok?", "E": pinned});
    let template = fetch(with_properties(properties));
    let template = respell(&template, &[("A", "ok！"), ("C", "ok?"), ("D", "no?")]);
    assert_eq!(places(&template), ["Main B", "Main D"]);

    let source = with_properties(json!({"A": "oké", "B": "ok✓", "C": "oké", "D": "changed"}));
    let template = template.restore(&parse(source)).unwrap();
    let texts = ["A", "B", "C", "D"].map(|name| property(&template, name));
    assert_eq!(texts.each_ref().map(|text| text.as_text().unwrap()), ["ok！", "ok✓", "ok?", "ok?"]);

    let mut moves = Moves::default();
    let pin = Pin { version: 1, time: 1_638_185_826_080 };
    moves.insert(&"/key".parse().unwrap(), pin, Stamp::Nothing);
    let edited = template.splice(&moves).unwrap().mark("Main", "r1").unwrap();
    assert_eq!(places(&edited), ["Main D"]);
    assert!(places(&edited.with_real_marks()).is_empty());
}

#[test]
fn yaml_syntax_is_told_from_marks() {
    let source = "
Resources:
  Main:
    Properties:
      ? Long
      : key
      List: [Über, a:é]
      Code: |
        ready
          ✓ a
          : b
";
    let fetched = fetch(source);
    assert_eq!(places(&fetched), ["Main List.0", "Main List.1", "Main Code"]);
    // What had to be mended is known not to have been a `?`.
    assert_eq!(places(&fetched.with_real_marks()), ["Main List.0", "Main List.1"]);
    assert_eq!(fetched.restore(&parse(source)).unwrap().text(), source);
}

#[test]
fn an_alias_with_two_spellings_stays_in_doubt() {
    let template = parse("Resources: {Main: {Properties: {A: &a 'x?', B: *a}}}");
    assert_eq!(places(&respell(&template, &[("A", "xé"), ("B", "xü")])).len(), 2);
    assert!(places(&respell(&template, &[("A", "xé")])).is_empty());
}
