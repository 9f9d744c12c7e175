"""Fixtures that open pages in real Chromium, and fail on a console error or an outside request."""

import os
import shutil
import subprocess

import pytest

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# The cells and drawings that stick out of their box, or out of the page.
OVERFLOWING = """() => [...document.querySelectorAll("html, th, td, dd, li, h1, h2, h3, figure")]
    .filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.innerText)"""


def program(*names):
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    give_up = pytest.fail if os.environ.get("COMPS_REQUIRE_BROWSER") else pytest.skip
    return give_up(f"{names[0]} is not on PATH. Debian has it in chromium or poppler-utils.")


@pytest.fixture(scope="module")
def browser():
    """For a module only: Playwright's event loop would be in the way of other tests' own."""
    path = program("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=path, args=FLAGS, chromium_sandbox=not is_root
        )
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Open an address. Requests that do not start with it are stopped, and fail the test."""
    contexts, troubles = [], []

    def open_page(address, **options):
        def outside(route):
            troubles.append(route.request.url)
            route.abort()

        contexts.append(context := browser.new_context(**options))
        context.route(lambda url: not url.startswith(address), outside)
        page = context.new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert troubles == []


@pytest.fixture
def show(visit, tmp_path):
    """Open HTML from a file, and check that it fits a wide screen, a narrow one and paper."""

    def open_html(html):
        (path := tmp_path / "page.html").write_text(html, encoding="utf-8")
        page = visit(path.as_uri())
        for media, width in (("screen", 375), ("print", 695), ("screen", 1200)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(OVERFLOWING) == [], (media, width)
        page.emulate_media(media="null")
        return page

    return open_html


@pytest.fixture
def printed():
    """The text of each sheet of a page's PDF."""

    def sheets(page, paper):
        command = [program("pdftotext"), "-layout", "-", "-"]
        done = subprocess.run(
            command, input=page.pdf(format=paper), capture_output=True, check=True
        )
        return done.stdout.decode().split("\f")[:-1]

    return sheets
