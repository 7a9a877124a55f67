"""Real processes, really killed."""

import asyncio
import gc
import json
import resource
import signal
import sqlite3
import subprocess
import threading
from collections import Counter

import pytest

from mmbench.runs.engine.messages import Note
from mmbench.runs.engine.writer import Writer
from tests.mock_run import cli, command, invoke

FLAGS = ["--temperament", "all", "--concurrency", "4"]
CALLS = 16 * 7


def interruptible_run(clinic):
    return subprocess.Popen(
        command(*clinic.flags(), *FLAGS),
        stderr=subprocess.PIPE,
        text=True,
        # A test runner in the background passes an ignored SIGINT on to its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def held_after(clinic, calls):
    """Make the server hold every request after the first `calls`, until released."""
    reached, release = threading.Event(), threading.Event()

    def handle(body):
        if len(clinic.server.requests) > calls:
            reached.set()
            release.wait(60)
        return clinic.handle(body)

    clinic.server.handler = handle
    return reached, release


def assert_resumes_as_if_undisturbed(clinic, most_repeated):
    assert invoke(*clinic.flags(), *FLAGS).returncode == 0
    paid = Counter(json.dumps(request.body) for request in clinic.server.requests)
    assert len(paid) == CALLS
    assert paid.total() - CALLS <= most_repeated
    assert sum(role["calls"] for role in clinic.arm()["tokens"].values()) == CALLS
    clinic.run(out=clinic.folder / "undisturbed", temperament="all")
    assert clinic.rows() == clinic.rows(clinic.folder / "undisturbed")


@pytest.mark.parametrize(
    ("kill", "after"),
    [
        (signal.SIGKILL, 0),
        (signal.SIGKILL, 45),
        (signal.SIGKILL, 108),
        (signal.SIGTERM, 30),
        (signal.SIGINT, 30),
    ],
)
def test_a_killed_run_pays_again_only_for_calls_in_flight(clinic, kill, after):
    reached, release = held_after(clinic, after)
    with interruptible_run(clinic) as process:
        assert reached.wait(60)
        process.send_signal(kill)
        if kill != signal.SIGKILL:  # the second one does not wait for the calls that are held
            next(line for line in process.stderr if line.startswith("Stopping"))
            process.send_signal(kill)
        message = process.communicate(timeout=30)[1]
    release.set()
    if kill != signal.SIGKILL:
        assert process.returncode == 1
        assert "the same command resumes" in message and "Traceback" not in message
    assert_resumes_as_if_undisturbed(clinic, most_repeated=4)


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGINT])
def test_calls_in_flight_land_after_the_first_signal(clinic, kill):
    reached, release = held_after(clinic, 30)
    with interruptible_run(clinic) as process:
        assert reached.wait(60)
        process.send_signal(kill)
        next(line for line in process.stderr if line.startswith("Stopp"))
        release.set()
        process.communicate(timeout=30)
    assert process.returncode == 1 and len(clinic.server.requests) <= 34
    assert_resumes_as_if_undisturbed(clinic, most_repeated=0)


def test_a_commit_that_fails_after_its_waiters_left_prints_nothing(tmp_path, caplog):
    async def cancelled_write(writer, failing):
        write = asyncio.create_task(writer.save(None, Note("late")))
        await asyncio.sleep(0)
        write.cancel()
        await asyncio.sleep(0.01)
        failing.set()
        await writer.using(lambda db: None)
        await asyncio.sleep(0.01)

    failing = threading.Event()
    db = sqlite3.connect(":memory:", check_same_thread=False)  # it has no table to write to
    writer = Writer(db)
    writer._thread.submit(failing.wait)
    asyncio.run(cancelled_write(writer, failing))
    with pytest.raises(sqlite3.OperationalError):
        writer.close()
    del writer
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_a_full_disk_stops_the_run_and_loses_nothing(clinic):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    stopped = cli(*clinic.flags(), *FLAGS, preexec_fn=small_disk)
    assert stopped.returncode == 1
    assert "disk full" in stopped.stderr and "Traceback" not in stopped.stderr
    assert 0 < len(clinic.server.requests) < CALLS
    assert_resumes_as_if_undisturbed(clinic, most_repeated=4)


def test_a_second_process_is_refused_while_a_report_can_be_read(clinic):
    reached, release = held_after(clinic, 60)
    with subprocess.Popen(command(*clinic.flags(), *FLAGS), stdout=subprocess.DEVNULL) as first:
        assert reached.wait(60)
        second = invoke(*clinic.flags(), *FLAGS)
        report = invoke("report", clinic.out, "--json")
        release.set()
    assert (first.returncode, second.returncode, report.returncode) == (0, 2, 0)
    assert "another process" in second.stderr
    assert 0 < json.loads(report.stdout)["arms"][0]["not_measured"] < 16
    assert len(clinic.server.requests) == CALLS
