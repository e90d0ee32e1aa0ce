"""Deploys the application and the examples with the real SAM CLI, to a CloudFormation that we did not write."""

import json
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from botocore.exceptions import ClientError
from harness import (
    FAR_REGION,
    HOST,
    KEY,
    PATIENCE,
    REGION,
    ROOT,
    Inbox,
    Json,
    client,
    environment,
    event,
    eventually,
    free_ports,
    objects,
    server,
)
from samtranslator.yaml_helper import yaml_parse

# ministack refuses an alarm that uses metric math.
LEFT_OUT = "DeadLettersAlarm"
ACCOUNT = "000000000000"


class Account:
    def __init__(self, url: str, home: Path, tools: Path, code: Path, region: str = REGION) -> None:
        self.url, self.home, self.tools, self.code = url, home, tools, code
        self.cloudformation = client("cloudformation", url, region)
        self.s3 = client("s3", url)
        self.ssm = client("ssm", url)

    def run(self, tool: str, *arguments: str | Path, folder: Path | None = None) -> str:
        env = environment(self.home, self.url) | {"SAM_CLI_POLL_DELAY": "0.2"}
        command = [self.tools / tool, *arguments]
        done = subprocess.run(
            command, cwd=folder or self.home, env=env, text=True, capture_output=True, timeout=PATIENCE, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, *overrides: str) -> None:
        template = yaml_parse((ROOT / "template.yaml").read_text(encoding="utf-8"))
        del template["Resources"][LEFT_OUT]
        template["Resources"]["Function"]["Properties"]["CodeUri"] = str(self.code)
        (self.home / "template.yaml").write_text(json.dumps(template))
        shutil.copy(ROOT / "samconfig.toml", self.home)
        self.run("sam", "deploy", "--no-confirm-changeset", "--parameter-overrides", "QuietSeconds=0", *overrides)

    def deploy_example(self, name: str, *changes: tuple[str, str]) -> None:
        """Runs the command that the example's opening comment gives."""
        folder = ROOT / "examples" / name
        lines = (folder / "template.yaml").read_text(encoding="utf-8").splitlines()
        [command] = [line.lstrip("# ") for line in lines if line.startswith("#   sam deploy")]
        for old, new in changes:
            command = command.replace(old, new)
        self.run(*command.split(), folder=folder)

    def deploy(self, stack: str, template: Json, **parameters: str) -> str:
        """Creates or updates a stack, and returns the status that it ends in."""
        exists = any(found["StackName"] == stack for found in self.cloudformation.describe_stacks()["Stacks"])
        start = self.cloudformation.update_stack if exists else self.cloudformation.create_stack
        given = [{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()]
        self.s3.create_bucket(Bucket="templates")
        self.s3.put_object(Bucket="templates", Key=stack, Body=json.dumps(template))
        url = f"{self.url}/templates/{stack}"
        start(StackName=stack, TemplateURL=url, Parameters=given, Capabilities=["CAPABILITY_IAM"])
        return self.settled(stack)

    def deploy_hub(self) -> str:
        """Returns its topic."""
        hub = yaml_parse((ROOT / "deploy/hub.yaml").read_text(encoding="utf-8"))
        settings = {"OrganizationId": "o-exampleorgid", "HomeRegion": REGION, "Email": "ops@example.com"}
        assert self.deploy("hub", hub, **settings) == "CREATE_COMPLETE"
        return self.outputs("hub")["Topic"]

    def stack(self, name: str) -> Any:
        return self.cloudformation.describe_stacks(StackName=name)["Stacks"][0]

    def settled(self, stack: str) -> str:
        eventually(f"{stack} settles", lambda: not self.stack(stack)["StackStatus"].endswith("_IN_PROGRESS"))
        return str(self.stack(stack)["StackStatus"])

    def outputs(self, stack: str) -> dict[str, str]:
        return {output["OutputKey"]: output["OutputValue"] for output in self.stack(stack)["Outputs"]}

    def pin_events(self, stack: str) -> list[Json]:
        """How each operation on the resource named Pin ended, oldest first."""
        pages = self.cloudformation.get_paginator("describe_stack_events").paginate(StackName=stack)
        events = [found for found in pages.search("StackEvents") if found["LogicalResourceId"] == "Pin"]
        return [found for found in reversed(events) if not found["ResourceStatus"].endswith("_IN_PROGRESS")]

    def invoke(self, function: str, payload: Json) -> Any:
        reply = client("lambda", self.url).invoke(FunctionName=function, Payload=json.dumps(payload))
        result = json.load(reply["Payload"])
        assert "FunctionError" not in reply, result
        return result

    def await_object(self, prefix: str, stack: str = "ssm-pin") -> None:
        bucket = self.outputs(stack)["Bucket"]
        eventually(f"the bucket has {prefix}", lambda: objects(self.s3, bucket, prefix))


@pytest.fixture(scope="module")
def code(bootstrap: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("code") / "bootstrap.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(bootstrap, "bootstrap")
    return path


@pytest.fixture
def account(tmp_path: Path, tools: Path, code: Path) -> Iterator[Account]:
    [port] = free_ports(1)
    url = f"http://{HOST}:{port}"
    settings = {
        "BIND_HOST": HOST,
        "MINISTACK_HOST": HOST,
        "GATEWAY_PORT": str(port),
        # These would listen on every interface.
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        # Given a Docker daemon, it removes containers that it takes to be its own.
        "DOCKER_HOST": f"unix://{tmp_path}/absent",
    }
    command = [Path(sys.executable).with_name("ministack")]
    with server(command, port, environment(tmp_path, url) | settings, tmp_path / "ministack.log"):
        yield Account(url, tmp_path, tools, code)


def with_pin(**properties: object) -> Json:
    token = {"ServiceToken": {"Fn::ImportValue": "ssm-pin-ServiceToken"}, "ServiceTimeout": 120}
    return {"Resources": {"Pin": {"Type": "Custom::SsmPin", "Properties": token | properties}}}


def test_the_application_is_installed_paused_and_deleted(account: Account) -> None:
    account.install()
    stack, bucket = account.stack("ssm-pin")["StackId"], account.outputs("ssm-pin")["Bucket"]
    # Only the worker writes this, so the custom resource queued a scan and the queue delivered it.
    account.await_object("v1/scanned")

    iam = client("iam", account.url)
    [role] = iam.list_roles()["Roles"]
    attached = iam.list_attached_role_policies(RoleName=role["RoleName"])["AttachedPolicies"]
    assert [policy["PolicyArn"] for policy in attached] == ["arn:aws:iam::aws:policy/ReadOnlyAccess"]
    assert "OnlyTheFunctionWrites" in account.s3.get_bucket_policy(Bucket=bucket)["Policy"]

    account.install("Paused=true")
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


def test_the_examples_deploy_with_their_own_commands(account: Account) -> None:
    account.install()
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


def test_the_follower_example_deploys_with_its_own_command(account: Account) -> None:
    account.install("Follow=/app2/*,/flags/?", "Keep=false")
    account.ssm.put_parameter(Name=KEY, Value="first", Type="String")
    account.deploy_example("follower")
    assert account.invoke(account.outputs("follower")["FunctionName"], {}) == {"key_length": len("first")}


def test_a_refused_property_rolls_the_stack_back_and_says_why(account: Account) -> None:
    account.install()
    assert account.deploy("typo", with_pin(Parameter=[KEY])) == "ROLLBACK_COMPLETE"
    assert "unknown field `Parameter`" in account.pin_events("typo")[0]["ResourceStatusReason"]

    assert account.deploy("early", with_pin(Mode="off")) == "CREATE_COMPLETE"
    assert account.deploy("early", with_pin(Parameters=[KEY])) == "UPDATE_ROLLBACK_COMPLETE"
    assert f"not found: {KEY}" in account.pin_events("early")[1]["ResourceStatusReason"]


@pytest.mark.parametrize("padding", [0, 60_000], ids=["in the request", "staged in S3"])
def test_the_custom_resource_moves_a_dependents_pin(account: Account, padding: int) -> None:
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
    account.install()
    account.await_object("v1/scanned")
    account.deploy_example("publisher")

    assert account.outputs("publisher") == {"Repaired": "1", "Held": "0"}
    # ministack's times are in microseconds, and a pin's in milliseconds. A tie may go either way.
    written = account.ssm.get_parameter(Name=KEY)["Parameter"]["LastModifiedDate"].timestamp() * 1000
    stored = account.cloudformation.get_template(StackName="dependent")["TemplateBody"]
    assert stored in [dependent(f"1:{nearest}") for nearest in (round(written - 0.001), round(written + 0.001))]


def test_the_deployed_rules_let_through_only_the_events_that_matter(account: Account) -> None:
    account.install()
    bridge = client("events", account.url)
    patterns = [rule["EventPattern"] for rule in bridge.list_rules()["Rules"] if rule.get("EventPattern")]

    def matches(name: str, detail: Json) -> int:
        sample = event(name)
        text = json.dumps(sample | {"detail": sample["detail"] | detail})
        return sum(bridge.test_event_pattern(EventPattern=pattern, Event=text)["Result"] for pattern in patterns)

    assert matches("parameter-created", {}) == matches("stack-status", {}) == 1
    assert matches("parameter-created", {"operation": "LabelParameterVersion"}) == 0
    assert matches("stack-status", {"status-details": {"status": "UPDATE_IN_PROGRESS"}}) == 0


def test_the_stackset_template_deploys_beside_its_hub(account: Account) -> None:
    topic = account.deploy_hub()
    account.s3.put_object(Bucket=f"ssm-pin-code-{ACCOUNT}-{REGION}", Key="code.zip", Body=account.code.read_bytes())

    template = json.loads(account.run("python", ROOT / "deploy/stackset_template.py"))
    del template["Resources"][LEFT_OUT]
    member = {"HubAccountId": ACCOUNT, "CodeKey": "code.zip", "Mode": "report", "QuietSeconds": "0"}
    assert account.deploy("member", template, **member) == "CREATE_COMPLETE"

    account.await_object("v1/scanned", "member")
    assert account.outputs("member")["NoticeTopic"] == topic


def test_another_regions_hub_relays_to_the_central_topic(account: Account) -> None:
    inbox = Inbox(account.url, account.deploy_hub())
    far = Account(account.url, account.home, account.tools, account.code, FAR_REGION).deploy_hub()

    client("sns", account.url, FAR_REGION).publish(TopicArn=far, Subject="app2 is held", Message="Why")
    [notice] = eventually("the notice is relayed", inbox.read)
    assert (notice["Subject"], notice["Message"]) == ("app2 is held", "Why")
