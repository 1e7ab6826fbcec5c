"""hetlin compare on made-up surveys, damaged surveys, and the commands that cannot use one."""

import json
from pathlib import Path

import pytest
from invented import compare, record, report
from invented_surveys import HARDWARE, fleet, hung, node, slow, slow_link, survey, wrong
from launching import launch


def lines_of(before, after, status=0):
    result = compare(before, after)
    assert (result.status, result.err) == (status, "")
    return result.out.splitlines()


@pytest.mark.quick
def test_compare_names_each_change():
    upgraded = HARDWARE | {"driver": "13.1", "memory_bytes": 496 << 30}
    rebooted = HARDWARE | {"memory_bytes": 511 << 30}
    before = [node(host) for host in "abcde"] + [slow("f"), node("gone")]
    after = [node("new"), node("f"), slow("e"), slow_link("d"), node("c", hardware=upgraded)]
    after += [node("b", 0.96, hardware=rebooted), hung("a")]
    assert lines_of(survey(before), survey(after, median_gflops=171000, settings={"nb": 512})) == [
        "a.json -> b.json",
        "Nodes: 1 slow, 6 sound -> 1 hung, 1 slow, 1 slow link, 4 sound.",
        "Median rate: 180.0 TF/s -> 171.0 TF/s, -5.0%.",
        "Median link: 24.00 GB/s -> 24.00 GB/s, +0.0%.",
        "Answers: no change.",
        "Other verdicts: 4 nodes changed",
        "  a: sound -> hung: rank 13 gave no sign of life for 60 s",
        "  e: sound -> slow: it ran at 70% of the median of its peers",
        "  d: sound -> slow link: its best link ran at 1.2 GB/s",
        "  f: slow -> sound",
        "Rates: 2 nodes changed",
        "  e: 180.0 TF/s -> 126.0 TF/s, -30.0%",
        "  f: 126.0 TF/s -> 180.0 TF/s, +42.9%",
        "Hardware: 1 node changed",
        "  c: memory 512.0 GiB -> 496.0 GiB, driver 13.0 -> 13.1",
        "Links: 1 node changed",
        "  d: link 24.00 GB/s -> 1.20 GB/s",
        "Came: 1 node",
        "  new: new, and sound",
        "Went: 1 node",
        "  gone: gone, and was sound",
        "Software: no change.",
        "Settings:",
        "  nb: 1024 -> 512",
        "  precision: fp64 -> none",
    ]


def test_the_record_of_a_real_survey_is_read():
    real = launch("survey -n 200").record
    assert {"Hardware: no change.", "Links: nothing to compare."} < set(lines_of(real, real))
    assert report(real, options="-o page.html").status == 0
    assert "Not judged" in Path("page.html").read_text()


def test_a_change_of_rate_must_exceed_the_noise():
    def rates(noise, passes=5):
        return lines_of(survey([node("a")]), survey([node("a", 0.93, noise=noise, passes=passes)]))

    assert "Rates: 1 node changed" in rates(0.01)
    assert "Rates: no change." in rates(0.05)
    assert "Rates: no change." in rates(0.08, passes=1000)  # only the latest make its rate


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [(node, wrong, 2), (wrong, node, 2), (wrong, hung, 2), (wrong, wrong, 0), (node, hung, 0)],
)
def test_an_answer_that_is_wrong_in_only_one_survey_gives_2(before, after, status):
    lines = lines_of(survey([before("a")]), survey([after("a")]), status)
    assert ("Answers: 1 node changed" if status else "Answers: no change.") in lines


def test_surveys_with_no_node_in_common_claim_no_sameness():
    lines = lines_of(survey([node("a")]), survey([wrong("b")]), status=2)
    assert "Nodes: 1 sound -> 1 wrong. None is in both surveys." in lines
    assert "Rates: nothing to compare." in lines


@pytest.mark.parametrize(
    ("change", "problem", "median"),
    [
        ({"n": 9000}, "N = 9000 in fp64, 5 passes.", "90.00 TF/s, -50.0%, at another N."),
        ({"precision": "fp16"}, "N = 150000 in fp16, 5 passes.", "90.00 TF/s."),
        ({"simulated": True}, "5 passes (simulated).", "90.00 TF/s (simulated)."),
    ],
)
def test_unlike_surveys_are_compared_by_the_shares_of_peers(change, problem, median):
    same = dict.fromkeys(range(3), node)
    after = survey(fleet(3, same | {1: slow}, scale=0.5), **change)
    lines = lines_of(survey(fleet(3, same)), after)
    assert lines[1].startswith("The surveys differ: N = 150000 in fp64, 5 passes -> ")
    assert problem in lines[1]
    assert f"Median rate: 180.0 TF/s -> {median}" in lines
    rate = lines[lines.index("Rates: 1 node changed") + 1]
    assert rate.startswith("  node1: 100.0% -> 70.0% of its peers")


def test_a_fleet_that_has_halved_takes_a_few_lines():
    lines = lines_of(survey(fleet(2000)), survey(fleet(2000, seed=2, scale=0.5)))
    assert "Rates: 2000 nodes changed" in lines
    assert "  and 1992 more" in lines
    assert len(lines) < 25


def test_nodes_of_one_name_are_paired_in_turn():
    lines = lines_of(survey([node("a"), node("a")]), survey([node("a"), slow("a"), node("a")]))
    assert {"Other verdicts: 1 node changed", "Came: 1 node"} < set(lines)


@pytest.mark.parametrize(
    "command",
    [
        "compare survey.json run.json",
        "compare run.json survey.json",
        "report survey.json --top500",
        "report run.json survey.json --top500",
        "cost survey.json --price 3",
        "plan -n 1000 --machine survey.json",
        "model -n 1000 --machine survey.json",
    ],
)
def test_what_needs_a_run_refuses_a_survey(command):
    Path("survey.json").write_text(json.dumps(survey(fleet(2))))
    Path("run.json").write_text(json.dumps(record()))
    result = launch(command, record=False)
    assert (result.status, result.out) == (1, "")
    assert "survey.json is a survey" in result.err


@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        ({"nodes": []}, "nodes is empty"),
        ({"links": [{"hosts": ["a"]}]}, "links[0].hosts does not have two names"),
        ({"links": [{"hosts": ["a", "b"], "gbs": -1}]}, "links[0].gbs is negative or too large"),
        (
            {"nodes": [node("a"), node("b", -1)]},
            "nodes[1].parts[0].gflops is negative or too large",
        ),
        ({"nodes": [node("a", gflops=1e300)]}, "nodes[0].gflops is negative or too large"),
        ({"median_gflops": -1}, "median_gflops is negative or too large"),
        ({"tolerance": 5}, "tolerance is not a share from 0 to 1"),
    ],
)
def test_a_damaged_survey_is_refused(change, flaw):
    whole = survey(fleet(2))
    whole["survey"] |= change
    result = report(whole)
    assert (result.status, result.messages) == (1, [f"hetlin: a.json is damaged: survey.{flaw}"])
