"""Opens reports in Chromium, and fails any test that logs an error or reaches for the network."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("DREN_BUILD", "build")).resolve()


@pytest.fixture(scope="session")
def made_up(build, tmp_path_factory):
    """The HTML file that made_up_report.cpp writes for some arguments; the SVG is beside it."""
    program = build / "tests/report/made_up_report"
    folder = tmp_path_factory.mktemp("reports")

    def write(points=550, classes=5, dim=2, variant=""):
        file = folder / f"{points}-{classes}-{dim}-{variant}.html"
        if not file.exists():
            subprocess.run([program, file.with_suffix(""), str(points), str(classes), str(dim), variant], check=True)
        return file

    return write


@pytest.fixture
def visit(browser):
    faults, pages = [], []

    def open_file(file, **options):
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 800}, **options})
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        own = (file.as_uri(), "file:///", "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_file
    for page in pages:
        page.close()
    assert faults == []
