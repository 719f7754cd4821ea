import aiohttp
import numpy as np
import pytest
from playwright.async_api import async_playwright, expect

from streamcode.errors import StreamcodeError
from streamcode.service.metrics import savings
from streamcode.service.web import serving
from tests.support import programs

MARKUP = '<img src=x onerror="window.hit=1"><b>bold</b>'
PATIENCE = 60_000


@pytest.fixture
async def url(feed):
    async with serving(feed.monitor, "127.0.0.1", 0) as address:
        yield address


async def ask(url, method="GET", **options):
    async with aiohttp.request(method, url, **options) as response:
        return response.status, await response.text()


async def test_health_says_what_is_wrong_while_the_process_stays_alive(feed, url):
    assert await ask(f"{url}/healthz") == (200, "ok\n")
    feed.monitor.status.problem = "no answer from the brokers"
    assert await ask(f"{url}/healthz") == (503, "no answer from the brokers\n")
    assert await ask(f"{url}/livez") == (200, "ok\n")
    assert "streamcode_healthy 0.0" in (await ask(f"{url}/metrics"))[1]


async def test_the_server_only_reads_and_refuses_nonsense(feed, url):
    feed.series(b"pump", [1, 2, 3])
    assert (await ask(f"{url}/api/summary", "POST"))[0] == 405
    assert (await ask(f"{url}/api/trace?series=x"))[0] == 400
    key = feed.monitor.series.rows["key"][0]
    for series, field in ((7, 0), (-1, 0), (key, 9), (key, -1), (10**30, 0)):
        assert await ask(f"{url}/api/trace?series={series}&field={field}&samples=9") == (200, "null")
    assert '"values":[3.0]' in (await ask(f"{url}/api/trace?series={key}&field=0&samples=-5"))[1]


async def test_a_loopback_server_answers_only_to_loopback_names(url):
    assert (await ask(f"{url}/api/series", headers={"Host": "localhost:9464"}))[0] == 200
    assert (await ask(f"{url}/api/series", headers={"Host": "example.com:9464"}))[0] == 421


async def test_a_busy_port_is_one_clear_line(feed, url):
    with pytest.raises(StreamcodeError, match=r"cannot listen on 127.0.0.1:\d+ \(Address already in use\)"):
        async with serving(feed.monitor, "127.0.0.1", int(url.rpartition(":")[2])):
            pass


async def test_the_page_in_chromium(feed, url, walk, monkeypatch):
    monkeypatch.setattr(savings, "STEP_SECONDS", 0)
    expect.set_options(timeout=PATIENCE)
    feed.monitor.warm_up()
    feed.monitor.status.source = MARKUP
    chromium = programs.program("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = await browser.new_page(viewport={"width": 1400, "height": 900})
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        await page.goto(url)
        await expect(page.locator("#series-rows")).to_have_text("No series yet")

        walk[-20] += 500
        for part in np.split(walk, 5):
            feed.series(b"pump", part)
        odd = b'{"<i>a":%d,"b":%d}'
        feed.commit([(MARKUP.encode(), odd % (step, -step)) for step in range(40)])
        await expect(page.locator("#saving")).to_have_text(f"{feed.monitor.savings().over_zstd:.0%}")
        bits = feed.monitor.code_lengths.bits_per_value()
        await expect(page.locator("#bit-bars .ours")).to_contain_text(f"{bits['information']:.2f}")
        await expect(page.locator("#ranking-rows tr")).to_have_count(3)
        await expect(page.locator("#horizon")).to_have_value("1 sample")
        await expect(page.locator("#history-chart .js-line")).to_have_count(2)
        await expect(page.locator("#calibration-chart .point")).to_have_count(20)  # a point has no deciles
        await expect(page.locator("#trace-name")).to_have_text("pump")
        await expect(page.locator("#trace-chart .js-fill")).to_have_count(2)
        await expect(page.locator("#trace-chart .barlayer .point").nth(200)).to_be_attached()
        await expect(page.locator("#trace-chart .scatterlayer .point").first).to_be_visible()  # the anomaly

        await page.fill("#search", "BOLD")
        await expect(page.locator("#series-rows tr")).to_have_count(1)
        await page.click("#series-rows button")
        await expect(page.locator("#trace-name")).to_have_text(MARKUP)
        await expect(page.locator("#field option")).to_have_text(["<i>a", "b"])
        await page.select_option("#field", "b")
        await expect(page.locator("#trace-chart .barlayer .point")).to_have_count(40)
        assert await page.evaluate("document.getElementById('trace-chart').data[4].y.at(-1)") == -39
        assert await page.locator("main img, main b, main i, #source *").count() == 0
        assert await page.evaluate("window.hit") is None

        background = "getComputedStyle(document.body).backgroundColor"
        light = await page.evaluate(background)
        await page.emulate_media(color_scheme="dark")
        assert await page.evaluate(background) != light
        await page.set_viewport_size({"width": 360, "height": 740})
        await expect(page.locator("#trace-chart .main-svg").first).to_have_attribute("width", "306")
        assert await page.evaluate("document.documentElement.scrollWidth") == 360

        feed.monitor.status.problem = "no answer from the brokers"
        await expect(page.locator("#health")).to_have_text("no answer from the brokers")
        assert errors == []
        assert all(request.startswith(url) for request in requests)
        await page.route("**/api/*", lambda route: route.abort())
        await expect(page.locator("#health")).to_have_text("No answer from the service")
        await browser.close()
