"""Solves in which the GPUs' messages take each route, and several in one grid."""

import json
import random
import struct
from functools import cache
from pathlib import Path

import pytest
from answers import check_answer, solve
from interrupting import CHECKPOINT, FOLDER, manifest, saved_place, segments, stop_midway
from launching import THOROUGH, launch, on_ranks, thorough
from pacing import VirtualClock
from pytest import approx
from routing import ROUTES, by_route, bytes_sent, with_room, without_gpu
from test_gpu_failures import check_failure
from test_guard import inject
from test_mixed import solve as solve_mixed
from test_resume import killed_at

pytestmark = pytest.mark.gpu

LOG = "export CUDASIM_TIMED_LOG=timed.$TEST_RANK"
# A mixed job takes all three routes.
EVERY_ROUTE = [thorough("host"), "peer", thorough("gpu_mpi"), "mixed"]
# For N = 100 on these six ranks, each GPU has room for another part of its rank's columns.
UNEQUAL = "--nb 7 --grid 3x2 --balance 2:2:1:1:2:1"
UNEQUAL_ROOM = with_room(42000, 36000, 24000, 36000, 38000, 26000)


def routes_in(route):
    return {"host", "peer", "gpu_mpi"} if route == "mixed" else {route}


def stored_in_columns(test):
    """For each process column, the shares of their columns that its ranks store on GPUs."""
    ranks = [rank for rank in test["ranks"] if rank["position"]]
    return [
        {rank["stored_on_gpu"] for rank in ranks if rank["position"][1] == column}
        for column in range(test["q"])
    ]


def timed_parts(ranks):
    """For each test, the simulator's counts on each rank."""
    logs = [Path(f"timed.{rank}").read_text().splitlines() for rank in range(ranks)]
    return [list(map(json.loads, lines)) for lines in zip(*logs, strict=True)]


def total(parts, key):
    return sum(part[key] for part in parts)


@cache
def plain_lu(n):
    """By partial pivoting on netlib's matrix: the row that each column swaps in, and U."""
    state, entries = 100, []
    for _ in range(n * n):
        state = (6364136223846793005 * state + 1) % 2**64
        entries.append(0.5 - state / 2**64)
    rows, pivots = [entries[i::n] for i in range(n)], []
    for j in range(n):
        pivots.append(max((abs(rows[i][j]), i) for i in range(j, n))[1])
        rows[j], rows[pivots[j]] = rows[pivots[j]], rows[j]
        for row in rows[j + 1 :]:
            factor = row[j] / rows[j][j]
            row[j:] = [a - factor * u for a, u in zip(row[j:], rows[j][j:], strict=True)]
    return pivots, rows


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_twelve_gpus(route):
    """With NB = 15 there are two blocks, so some ranks have no rows and some no columns."""
    arguments = "-n 29 --nb 3,15 --grid 3x4,4x2 --split 0.5 --panel gpu --balance off"
    run = solve(arguments, count=4, **by_route(route, 12))
    assert set(bytes_sent(*run.tests)) == routes_in(route)
    assert all(test["ranks"][0]["panels"]["gpu"] > 0 for test in run.tests)


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_unequal_gpus_lend_and_borrow_at_every_look_ahead(route):
    look_ahead = "1,2,3,4" if route == "mixed" else "1,3"
    arguments = f"-n 100 {UNEQUAL} --split 0.1,1 --panel gpu,3 --look-ahead {look_ahead}"
    run = solve(arguments, **by_route(route, 6, UNEQUAL_ROOM))
    assert set(bytes_sent(*run.tests)) == routes_in(route) | {"host"}
    assert {test["layout"] for test in run.tests} == {"weighted"}
    for split in (0.1, 1):
        tests = [test for test in run.tests if test["settings"]["split"] == split]
        assert all(test["gpu_share"] == approx(split, abs=0.03) for test in tests)
        parts = [shares - {0, 1} for test in tests for shares in stored_in_columns(test)]
        assert any(len(shares) > 1 for shares in parts)
        assert any(test["ranks"][0]["panels"]["gpu"] for test in tests)


@pytest.mark.parametrize("route", [thorough("peer"), "mixed"])
def test_hpl_mxp_on_unequal_gpus_beside_a_cpu(route):
    """One process column and two process rows have only GPUs, and so send narrow operands."""
    arguments = f"-n 100 {UNEQUAL} --precision fp32,fp16 --split 0.1,1 --panel gpu,3"
    room = with_room(22000, 20000, 17000, 19000, 20000, 0)
    run = solve_mixed(arguments, count=8, **by_route(route, 6, room, without_gpu(5)))
    assert set(bytes_sent(*run.tests)) == routes_in(route) | {"host"}
    assert all(min(stored_in_columns(test)[0]) < 1 for test in run.tests[4:])


def test_a_weighted_three_by_four_with_every_route_and_two_cpus():
    arguments = "-n 64 --nb 5 --grid 3x4 --balance 3:1:2:1:1:2:1:1:4:1:1:2 --panel gpu,2,auto"
    run = solve(f"{arguments} --split 0.5", count=3, **by_route("mixed", 12, without_gpu(6, 10)))
    assert set(bytes_sent(run.tests[0])) == routes_in("mixed")
    ways = {way for rank in run.tests[0]["ranks"] for way, count in rank["panels"].items() if count}
    assert ways == {"gpu", "cpu"}, "a process column with a CPU cannot gather its panels"


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_the_guard_repairs_a_fault(route):
    arguments = f"-n 100 --nb 7 --grid 3x2 --split 0.7 --panel gpu --guard=2 {inject(5, 2, bit=45)}"
    run = launch(f"{arguments} --balance off", **by_route(route, 6))
    (test,) = run.tests
    check_answer(test)
    (fault,) = test["faults"]
    assert (run.status, fault["ranks"], fault["repaired"]) == (2, [2], True)
    assert set(bytes_sent(test)) == routes_in(route)


def kill_within_a_save(arguments, how):
    """Rank 1 dies in a later save than the first. Returns the column of the last complete one."""
    how = how | {"before": f"{how['before']}; {killed_at(12, rank=1)}", "clock": VirtualClock(0.01)}
    run = launch(f"{arguments} {CHECKPOINT} --checkpoint-every 0.001s", **how)
    assert run.status != 0 and run.record is None and "cudasim:" not in run.err
    return saved_place()[1]


def test_a_killed_job_resumes_on_each_route_in_turn():
    problem, saved = "-n 100 --split 0.8 --panel gpu --balance off", [0]
    for route, grid, nb in [("peer", "2x2", 4), ("gpu_mpi", "3x1", 3), ("host", "2x2", 5)]:
        how = by_route(route, 4, gflops=0.01)
        saved.append(kill_within_a_save(f"{problem} --grid {grid} --nb {nb}", how))
        assert saved[-1] > saved[-2]
    (test,) = solve(f"{problem} --grid 3x2 --nb 7 {CHECKPOINT}", **by_route("mixed", 6)).tests
    assert test["checkpoint"]["resumed_from_column"] == saved[-1]
    assert (test["checkpoint"]["parts"], set(bytes_sent(test))) == (4, routes_in("mixed"))


def saved_u():
    """The entries of U in the checkpoint, by row and column."""
    found = {}
    for file in [file for file in manifest()["state"]["files"] if "factors" in file["name"]]:
        data = (FOLDER / file["name"]).read_bytes()
        for offset, tiles in segments(file):
            for top, left, rows, columns, _ in tiles:
                values = struct.unpack_from(f"<{rows * columns}d", data, offset)
                offset += 8 * len(values)
                found |= {(top + k // columns, left + k % columns): x for k, x in enumerate(values)}
    return {(i, j): value for (i, j), value in found.items() if i <= j}


def test_a_gathered_panel_has_the_pivots_of_a_plain_lu_even_from_within_a_block():
    """Any other pivot would give another row of U."""
    n, stops = 150, []
    _, u = plain_lu(n)
    problem = f"-n {n} --grid 3x1 --balance 1:3:2 --split 1 --panel gpu"
    how = by_route("peer", 3, LOG, gflops=0.001)
    for nb in (11, 16):
        assert stop_midway(f"{problem} --nb {nb}", gflops=0.001, **how).status == 75
        stops.append(saved_place()[1])
        found = saved_u()
        wanted = {(i, j): u[i][j] for i in range(stops[-1]) for j in range(i, n)}
        assert {place: found[place] for place in wanted} == approx(wanted, abs=1e-11)
    assert stops[0] % 16 != 0 and stops[0] + 16 < stops[1] and stops[1] % 13 != 0
    (test,) = solve(f"{problem} --nb 13 {CHECKPOINT}", **by_route("peer", 3, LOG)).tests
    assert test["ranks"][0]["panels"] == {"cpu": 0, "handed_over": 0, "gpu": 12 - stops[1] // 13}
    assert [total(parts, "first_uses") for parts in timed_parts(3)] == [0, 0, 0]


def entries_sent(n, nb, p, q, gathers):
    """In the broadcasts and row exchanges of a block-cyclic LU in FP64, by all ranks."""
    pivots, sent = plain_lu(n)[0], 0
    for first in range(0, n, nb):
        end, owner = min(first + nb, n), first // nb % p
        width, trailing = end - first, n + 1 - end
        elsewhere = {row for row in range(end, n) if row // nb % p != owner}
        sent += (q - 1) * (p * width + n - end) * width  # the panel, with P diagonal blocks
        sent += (p - 1) * width * width  # the diagonal block, down its process column
        sent += 2 * len(elsewhere) * width * gathers  # the panel, to one GPU and back
        sent += (p - 1) * width * trailing  # the pivot rows
        sent += len(elsewhere & set(pivots[first:end])) * trailing  # the rows that they displace
    return sent


@pytest.mark.parametrize("route", ["host", "peer", "gpu_mpi"])
def test_the_bytes_are_those_of_the_formula_and_only_one_route_crosses_the_host(route):
    n, nb = 150, 16
    arguments = f"-n {n} --nb {nb} --grid 2x2,4x1,1x4 --split 1 --panel gpu,cpu --balance off"
    run = solve(arguments, count=6, **by_route(route, 4, LOG))
    for test, parts in zip(run.tests, timed_parts(4), strict=True):
        on_gpu = test["settings"]["panel"] == "gpu"
        sent = 8 * entries_sent(n, nb, test["p"], test["q"], gathers=on_gpu)
        assert bytes_sent(test) == {route: sent}
        assert total(parts, "pulled_bytes") == (sent if route == "peer" else 0)
        assert (total(parts, "gpu_mpi_bytes") >= sent) == (route == "gpu_mpi")
        assert total(parts, "first_uses") == total(parts, "singular_panels") == 0
        # Up go six lists of rows in each step, and x and y. Down come the pivots, x and y.
        most_up, most_down = 8 * (6 * (n + nb) + 2 * n), 8 * 3 * n
        if route == "host":
            assert total(parts, "uploaded_bytes") >= sent * on_gpu
            assert total(parts, "downloaded_bytes") > 4 * most_down
        elif on_gpu:
            assert max(part["uploaded_bytes"] for part in parts) <= most_up < sent / 20
            assert max(part["downloaded_bytes"] for part in parts) <= most_down


def test_narrow_operands_take_half_the_bytes_and_give_the_same_bits_on_every_route():
    n, nb, p, q = 48, 8, 3, 2
    arguments = f"-n {n} --nb {nb} --grid {p}x{q} --split 1 --panel gpu --balance off"
    arguments += " --reproducible --precision fp32,bf16,fp16"
    diagonal = (p * q - 1) * n * nb  # these blocks stay in FP32
    operands = (p - 1 + q - 1) * n * (n - nb) // 2  # U12 and L21
    runs = [solve_mixed(arguments, count=3, **by_route(route, p * q)) for route in ROUTES]
    for route, run in zip(ROUTES, runs, strict=True):
        assert all(set(bytes_sent(test)) == routes_in(route) for test in run.tests)
        sent = [bytes_sent(test).total() for test in run.tests]
        assert sent == [4 * diagonal + size * operands for size in (4, 2, 2)]
    assert len({tuple(test["fingerprint"] for test in run.tests) for run in runs}) == 1


def test_a_gathered_panel_loads_no_kernel_in_the_timed_part():
    arguments = "-n 500 --nb 64 --grid 3x1 --balance 1:4:2 --split 1 --panel gpu"
    (test,) = solve(arguments, **by_route("peer", 3, LOG, gflops=1e4)).tests
    assert all(rank["panels"]["gpu"] == 8 for rank in test["ranks"])
    assert total(timed_parts(3)[0], "first_uses") == 0


@pytest.mark.parametrize("grid", ["2x1", "1x2"])
def test_a_call_that_fails_on_the_peer_route_ends_the_job(grid):
    """The thorough suite fails each function in turn, if the solve calls it."""
    arguments = f"-n 64 --nb 8 --grid {grid} --split 1 --panel gpu --balance off"
    needed = {"peer-copy", "cudaEventRecord", "cusolverDnXgetrf", "cublasDgemm"}
    names, failed = needed, set()
    if THOROUGH:
        solve(arguments, **by_route("peer", 2, on_ranks([1], "export CUDASIM_CALL_LOG=calls")))
        names = {line.split()[0] for line in Path("calls").read_text().splitlines()}
    for name in sorted(names):
        for call in (1, 2, 4, 20) if THOROUGH else (3,):
            fail = on_ranks([1], f"export CUDASIM_FAIL={name}:timed:{call}")
            run = launch(arguments, **by_route("peer", 2, fail))
            if run.status == 0:
                check_answer(run.tests[0])
                break
            check_failure(run, name, rank=1)
            assert (run.status, [test["status"] for test in run.tests]) == (3, ["error"])
            failed.add(name)
    assert failed >= needed


def random_job(chance, route, seed, precision, guarded=False):
    """The arguments and the launch of a job whose every setting the chance chooses."""
    p, q = chance.choice([(p, q) for p in (1, 2, 3) for q in (1, 2, 3, 4) if p * q > 1])
    p, q = (3, 2) if route == "mixed" and p * q < 6 else (p, q)
    n, nb, look_ahead = 100, chance.choice([5, 7, 8, 9]), chance.randint(1, 4)
    is_weighted = chance.random() < 0.5
    weights = ":".join(chance.choices("23", k=p * q)) if is_weighted else "off"
    arguments = f"-n {n} --nb {nb} --grid {p}x{q} --look-ahead {look_ahead} --balance {weights}"
    arguments += f" --precision {precision} --split {chance.choice([0.1, 0.5, 1, 1])}"
    arguments += f" --panel {chance.choice(['gpu', 'gpu', 'cpu', 'auto', 3])}"
    # Each GPU has room for its buffers, and for some part of its matrix.
    rows, columns = n / p + nb, n / q + nb
    buffers = 6000 + (look_ahead + 1) * nb * (rows + 2 * nb + 16) * 8 + 2 * nb * columns * 8
    buffers += guarded * rows * 168
    matrix = rows * columns * (8 if precision == "fp64" else 4)
    commands = [with_room(*[buffers + chance.uniform(0.1, 1.6) * matrix for _ in range(p * q)])]
    if p * q > 3 and chance.random() < 0.3:
        commands.append(without_gpu(chance.randrange(p * q)))
    slow = chance.choice(["GFLOPS=0.05", "LINK_GBS=0.02", "PEER_GBS=0.005", "MPI_GBS=0.005"])
    commands.append(on_ranks([chance.randrange(p * q)], f"export CUDASIM_{slow}"))
    commands.append(f"export CUDASIM_SEED=$(({12 * seed} + TEST_RANK))")
    return arguments, by_route(route, p * q, *commands)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("seed", [thorough(seed) for seed in range(100)])
def test_an_interleaving(seed, route):
    chance = random.Random(f"{route} {seed}")
    kind = ["plain", "mixed", "guard", "plain", "resume"][seed % 5]
    precision = chance.choice(["fp32", "bf16", "fp16"]) if kind == "mixed" else "fp64"
    arguments, how = random_job(chance, route, seed, precision, guarded=kind == "guard")
    if kind == "guard":
        run = launch(f"{arguments} --guard=2 {inject(1, 0, 'u', bit=50)}", **how)
        assert (run.status, [fault["repaired"] for fault in run.tests[0]["faults"]]) == (2, [True])
        check_answer(run.tests[0])
    elif kind == "resume":
        earlier, its_launch = random_job(chance, chance.choice(ROUTES), seed, precision)
        column = kill_within_a_save(f"{earlier} --nb 3", its_launch)
        run = solve(f"{arguments} {CHECKPOINT}", **how)
        assert run.tests[0]["checkpoint"]["resumed_from_column"] == column > 0
    else:
        run = (solve_mixed if kind == "mixed" else solve)(arguments, count=1, **how)
    assert set(bytes_sent(*run.tests)) <= routes_in(route) | {"host"}
