"""Deploys the application and the examples with the real SAM CLI, to a CloudFormation that we did not write."""

import json
import zipfile
from pathlib import Path

import pytest
from account import LEFT_OUT, Account
from botocore.exceptions import ClientError
from harness import FAR_REGION, KEY, REGION, ROOT, Inbox, Json, client, event, eventually, objects

ACCOUNT = "000000000000"


@pytest.fixture(scope="module")
def code(bootstrap: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("code") / "bootstrap.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(bootstrap, "bootstrap")
    return path


def with_pin(**properties: object) -> Json:
    token = {"ServiceToken": {"Fn::ImportValue": "ssm-pin-ServiceToken"}, "ServiceTimeout": 120}
    return {"Resources": {"Pin": {"Type": "Custom::SsmPin", "Properties": token | properties}}}


def test_the_application_is_installed_paused_and_deleted(account: Account, code: Path) -> None:
    account.install(code)
    stack, bucket = account.stack("ssm-pin")["StackId"], account.outputs("ssm-pin")["Bucket"]
    # Only the worker writes this, so the custom resource queued a scan and the queue delivered it.
    account.await_object("v1/scanned")

    iam = client("iam", account.url)
    [role] = iam.list_roles()["Roles"]
    attached = iam.list_attached_role_policies(RoleName=role["RoleName"])["AttachedPolicies"]
    assert [policy["PolicyArn"] for policy in attached] == ["arn:aws:iam::aws:policy/ReadOnlyAccess"]
    assert "OnlyTheFunctionWrites" in account.s3.get_bucket_policy(Bucket=bucket)["Policy"]

    account.install(code, "Paused=true")
    rules = client("events", account.url).list_rules()["Rules"]
    assert [rule["State"] for rule in rules] == ["DISABLED"] * 3

    account.run("sam", "delete", "--no-prompts")
    assert account.settled(stack) == "DELETE_COMPLETE"
    events = account.pin_events(stack)
    assert [found["ResourceStatus"] for found in events] == ["CREATE_COMPLETE", "UPDATE_COMPLETE", "DELETE_COMPLETE"]
    [physical_id] = {found["PhysicalResourceId"] for found in events}
    assert physical_id.startswith("ssm-pin-")
    assert objects(account.s3, bucket, "v1/scanned")

    with pytest.raises(ClientError, match="NoSuchBucketPolicy"):
        account.s3.get_bucket_policy(Bucket=bucket)
    for key in objects(account.s3, bucket):
        account.s3.delete_object(Bucket=bucket, Key=key)
    account.s3.delete_bucket(Bucket=bucket)


def test_the_examples_deploy_with_their_own_commands(account: Account, code: Path) -> None:
    account.install(code)
    account.deploy_example("publisher")
    account.deploy_example("consumer")
    assert account.invoke(account.outputs("app2")["FunctionName"], {}) == {"key_length": len("first")}

    first = account.stack("publisher")["StackId"]
    account.cloudformation.delete_stack(StackName=first)
    assert account.settled(first) == "DELETE_COMPLETE"
    assert [found["ResourceStatus"] for found in account.pin_events(first)] == ["CREATE_COMPLETE", "DELETE_COMPLETE"]
    account.deploy_example("publisher", ("first", "second"))
    # ministack pins nothing, so there is nothing to repair.
    assert account.outputs("publisher") == {"Repaired": "0", "Held": "0"}

    account.ssm.delete_parameter(Name=KEY)
    [entry] = account.invoke("ssm-pin", {"action": "plan", "stacks": ["publisher"]})["stacks"]
    assert [note["code"] for note in entry["notes"]] == ["owned-missing"]


def test_the_follower_example_deploys_with_its_own_command(account: Account, code: Path) -> None:
    account.install(code, "Follow=/app2/*,/flags/?", "Keep=false")
    account.ssm.put_parameter(Name=KEY, Value="first", Type="String")
    account.deploy_example("follower")
    assert account.invoke(account.outputs("follower")["FunctionName"], {}) == {"key_length": len("first")}


def test_a_refused_property_rolls_the_stack_back_and_says_why(account: Account, code: Path) -> None:
    account.install(code)
    assert account.deploy("typo", with_pin(Parameter=[KEY])) == "ROLLBACK_COMPLETE"
    assert "unknown field `Parameter`" in account.pin_events("typo")[0]["ResourceStatusReason"]

    assert account.deploy("early", with_pin(Mode="off")) == "CREATE_COMPLETE"
    assert account.deploy("early", with_pin(Parameters=[KEY])) == "UPDATE_ROLLBACK_COMPLETE"
    assert f"not found: {KEY}" in account.pin_events("early")[1]["ResourceStatusReason"]


@pytest.mark.parametrize("padding", [0, 60_000], ids=["in the request", "staged in S3"])
def test_the_custom_resource_moves_a_dependents_pin(account: Account, code: Path, padding: int) -> None:
    # ministack cannot resolve a pin, so this one is written by hand, where a false condition hides it.
    def dependent(pin: str) -> Json:
        hidden = {"DisplayName": f"{{{{resolve:ssm:{KEY}:{pin}}}}}"}
        return {
            "Metadata": {"Padding": "x" * padding},
            "Conditions": {"Never": {"Fn::Equals": ["a", "b"]}},
            "Resources": {
                "Queue": {"Type": "AWS::SQS::Queue"},
                "Topic": {"Type": "AWS::SNS::Topic", "Condition": "Never", "Properties": hidden},
            },
        }

    assert account.deploy("dependent", dependent("1:1638185826080")) == "CREATE_COMPLETE"
    account.install(code)
    account.await_object("v1/scanned")
    account.deploy_example("publisher")

    assert account.outputs("publisher") == {"Repaired": "1", "Held": "0"}
    # ministack's times are in microseconds, and a pin's in milliseconds. A tie may go either way.
    written = account.ssm.get_parameter(Name=KEY)["Parameter"]["LastModifiedDate"].timestamp() * 1000
    stored = account.cloudformation.get_template(StackName="dependent")["TemplateBody"]
    assert stored in [dependent(f"1:{nearest}") for nearest in (round(written - 0.001), round(written + 0.001))]


def test_the_deployed_rules_let_through_only_the_events_that_matter(account: Account, code: Path) -> None:
    account.install(code)
    bridge = client("events", account.url)
    patterns = [rule["EventPattern"] for rule in bridge.list_rules()["Rules"] if rule.get("EventPattern")]

    def matches(name: str, detail: Json) -> int:
        sample = event(name)
        text = json.dumps(sample | {"detail": sample["detail"] | detail})
        return sum(bridge.test_event_pattern(EventPattern=pattern, Event=text)["Result"] for pattern in patterns)

    assert matches("parameter-created", {}) == matches("stack-status", {}) == 1
    assert matches("parameter-created", {"operation": "LabelParameterVersion"}) == 0
    assert matches("stack-status", {"status-details": {"status": "UPDATE_IN_PROGRESS"}}) == 0


def test_the_stackset_template_deploys_beside_its_hub(account: Account, code: Path) -> None:
    topic = account.deploy_hub()
    account.s3.put_object(Bucket=f"ssm-pin-code-{ACCOUNT}-{REGION}", Key="code.zip", Body=code.read_bytes())

    template = json.loads(account.run("python", ROOT / "deploy/stackset_template.py"))
    del template["Resources"][LEFT_OUT]
    member = {"HubAccountId": ACCOUNT, "CodeKey": "code.zip", "Mode": "report", "QuietSeconds": "0"}
    assert account.deploy("member", template, **member) == "CREATE_COMPLETE"

    account.await_object("v1/scanned", "member")
    assert account.outputs("member")["NoticeTopic"] == topic


def test_another_regions_hub_relays_to_the_central_topic(account: Account) -> None:
    inbox = Inbox(account.url, account.deploy_hub())
    far = Account(account.url, account.home, account.tools, FAR_REGION).deploy_hub()

    client("sns", account.url, FAR_REGION).publish(TopicArn=far, Subject="app2 is held", Message="Why")
    [notice] = eventually("the notice is relayed", inbox.read)
    assert (notice["Subject"], notice["Message"]) == ("app2 is held", "Why")
