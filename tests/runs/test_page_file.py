"""Where hetlin report puts its page, and how it runs gnuplot."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from invented import AWKWARD, cluster, record, report, with_text
from launching import launch


def gnuplot_that(commands):
    """A command for `before`, which leaves only this stand-in on the PATH."""
    program = Path("bin/gnuplot")
    program.parent.mkdir()
    if commands:
        program.write_text(f"#!/bin/sh\nPATH={shlex.quote(os.environ['PATH'])}\n{commands}\n")
        program.chmod(0o755)
    return "export PATH=$PWD/bin"


@pytest.mark.quick
def test_every_destination_gets_the_same_page():
    page = report(record(), options="-o -").out
    assert page.startswith("<!DOCTYPE html>") and page.endswith("</html>\n")
    result = report(record(), ranks=2)
    assert (result.status, result.out.count("hetlin-report.html")) == (0, 1)
    assert Path("hetlin-report.html").read_text() == page
    assert report(record(), options="-o /dev/stdout").out == page

    Path("linked.html").write_text("old")
    Path("link.html").symlink_to("linked.html")
    assert report(record(), options="-o link.html").out == ""
    assert Path("link.html").is_symlink() and Path("linked.html").read_text() == page
    assert not list(Path().glob("*.part"))


def test_an_input_is_never_overwritten():
    assert "would overwrite" in report(record(), options="-o ./a.json").err
    shutil.copy("a.json", "hetlin-report.html")
    result = launch("report hetlin-report.html", record=False)
    assert result.status == 1 and "would overwrite" in result.err
    assert Path("hetlin-report.html").read_text() == Path("a.json").read_text()


@pytest.mark.parametrize(
    "path, cause",
    [(".", "it is a folder"), ("absent/page", "No such file"), ("-", "No space left")],
)
def test_a_page_that_cannot_be_written(path, cause):
    result = report(record(), options=f"-o {path}", before="exec >/dev/full")
    (message,) = result.messages
    assert result.status == 1 and cause in message


@pytest.mark.parametrize(
    "commands, cause",
    [
        (None, "need gnuplot, which is not on the PATH"),
        ('(echo nonsense; cat) | gnuplot "$@"', "gnuplot failed with status 1: "),
        ("echo '<svg>'", "gnuplot gave no SVG"),
        ("kill -TERM $$", "gnuplot was ended by a signal"),
    ],
)
def test_a_failure_of_gnuplot_leaves_the_old_page(commands, cause):
    Path("page.html").write_text("old")
    result = report(record(), options="-o page.html", before=gnuplot_that(commands))
    (message,) = result.messages
    assert result.status == 1 and cause in message
    assert Path("page.html").read_text() == "old"


def test_top500_needs_no_gnuplot():
    assert report(record(), options="--top500", before=gnuplot_that(None)).status == 0


def test_gnuplot_sees_no_text_of_the_record_and_no_start_up_file():
    Path(".gnuplot").write_text("system 'touch ran'\n")
    awkward = with_text(cluster(5, {1: 0.5}), AWKWARD)
    spy = gnuplot_that('tee -a scripts | gnuplot "$@"')
    assert report(awkward, awkward, env={"HOME": Path.cwd()}, before=spy).status == 0
    scripts = Path("scripts").read_text()
    assert "set terminal svg" in scripts
    assert "touch" not in scripts and "a.json" not in scripts
    assert not Path("ran").exists()
