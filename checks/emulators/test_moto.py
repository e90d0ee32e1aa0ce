"""Runs the function under AWS's runtime emulator, against an S3, SQS and SNS that we did not write.

CloudFormation, Cloud Control and Parameter Store are the simulator's. There, app2 can be repaired and orders is held.
"""

import json
import platform
import sys
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from harness import (
    DEBUG,
    FAR_REGION,
    FINGERPRINT_KEY,
    HOST,
    KEY,
    PATIENCE,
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
    take,
)

BUCKET = "catalog"
OLD_PIN, NEW_PIN = f"{KEY}:1:1638185826080", f"{KEY}:2:1660915285249"


class Installation:
    """What template.yaml declares, and the part of Lambda that feeds the queue to the function."""

    def __init__(self, moto: str, simulator: str, function: str) -> None:
        self.function = f"{function}/2015-03-31/functions/function/invocations"
        self.cloudformation, self.ssm = client("cloudformation", simulator), client("ssm", simulator)
        self.s3, self.sqs = client("s3", moto), client("sqs", moto)
        self.s3.create_bucket(Bucket=BUCKET)
        fifo = {"FifoQueue": "true", "VisibilityTimeout": "330"}
        self.queue = self.sqs.create_queue(QueueName="work.fifo", Attributes=fifo)["QueueUrl"]

        # In another region than the function, as a central topic may be.
        topic = client("sns", moto, FAR_REGION).create_topic(Name="notices")["TopicArn"]
        self.inbox = Inbox(moto, topic)

        self.variables = {
            "AWS_ENDPOINT_URL_CLOUDCONTROL": simulator,
            "AWS_ENDPOINT_URL_CLOUDFORMATION": simulator,
            "AWS_ENDPOINT_URL_SSM": simulator,
            "SSM_PIN_BUCKET": BUCKET,
            "SSM_PIN_QUEUE_URL": self.queue,
            "SSM_PIN_TOPIC_ARN": topic,
            "SSM_PIN_QUIET_SECONDS": "0",
            "SSM_PIN_API_SHARE": "10",
        }

    def invoke(self, payload: Json) -> Any:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.function, json.dumps(payload).encode(), PATIENCE) as reply:
            report = json.load(reply)
        assert "stacks" in report, report
        return report

    def deliver(self, messages: list[Json]) -> None:
        records = [{"eventSource": "aws:sqs", "messageId": m["MessageId"], "body": m["Body"]} for m in messages]
        self.invoke({"Records": records})

    def drain(self) -> None:
        """Works until the queue is empty. Waiting for an update to end stands in for the queue's delay."""

        def is_idle() -> bool:
            stacks = self.cloudformation.get_paginator("describe_stacks").paginate().search("Stacks")
            return not any(stack["StackStatus"].endswith("_IN_PROGRESS") for stack in stacks)

        for _ in range(50):
            eventually("no update is running", is_idle)
            messages = take(self.sqs, self.queue)
            if not messages:
                return
            self.deliver(messages)
        pytest.fail("the worker keeps queueing work")

    def sweep(self) -> None:
        self.invoke(event("sweep") | {"id": str(uuid.uuid4())})
        self.drain()

    def report_status(self, stack: str) -> None:
        """Sends the event that EventBridge would when the stack's last operation ended."""
        last = self.cloudformation.describe_stack_events(StackName=stack)["StackEvents"][0]
        detail = {
            "stack-id": last["StackId"],
            "status-details": {"status": last["ResourceStatus"]},
            "client-request-token": last["ClientRequestToken"],
        }
        self.invoke(event("stack-status") | {"detail": detail})
        self.drain()

    def template(self, stack: str, stage: str = "Processed") -> str:
        return str(self.cloudformation.get_template(StackName=stack, TemplateStage=stage)["TemplateBody"])

    def stack_id(self, stack: str) -> str:
        return str(self.cloudformation.describe_stacks(StackName=stack)["Stacks"][0]["StackId"])

    def objects(self, prefix: str = "") -> dict[str, bytes]:
        return objects(self.s3, BUCKET, prefix)

    def recreate(self, value: str) -> None:
        self.ssm.delete_parameter(Name=KEY)
        self.ssm.put_parameter(Name=KEY, Value=value, Type="String")


@pytest.fixture
def pin(tmp_path: Path, tools: Path, bootstrap: Path) -> Iterator[Installation]:
    moto, simulator, function, runtime_api = free_ports(4)
    architecture = {"aarch64": "arm64"}.get(platform.machine(), platform.machine())
    [emulator] = tools.parent.glob(f"lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-{architecture}")
    env = environment(tmp_path, f"http://{HOST}:{moto}")

    with ExitStack() as running:

        def start(port: int, program: Path, *arguments: str) -> None:
            running.enter_context(server([program, *arguments], port, env, tmp_path / f"{program.name}.log"))

        start(moto, Path(sys.executable).with_name("moto_server"), f"--host={HOST}", f"--port={moto}")
        start(simulator, DEBUG / "examples" / "demo", f"--serve={HOST}:{simulator}")
        installation = Installation(*(f"http://{HOST}:{port}" for port in (moto, simulator, function)))
        env |= installation.variables
        # Without an address, it listens on every interface.
        listen = f"--runtime-interface-emulator-address={HOST}:{function}"
        start(function, emulator, listen, f"--runtime-api-address={HOST}:{runtime_api}", str(bootstrap))
        yield installation


def test_an_event_delivered_twice_is_queued_once(pin: Installation) -> None:
    created = event("parameter-created")
    for payload in (created, created, created | {"id": str(uuid.uuid4())}):
        pin.invoke(payload)

    first, second = take(pin.sqs, pin.queue)
    assert first["Body"] == second["Body"]
    assert first["Attributes"]["MessageGroupId"] == second["Attributes"]["MessageGroupId"]
    assert OLD_PIN in pin.template("app2")


def test_a_queued_event_repairs_the_stack_after_backing_it_up(pin: Installation) -> None:
    before = {f"{stage.lower()}.template": pin.template("app2", stage) for stage in ("Original", "Processed")}
    pin.sqs.send_message(QueueUrl=pin.queue, MessageBody="junk", MessageGroupId="ssm-pin", MessageDeduplicationId="1")
    pin.invoke(event("parameter-created"))
    pin.drain()
    pin.report_status("app2")

    assert OLD_PIN in before["processed.template"]
    assert pin.template("app2") == before["processed.template"].replace(OLD_PIN, NEW_PIN)
    backups = pin.objects("backups/app2/")
    files = {key.rsplit("/")[-1]: body.decode() for key, body in backups.items()}
    assert json.loads(files.pop("entry.json"))["name"] == "app2"
    assert files == before
    [notice] = pin.inbox.read()
    assert notice["Subject"].startswith("ssm-pin: app2 was repaired")
    assert f"s3://{BUCKET}/{min(backups).rsplit('/', 1)[0]}/" in notice["Message"]

    # Every value in the simulated account starts with this.
    assert "secret-" not in repr((notice, pin.objects()))


def test_a_repair_proves_its_kind_with_conditional_writes(pin: Installation) -> None:
    pin.invoke({"action": "repair", "stacks": ["app2"]})
    [trials] = pin.objects("v1/trials/").values()
    assert json.loads(trials)["proven"]


def test_each_notice_is_sent_once_however_often_it_sweeps(pin: Installation) -> None:
    pin.invoke({"action": "repair"})
    repaired, held = sorted(pin.inbox.read(), key=lambda notice: notice["Subject"])
    assert repaired["Subject"].startswith("ssm-pin: app2 was repaired")
    assert held["Subject"].startswith("ssm-pin: orders is held")
    assert "ssm-pin repair orders" in held["Message"]

    pin.report_status("app2")
    pin.sweep()
    pin.sweep()
    assert pin.inbox.read() == []


def test_the_catalog_keeps_events_that_concern_nobody_off_the_queue(pin: Installation) -> None:
    pin.sweep()
    # An ARN in a key has characters that S3 escapes in requests and listings.
    users = {key.split("/", 3)[3] for key in pin.objects("v1/uses/")}
    assert users == {pin.stack_id("app2"), pin.stack_id("orders")}

    for name, queued in (("/nobody/reads/this", 0), (KEY, 1)):
        pin.invoke(event("parameter-created") | {"detail": {"operation": "Update", "name": name}})
        assert len(take(pin.sqs, pin.queue)) == queued, name


def test_a_sweep_rewrites_a_damaged_catalog(pin: Installation) -> None:
    pin.sweep()
    records, uses = pin.objects("v1/stacks/"), pin.objects("v1/uses/")
    corrupt, _ = records
    pin.s3.put_object(Bucket=BUCKET, Key=corrupt, Body=b"\xff not JSON")
    # Without v1/tidied the daily pass is due. It deletes each record whose uses are lost.
    for key in (*uses, "v1/tidied"):
        pin.s3.delete_object(Bucket=BUCKET, Key=key)

    pin.sweep()
    pin.sweep()
    assert (pin.objects("v1/stacks/"), pin.objects("v1/uses/")) == (records, uses)


def test_a_stored_fingerprint_tells_whether_the_value_changed(pin: Installation) -> None:
    pin.invoke({"action": "repair", "stacks": ["app2"]})
    pin.sweep()
    assert {body[:5] for body in pin.objects("v1/prints/").values()} == {b"hmac:"}
    key = pin.ssm.get_parameter(Name=FINGERPRINT_KEY)["Parameter"]["Value"]
    assert key not in repr(pin.objects())
    value = pin.ssm.get_parameter(Name=KEY)["Parameter"]["Value"]

    for new_value, verdict in ((value, "unchanged"), ("another", "changed")):
        pin.recreate(new_value)
        [entry] = pin.invoke({"action": "plan", "stacks": ["app2"]})["stacks"]
        assert [stale["value"] for stale in entry["pins"]] == [verdict]


def test_the_example_consumer_is_repaired_and_the_answer_put_to_a_presigned_url(pin: Installation) -> None:
    template = (ROOT / "examples/consumer/template.yaml").read_text(encoding="utf-8")
    capabilities = ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]
    pin.cloudformation.create_stack(StackName="consumer", TemplateBody=template, Capabilities=capabilities)
    pin.drain()
    pin.recreate("another")

    # CloudFormation's own keys have this shape.
    key = f"{pin.stack_id('orders')}|Pin|request"
    url = pin.s3.generate_presigned_url("put_object", {"Bucket": BUCKET, "Key": key})
    report = pin.invoke(event("custom-resource") | {"ResponseURL": url})

    assert {entry["name"]: entry["outcome"] for entry in report["stacks"]} == {
        "app2": "repaired",
        "consumer": "repaired",
    }
    answer = json.loads(pin.objects()[key])
    assert answer["Status"] == "SUCCESS"
    assert answer["Data"] == {"Repaired": "2", "Held": "0", "Failed": "0", "Pending": "0"}
