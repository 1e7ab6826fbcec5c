"""Surveys on the virtual clock, with planted faults. Each node is a host called node<number>."""

from launching import launch, need_root, on_ranks, preload
from pacing import VirtualClock

GFLOPS, LINK_GBS = 0.1, 0.01
# A pass takes 0.05 s.
SMALL = "survey -n 200 --nb 16"
FOR_EVER = 10**6


def nodes_of(ranks_per_node, before=":"):
    """A shell command for `before`. MPICH's cliques, of consecutive ranks, are the nodes."""
    need_root()
    name = f"hostname node$((TEST_RANK / {ranks_per_node}))"
    return f'{before}; set -- unshare --uts sh -c \'{name}; exec "$@"\' sh "$@"'


def on(ranks, **variables):
    """A shell command that sets these variables for those ranks."""
    return on_ranks(ranks, "export " + " ".join(f"{k}={v}" for k, v in variables.items()))


def how_to_survey(nodes, *planted, ranks_per_node=1, gflops=GFLOPS, env=None):
    """A launch's keyword arguments. `planted` are shell commands for the ranks."""
    cliques = {"MPIR_CVAR_NUM_CLIQUES": nodes, "MPIR_CVAR_CLIQUES_BY_BLOCK": 1}
    before = "; ".join([preload("paced-link"), *planted])
    return {
        "env": cliques | {"PACED_LINK_GBS": LINK_GBS} | (env or {}),
        "ranks": nodes * ranks_per_node,
        "clock": VirtualClock(gflops),
        "before": nodes_of(ranks_per_node, before),
    }


def survey(nodes, *planted, options="", **how):
    return launch(f"{SMALL} {options}", **how_to_survey(nodes, *planted, **how))


def verdicts(run):
    return [node["verdict"] for node in run.record["survey"]["nodes"]]


def reasons(run, node):
    return "; ".join(run.record["survey"]["nodes"][node]["reasons"])
