"""hetlin cost, against simulations that share none of its formulas."""

import json
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

import invented
import pytest
from launching import ROOT, launch
from pytest import approx

HOUR = 3600
START = datetime(2026, 1, 13, tzinfo=UTC)
SPOT = "--spot-price 1.2 --interruptions 0.1"
REPLAY = "--price-history 'spot prices' --deadline 8h"
# Hours from the start, and the price from then on.
PRICES = [(0, 1.0), (2.5, 3.125), (3.5, 1.25), (9, 0.75), (12, 4.5), (13, 1.0), (20, 1.5)]


def measured(work=4 * HOUR, save=180, write=360, resume=360, hosts=2, **changes):
    """The defaults are the manual's worked case."""
    lost = 3 * (save or 0)
    times = {"save_seconds": save, "write_seconds": write, "resume_seconds": resume}
    checkpoint = {"saves": 3, "lost_seconds": lost, **times}
    test = invented.run(1200000, seconds=work + lost, checkpoint=checkpoint) | changes
    return invented.record(test, rates=[1.0] * 4 * hosts)


def cost(options, record=None, **how):
    """The run's `record` is then the estimate's JSON."""
    Path("run.json").write_text(json.dumps(record or measured()))
    return launch(f"cost run.json {options}", **how)


def replay(history, options=REPLAY, record=None):
    Path("spot prices").write_bytes(history if isinstance(history, bytes) else history.encode())
    return cost(options, record)


def check_refused(run, *words):
    assert (run.status, run.out, len(run.messages)) == (1, "", 1)
    assert [word for word in words if word not in run.messages[0]] == []


def csv(row="{time:%Y-%m-%dT%H:%M:%SZ},{price}\n", prices=PRICES, zone=UTC):
    return "".join(
        row.format(
            time=(START + timedelta(hours=hours)).astimezone(zone),
            price=price,
            comma=str(price).replace(".", ","),
        )
        for hours, price in prices
    )


def aws_entries(prices=PRICES, zone="us-east-1a", kind="p5.48xlarge", product="Linux/UNIX"):
    return [
        {
            "AvailabilityZone": zone,
            "InstanceType": kind,
            "ProductDescription": product,
            "SpotPrice": f"{price:.6f}",
            "Timestamp": (START + timedelta(hours=hours)).isoformat(),
        }
        for hours, price in prices
    ]


def aws(entries, **more):
    newest_first = sorted(entries, key=lambda entry: entry["Timestamp"], reverse=True)
    return json.dumps({"SpotPriceHistory": newest_first, **more}, indent=4)


def live(job, interval, kept, lifetime):
    """Plays one life of the instances, from `kept` seconds of saved work. Returns how long it
    lasted, and the work that is saved then, or None if the run finished."""
    clock, done = job["resume"] if kept else 0, kept
    while interval and job["work"] - done - interval > job["write"]:
        clock, done = clock + interval, done + interval
        if clock + job["write"] > lifetime:
            return lifetime, kept
        clock, kept = clock + job["save"], done
    clock += job["work"] - done
    return (clock, None) if clock <= lifetime else (lifetime, kept)


def simulate(job, hosts, rate, restart, interval, runs=6000):
    """The mean elapsed seconds, billed seconds and interruptions."""
    dice, billed, interruptions = random.Random(1), 0, -runs
    for _ in range(runs):
        kept = 0
        while kept is not None:
            lifetime = min(dice.expovariate(rate / HOUR) for _ in range(hosts))
            lasted, kept = live(job, interval, kept, lifetime)
            billed, interruptions = billed + lasted, interruptions + 1
    return (billed + interruptions * restart) / runs, billed / runs, interruptions / runs


def job_of(work=4 * HOUR, save=180, write=360, resume=360):
    return {"work": work, "save": save, "write": write, "resume": resume}


@pytest.mark.parametrize(
    ("job", "hosts", "rate", "restart", "interval"),
    [
        (job_of(), 2, 0.1, 900, HOUR),
        (job_of(24 * HOUR, 20, 300, 120), 8, 0.02, 300, 4 * HOUR),
        (job_of(2 * HOUR, 300, 1200, 900), 1, 1.5, 600, 1000),
        (job_of(HOUR, 60, 60, 600), 4, 0.5, 1800, 2 * HOUR),
        (job_of(600, 2, 30, 10), 1, 6, 120, 250),
    ],
)
def test_spot_agrees_with_a_simulation(job, hosts, rate, restart, interval):
    options = f"--interruptions {rate} --restart-time {restart}s --checkpoint-every {interval}s"
    spot = cost(f"--spot-price 2 {options}", measured(**job, hosts=hosts)).record["spot"]
    for outcome, every in (
        (spot["given"], interval),
        (spot["best"], spot["best"]["interval_seconds"]),
    ):
        seconds, billed, interruptions = simulate(job, hosts, rate, restart, every)
        assert outcome["seconds"] == approx(seconds, rel=0.05)
        assert outcome["dollars"] == approx(2 * hosts * billed / HOUR, rel=0.05)
        assert outcome["interruptions"] == approx(interruptions, rel=0.05)


def test_other_intervals_cost_more_in_the_simulation():
    best = cost("--spot-price 1 --interruptions 0.5").record["spot"]["best"]["interval_seconds"]
    shorter, chosen, longer = (simulate(job_of(), 2, 0.5, 0, best * by)[1] for by in (0.6, 1, 1.6))
    assert chosen < min(shorter, longer)


@pytest.mark.quick
def test_the_manual_shows_what_the_program_prints():
    manual = (ROOT / "docs/internals/cost.md").read_text()
    options, shown = re.search(
        r"\$ hetlin cost run.json (.*?[^\\])\n(.*?)```", manual, re.S
    ).groups()
    run = cost(options.replace("\\\n", ""))
    assert run.out.startswith(shown)
    rows = re.findall(r"^\| ([\w ]+) \|.*\| \$?([\d.]+)(?: h)? \|$", manual, re.M)
    given = run.record["spot"]["given"]
    by_hand = {name: float(value) for name, value in rows}
    stages = by_hand["First stage"] + 2 * by_hand["Each of two more"] + by_hand["Last stage"]
    assert stages == approx(by_hand["Billed"], rel=1e-3)
    assert given["seconds"] / HOUR == approx(by_hand["Time"], rel=1e-3)
    assert given["dollars"] == approx(by_hand["Cost"], rel=1e-3)
    assert given["interruptions"] == approx(by_hand["Interruptions"], rel=1e-3)
    assert given["tflops_per_dollar"] == approx(by_hand["TFLOPS per dollar"], rel=1e-3)


def test_a_real_record_on_demand():
    record = launch("-n 300").record
    (test,) = record["tests"]
    run = cost("--price 3", record)
    assert run.record["on_demand"]["dollars"] == approx(3 * test["seconds"] / HOUR)
    assert run.record["on_demand"]["tflops_per_dollar"] == approx(test["gflops"] / 1000 / 3)
    assert (run.record["spot"], run.record["history"]) == (None, None)


def test_the_best_test_prefers_fp64_and_mixed_precision_is_labelled():
    mixed = invented.run(gflops=900, precision="fp16")
    tests = [mixed, invented.run(gflops=500, status="failed"), invented.run(gflops=200)]
    run = cost("--price 1", invented.record(*tests, invented.run()))
    assert "test 3, the best that passed: HPL in fp64" in run.out
    assert "HPL-MxP in fp16" in cost("--price 1", invented.record(mixed)).out


@pytest.mark.parametrize(
    ("record", "options", "sources", "said"),
    [
        (measured(resume=None), "", "measured measured assumed", "resume 360 s (assumed)"),
        (measured(), "--save-time 9s --resume-time 1m", "given measured given", "Save 9 s (given)"),
        (invented.record(), "--save-time 9s", "given assumed assumed", "--resume-time"),
        (invented.record(), "", "unknown unknown unknown", "starts the run over"),
    ],
)
def test_each_time_says_where_it_came_from(record, options, sources, said):
    run = cost(f"{SPOT} {options}", record)
    parts = [run.record["run"][part] for part in ("save", "write", "resume")]
    assert [part["source"] for part in parts] == sources.split()
    assert said in run.out


def test_the_hosts_of_an_earlier_job_are_not_taken_on_trust():
    record = measured(from_earlier_job=True)
    assert "the last job's 2 hosts; give --instances" in cost("--price 1", record).err
    assert cost("--price 1 --instances 3", record).err == ""


def test_no_interruptions_need_no_saves():
    best = cost("--spot-price 1 --interruptions 0 --instances 5").record["spot"]["best"]
    assert (best["saves"], best["seconds"], best["dollars"]) == (0, 4 * HOUR, 20)


def test_a_run_that_never_finishes_has_no_figures():
    run = cost("--spot-price 1e6 --interruptions 1e6 --checkpoint-every 1e-200s")
    assert (run.status, run.out.count("practically never finishes")) == (0, 2)
    assert run.record["spot"]["best"]["dollars"] is None


def planned():
    record = measured()
    del record["tests"][0]["status"]
    return record


@pytest.mark.parametrize(
    ("record", "options", "cause"),
    [
        (None, "", "needs --price, or --spot-price"),
        (None, "--spot-price 1", "needs --interruptions"),
        (None, "--interruptions 1", "needs --spot-price"),
        (None, "--price-history x", "needs --deadline"),
        (None, REPLAY, "cannot read the price history spot prices"),
        (invented.record(), f"{SPOT} --checkpoint-every 1m", "give --save-time"),
        (measured() | {"simulated": True}, SPOT, "simulated"),
        (measured(status="modelled"), SPOT, "modelled"),
        (planned(), SPOT, "planned"),
        (measured(status="failed"), SPOT, "no test that passed"),
        (measured(work=1e300), SPOT, "run time of 1e+300"),
        (measured(resume=-1), SPOT, "resume_seconds is -1"),
    ],
)
def test_what_cannot_be_priced(record, options, cause):
    check_refused(cost(options, record), cause)


def test_ranks_print_once_and_agree():
    run = cost("--price 1", ranks=2, statuses=True)
    assert (run.status, run.out.count("On demand at")) == (0, 1)
    alone = launch("cost run.json --price 1 --json -", record=False, ranks=2, statuses=True)
    assert json.loads(alone.out)["format"] == 1
    check_refused(cost("", ranks=2, statuses=True), "--price")


def walk(job, by_minute, start, bid, interval, restart):
    """One run through a price for each minute. Returns its seconds and an instance's dollars."""
    minute, kept, dollars, wait = start, 0, 0, 0
    while minute < len(by_minute):
        end = minute
        while end < len(by_minute) and by_minute[end] <= bid:
            end += 1
        if end > minute + wait:
            minute += wait
            lasted, kept = live(job, interval, kept, 60 * (end - minute))
            whole, part = int(lasted // 60), lasted % 60
            dollars += sum(by_minute[minute : minute + whole]) / 60
            if kept is None:
                return 60 * (minute - start) + lasted, dollars + part / HOUR * by_minute[
                    minute + whole
                ]
            wait = restart // 60
        minute = end + 1
    return float("inf"), dollars


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_bid_is_the_cheapest_that_meets_the_deadline(seed):
    dice, job = random.Random(seed), job_of()
    prices = [(k / 2, dice.choice([1, 1, 1.1, 1.2, 1.3, 1.5, 4, 9])) for k in range(61)]
    by_minute = [price for _, price in prices for _ in range(30)]
    run = replay(csv(prices=prices), f"{REPLAY} --restart-time 5m --checkpoint-every 20m")
    history = run.record["history"]
    starts = range(0, 22 * 60 + 1, 20)
    assert history["starts"] == len(starts)

    def offer(bid, interval):
        runs = [walk(job, by_minute, start, bid, interval, 300) for start in starts]
        seconds, dollars = zip(*runs, strict=True)
        return {
            "dollars": 2 * fmean(dollars),
            "seconds": fmean(seconds),
            "longest_seconds": max(seconds),
            "bid": bid,
        }

    offers = [offer(bid, 1200) for bid in sorted(set(by_minute))]
    in_time = [each for each in offers if each["longest_seconds"] <= 8 * HOUR]
    assert 0 < len(in_time) < len(offers)
    cheapest = min(in_time, key=lambda each: each["dollars"])
    best = history["best"]
    assert {key: history["given"][key] for key in cheapest} == approx(cheapest)
    assert {key: best[key] for key in cheapest} == approx(
        offer(best["bid"], best["interval_seconds"])
    )
    assert best["dollars"] <= history["given"]["dollars"]


def test_the_deadline_decides_the_bid():
    spike = csv(prices=[(0, 1), (2, 10), (5, 1)])
    patient, hurried, late = (
        replay(spike, f"--price-history 'spot prices' --deadline {time}")
        for time in ("9h", "6h", "3h")
    )
    assert patient.record["history"]["best"]["bid"] == 1
    assert "its last price holds on" in patient.out
    best = hurried.record["history"]["best"]
    assert (best["bid"], best["dollars"]) == (10, approx(2 * (2 * 1 + 2 * 10)))
    assert (late.status, late.record["history"]["best"]) == (1, None)
    assert "no bid meets the deadline" in late.messages[0]


@pytest.mark.quick
def test_each_zone_is_replayed():
    cheaper = aws_entries([(hours, price / 2) for hours, price in PRICES], "us-east-1b")
    run = replay(aws(aws_entries() + cheaper, NextToken="abc"))
    first, second = run.record["history"]["zones"]
    assert run.record["history"]["best"] == second
    assert (second["zone"], second["dollars"]) == ("us-east-1b", approx(first["dollars"] / 2))
    assert re.search(r"Recommended: bid \S+ in us-east-1b", run.out)
    assert "NextToken" in run.out
