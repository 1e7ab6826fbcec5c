"""Loads the page of hetlin report in Chromium, and checks that nothing in it looks broken."""

import shutil
from pathlib import Path

from invented import report
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

BLUE, RED = "rgb(37, 99, 201)", "rgb(207, 52, 52)"

# What would make any page look broken.
FLAWS = """
const flaws = [], box = element => element.getBoundingClientRect();
const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
for (const svg of document.querySelectorAll('svg')) {
    const frame = box(svg);
    const texts = [...svg.querySelectorAll('text')].filter(text => box(text).width);
    if (frame.width < 250 || frame.height < 30) flaws.push('a plot is too small');
    texts.forEach((text, index) => {
        const at = box(text);
        if (at.left < frame.left - 1 || at.right > frame.right + 1 ||
            at.top < frame.top - 1 || at.bottom > frame.bottom + 1)
            flaws.push('cut off: ' + text.textContent);
        if (texts.slice(0, index).some(other => meet(at, box(other))))
            flaws.push('overprinted: ' + text.textContent);
    });
}
const ids = [...document.querySelectorAll('[id]')].map(element => element.id);
if (new Set(ids).size < ids.length) flaws.push('an id is used twice');
if (document.documentElement.scrollWidth > innerWidth) flaws.push('wider than the window');
if (document.querySelector('script, link, [src]') ||
    performance.getEntriesByType('resource').length)
    flaws.push('not self-contained');
return flaws;
"""
SHAPES = """
return [...document.querySelectorAll(arguments[0])].map(shape => ({
    ...shape.getBoundingClientRect().toJSON(),
    colour: getComputedStyle(shape)[shape.tagName == 'use' ? 'color' : 'fill']}));
"""


def open_browser():
    """For a fixture to yield from."""
    options = webdriver.ChromeOptions()
    for flag in (
        "--headless",
        "--no-sandbox",  # Chromium's cannot start as root
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1040,900",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser, *records, options=""):
        result = report(*records, options=f"-o page.html {options}")
        assert (result.status, result.err) == (0, "")
        self.browser = browser
        self.kib = Path("page.html").stat().st_size / 1024
        browser.get(Path("page.html").resolve().as_uri())
        assert browser.execute_script(FLAWS) == []

    def texts(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
                    .map(e => e.innerText ?? e.textContent)"""
        return [" ".join(text.split()) for text in self.browser.execute_script(script, selector)]

    def text(self, selector="body"):
        (text,) = self.texts(selector)
        return text

    def shapes(self, selector, colour):
        found = self.browser.execute_script(SHAPES, selector)
        return [shape for shape in found if shape["colour"] == colour and shape["width"] > 0]

    @property
    def height(self):
        return self.browser.execute_script("return document.body.scrollHeight")
