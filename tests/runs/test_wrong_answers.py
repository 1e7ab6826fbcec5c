"""The check can fail, and a wrong answer outranks every other outcome."""

import pytest
from answers import solve
from launching import BUILD, launch, on_ranks, simulator, write_input
from report_rules import check_report

FAULTY = f"--nb 16 --blas '{BUILD}/tests/runs/libfaulty-blas.so'"


def fault(rank, error):
    return {"FAULTY_RANK": rank, "FAULTY_DEPTH": 16, "FAULTY_ERROR": error}


def check_failed(run, statuses):
    assert run.status == 2
    assert [test["status"] for test in run.tests] == statuses
    check_report(run.out, run.record, run.err)


def test_the_faulty_blas_is_right_when_it_adds_nothing():
    run = solve(f"-n 100 {FAULTY}", fault(1, 0), ranks=4)
    assert run.record["software"]["blas"]["library"].endswith("libfaulty-blas.so")


@pytest.mark.parametrize("error", ["1e-6", "nan"])
@pytest.mark.parametrize("rank", range(4))
def test_one_wrong_element_on_the_cpu(rank, error):
    run = launch(f"-n 100,64 --grid 2x2 {FAULTY}", fault(rank, error), ranks=4, statuses=True)
    check_failed(run, ["failed", "passed"])
    assert (run.tests[0]["residual"] is None) == (error == "nan")


@pytest.mark.gpu
@pytest.mark.parametrize("rank", range(4))
def test_one_wrong_element_on_the_gpu(rank):
    corrupt = on_ranks([rank], "export CUDASIM_CORRUPT=cublasDgemm:timed:15")
    arguments = "-n 500 --nb 16 --grid 2x2 --split 1 --panel cpu"
    check_failed(launch(arguments, simulator(), ranks=4, before=corrupt, statuses=True), ["failed"])


def test_a_rank_that_sat_out_ends_like_the_rest():
    run = launch(f"-n 100 --grid 1x1 {FAULTY}", fault(0, 1), ranks=2, statuses=True)
    check_failed(run, ["failed"])


@pytest.mark.quick
def test_the_threshold_decides():
    write_input({13: "1e-9"})
    check_failed(launch(""), ["failed"])


@pytest.mark.parametrize("orders", ["100,9000000", "9000000,100"])
@pytest.mark.quick
def test_a_wrong_answer_outranks_a_skipped_test(orders):
    run = launch(f"-n {orders} {FAULTY}", fault(0, 1))
    check_failed(run, ["failed" if n == "100" else "skipped" for n in orders.split(",")])


def test_a_wrong_answer_outranks_lost_output():
    assert launch(f"-n 100 {FAULTY} --trace /dev/full", fault(0, 1)).status == 2


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("first", "status", "expected"), [(3, "failed", 2), (9000000, "skipped", 3)]
)
def test_a_device_failure_ranks_between_them(first, status, expected):
    write_input({13: "1e-9"})
    arguments = f"HPL.dat -n {first},500 --nb 8 --split 1"
    run = launch(arguments, simulator(fail="cublasDgemm:timed:20"))
    assert [test["status"] for test in run.tests] == [status, "error"]
    assert run.status == expected
