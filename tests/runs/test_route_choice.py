"""The trials at start-up, which choose the routes between GPUs, and what is said of them."""

import json
import shlex
from collections import Counter
from pathlib import Path

import pytest
from answers import solve
from launching import BUILD, NO_RACE, launch, mock, need_root, on_ranks, preload, simulator
from namespaces import Cluster
from pacing import VirtualClock
from pytest import approx
from report_rules import check_report

pytestmark = pytest.mark.gpu

# On a wide grid every rank sends panels.
SMALL = "-n 100 --nb 8 --split 1 --panel 4 --balance off"
SCRIPT = shlex.quote('LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"')
AWARE = f'set -- sh -c {SCRIPT} {shlex.quote(str(BUILD / "libcudasim-mpi.so"))} "$@"'
HOSTS = ["one", "two", "three"]
NO_GPU = "export CUDA_VISIBLE_DEVICES="


def pairs_of(run):
    """How many pairs take each route, by names such as "node peer"."""
    routes = run.record["machine"].get("routes", [])
    return {f"{use['span']} {use['route']}": use["pairs"] for use in routes if use["pairs"]}


def use_of(run, name):
    routes = run.record["machine"]["routes"]
    (use,) = [use for use in routes if f"{use['span']} {use['route']}" == name]
    return use


def routes_used(test):
    return set(sum((Counter(rank.get("bytes_sent")) for rank in test["ranks"]), Counter()))


def warnings_of(run):
    lines = [line for line in run.err.splitlines() if line.startswith("hetlin: warning: ")]
    return [line for line in lines if " through " in line]


def on_rank_1(setting):
    return on_ranks([1], f"export CUDASIM_{setting}")


@pytest.fixture
def on_nodes():
    """Gives the `launcher` and the `ranks` of a job with so many ranks on each node."""
    need_root()
    with Cluster() as cluster:
        cluster.add_hosts(HOSTS)
        yield lambda *counts: {
            "launcher": cluster.launcher(dict(zip(HOSTS, counts, strict=False))),
            "ranks": sum(counts),
        }


@pytest.mark.quick
def test_the_gpus_of_a_node_take_peer_copies_and_show_no_rate():
    run = solve(f"{SMALL} --grid 1x3", simulator(devices=3), ranks=3)
    check_report(run.out, run.record, run.err)
    assert (pairs_of(run), routes_used(run.tests[0])) == ({"node peer": 3}, {"peer"})
    for use in run.record["machine"]["routes"]:
        assert (use["passed"], use["failed"]) == (3, 0)
        assert use["gbs"] is use["least_gbs"] is use["latency_us"] is None
    assert "\n  3 pairs within a node through peer copies\n" in run.out
    assert "KiB through peer copies\n" in run.out
    assert "GB/s" not in run.out
    assert warnings_of(run) == []


def test_two_ranks_on_one_small_card():
    run = solve("-n 64 --nb 4 --split 1 --gpu-messages direct", simulator(memory=5e5), ranks=2)
    assert pairs_of(run) == {"node peer": 1}
    assert "peer" in routes_used(run.tests[0])


def test_a_job_with_one_gpu_tries_nothing_and_the_option_has_no_effect():
    before = f"{on_ranks([1], NO_GPU)}; {on_ranks([0], 'export CUDASIM_CALL_LOG=calls')}"
    run = solve(f"{SMALL} --gpu-messages direct", simulator(), ranks=2, before=before)
    assert "routes" not in run.record["machine"]
    assert routes_used(run.tests[0]) == {"host"}
    assert "cudaIpc" not in Path("calls").read_text()
    assert "--gpu-messages has no effect where only one rank has a GPU" in run.err
    assert "through" not in run.out


def test_the_host_route_makes_no_call_of_the_others():
    before = f"{AWARE}; {on_rank_1('CALL_LOG=calls')}"
    run = solve(f"{SMALL} --gpu-messages host", simulator(devices=2), ranks=2, before=before)
    assert [use["route"] for use in run.record["machine"]["routes"]] == ["host"]
    assert routes_used(run.tests[0]) == {"host"}
    assert "cudaIpc" not in Path("calls").read_text()
    assert "MPI_" not in Path("calls").read_text()
    assert (warnings_of(run), run.tests[0]["settings"]["gpu_messages"]) == ([], "host")


@pytest.mark.parametrize(
    ("mpi", "other"), [(":", "host"), (AWARE, "gpu_mpi")], ids=["plain", "aware"]
)
def test_a_mixed_job_mixes_routes(mpi, other):
    """Of three GPUs only two have peer access, and a fourth rank has none."""
    how = {"ranks": 4, "before": f"{mpi}; {on_ranks([2], NO_GPU)}"}
    run = solve(f"{SMALL} --grid 1x4,2x2,4x1", simulator(devices=3, peer_group=2), **how)
    assert pairs_of(run) == {"node peer": 1, f"node {other}": 2}
    assert set().union(*map(routes_used, run.tests)) == {"peer", other, "host"}
    (warning,) = warnings_of(run)
    assert "peer copies failed in 2 of 3 trials" in warning
    assert "no peer access, which needs NVLink" in warning
    assert ("2 pairs of GPUs will use the host" in warning) == (other == "host")
    assert use_of(run, "node peer")["reason"] in warning


def test_direct_refuses_with_the_cause():
    own_gpu = "export CUDA_VISIBLE_DEVICES=$TEST_RANK"
    how = {"env": simulator(devices=2, isolated=1), "ranks": 2}
    run = launch(f"{SMALL} --gpu-messages direct", before=own_gpu, statuses=True, **how)
    assert (run.status, run.out) == (1, "")
    (message,) = run.messages
    assert "--gpu-messages direct, but 1 pair of GPUs would go through the host" in message
    assert "cudaIpcOpenMemHandle" in message and "Slurm" in message
    # A GPU-aware MPI would make the same call, and might abort.
    run = solve(SMALL, before=f"{own_gpu}; {AWARE}", **how)
    assert [use["route"] for use in run.record["machine"]["routes"]] == ["host", "peer"]


@pytest.mark.parametrize("command", ["plan -n 99", "tune -o tuned.dat", "faults", "selftest"])
def test_every_command_that_solves_heeds_direct(command):
    run = launch(f"{command} --gpu-messages direct", simulator(devices=2, peer_group=1), ranks=2)
    assert run.status == 1
    assert "would go through the host" in run.messages[0]


@pytest.mark.parametrize(
    "call", ["cudaIpcGetMemHandle:1", "cudaIpcOpenMemHandle:1", "cudaHostRegister:1", "cudaMalloc"]
)
def test_a_call_that_is_refused_in_a_trial_leaves_the_host_route(call):
    if call == "cudaMalloc":  # the trials' comes after all those of a job that stops before them
        log = "export CUDASIM_CALL_LOG=calls"
        launch("--blas absent.so -n 9", simulator(), before=log)
        counts = dict(line.split() for line in Path("calls").read_text().splitlines())
        call += f":{int(counts[call]) + 1}"
    run = solve(SMALL, simulator(devices=2), ranks=2, before=on_rank_1(f"FAIL={call}"))
    assert (pairs_of(run), routes_used(run.tests[0])) == ({"node host": 1}, {"host"})
    (warning,) = warnings_of(run)
    assert "rank 1 on" in warning and call.split(":")[0] in warning


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("cudaIpcCloseMemHandle", "cudaIpcCloseMemHandle"),
        ("peer-copy", "cudaMemcpyAsync"),
        ("MPI_Isend", "MPI_Isend"),
        ("MPI_Irecv", "MPI_Irecv"),
        ("cudaHostUnregister", "cudaHostUnregister"),
        ("cudaFree", "cudaFree"),
    ],
)
def test_a_call_that_fails_for_good_in_a_trial_ends_the_job(call, named):
    before = f"{AWARE}; {on_rank_1(f'FAIL={call}:1')}"
    gpus = simulator(devices=2, peer_group=1 if "MPI" in call else 2)
    run = launch(SMALL, gpus, ranks=2, before=before)
    assert (run.status, run.out) == (3, "")
    (message,) = run.messages
    assert "rank 1 on" in message and named in message
    assert "cudasim:" not in run.err


# A route's first message is a small one, and its 22nd the last piece of the last large one.
@pytest.mark.parametrize("copy", [1, 22])
def test_wrong_data_rules_a_route_out(copy):
    before = on_rank_1(f"CORRUPT=peer-copy:{copy}")
    run = solve(SMALL, simulator(devices=2), ranks=2, before=before)
    assert routes_used(run.tests[0]) == {"host"}
    (warning,) = warnings_of(run)
    assert "rank 1 on" in warning and "wrong data came from rank 0" in warning


def test_later_fall_backs_get_one_line_and_direct_skips_those_tests():
    """The trials take two calls of each kind. Rank 0 then shares nothing in the first test, so rank
    1 fails in the second. With safe points, the rank that sits out must hear of it too."""
    sweep = f"{SMALL} --grid 1x2 --nb 8,9,10 --guard"
    unshared = on_ranks([0], "export CUDASIM_FAIL=cudaIpcGetMemHandle:3")
    how = {"ranks": 3, "before": f"{unshared}; {on_rank_1('FAIL=cudaIpcOpenMemHandle:3')}"}
    run = solve(sweep, simulator(devices=3), **how)
    assert [routes_used(test) for test in run.tests] == [{"host"}, {"host"}, {"peer"}]
    (warning,) = warnings_of(run)
    assert "rank 0 on" in warning and "cudaIpcGetMemHandle" in warning

    run = launch(f"{sweep} --gpu-messages direct", simulator(devices=3), **how)
    assert run.status == 1
    assert [test["status"] for test in run.tests] == ["skipped", "skipped", "passed"]
    assert "--gpu-messages direct, but" in run.tests[1]["reason"]
    assert "cudaIpcOpenMemHandle" in run.tests[1]["reason"]


def test_between_nodes_an_mpi_that_is_not_aware_gets_one_line(on_nodes):
    run = solve(f"{SMALL} --grid 1x3", simulator(devices=2), **on_nodes(2, 1))
    assert pairs_of(run) == {"node peer": 1, "network host": 2}
    (warning,) = warnings_of(run)
    assert "does not say that it is CUDA-aware" in warning
    run = launch(f"{SMALL} --gpu-messages direct", simulator(devices=2), **on_nodes(2, 1))
    assert run.status == 1
    (message,) = run.messages
    assert "2 pairs of GPUs" in message and "CUDA-aware" in message


def test_between_nodes_an_aware_mpi_is_tried_by_every_rank(on_nodes):
    how = on_nodes(2, 1, 2)
    run = solve(f"{SMALL} --grid 1x5", simulator(devices=2), before=AWARE, **how)
    assert pairs_of(run) == {"node peer": 2, "network gpu_mpi": 8}
    assert use_of(run, "network gpu_mpi")["passed"] == 3
    assert (routes_used(run.tests[0]), warnings_of(run)) == ({"peer", "gpu_mpi"}, [])


@pytest.mark.parametrize(
    ("flaw", "cause"), [("MPI_AWARE=no", "CUDA-aware"), ("CORRUPT=MPI_Irecv", "wrong data")]
)
def test_between_nodes_a_pair_needs_both_its_ends(on_nodes, flaw, cause):
    """Rank 1 spoils its trial with rank 3, which leaves ranks 0 and 2."""
    before = f"{AWARE}; {on_rank_1(flaw)}"
    run = solve(f"{SMALL} --grid 2x2", simulator(devices=2), before=before, **on_nodes(2, 2))
    assert pairs_of(run) == {"node peer": 2, "network gpu_mpi": 1, "network host": 3}
    (warning,) = warnings_of(run)
    assert "rank 1 on one" in warning and cause in warning


@pytest.mark.parametrize(
    ("version", "variable"),
    [
        ("MPI VERSION : CRAY MPICH version 8.1.30", "MPICH_GPU_SUPPORT_ENABLED"),
        ("MVAPICH2 Version : 2.3.7", "MV2_USE_CUDA"),
    ],
)
def test_some_libraries_are_aware_only_with_their_variable(version, variable):
    how = {"ranks": 2, "before": f"{preload('vendor-mpi')}; {AWARE}"}
    env = simulator(devices=2, peer_group=1) | {"VENDOR_MPI": version}
    assert pairs_of(solve(SMALL, env | {variable: 0}, **how)) == {"node host": 1}
    assert pairs_of(solve(SMALL, env | {variable: 1}, **how)) == {"node gpu_mpi": 1}


def timed(arguments, **rates):
    """On GPUs whose times count. A trial's large message is 128 KiB."""
    env = simulator(devices=2, memory=2**24, **rates)
    env |= {"UNMARKED_PLUGIN": env["HETLIN_GPU_PLUGIN"], "HETLIN_GPU_PLUGIN": mock("unmarked-gpu")}
    return solve(f"{SMALL} -n 29 {arguments}", env, ranks=2, before=AWARE, clock=VirtualClock(1))


@pytest.mark.parametrize(
    ("arguments", "peer", "mpi", "route"),
    [
        ("", 0.002, 0.004, "peer"),
        ("", 0.0006, 0.004, "gpu_mpi"),
        ("", 0.0006, 0.0004, "host"),
        ("--gpu-messages direct", 0.0004, 0.0006, "peer"),
        ("--reproducible", 0.0004, 0.0006, "peer"),
    ],
)
def test_the_fastest_route_is_taken(arguments, peer, mpi, route):
    """The host route's download and upload make it about 0.001 GB/s."""
    run = timed(arguments, link_gbs=0.002, peer_gbs=peer, mpi_gbs=mpi)
    assert (pairs_of(run), routes_used(run.tests[0])) == ({f"node {route}": 1}, {route})
    assert use_of(run, "node peer")["gbs"] == approx(peer, rel=0.1)
    tried = [use["gbs"] for use in run.record["machine"]["routes"] if use["route"] == "gpu_mpi"]
    assert tried == ([] if route == "peer" else [approx(mpi, rel=0.1)])
    assert " GB/s\n" in run.out


@pytest.mark.parametrize(
    ("option", "peer_group", "cure"),
    [("host", 2, "try --gpu-messages auto"), ("auto", 1, "no peer access, which needs NVLink")],
)
def test_the_advice_says_what_would_allow_a_direct_route(option, peer_group, cure):
    env = simulator(devices=2, peer_group=peer_group, link_gbs=0.0005)
    run = solve(f"{SMALL} --nb 32 --gpu-messages {option}", env, ranks=2, clock=VirtualClock(1))
    advice = run.tests[0]["losses"]["advice"]
    assert advice["loss"] in ("messages", "transfers")
    assert advice["text"].startswith("100% of what the GPUs' ranks sent went through the host; ")
    assert cure in advice["text"]


def test_the_page_and_compare_tell_of_the_routes():
    for option in ("auto", "host"):
        run = solve(f"{SMALL} --gpu-messages {option}", simulator(devices=2), ranks=2)
        Path(f"{option}.json").write_text(json.dumps(run.record))
    page = launch("report auto.json -o -", record=False).out
    assert "Messages between GPUs: 1 pair within a node through peer copies." in page
    assert "KiB through peer copies." in page
    assert "routes.node: peer -> host" in launch("compare auto.json host.json", record=False).out


def test_the_self_test_lists_every_pair_and_fails_only_for_wrong_data():
    how = {"env": simulator(devices=3, peer_group=2) | NO_RACE, "ranks": 3}
    run = launch("selftest --precision bf16", **how)
    assert run.status == 0
    trials = run.record["route_trials"]
    assert sorted((trial["route"], *trial["ranks"], trial["outcome"]) for trial in trials) == [
        *[("host", *pair, "passed") for pair in [(0, 1), (0, 2), (1, 2)]],
        *[("peer", 0, 1, "passed"), ("peer", 0, 2, "refused"), ("peer", 1, 2, "refused")],
    ]
    assert {trial["gbs"] for trial in trials} == {None}
    assert not {"peer_gbs", "gpu_aware_mpi"} & set(run.record["figures"])
    assert run.out.count("  none  ranks ") == 2

    how = {"env": simulator(), "ranks": 2, "before": on_rank_1("CORRUPT=peer-copy")}
    run = launch("selftest --precision bf16", record=False, statuses=True, **how)
    assert run.status == 2
    assert "  wrong ranks 0 and 1, on " in run.out
    (message,) = run.messages
    assert "a message through peer copies is wrong: rank 1 on" in message
