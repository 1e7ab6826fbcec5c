"""Jobs whose simulated GPUs take a chosen route, and whose ranks only messages can order."""

from collections import Counter

from launching import SIMULATED_MPI, on_ranks, simulator

ROUTES = ["host", "peer", "gpu_mpi", "mixed"]
# In a mixed job, GPUs have peer access in groups of three, and rank 3's MPI is not GPU-aware.
SETTINGS = {
    "host": {"peer_group": 1, "mpi_aware": "no"},
    "peer": {"mpi_aware": "no"},
    "gpu_mpi": {"peer_group": 1},
    "mixed": {"peer_group": 3},
}


def by_route(route, ranks, *commands, **settings):
    """The `env`, `ranks` and `before` of a launch. Each rank has a GPU of its own, which is
    small, so that measuring its rates takes little time."""
    unaware = [on_ranks([3], "export CUDASIM_MPI_AWARE=no")] * (route == "mixed")
    return {
        "env": simulator(devices=ranks, memory=2**21, **SETTINGS[route], **settings),
        "ranks": ranks,
        "before": "; ".join([SIMULATED_MPI, *unaware, *commands]),
    }


def without_gpu(*ranks):
    return on_ranks(ranks, "export CUDA_VISIBLE_DEVICES=")


def with_room(*sizes):
    """Gives each rank a GPU of which it can use so many bytes."""
    memories = [int((size + 160_000) * 16 / 15) for size in sizes]
    return "; ".join(on_ranks([i], f"export CUDASIM_MEMORY={m}") for i, m in enumerate(memories))


def bytes_sent(*tests):
    """By all ranks, for each route that carried any."""
    ranks = [rank for test in tests for rank in test["ranks"]]
    return sum((Counter(rank.get("bytes_sent")) for rank in ranks), Counter())
