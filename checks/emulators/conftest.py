from collections.abc import Iterator
from pathlib import Path

import pytest
from account import Account, empty_account
from harness import DEBUG


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--bootstrap", type=Path, default=DEBUG / "ssm-pin-lambda", help="the function's binary")
    parser.addoption("--release", type=Path, help="what scripts/release made; default: it packs the debug build")
    parser.addoption("--tools", type=Path, help="what scripts/install-tools prints")


@pytest.fixture(scope="session")
def bootstrap(pytestconfig: pytest.Config) -> Path:
    return Path(pytestconfig.getoption("bootstrap")).resolve(strict=True)


@pytest.fixture(scope="session")
def tools(pytestconfig: pytest.Config) -> Path:
    return Path(pytestconfig.getoption("tools")).resolve(strict=True)


@pytest.fixture
def account(tmp_path: Path, tools: Path) -> Iterator[Account]:
    with empty_account(tmp_path, tools) as empty:
        yield empty
