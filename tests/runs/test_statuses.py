"""Verdicts and exit statuses, under signals, resumes, full disks and a coarse clock."""

import json
import math
import os
import re
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import invented
import pytest
from answers import solve
from interrupting import CHECKPOINT, Job, is_pending, stop_midway
from launching import MPIEXEC, ROOT, environment, launch, needs_mpich, preload, under, write_input
from pacing import VirtualClock
from report_rules import check_report

PROBLEM = "-n 500 --nb 16"
TWO_TESTS = "HPL.dat -n 100,500 --nb 16"
FAULT = "--inject step=1,rank=0,site=u,bit=51"


def stop_in_second_test(threshold, options="", **how):
    write_input({13: threshold})
    return stop_midway(f"{TWO_TESTS} {options}", **how)


@pytest.mark.parametrize(
    "mpi, request_",
    [("mpich", signal.SIGUSR1), ("mpich", signal.SIGTERM), ("openmpi", signal.SIGUSR1)],
)
@pytest.mark.parametrize("threshold, status", [(16, 75), (1e-9, 2)])
def test_a_launcher_with_one_rank_has_the_status_of_a_stop(mpi, request_, threshold, status):
    assert stop_in_second_test(threshold, request=request_, **under(mpi)).status == status


@needs_mpich
def test_a_launcher_that_speaks_through_a_port_has_the_status_too():
    how = {"request": signal.SIGTERM, "launcher": (MPIEXEC, "-pmi-port")}
    assert stop_in_second_test(16, **how).status == 75


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_signal_before_the_job_has_started_is_no_success(ranks):
    os.mkfifo("HPL.dat")  # rank 0 waits in reading it
    with Job(CHECKPOINT, ranks=ranks, **under("mpich")) as job, open("HPL.dat", "w"):
        job.process.terminate()
        assert job.finish().status == 128 + signal.SIGTERM


@pytest.mark.parametrize("request_", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.quick
def test_a_run_that_a_signal_ends_is_no_success(request_):
    with Job(f"{PROBLEM} --repeat 1h", **under("mpich")) as job:
        job.wait_for("Cores:")
        job.process.send_signal(request_)
        assert job.finish().status == 128 + request_


@needs_mpich
def test_a_signal_that_changes_nothing_hides_no_failure():
    os.mkfifo("input")
    write_input({13: 1e-9})
    with Job("input", **under("mpich")) as job:
        with open("input", "w") as pipe:
            job.process.send_signal(signal.SIGUSR1)
            job.wait_until(lambda: is_pending(job.rank(0), signal.SIGUSR1))
            pipe.write(Path("HPL.dat").read_text())
        assert job.finish().status == 2


@needs_mpich
def test_a_lone_process_that_cannot_stop_passes_over_sigusr1():
    os.mkfifo("input")
    write_input()
    with Job("input") as job:
        with open("input", "w") as pipe:
            job.process.send_signal(signal.SIGUSR1)
            pipe.write(Path("HPL.dat").read_text())
        run = job.finish()
        assert run.status == 0 and "mpiexec" not in run.err


@pytest.mark.parametrize(
    "first, options, second, verdict, status",
    [
        (1e30, FAULT, 16, "failed", 2),
        (1e-9, "", 16, "passed", 0),
        (1e30, FAULT, -1, "unchecked", 0),
        (-1, "", 16, "unchecked", 0),
    ],
)
def test_an_earlier_test_follows_the_present_threshold(first, options, second, verdict, status):
    stop_in_second_test(first, options)
    write_input({13: second})
    run = launch(f"{TWO_TESTS} {CHECKPOINT}")
    assert run.tests[0]["status"] == verdict
    assert run.status == (2 if run.tests[1]["status"] == "failed" else status)
    counts = re.findall(r"^ +(\d+) tests ", run.out, re.MULTILINE)
    assert "Finished      2 tests" in run.out and sum(map(int, counts)) == 2
    printed = re.findall(r"= +(\S+) \.{6} (\w+)", run.out)
    assert all((float(residual) < second) == (word == "PASSED") for residual, word in printed)


def test_a_stop_that_saved_nothing_is_not_one_to_go_on_from():
    # Files may be 100 KiB long, and the matrix is 2 MB. MPI's own are in memory.
    limit = {"UCX_TLS": "self", "UCX_LOG_LEVEL": "fatal"}
    run = stop_midway(PROBLEM, limit, at=0.5, before="ulimit -f 200")
    assert "was not saved" in run.err
    assert run.status == 1 and "nothing was saved" in run.err and "goes on" not in run.err


def test_a_time_limit_that_allows_no_progress_says_so():
    run = launch(f"-n 100 {CHECKPOINT} --time-limit 0.001s")
    assert run.status == 75 and "no progress to save" in run.err
    assert "longer --time-limit" in run.err


def test_a_fault_before_the_resumed_step_is_not_said_to_be_injected():
    stop_midway(PROBLEM)
    run = solve(f"-n 500 --nb 16 {CHECKPOINT} --inject step=0,rank=0,site=u,bit=51")
    assert "did not run its step" in run.out and "was injected" not in run.out


def test_a_burn_in_that_checks_no_residual_clears_no_node():
    write_input({13: -1})
    (node,) = launch("--guard --repeat 2", clock=VirtualClock(1)).record["burn_in"]["nodes"]
    assert (node["verdict"], node["reasons"]) == ("not judged", ["no residual was checked"])


@pytest.mark.parametrize("request_", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_burn_in_keeps_its_verdict(request_):
    with Job("-n 200 --guard --repeat 8h") as job:
        job.wait_until(job.saved.exists)
        job.process.send_signal(request_)
        run = job.finish()
    finished = [test for test in run.tests if test["status"] == "passed"]
    assert run.record["burn_in"]["tests"] >= len(finished) > 0
    assert len(run.record["burn_in"]["nodes"]) == 1
    if request_ == signal.SIGTERM:
        assert run.status == 75 and "Burn-in, after" in run.out


@pytest.mark.parametrize(
    "command",
    [
        "plan -n 100",
        "--help",
        "--version",
        "model -n 4096",
        "faults -n 100 --trials 1 --precision fp64",
        "cost a.json --price 1",
        "compare a.json a.json",
    ],
)
def test_text_that_could_not_be_printed_is_no_success(command):
    Path("a.json").write_text(json.dumps(invented.record(invented.run(fingerprint="01"))))
    run = launch(command, record=False, before="exec >/dev/full")
    assert run.status == 1 and "could not be written" in run.err


def test_a_closed_standard_output_is_not_taken_by_a_file():
    run = launch("-n 100", before="exec >&-")
    assert run.status == 1 and "PASSED" in run.err and run.tests[0]["status"] == "passed"


@pytest.mark.plain_build
def test_a_coarse_clock_gives_finite_figures():
    run = solve("-n 3,29 --repeat 5", before=preload("coarse-clock"))
    assert all(0 < test["gflops"] < math.inf and test["seconds"] > 0 for test in run.tests)
    check_report(run.out, run.record)


def test_the_spot_wrapper_sends_the_signal_that_keeps_a_save_under_way():
    rank = ["bash", "-c", "trap 'exit 75' TERM; touch notice; while :; do sleep 0.01; done"]
    env = {"NOTICE": "test -e notice", "NOTICE_SECONDS": 0.01}
    with Job("", env, command=[ROOT / "examples/spot-wrapper.sh", *rank]) as job:
        assert job.finish().status == 75


class Metadata(BaseHTTPRequestHandler):
    """EC2's service, in the version that needs a token."""

    def answer(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_PUT(self):
        asked = self.headers["X-aws-ec2-metadata-token-ttl-seconds"]
        self.answer(200 if self.path == "/latest/api/token" and asked else 400, "secret")

    def do_GET(self):
        if self.headers["X-aws-ec2-metadata-token"] != "secret":
            self.answer(401, "")
        elif self.path == "/latest/meta-data/spot/instance-action":
            self.answer(*self.server.notice)


@pytest.mark.parametrize(
    "status, text, is_notice",
    [
        (200, '{"action": "terminate", "time": "2026-09-18T08:22:00Z"}', True),
        (404, '<html><form "action">404 - Not Found</html>', False),
        (500, "", False),
    ],
)
def test_the_sample_notice_command(status, text, is_notice):
    with HTTPServer(("127.0.0.1", 0), Metadata) as server:
        server.notice = status, text
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        mock = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://127.0.0.1:{server.server_port}/"}
        try:
            ended = subprocess.call(ROOT / "examples/aws-spot-notice.sh", env=environment(mock))
        finally:
            server.shutdown()
    assert (ended == 0) == is_notice
