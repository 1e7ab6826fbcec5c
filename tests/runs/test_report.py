"""The report, and where it goes."""

import itertools
import json
import re
from pathlib import Path

import pytest
from answers import solve
from launching import BUILD, launch, simulator, write_input
from report_rules import check_report


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.quick
def test_format(device):
    env = simulator(devices=3) if device == "gpu" else None
    run = solve("-n 0,29,500 --nb 7,64 --grid 1x2,1x1", env, ranks=2, count=12)
    check_report(run.out, run.record, run.err)
    listed = re.findall(r"^(N|NB|P|Q) +:(.*)", run.out, re.MULTILINE)
    assert [(name, " ".join(values.split())) for name, values in listed] == [
        ("N", "0 29 500"),
        ("NB", "7 64"),
        ("P", "1 1"),
        ("Q", "2 1"),
    ]


def parameters(arguments):
    return solve(arguments).out.split("will be used:\n\n")[1].split("\n\n")[0].splitlines()


@pytest.mark.quick
def test_the_parameters_are_listed_as_netlib_lists_them():
    write_input({14: 3, 15: "0 1 7", 22: 9, 23: "0 1 2 3 4 5 6 0 5", 27: 96, 28: 1})
    assert parameters("HPL.dat -n 1")[5:] == [
        "PFACT  :    Left    Crout    Right ",
        "NBMIN  :       4 ",
        "NDIV   :       2 ",
        "RFACT  :   Crout ",
        "BCAST  :   1ring   1ringM    2ring   2ringM    Blong   BlongM   1ringM    1ring ",
        "          BlongM ",
        "DEPTH  :       1 ",
        "SWAP   : Mix (threshold = 96)",
        "L1     : no-transposed form",
        "U      : transposed form",
        "EQUIL  : yes",
        "ALIGN  : 8 double precision words",
    ]
    write_input({14: 2, 15: "0 1", 26: 7, 28: 2, 29: 1, 30: 0, 31: -1})
    listed = [line[9:].strip() for line in parameters("--variants first")]
    assert listed[5] == "Left"
    assert listed[11:] == [
        "Spread-roll (long)",
        "transposed form",
        "no-transposed form",
        "no",
        "4 double precision words",
    ]


def test_names_cannot_pass_for_results():
    Path("WRF_oo").mkdir()
    Path("WRF_oo/PASSED Gflops").symlink_to(BUILD / "tests/runs/libfaulty-blas.so")
    run = solve("-n 29 --blas 'WRF_oo/PASSED Gflops'")
    assert "wrf_oo/passed gflops" in run.out.lower()
    check_report(run.out, run.record, run.err)


def test_unchecked_runs():
    write_input({13: "-16"})
    run = launch("HPL.dat -n 29,100")
    assert run.status == 0
    assert [(test["status"], test["residual"]) for test in run.tests] == [("unchecked", None)] * 2
    check_report(run.out, run.record, run.err)


def test_report_on_standard_error():
    write_input({4: 7})
    run = solve("")
    assert (run.out, run.record["output"]) == ("", "stderr")
    check_report(run.err, run.record)


def test_report_in_a_file():
    write_input({3: "scores.txt", 4: "file"})
    run = solve("", ranks=2)
    assert (run.out, run.record["output"]) == ("", "scores.txt")
    check_report(Path("scores.txt").read_text(), run.record, run.err)


def test_quiet_leaves_only_netlibs_lines():
    usual, quiet = solve("-n 100 --nb 16"), solve("-n 100 --nb 16 --quiet")
    check_report(quiet.out, quiet.record, quiet.err)
    for account in ("Cores:", "BLAS:", "of the update"):
        assert account in usual.out
        assert account not in quiet.out


def test_the_record_in_place_of_the_report():
    run = launch("-n 100 --json -", record=False, ranks=2)
    assert run.status == 0
    assert [test["status"] for test in json.loads(run.out)["tests"]] == ["passed"]
    assert list(Path().iterdir()) == []


def test_variants_run_in_netlibs_order():
    write_input({14: 2, 15: "0 2", 16: 2, 17: "2 900", 20: 2, 21: "1 2", 24: 2, 25: "0 1"})
    lists = itertools.product("01", "CR", "LR", (2, 900))
    tokens = [f"WR{depth}1{rfact}2{pfact}{nbmin}" for depth, rfact, pfact, nbmin in lists]
    run = solve("")
    assert [test["variant"] for test in run.tests] == tokens
    check_report(run.out, run.record, run.err)
    assert [test["variant"] for test in solve("--variants first").tests] == tokens[:1]


def test_an_earlier_score_is_on_disk_when_a_rank_is_killed():
    write_input({3: "scores.txt", 4: 8})
    watch = "until [ -s record.json ] || ! kill -0 $$; do sleep 0.05; done; kill -9 $$"
    before = f'[ "$TEST_RANK" = 0 ] || ({watch}) >/dev/null 2>&1 & :'
    run = launch("--grid 1x2 --repeat 1h", ranks=2, before=before)
    assert run.status != 0
    assert run.tests[0]["status"] == "passed"
    assert "PASSED" in Path("scores.txt").read_text()


@pytest.mark.parametrize(
    ("arguments", "report"),
    [("--json gone/x", "x"), ("--trace gone/x", "x"), ("", "gone/x"), ("--json .", "x")],
)
def test_an_unwritable_output_is_found_before_the_run(arguments, report):
    write_input({3: report, 4: 8})
    run = launch(arguments, record=False, ranks=2, statuses=True)
    assert (run.status, run.out) == (1, "")
    (message,) = run.messages
    assert "cannot write" in message
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("lines", "arguments", "before"),
    [
        ({3: "/dev/full", 4: 8}, "", ":"),
        ({}, "", "exec >/dev/full"),
        ({}, "--json /dev/full", ":"),
        ({}, "--trace /dev/full", ":"),
    ],
)
def test_a_full_disk_does_not_lose_the_score(lines, arguments, before):
    write_input(lines)
    run = launch(arguments, record=False, ranks=2, before=before, statuses=True)
    assert run.status == 1
    (message,) = run.messages
    assert "No space left" in message
    assert (run.out + run.err).count("PASSED") == 1
