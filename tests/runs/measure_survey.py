"""make bench-survey: how well a survey and the watchdog find planted faults. It needs root, MPICH
and two idle cores. Arguments pick among the trials."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

from interrupting import Job
from launching import CPUS, HETLIN, RANK, launch, mock, simulator
from namespaces import Cluster
from surveying import GFLOPS, on, survey, verdicts

FAULTS = {"hung", "wrong", "different", "slow", "slow link"}


def say(text):
    print(text, file=sys.stderr, flush=True)


def blamed(run):
    return [node for node, verdict in enumerate(verdicts(run)) if verdict in FAULTS]


def sixty_four():
    """On the virtual clock, with 2% noise from solve to solve."""
    named = wrongly = 0
    for seed in range(40):
        slow = [seed * 3] if seed < 20 else []
        noise = f"export PACED_SOLVE_NOISE=0.02 PACED_SOLVE_SEED=$((TEST_RANK + {64 * seed}))"
        run = survey(64, noise, *(on([node], PACED_GFLOPS=0.93 * GFLOPS) for node in slow))
        named += any(verdicts(run)[node] == "slow" for node in slow)
        wrongly += len(set(blamed(run)) - set(slow))
        found = run.record["survey"]
        say(f"  planted {slow}, blamed {blamed(run)}, noise {found['noise']:.3f}")
    say(f"Named in {named} of 20 surveys; {wrongly} healthy nodes blamed in 40.")


def process_of(cluster, host):
    listed = subprocess.check_output(["ip", "netns", "pids", cluster.prefix + host], text=True)
    (process,) = (
        int(found) for found in listed.split() if os.path.samefile(f"/proc/{found}/exe", HETLIN)
    )
    return process


def eight_hosts():
    """Paced arithmetic on the real clock, over TCP."""
    hosts = ["stopped", "slow", "half", "nogpu", "thin", "wrong", "good1", "good2"]
    env = simulator() | {"PACED_GFLOPS": 0.05, "HWLOC_SYNTHETIC": "core:2 pu:1"}
    env |= {"FAULTY_RANK": 5, "FAULTY_DEPTH": 32, "FAULTY_ERROR": 1}
    before = f"{on([1], PACED_GFLOPS=0.035)}; {on([3], CUDA_VISIBLE_DEVICES='')}"
    arguments = f"survey -n 600 --nb 32 --blas {mock('paced-blas')} --split 0 --panel cpu"
    arguments += " --host-cores 0 --stall-limit 5s --progress --on 'host=half --threads 1'"
    arguments += f" --on 'host=wrong --blas {mock('faulty-blas')}'"
    with Cluster() as cluster:
        cluster.add_hosts(hosts)
        cluster.slow_down("thin", "8mbit")
        how = {"launcher": cluster.launcher(dict.fromkeys(hosts, 1)), "cpus": CPUS}
        with Job(arguments, env, ranks=len(hosts), before=before, **how) as job:
            job.wait_for("pass 3 ")
            os.kill(process_of(cluster, "stopped"), signal.SIGSTOP)
            run = job.finish()
    say(f"{run.out}Exit status {run.status}.")


def busy_loop():
    """Real arithmetic and all the defaults, on two hosts of one core each."""
    pin = f'set -- taskset -c $(({RANK} ? {CPUS[-1]} : {CPUS[0]})) "$@"'
    for is_busy in (False, True):
        with Cluster() as cluster, ExitStack() as loop:
            cluster.add_hosts(["idle", "busy"])
            if is_busy:
                spin = ["taskset", "-c", str(CPUS[-1]), "sh", "-c", "while :; do :; done"]
                loop.callback(loop.enter_context(subprocess.Popen(spin)).kill)
            how = {"launcher": cluster.launcher({"idle": 1, "busy": 1}), "cpus": CPUS}
            began = time.monotonic()
            run = launch("survey", ranks=2, before=pin, **how)
        say(f"{'With' if is_busy else 'Without'} the loop, in {time.monotonic() - began:.0f} s:")
        say(f"{run.out}Exit status {run.status}.")


def stalls():
    """From SIGSTOP to the message, under --stall-limit 5s, on four hosts."""
    hosts = [f"host{rank}" for rank in range(4)]
    for rank in (0, 1, 3):
        with Cluster() as cluster:
            cluster.add_hosts(hosts)
            how = {"launcher": cluster.launcher(dict.fromkeys(hosts, 1)), "cpus": CPUS}
            arguments = "-n 3000 --grid 2x2 --threads 1 --repeat 1h --stall-limit 5s"
            with Job(arguments, ranks=4, **how) as job:
                job.wait_for("PASSED")
                time.sleep(0.5)
                os.kill(process_of(cluster, hosts[rank]), signal.SIGSTOP)
                began = time.monotonic()
                job.wait_for("no progress")
                named = time.monotonic() - began
                run = job.finish()
        said = re.sub("^hetlin: ", "", run.messages[0])
        ended = time.monotonic() - began
        say(f"Rank {rank}: named at {named:.1f} s, exit {run.status} at {ended:.1f} s: {said}")


TRIALS = {trial.__name__: trial for trial in (eight_hosts, busy_loop, stalls, sixty_four)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as sys.stdout:
        os.chdir(folder)
        for name in sys.argv[1:] or TRIALS:
            say(f"{name}: {TRIALS[name].__doc__}")
            TRIALS[name]()
