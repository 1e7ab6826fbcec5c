"""The page of made-up surveys, as a browser renders it."""

import pytest
from browsing import BLUE, FLAWS, RED, Page, open_browser
from invented import AWKWARD, record, report, with_text
from invented_surveys import FAULTS, fleet, hung, node, not_judged, slow, survey, wrong
from pytest import approx

LIMITS = """
return [...document.querySelectorAll('#spread figure:first-child path[stroke-dasharray]')]
    .map(line => line.getBoundingClientRect().y);
"""


@pytest.fixture(scope="module")
def browser():
    yield from open_browser()


@pytest.fixture
def page_of(browser):
    return lambda *records: Page(browser, *records)


def middle(shape):
    return shape["y"] + shape["height"] / 2


@pytest.mark.quick
def test_a_fleet_with_each_fault(page_of):
    nodes = fleet(64, dict(enumerate(FAULTS)))
    page = page_of(survey(nodes, min_gflops=144000, median_gflops=180000, notes=["A note."]))
    assert page.text("h1") == "Fail: 5 of 64 nodes"
    assert "hung 1 wrong 1 different 1 slow 1 slow link 1 sound 59" in page.text("#survey")
    assert page.text("#survey .advice") == "A note."
    hosts = page.texts("#verdicts td.host:first-child")
    assert hosts[:5] == ["node01", "node02", "node03", "node00", "node04"]
    assert "possible cause: GPU 0000:2A:00.0 was throttled" in page.text("#verdicts")
    assert page.texts("#verdicts .low") == ["GPU 0000:2A:00.0: 5.00 TF/s, 10%"]
    assert "Not listed: 54 sound." in page.text("#verdicts")
    assert page.text("#links").count("node04 (slow link)") == 5
    assert "Not listed: 5 pairs with a node that hung." in page.text("#links")
    assert page.texts("#headline, #trend") == []

    assert len(page.shapes("#spread figure:first-child use", BLUE)) == 59
    at_fault = page.shapes("#spread figure:first-child use", RED)
    assert len(at_fault) == 4
    # The lines are at 100%, 95% and 80% of the median, and the first node is at 70%.
    median, tolerance, least = page.browser.execute_script(LIMITS)
    fall = middle(at_fault[0]) - median
    assert [tolerance - median, least - median] == approx([fall / 6, fall * 2 / 3], abs=1)


@pytest.mark.parametrize(
    ("nodes", "changes", "headline"),
    [
        (fleet(2), {}, "Pass: 2 nodes"),
        (fleet(16, {0: not_judged}), {}, "Pass: 15 of 16 nodes"),
        ([not_judged("a")], {}, "Not judged"),
        (fleet(17), {"finished": False}, "Not finished"),
        ([hung("a"), hung("b")], {"finished": False}, "Fail: 2 of 2 nodes"),
        ([node(f"{'long-' * 12}{i}") for i in range(4)], {}, "Pass: 4 nodes"),
    ],
)
def test_the_headline_passes_only_what_was_judged(page_of, nodes, changes, headline):
    assert page_of(survey(nodes, **changes)).text("h1") == headline


def test_ten_thousand_nodes_make_a_small_page(page_of):
    planted = dict.fromkeys(range(0, 6000, 3), wrong) | {7777: slow}
    page = page_of(survey(fleet(10000, planted)))
    assert page.text("h1") == "Fail: 2001 of 10000 nodes"
    assert "node07777 slow" in page.text("#verdicts")
    assert "Not listed: 1981 wrong, 7999 sound." in page.text("#verdicts")
    assert page.kib < 500
    assert page.height < 4000


def test_simulated_rates_are_labelled(page_of):
    page = page_of(*[survey(fleet(20, {0: slow}), day, simulated=True) for day in (1, 2)])
    assert "A GPU was simulated" in page.text("#survey")
    rates = [text for text in page.texts("text, th, td, dd, span") if "TF/s" in text]
    assert len(rates) > 6
    assert [text for text in rates if "TF/s (simulated)" not in text] == []


def test_the_trend_goes_by_date(page_of):
    def day(number, planted):
        fading = {0: lambda host: node(host, 1.03 - 0.03 * number)}
        return survey(fleet(4, dict.fromkeys(range(4), node) | fading | planted), number)

    page = page_of(day(4, {1: hung}), day(1, {}), day(3, {}), day(2, {2: wrong}))
    assert page.text("h1") == "Fail: 1 of 4 nodes"
    assert "The latest of 4 surveys" in page.text("#survey")
    assert page.texts("#trend td.host:last-child") == ["a.json", "c.json", "d.json", "b.json"]
    assert page.texts("#trend .evidence") == [
        "2026-03-03 02:00 to 2026-03-04 02:00: sound -> hung",
        "2026-03-02 02:00 to 2026-03-03 02:00: wrong -> sound",
        "2026-03-01 02:00 to 2026-03-04 02:00: 180.0 TF/s -> 163.8 TF/s, -9.0%",
    ]
    medians = page.shapes("#trend figure:first-child use", BLUE)
    assert len(medians) == 4


def test_unlike_surveys_are_not_plotted_as_one_trend(page_of):
    others = [survey(fleet(2), simulated=True), survey(fleet(2), precision="fp16")]
    page = page_of(*others, survey(fleet(2), n=9000), survey(fleet(2)))
    assert "leaves out 2 surveys" in page.text("#trend")
    assert "1 survey had another N" in page.text("#trend")
    assert len(page.shapes("#trend figure:first-child use", BLUE)) == 2


def test_a_narrow_window_cuts_nothing_off(page_of):
    page = page_of(*[survey(fleet(20, dict(enumerate(FAULTS))), day) for day in (1, 2)])
    page.browser.set_window_size(500, 900)
    flaws = page.browser.execute_script(FLAWS)
    page.browser.set_window_size(1040, 900)
    assert flaws == []


def test_a_survey_and_a_run_each_have_their_headline(page_of):
    page = page_of(record(), survey(fleet(2)))
    assert page.texts("h1") == ["Pass: 2 nodes", "100.0 GF/s"]
    assert len(page.texts("#verdicts, #tests, #losses")) == 3


def test_text_is_only_text(page_of):
    whole = with_text(survey(fleet(3, {0: slow}), baseline="a", notes=["a"]), AWKWARD)
    page = page_of(whole, whole)
    assert page.texts("i") == []
    assert "<i>" in page.text("#verdicts")
    assert "<i>" in page.text("#spread")


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize("rates", [[0], [1e-320], [1e-320, 1e15], [1e15], [3.0, 3.0 + 1e-15]])
def test_extreme_figures_are_drawn(count, rates):
    figures = [rates[i % len(rates)] for i in range(count)]
    nodes = [node(f"n{i}", gflops=rate, link_gbs=rate) for i, rate in enumerate(figures)]
    whole = survey(nodes, median_link_gbs=rates[0], tolerance=0)
    result = report(whole, whole, options="-o page.html")
    assert (result.status, result.err) == (0, "")
