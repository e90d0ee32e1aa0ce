//! What the role and the bucket policy in `template.yaml` allow, and to whom.

use std::collections::BTreeSet;

use aws_sim::{Config, Deploy, Sim, read_template};
use serde_json::{Value, json};

use super::account::{APP, Account, KEY, NEW, app, each, file, table};
use crate::support::templates::ROLE;
use crate::support::{BUCKET, FUNCTION_KEY, World};

/// Lambda polls the queue and writes the log with the function's role.
const FOR_LAMBDA: [&str; 5] = [
    "logs:CreateLogStream",
    "logs:PutLogEvents",
    "sqs:DeleteMessage",
    "sqs:GetQueueAttributes",
    "sqs:ReceiveMessage",
];

type Parameters<'a> = &'a [(&'a str, &'a str)];

/// The most that an owner can add to the role.
const EVERYTHING: (&str, &str) = ("ExtraPolicyArns", "arn:aws:iam::aws:policy/AdministratorAccess");
const REPORT: (&str, &str) = ("Mode", "report");
const PAUSED: (&str, &str) = ("Paused", "true");

fn installed(parameters: Parameters) -> Account {
    Account::with(Config::default(), parameters)
}

fn arn(service: &str, resource: &str) -> String {
    let Config { account_id, region, .. } = Config::default();
    match service {
        "s3" => format!("arn:aws:s3:::{resource}"),
        _ => format!("arn:aws:{service}:{region}:{account_id}:{resource}"),
    }
}

fn object(key: &str) -> String {
    arn("s3", &format!("{BUCKET}/{key}"))
}

fn cdk_bucket() -> String {
    let Config { account_id, region, .. } = Config::default();
    format!("cdk-hnb659fds-assets-{account_id}-{region}")
}

fn names(actions: &Value) -> BTreeSet<String> {
    let actions = actions.as_array().map_or(std::slice::from_ref(actions), Vec::as_slice);
    actions.iter().map(|action| action.as_str().unwrap().to_owned()).collect()
}

/// The actions that the inline policies allow, in the statements that `wanted` picks.
fn grants(account: &Account, wanted: impl Fn(&Value) -> bool) -> BTreeSet<String> {
    let policy = account.policy();
    let statements = policy["Statement"].as_array().unwrap().iter();
    let allowing = statements.filter(|s| s["Effect"] == "Allow" && wanted(s));
    allowing.flat_map(|statement| names(&statement["Action"])).collect()
}

fn is_for_cloudformation(statement: &Value) -> bool {
    statement["Condition"]["ForAnyValue:StringEquals"]["aws:CalledVia"]
        == json!(["cloudformation.amazonaws.com"])
}

#[tokio::test(start_paused = true)]
async fn every_grant_is_needed() {
    let more = "  Own: {Type: 'AWS::SSM::Parameter', Properties: {Type: String, Value: x}}
Outputs:
  Key: {Value: '{{resolve:ssm:/key}}', Export: {Name: key}}
";
    let stack = Deploy::new("app", format!("{APP}{more}"));
    let mut account = Account::new().serving([stack, table("db")]).await;
    account.recreate(NEW).await;
    account.assert_repaired("app");

    let unused = &grants(&account, |_| true) - &account.sim.actions_used();
    assert_eq!(Vec::from_iter(unused), FOR_LAMBDA);
}

#[tokio::test(start_paused = true)]
async fn the_denial_spares_only_the_functions_own_actions_and_what_starts_it() {
    let rows: [Parameters; 3] = [&[], &[REPORT], &[PAUSED]];
    each(rows, async |parameters| {
        let account = installed(parameters);
        let mut own = grants(&account, |s| !is_for_cloudformation(s));
        own.insert("kms:Decrypt".into());
        let policy = account.policy();
        let statements = policy["Statement"].as_array().unwrap();
        let denial = statements.iter().find(|s| s["Sid"] == "OnlyOwnActions").unwrap();
        assert_eq!(names(&denial["NotAction"]), own);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn by_itself_the_function_reaches_only_its_own_resources_whatever_is_attached() {
    let rows: [Parameters; 2] = [&[], &[EVERYTHING]];
    each(rows, async |parameters| {
        let account = installed(parameters);
        let destinations = &account.declared("Function")["EventInvokeConfig"]["DestinationConfig"];
        let failed_events = destinations["OnFailure"]["Destination"].as_str().unwrap();
        let cdk = cdk_bucket();
        let objects = [
            (object("v1/scanned"), "DeleteObject GetObject PutObject"),
            (object("staged/urgent/note"), "DeleteObject GetObject PutObject"),
            (object("staged/id/token/template"), "GetObject PutObject"),
            (object("backups/app/id/token/entry.json"), "GetObject PutObject"),
            (object("backups/app/id/token/original.template"), "PutObject"),
            (object("uploads/id/token/template"), ""),
            (arn("s3", "customers/v1/scanned"), ""),
            (arn("s3", &format!("{cdk}/0123.json")), ""),
            (arn("s3", &format!("cdk-other/{cdk}")), ""),
        ];
        let buckets = [
            (arn("s3", BUCKET), "ListBucket"),
            (arn("s3", &cdk), "ListBucket"),
            (arn("s3", "customers"), ""),
        ];
        let queues = [
            (account.queue().arn(), "DeleteMessage GetQueueAttributes ReceiveMessage SendMessage"),
            (failed_events.to_owned(), "SendMessage"),
            (arn("sqs", "orders"), ""),
        ];
        let topics = [(arn("sns", "ssm-pin"), "Publish"), (arn("sns", "orders"), "")];
        let parameters = [
            (arn("ssm", "parameter/kept-by-ssm-pin/1-2/key"), "GetParameters PutParameter"),
            (arn("ssm", "parameter/kept-by-ssm-pin-not/key"), "GetParameters"),
            (arn("ssm", "parameter/key"), "GetParameters"),
        ];
        let check = |service: &str, verbs: &str, resources: &[(String, &str)]| {
            for (resource, expected) in resources {
                let allows = |verb: &&str| {
                    account.sim.allows(FUNCTION_KEY, &format!("{service}:{verb}"), resource)
                };
                let allowed = Vec::from_iter(verbs.split(' ').filter(allows));
                assert_eq!(allowed.join(" "), *expected, "{resource}");
            }
        };
        check("s3", "DeleteObject GetObject GetObjectVersion PutObject", &objects);
        check("s3", "GetBucketPolicy ListBucket PutBucketPolicy", &buckets);
        let verbs = "DeleteMessage GetQueueAttributes PurgeQueue ReceiveMessage SendMessage";
        check("sqs", verbs, &queues);
        check("sns", "GetTopicAttributes Publish Subscribe", &topics);
        check("ssm", "DeleteParameter GetParameterHistory GetParameters PutParameter", &parameters);
        check("dynamodb", "BatchGetItem GetItem Scan", &[(arn("dynamodb", "table/orders"), "")]);
        check("logs", "GetLogEvents PutLogEvents", &[(arn("logs", "log-group:app:*"), "")]);
        let verbs = "GetFunction TagResource UpdateFunctionConfiguration";
        check("lambda", verbs, &[(arn("lambda", "function:app"), "")]);
        check("iam", "GetRole PassRole", &[(ROLE.to_owned(), "")]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn it_cannot_overwrite_decrypt_or_leave_its_account_and_region() {
    let (copy, cdk) = (arn("ssm", "parameter/kept-by-ssm-pin/1-2/key"), arn("s3", &cdk_bucket()));
    let (stack, key) = (arn("cloudformation", "stack/app/1"), arn("kms", "key/1"));
    let region = Config::default().region;
    let rows = [
        ("ssm:PutParameter", &copy, "ssm:Overwrite", "false", "true"),
        ("s3:ListBucket", &cdk, "s3:ResourceAccount", "111122223333", "444455556666"),
        ("ssm:GetParameters", &copy, "aws:RequestedRegion", &region, "ap-south-2"),
        ("cloudformation:GetTemplate", &stack, "aws:RequestedRegion", &region, "ap-south-2"),
        ("kms:Decrypt", &key, "kms:ViaService", "lambda.amazonaws.com", "ssm.amazonaws.com"),
    ];
    each(rows, async |(action, resource, condition, allowed, denied)| {
        let account = installed(&[EVERYTHING]);
        assert!(account.sim.allows_with(FUNCTION_KEY, action, resource, &[(condition, allowed)]));
        assert!(!account.sim.allows_with(FUNCTION_KEY, action, resource, &[(condition, denied)]));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn cloudformation_cannot_overwrite_a_copy_for_it_either() {
    let copy = arn("ssm", "parameter/kept-by-ssm-pin/1-2/key");
    let keys = [("aws:ViaAWSService", "true"), ("ssm:Overwrite", "true")];
    assert!(!Account::new().sim.allows_with(FUNCTION_KEY, "ssm:PutParameter", &copy, &keys));
}

#[tokio::test(start_paused = true)]
async fn each_mode_has_only_the_rights_that_it_uses() {
    let own = [
        ("cloudformation:GetResource", "*".to_owned()),
        ("ssm:PutParameter", arn("ssm", "parameter/kept-by-ssm-pin/fingerprint-key")),
        ("ssm:PutParameter", arn("ssm", "parameter/kept-by-ssm-pin/1-2/key")),
        ("cloudformation:UpdateStack", arn("cloudformation", "stack/app/1")),
    ];
    let through_aws = [
        ("dynamodb:DescribeTable", arn("dynamodb", "table/orders")),
        ("lambda:UpdateFunctionConfiguration", arn("lambda", "function:app")),
        ("lambda:UpdateFunctionCode", arn("lambda", "function:app")),
    ];
    let rows: [(Parameters, _, _); 5] = [
        (&[], [true, true, true, true], [true, true, false]),
        // An update under way must be able to finish.
        (&[PAUSED], [true, true, false, false], [true, true, false]),
        (&[REPORT], [true, true, false, false], [true, false, false]),
        (&[EVERYTHING], [true, true, true, true], [true, true, true]),
        (&[REPORT, EVERYTHING], [true, true, false, false], [true, true, true]),
    ];
    each(rows, async |(parameters, expected_own, expected_through_aws)| {
        let account = installed(parameters);
        let allows = |(action, on): &(&str, String)| account.sim.allows(FUNCTION_KEY, action, on);
        assert_eq!(own.each_ref().map(allows), expected_own);
        let allows = |(action, on): &(&str, String)| {
            account.sim.allows_via_service(FUNCTION_KEY, action, on)
        };
        assert_eq!(through_aws.each_ref().map(allows), expected_through_aws);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_role_stops_an_update_that_the_functions_own_settings_would_not() {
    let globs = [("Stacks", "app-*,billing"), ("ExcludeStacks", "*-?od")];
    let rows: [(Parameters, _, _); 8] = [
        (&globs, "app-test", "repaired"),
        (&globs, "billing", "repaired"),
        (&globs, "billing2", "error"),
        (&globs, "app-mod", "error"),
        (&[("ExcludeStacks", "a,b")], "b", "error"),
        (&[("Stacks", "a"), EVERYTHING], "b", "error"),
        (&[REPORT], "app", "error"),
        (&[PAUSED], "app", "error"),
    ];
    each(rows, async |(parameters, stack, verdict)| {
        // Apart from the fixture, which would object to the refusals.
        let mut world = World::bare(Sim::new());
        installed(parameters).enforce_in(&world.sim);
        world.sim.put(KEY, NEW);
        world.sim.deploy(app(stack).role(ROLE)).unwrap();
        world.sim.recreate(KEY, NEW);
        let report = world.invoke(json!({"action": "repair"})).await.unwrap();
        assert_eq!(report.stacks[0].outcome.to_string(), verdict);
        let refused = Vec::from_iter(world.sim.refusals().into_iter().map(|r| r.action));
        let expected = (verdict == "error").then_some("cloudformation:UpdateStack");
        assert_eq!(refused, expected.as_slice());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_policies_fit_iams_limit_with_forty_globs() {
    let globs = Vec::from_iter((0..20).map(|n| format!("production-team-{n}-*"))).join(",");
    // As long as the names that CloudFormation makes up for a StackSet's stack.
    let (name, queue) = ("n".repeat(63), arn("sqs", &"q".repeat(80)));
    let given = [
        ("Stacks", globs.as_str()),
        ("ExcludeStacks", &globs),
        ("AWS::StackName", &name),
        ("Bucket", &name),
        ("Queue.Arn", &queue),
        ("FailedEvents.Arn", &queue),
        ("Topic", &name),
    ];
    let role = Sim::new().evaluate_resource(&file("template.yaml"), "Role", &given).unwrap();
    let policies = role["Policies"].as_array().unwrap().iter();
    let size: usize = policies.map(|policy| policy["PolicyDocument"].to_string().len()).sum();
    assert!(size <= 10_240, "{size}");
}

#[tokio::test(start_paused = true)]
async fn an_administrator_can_write_only_what_the_command_does() {
    let account = Account::new();
    for (prefix, may_write) in
        [("v1", false), ("staged", false), ("uploads", true), ("backups", true)]
    {
        let allows = |action| account.sim.allows("ADMIN", action, &object(&format!("{prefix}/x")));
        assert!(allows("s3:GetObject"), "{prefix}");
        assert_eq!(allows("s3:PutObject"), may_write, "{prefix}");
        assert_eq!(allows("s3:DeleteObject"), may_write, "{prefix}");
    }
}

#[test]
fn uninstalling_leaves_the_bucket_without_the_policy_that_stops_it_being_emptied() {
    let resources = &read_template(&file("template.yaml")).unwrap()["Resources"];
    assert_eq!(resources["Bucket"]["DeletionPolicy"], "Retain");
    assert_eq!(resources["BucketPolicy"].get("DeletionPolicy"), None);
}
