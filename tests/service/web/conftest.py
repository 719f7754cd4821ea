import pytest
from playwright.async_api import async_playwright, expect

from streamcode.service.web import serving
from tests.support import programs
from tests.support.feed import feed, new_feed, walk  # noqa: F401

HASTE = """{
  const wait = setTimeout;
  window.setTimeout = (then, ms, ...rest) => wait(then, Math.min(ms, 300), ...rest);
}"""


@pytest.fixture
async def url(feed):  # noqa: F811
    async with serving(feed.monitor, "127.0.0.1", 0) as address:
        yield address


@pytest.fixture
async def page():
    """A page in Chromium that refreshes often. No script of it may fail."""
    expect.set_options(timeout=60_000)
    chromium = programs.program("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = await browser.new_page(viewport={"width": 1400, "height": 900})
        await page.add_init_script(HASTE)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        await browser.close()
    assert errors == []
