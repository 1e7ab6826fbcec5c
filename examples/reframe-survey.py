"""A ReFrame test that passes only if hetlin survey finds every node of a partition sound.

    reframe -c reframe-survey.py -S num_tasks_per_node=4 -S min_gflops=150000 --run

It takes the idle nodes. With --flex-alloc-nodes=avail it waits for the busy ones too.
"""

import json
import shlex
from pathlib import Path
from typing import Any

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import performance_function, run_before, sanity_function, variable

RECORD = "survey.json"
STATUS = "status.txt"
MOST_NAMED = 20


@rfm.simple_test
class HetlinSurvey(rfm.RunOnlyRegressionTest):
    # The least GF/s with which a node passes, or 0 for no minimum.
    min_gflops = variable(float, value=0.0)
    # How many percent under its peers or its baseline a node may be.
    tolerance = variable(float, value=5.0)
    # The absolute path of an accepted survey's record.
    baseline = variable(str, value="")
    # For srun. pmi2 suits MPICH, and Open MPI needs pmix.
    slurm_mpi = variable(str, value="pmi2")

    descr = "Each node's own Linpack, and the links between the nodes"
    valid_systems = ["*"]  # each partition should have one kind of node
    valid_prog_environs = ["builtin"]
    sourcesdir = None
    executable = "hetlin"
    executable_opts: list[str] = []  # any other options of hetlin survey
    num_tasks = 0  # as many as the partition's nodes take
    num_tasks_per_node = 2  # one for each GPU, or else for each socket
    exclusive_access = True
    time_limit = "15m"
    postrun_cmds = [f"echo $? >{STATUS}"]  # not every scheduler tells ReFrame the exit status
    keep_files = [RECORD]

    @run_before("run")
    def set_options(self) -> None:
        options = ["survey", "--json", RECORD, "--tolerance", f"{self.tolerance}%"]
        if self.min_gflops:
            options += ["--min-gflops", str(self.min_gflops)]
        if self.baseline:
            options += ["--baseline", shlex.quote(self.baseline)]
        self.executable_opts = options + self.executable_opts
        if self.job.launcher.registered_name in ("srun", "srunalloc"):
            self.job.launcher.options += [f"--mpi={self.slurm_mpi}", "--cpu-bind=none"]

    def survey(self) -> Any:
        return json.loads(Path(self.stagedir, RECORD).read_text())["survey"]

    @sanity_function
    def all_nodes_are_sound(self) -> Any:
        if not Path(RECORD).exists():
            errors = Path(self.job.stderr).read_text()
            return sn.assert_true(False, f"hetlin wrote no record: {escape(errors[:500])}")
        nodes = self.survey()["nodes"]
        # hetlin exits 0 for a node that is not judged, so the verdicts are read too.
        unsound = [describe(node) for node in nodes if node["verdict"] != "sound"]
        named = escape("; ".join(unsound[:MOST_NAMED]))
        status = Path(STATUS).read_text().strip() if Path(STATUS).exists() else "unknown"
        allocated = self.job.num_tasks // self.num_tasks_per_node
        return sn.all(
            [
                sn.assert_false(unsound, f"not sound, {len(unsound)} of {len(nodes)}: {named}"),
                sn.assert_eq(status, "0", "hetlin's exit status is {0}"),
                sn.assert_eq(len(nodes), allocated, "the survey saw {0} of the job's {1} nodes"),
            ]
        )

    @performance_function("GF/s")
    def median_rate(self) -> float:
        return float(self.survey()["median_gflops"])

    @performance_function("GF/s")
    def lowest_rate(self) -> float:
        return float(min(node["gflops"] for node in self.survey()["nodes"]))

    @run_before("performance")
    def add_link_rate(self) -> None:
        """A lone node has no link."""
        if not self.is_dry_run() and (rate := self.survey()["median_link_gbs"]) is not None:
            self.perf_variables["median_link"] = sn.make_performance_function(lambda: rate, "GB/s")


def describe(node: dict[str, Any]) -> str:
    name = node.get("slurm_name") or node["host"]
    return f"{name}: {node['verdict']} ({', '.join(node['reasons'])})"


def escape(text: str) -> str:
    """ReFrame takes an assertion's message for a format string."""
    return text.replace("{", "{{").replace("}", "}}")
