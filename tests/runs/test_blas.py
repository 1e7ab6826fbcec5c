"""The builds of a BLAS that sites have, and their OpenMP runtimes."""

import shutil
from pathlib import Path

import pytest
from answers import solve
from launching import BUILD, launch, needs_default_blas
from test_cores import thread_masks

SERIAL, THREADED = (BUILD / f"tests/runs/lib{kind}-blas.so" for kind in ("serial", "threaded"))


def library(run):
    return run.record["software"]["blas"]["library"]


@pytest.mark.quick
def test_a_blas_with_64_bit_integers_works():
    solve(f"-n 29,100 --nb 7,64 --blas '{THREADED}'", count=4)


@needs_default_blas
@pytest.mark.parametrize("sibling", ["libopenblasp.so.0", "openblas-pthread/libopenblas.so.0"])
def test_the_threaded_build_beside_a_serial_one_is_preferred(sibling):
    Path(sibling).parent.mkdir(exist_ok=True)
    serial = shutil.copy(SERIAL, Path.cwd() / "libopenblas.so.0")
    shutil.copy(THREADED, sibling)
    env = {"LD_LIBRARY_PATH": Path.cwd()}
    assert library(solve("-n 100", env)) == str(Path.cwd() / sibling)
    assert library(solve("-n 100 --blas libopenblas.so.0", env)) == str(serial)


@pytest.mark.threads
@pytest.mark.parametrize(("threads", "warned"), [(16, False), (70, True)])
def test_the_copies_of_a_serial_build_are_bounded(threads, warned):
    """Each copy keeps a file open."""
    run = solve(f"-n 500 --threads {threads} --blas '{SERIAL}'", before="ulimit -n 64")
    assert ("16 copies" in run.err and "take turns" in run.err) == warned


def test_a_copy_past_the_limit_on_file_size_is_refused():
    with Path(shutil.copy(SERIAL, "large.so")).open("ab") as large:
        large.truncate(1 << 26)
    run = launch("-n 100 --threads 2 --blas ./large.so", before="ulimit -f 60000")
    assert run.status == 1
    assert "cannot be copied for more: File too large" in run.messages[0]


def test_threads_stay_pinned_where_a_first_call_resets_their_masks():
    arguments = f"--blas '{THREADED}'"
    assert thread_masks(arguments, {"MOCK_UNPINS": 1}) == thread_masks(arguments)


@pytest.mark.plain_build
def test_an_openmp_runtime_that_was_loaded_first_takes_no_cores_away():
    preload = "export LD_PRELOAD=libgomp.so.1 OMP_PROC_BIND=TRUE"
    usual, bound = solve("-n 100"), solve("-n 100", before=preload)
    assert "cannot be preloaded" not in bound.err
    assert bound.tests[0]["ranks"][0]["compute_cpus"] == usual.tests[0]["ranks"][0]["compute_cpus"]
