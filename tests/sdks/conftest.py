"""One provider, one sidecar with default settings, and one Node process serve nearly all the tests."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest

from clients import Clients, running_clients
from servers import Upstream, running_sidecar, running_upstream

os.environ |= {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true", "NO_PROXY": "127.0.0.1"}


@pytest.fixture(scope="session")
def binary() -> str:
    return os.environ.get("JSONHEAL_BINARY", str(Path(__file__).parents[2] / "target/debug/jsonheal"))


@pytest.fixture(scope="session")
def upstream() -> Iterator[Upstream]:
    with running_upstream() as upstream:
        yield upstream


@pytest.fixture(scope="session")
def sidecar(binary: str, upstream: Upstream) -> Iterator[str]:
    with running_sidecar(binary, f"[[upstream]]\nurl = '{upstream.url}'") as url:
        yield url


@pytest.fixture(scope="session")
def clients() -> Iterator[Clients]:
    with running_clients() as clients:
        yield clients


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Counts what the sidecar did for the frameworks."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    pairs = Counter(outcome for report in reports for name, outcome in report.user_properties if name == "pair")
    if pairs:
        outcomes = ["rescued", "broken", "work both ways", "fail both ways"]
        counts = ", ".join(f"{pairs[outcome]} {outcome}" for outcome in outcomes)
        terminalreporter.line(f"Of {pairs.total()} pairs of a mode and a fault: {counts}")
