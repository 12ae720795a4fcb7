"""Fixtures for tests of the whole system. The instruments they use are in tools/lab/probe."""

from contextlib import ExitStack, contextmanager

import pytest

from lab import process
from lab.probe.events import renew_personas
from lab.probe.handle import running
from lab.probe.services import Services

# Only a test of churn wants members thrown out because a loaded machine was slow to run them.
PATIENT = {"relay.timeout": "20s"}
LOG_TAIL = 30

live_labs = []

process.interrupt_like_ctrl_c()  # so that a run that is cut short still removes its labs


@contextmanager
def lab_with_services(settings=None, **options):
    with running(PATIENT | (settings or {}), **options) as lab, Services(lab) as lab.wan:
        live_labs.append(lab)
        try:
            yield lab
        finally:
            live_labs.remove(lab)


@pytest.fixture
def make_lab():
    """Starts labs that last for one test, as make_lab({"channel.pipeline": 4}, guards=3).

    The servers on a lab's `wan` host are `lab.wan`.
    """
    with ExitStack() as labs:
        yield lambda *args, **options: labs.enter_context(lab_with_services(*args, **options))


@pytest.fixture(scope="module")
def lab(request):
    """A lab for a whole file, whose tests each leave it running and complete.

    The file's LAB, if it has one, holds arguments as for make_lab.
    """
    with lab_with_services(**getattr(request.module, "LAB", {})) as shared:
        yield shared


@pytest.fixture
def fresh_personas(lab):
    """Else those who left in earlier tests would still be missing from the anonymity sets."""
    renew_personas(lab)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Adds each daemon's status and last words to the report of a failure."""
    report = (yield).get_result()
    for lab in live_labs if report.failed else []:
        for name, daemon in lab.info["daemons"].items():
            lines = lab.command("logs", name, check=False).stdout.splitlines()[-LOG_TAIL:]
            if name not in ("dataplane", "idle"):
                lines.append(f"status: {lab.status(daemon['host'])}")
            report.sections.append((f"{name} in lab {lab.name}", "\n".join(lines)))
