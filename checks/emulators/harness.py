"""Starts servers on loopback, and keeps them and their clients away from any real account."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import boto3
from botocore.config import Config

ROOT = Path(__file__).resolve().parents[2]
DEBUG = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
HOST = "127.0.0.1"
REGION = "us-east-1"
FAR_REGION = "eu-west-1"
KEY = "/app2/sendgrid/api-key"
FINGERPRINT_KEY = "/kept-by-ssm-pin/fingerprint-key"
# Only ends a hang. Nothing passes or fails by its speed.
PATIENCE = 300

Json = dict[str, Any]
T = TypeVar("T")


def environment(home: Path, endpoint: str) -> dict[str, str]:
    """A child's whole environment. It inherits no profile, credential or proxy."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home),
        "LANG": "C.UTF-8",
        "AWS_ACCESS_KEY_ID": "offline",
        "AWS_SECRET_ACCESS_KEY": "offline",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": endpoint,
        "SAM_CLI_TELEMETRY": "0",
    }


def client(service: str, endpoint: str, region: str = REGION) -> Any:
    session = boto3.Session("offline", "offline", region_name=region)
    return session.client(service, endpoint_url=endpoint, config=Config(proxies={}, read_timeout=PATIENCE))


def event(name: str) -> Json:
    return dict(json.loads((ROOT / "events" / f"{name}.json").read_text(encoding="utf-8")))


def objects(s3: Any, bucket: str, prefix: str = "") -> dict[str, bytes]:
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
    return {key: s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}


def take(sqs: Any, queue: str) -> list[Json]:
    reply = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, MessageSystemAttributeNames=["All"])
    messages = list(reply.get("Messages", []))
    for message in messages:
        sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
    return messages


class Inbox:
    """A queue that is subscribed to a topic."""

    def __init__(self, endpoint: str, topic: str) -> None:
        region = topic.split(":")[3]
        self.sqs = client("sqs", endpoint, region)
        self.queue = self.sqs.create_queue(QueueName="inbox")["QueueUrl"]
        attributes = self.sqs.get_queue_attributes(QueueUrl=self.queue, AttributeNames=["QueueArn"])["Attributes"]
        client("sns", endpoint, region).subscribe(TopicArn=topic, Protocol="sqs", Endpoint=attributes["QueueArn"])

    def read(self) -> list[Json]:
        """What was published since the last call."""
        return [json.loads(message["Body"]) for message in take(self.sqs, self.queue)]


def eventually(what: str, happened: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := happened()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.1)
    return result


def free_ports(count: int) -> list[int]:
    """Each is held until all are chosen, so that they differ."""
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def server(command: Sequence[str | Path], port: int, env: Mapping[str, str], log: Path) -> Iterator[None]:
    """Runs a command that listens on `port`, and afterwards ends it and its children."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, env=env, cwd=log.parent, stdout=output, stderr=output, start_new_session=True
        )

    def listening() -> bool:
        assert process.poll() is None, f"{command[0]} stopped:\n{log.read_text()}"
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    try:
        eventually(f"{command[0]} listens", listening)
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        # pytest shows this only after a failure.
        print(f"--- {log.name}\n{log.read_text(errors='replace')[-20_000:]}")
