"""No file is lost: outputs are told apart by what they are, and refused input replaces nothing."""

import json
import os
import stat
import subprocess
from pathlib import Path

import invented
import pytest
from interrupting import Job
from launching import (
    HANG_SECONDS,
    command_line,
    environment,
    in_own_mounts,
    launch,
    write_input,
)
from pacing import VirtualClock

OLD = "what was there\n"


def old(name):
    Path(name).write_text(OLD)
    return Path(name)


def run_into(log, arguments, mode="a", **how):
    """As a shell would with >> or >."""
    with open(log, mode) as stream:
        return subprocess.run(
            command_line(arguments, **how),
            env=environment(),
            stdout=stream,
            stderr=subprocess.PIPE,
            text=True,
            timeout=HANG_SECONDS,
        )


@pytest.mark.parametrize(
    "option, key",
    [
        ("--json /dev/stdout", "tests"),
        ("--json link", "tests"),
        ("--trace /dev/fd/1", "traceEvents"),
    ],
)
@pytest.mark.parametrize("mode", "aw")
def test_an_output_follows_what_its_descriptor_has_had(option, key, mode):
    Path("link").symlink_to("/proc/self/fd/1")
    assert run_into(old("log"), f"-n 29 {option}", mode).returncode == 0
    text, brace, rest = Path("log").read_text().partition("=\n{")
    assert text.startswith(OLD) == (mode == "a") and "PASSED" in text
    assert json.loads(brace[-1] + rest)[key]


@pytest.mark.parametrize("name", ["/dev/stdout", "log"])
def test_a_report_that_the_input_sends_to_the_log_is_appended(name):
    write_input({3: name, 4: 8})
    assert run_into(old("log"), "HPL.dat").returncode == 0
    text = Path("log").read_text()
    assert text.startswith(OLD) and "PASSED" in text


@pytest.mark.parametrize(
    "arguments, ranks",
    [
        ("-n 29 --json log", 1),
        ("-n 29 --json ./log", 2),
        ("-n 29 --trace log", 1),
        ("plan -n 29 --json log", 1),
        ("tune -n 29 -o log", 1),
    ],
)
def test_the_file_that_takes_the_printed_text_is_not_replaced(arguments, ranks):
    run = run_into(old("log"), arguments, ranks=ranks)
    assert run.returncode == 1 and "standard output" in run.stderr
    assert Path("log").read_text() == OLD


@pytest.mark.parametrize(
    "arguments",
    [
        "-n 29 --json new --trace ./new",
        "-n 29 --json new --trace here/new",
        "-n 29 --json dangling --trace new",
        "HPL.dat --json ./HPL.out",
        "model -n 4096 --json new --trace ./new",
        "tune -n 29 -o new --json ./new",
    ],
)
def test_two_names_of_one_new_file_are_refused(arguments):
    write_input({4: 8})
    Path("here").symlink_to(".")
    Path("dangling").symlink_to("new")
    run = launch(arguments, record=False)
    assert run.status == 1 and "name the same file" in run.err
    assert sorted(os.listdir()) == ["HPL.dat", "dangling", "here"]


@pytest.mark.parametrize(
    "arguments",
    [
        "HPL.dat --trace trace --inject step=500,rank=0,site=u,bit=3",
        "HPL.dat --trace trace --inject step=0,rank=0,site=u,bit=40 --precision fp32",
        "faults -n 10000000 --precision fp64",
        "tune -n 10000000 -o HPL.out",
    ],
)
@pytest.mark.quick
def test_refused_input_touches_no_output(arguments):
    write_input({4: 8})
    outputs = [old("good.json"), old("trace"), old("HPL.out")]
    assert launch(f"{arguments} --json good.json", record=False).status == 1
    assert [output.read_text() for output in outputs] == [OLD] * 3


def test_a_page_replaces_no_record():
    for name in "ab":
        Path(f"{name}.json").write_text(json.dumps(invented.record()))
    run = launch("report -o a.json b.json", record=False)
    assert run.status == 1 and json.loads(Path("a.json").read_text())["format"] == 1


def test_no_output_is_one_of_the_checkpoints_files():
    run = launch("-n 29 --checkpoint k --json ./k/hetlin.checkpoint", record=False)
    assert run.status == 1 and "the checkpoint's own files" in run.messages[0]


def test_a_sweep_runs_the_tests_that_can_take_a_fault():
    run = launch("-n 29,100 --nb 16 --guard --inject step=3,rank=0,site=u,bit=51")
    assert [test["status"] for test in run.tests] == ["skipped", "passed"]


def test_a_killed_run_leaves_the_earlier_trace_and_no_draft():
    trace = old("trace")
    with Job("-n 500 --nb 16 --trace trace", clock=VirtualClock(0.01)) as job:
        job.wait_for("Cores:")
    assert trace.read_text() == OLD and not list(Path().glob("trace.*"))


def test_a_file_keeps_its_mode_and_a_link_its_target():
    old("private").chmod(0o600)
    Path("elsewhere").mkdir()
    Path("elsewhere/link").symlink_to("new")
    assert launch("-n 29 --json private --trace private.trace", record=False).status == 0
    assert stat.S_IMODE(Path("private").stat().st_mode) == 0o600
    assert launch("-n 29 --json elsewhere/link", record=False).status == 0
    assert Path("elsewhere/link").is_symlink() and json.loads(Path("elsewhere/new").read_text())


def test_a_file_that_is_mounted_on_its_own_is_written_in_place():
    old("outside"), old("inside")
    mounted = in_own_mounts("mount --bind outside inside")
    assert launch("-n 29 --json inside", record=False, before=mounted).status == 0
    assert json.loads(Path("outside").read_text())["tests"]


def test_no_trace_is_named_by_a_dash():
    run = launch("-n 29 --trace -", record=False)
    assert run.status == 1 and "/dev/stdout" in run.err and not os.listdir()
