"""One rank on many cores: its default NB, and its NUMA domains."""

import pytest
from answers import solve
from launching import CPUS, launch
from test_model import model

# Threads that are so fast, or so slow, that the memory's real bandwidth makes no difference.
FAST, SLOW = "--rates 1e5", "--rates 1e-4"
ORDERS = "-n 13000,16000,17000,20000,23000"


def planned_nbs(arguments, env=None, **how):
    return [test["nb"] for test in launch(f"plan {arguments}", env, **how).tests]


@pytest.mark.parametrize("gbs, nb", [(1000, 240), (550, 288), (450, 336), (350, 384), (50, 384)])
def test_nb_grows_until_the_update_takes_a_fifth_of_the_bandwidth(gbs, nb):
    node = {"has_gpu": 0, "cpu_threads": 96, "cpu_gflops": 3500, "cpu_memory_gbs": gbs}
    assert model("-n 30000", **node).tests[0]["nb"] == nb


def test_a_measured_bandwidth_raises_nb_as_far_as_the_order_allows():
    assert planned_nbs(f"{ORDERS} --threads 8 {FAST}") == [192, 240, 288, 336, 384]
    assert planned_nbs(f"{ORDERS} --threads 8 {SLOW}") == [192, 240, 240, 240, 240]


def test_the_ranks_of_a_node_count_together():
    arguments = f"-n 46000 --threads 4 {FAST}"
    assert planned_nbs(arguments, ranks=2, cpus=CPUS) == [384]


@pytest.mark.parametrize(
    "arguments, env",
    [
        ("--threads 7", None),
        ("--threads 8 --reproducible", None),
        ("", {"HWLOC_SYNTHETIC": "core:8 pu:1"}),
    ],
)
def test_nothing_is_measured_on_few_threads_reproducibly_or_for_another_machine(arguments, env):
    assert planned_nbs(f"-n 23000 {FAST} {arguments}", env) == [240]


@pytest.mark.threads
def test_the_answer_is_right_where_the_matrix_lies_in_stripes():
    node = {"HWLOC_SYNTHETIC": "package:2 numa:1 core:2 pu:1"}
    run = solve("-n 2000 --nb 64,192", node, cpus=CPUS, count=2)
    assert run.tests[0]["ranks"][0]["threads"] == 4
