"""Installs from a release into ministack, by running the commands in docs/install.md with no Rust on the PATH."""

import json
import platform
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from account import LEFT_OUT, Account
from harness import DEBUG, PATIENCE, ROOT, environment

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]["version"]
TARGET = f"{platform.machine()}-unknown-linux-gnu"
ARCHITECTURE = platform.machine().replace("aarch64", "arm64")
FUNCTION = f"ssm-pin-function-{VERSION}-{ARCHITECTURE}"
GUIDE = (ROOT / "docs/install.md").read_text(encoding="utf-8")


class Installer:
    """Someone who has downloaded the release, and has only the programs that the guide names."""

    def __init__(self, account: Account, release: Path) -> None:
        self.downloads = Path(shutil.copytree(release, account.home / "downloads"))
        programs = account.home / "programs"
        programs.mkdir()
        for name in ("bash", "gzip", "install", "mkdir", "sha256sum", "tar"):
            (programs / name).symlink_to(str(shutil.which(name)))
        for name in ("aws", "sam"):
            (programs / name).symlink_to(account.tools / name)
        self.env = environment(account.home, account.url) | {
            "PATH": f"{programs}:{account.home}/.local/bin",
            "SAM_CLI_POLL_DELAY": "0.2",
            "version": VERSION,
            "target": TARGET,
            "architecture": ARCHITECTURE,
            "bucket": "uploads",
        }

    def run(self, script: str, folder: str = ".") -> str:
        command = ["bash", "-ec", script]
        # SAM asks before it deploys.
        return subprocess.check_output(
            command, cwd=self.downloads / folder, env=self.env, input="y\n", text=True, timeout=PATIENCE
        )

    def follow(self, heading: str, folder: str = ".") -> None:
        """Runs the first commands under one of the guide's headings."""
        section = GUIDE.split(f"# {heading}\n")[1]
        self.run(section.split("```sh\n")[1].split("```")[0], folder)


@pytest.fixture(scope="module")
def release(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Path:
    if given := pytestconfig.getoption("release"):
        return Path(given).resolve(strict=True)
    binaries, out = tmp_path_factory.mktemp("binaries"), tmp_path_factory.mktemp("release")
    for name in ("ssm-pin", "ssm-pin-lambda"):
        subprocess.run(["strip", "-o", binaries / name, DEBUG / name], check=True)
    subprocess.run([ROOT / "scripts/release", "--binaries", binaries, "--out", out], check=True)
    return out


@pytest.mark.parametrize("cli", ["SAM CLI", "AWS CLI"])
def test_the_guide_installs_the_command_and_the_function(account: Account, release: Path, cli: str) -> None:
    installer = Installer(account, release)
    installer.follow("The command")
    assert installer.run("ssm-pin --version") == f"ssm-pin {VERSION}\n"

    installer.follow("The function")
    template = installer.downloads / FUNCTION / "template.yaml"
    text, cuts = re.subn(rf"^  {LEFT_OUT}:\n(    .*\n)+", "", template.read_text(), flags=re.MULTILINE)
    assert cuts == 1
    template.write_text(text)
    account.s3.create_bucket(Bucket="uploads")
    installer.follow(f"With the {cli}", FUNCTION)

    assert account.settled("ssm-pin") == "CREATE_COMPLETE"
    assert account.outputs("ssm-pin")["Version"] == VERSION
    # Only the function answers the stack's own Custom::SsmPin.
    assert [event["ResourceStatus"] for event in account.pin_events("ssm-pin")] == ["CREATE_COMPLETE"]
    report = json.loads(installer.run("ssm-pin plan --json"))
    assert report["format_version"] == account.invoke("ssm-pin", {"action": "plan"})["format_version"]


def test_the_guide_unpacks_nothing_whose_checksum_is_wrong(account: Account, release: Path) -> None:
    installer = Installer(account, release)
    for checksum in installer.downloads.glob("*.sha256"):
        checksum.write_text("0" * 64 + checksum.read_text()[64:])

    for heading in ("The command", "The function"):
        with pytest.raises(subprocess.CalledProcessError):
            installer.follow(heading)
    assert not any(path.is_dir() for path in installer.downloads.iterdir())


def test_the_guide_names_this_version() -> None:
    assert set(re.findall(r"\b\d+\.\d+\.\d+\b", GUIDE)) == {VERSION}


@pytest.mark.parametrize("tag", ["v0.0.0", VERSION, f"v{VERSION}-rc1", ""])
def test_a_tag_that_is_not_the_version_is_refused(tag: str, tmp_path: Path) -> None:
    command = [str(ROOT / "scripts/release"), f"--tag={tag}", f"--binaries={tmp_path}", f"--out={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert f"needs the tag 'v{VERSION}'" in done.stderr
