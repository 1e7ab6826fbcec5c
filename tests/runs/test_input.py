"""Input, good and bad, as a whole job meets it."""

import json
import os
import re
from pathlib import Path

import invented
import pytest
from answers import solve
from launching import NO_RACE, ROOT, launch, on_ranks, write_input
from report_rules import check_report


@pytest.mark.quick
def test_hetlin_lines_override_the_file_and_yield_to_the_command_line():
    write_input(extra="hetlin: -n 29 --nb 5 # a comment\nhetlin: --threads 3\n")
    (test,) = solve("--nb 9").tests
    assert (test["n"], test["nb"], test["ranks"][0]["threads"]) == (29, 9, 3)


def check_refused(run, *words):
    assert (run.status, run.out) == (1, "")
    (message,) = run.err.splitlines()
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize("ranks", [1, 2])
def test_no_file(ranks):
    check_refused(launch("", ranks=ranks, statuses=True), "HPL.dat", "-n")


@pytest.mark.parametrize(
    ("lines", "arguments", "words"),
    [
        ({6: "{{ n }}"}, "", ["HPL.dat:6", "{{"]),
        ({8: 0}, "", ["HPL.dat:8", "NB"]),
        ({13: "sixteen"}, "", ["HPL.dat:13", "sixteen"]),
        ({11: 2, 12: 2}, "", ["HPL.dat", "11 and 12", "4 ranks"]),
        ({32: "hetlin: --split 2"}, "", ["HPL.dat:32", "--split"]),
        ({}, "--grid 1x1,1x4", ["--grid", "4 ranks"]),
        ({}, "--spilt 1", ["--spilt"]),
        ({}, "--blas ./absent.so", ["absent.so", "rank 0"]),
        ({}, "--blas libm.so.6", ["no CBLAS"]),
    ],
)
def test_bad_input_gets_one_message(lines, arguments, words):
    write_input(lines)
    check_refused(launch(arguments, ranks=3, statuses=True), *words)


def test_ranks_with_different_arguments():
    run = launch("-n 100", ranks=2, before=on_ranks([1], 'set -- "$@" --nb 8'), statuses=True)
    check_refused(run, "rank 1", "other arguments")


def test_the_launcher_of_another_mpi():
    check_refused(launch("-n 100", {"OMPI_COMM_WORLD_SIZE": 4}), "another MPI")


def test_ranks_that_fit_alone_but_not_together():
    """plan makes the check that run does, and cannot fill the memory if the check is wrong."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    (test,) = launch(
        f"plan -n {int((1.1 * memory / 8) ** 0.5)} --balance off", NO_RACE, ranks=4
    ).tests
    assert test["fits"] is False


@pytest.mark.quick
def test_a_matrix_too_large_is_refused_and_the_rest_runs():
    run = launch("-n 29,9000000,100 --nb 64 --balance off", NO_RACE, ranks=2, statuses=True)
    assert run.status == 1
    assert [test["status"] for test in run.tests] == ["passed", "skipped", "passed"]
    check_report(run.out, run.record, run.err)
    (message,) = run.messages
    assert run.tests[1]["reason"] in message
    figures = re.search(r"needs (\d+) bytes.* has (\d+) .*largest N that fits is (\d+)", message)
    needed, available, largest = map(int, figures.groups())
    assert needed > 8 * 9000000**2
    assert 0.8 * available < 8 * largest**2 < available


@pytest.mark.plain_build
def test_a_small_stack():
    def status(arguments):
        return launch(arguments, record=False, before="ulimit -s 256").status

    write_input(extra="hetlin: --trials 1 --on 'host=* --threads 1'\n")
    Path("a.json").write_text(json.dumps(invented.record()))
    commands = ["--json b.json", "plan", "model -n 2000", "tune --budget 0.01s -o tuned.dat"]
    commands += ["faults -n 100 --trials 1 --precision fp64", "compare b.json b.json"]
    commands += ["report a.json", "cost a.json --price 1"]
    assert {command: status(command) for command in commands} == dict.fromkeys(commands, 0)
    assert status("--gpu-memory 1,5G") == 1


@pytest.mark.thorough
@pytest.mark.plain_build
def test_the_self_test_on_a_small_stack():
    assert launch("selftest", before="ulimit -s 256").status == 0


def manual_on(command):
    """The command's part of options.md, and its options: each name with how it is used."""
    page = (ROOT / "docs/reference/options.md").read_text()
    text = page.split(f"\n## {command}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `((-[\w-]+).*?)`(\*?) ", text.replace("\\|", "|"), re.M)
    options = {name: f"{usage} {mark}".strip() for usage, name, mark in rows}
    if "all of `run`'s options" in text:
        options |= manual_on("run")[1]
    for shared in re.findall(r"As for `run`:(.*?)\n\n", text, re.S):
        options |= {name: manual_on("run")[1][name] for name in re.findall(r"`(.*?)`", shared)}
    return text, options


@pytest.mark.quick
def test_each_command_s_help_agrees_with_the_manual():
    commands = re.findall(r"^  ([a-z]+|\[run\]) ", launch("--help", record=False).out, re.M)
    assert len(commands) == 10
    for command in (name.strip("[]") for name in commands):
        shown = launch(f"{command} --help", record=False).out
        text, options = manual_on(command)
        assert f"`{shown.splitlines()[0].removeprefix('Usage: ')}`" in text
        listed = {line[:33].strip() for line in shown.splitlines() if line.startswith("  -")}
        assert listed == {*options.values(), "--help", "--version"}
