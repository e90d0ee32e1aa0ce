"""An account in ministack, and the ways to deploy to it."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import HOST, PATIENCE, REGION, ROOT, Json, client, environment, eventually, free_ports, objects, server
from samtranslator.yaml_helper import yaml_parse

# ministack refuses an alarm that uses metric math.
LEFT_OUT = "DeadLettersAlarm"


class Account:
    def __init__(self, url: str, home: Path, tools: Path, region: str = REGION) -> None:
        self.url, self.home, self.tools = url, home, tools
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

    def install(self, code: Path, *overrides: str) -> None:
        template = yaml_parse((ROOT / "template.yaml").read_text(encoding="utf-8"))
        del template["Resources"][LEFT_OUT]
        template["Resources"]["Function"]["Properties"]["CodeUri"] = str(code)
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


@contextmanager
def empty_account(home: Path, tools: Path) -> Iterator[Account]:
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
        "DOCKER_HOST": f"unix://{home}/absent",
    }
    command = [Path(sys.executable).with_name("ministack")]
    with server(command, port, environment(home, url) | settings, home / "ministack.log"):
        yield Account(url, home, tools)
