"""The page in Chromium, before a monitor that is fed with no broker."""

import asyncio
import re
import wave
from contextlib import asynccontextmanager

import numpy as np
from playwright.async_api import expect

import streamcode as sc
from deploy.kafka.broker import free_ports
from streamcode.service import running
from streamcode.service.demo.feeds import file_feed
from streamcode.service.demo.runner import run_demo
from streamcode.service.events import Commit
from streamcode.service.live.tally import Tally
from streamcode.service.metrics import savings, traces
from streamcode.service.pipeline import PipelineOptions
from streamcode.service.publish.file_records import FileRecords
from streamcode.service.web import serving
from tests.support.kafka import eventually

MARKUP = '<img src=x onerror="window.hit=1"><b>bold</b>'


def pumps(feed, count=3, start=0):
    """Pump n has n as its flow, and -n as its heat."""
    key, value = b"plant-berlin/line-0/pump-%03d", b'{"flow":%d,"heat":%d}'
    feed.commit([(key % n, value % (n, -n)) for n in range(start, start + count)] * 20)


def row(page, text):
    return page.locator("#series-rows tr", has_text=text)


async def charts(page, last):
    """Wait for a curve that ends at this value."""
    await eventually(
        lambda: page.evaluate(
            "last => document.getElementById('trace-chart').data?.[4].y.at(-1) === last", last
        ),
        60,
    )


async def says_why_empty(page, words):
    await expect(page.locator("#trace-chart")).to_have_attribute("data-empty", re.compile(words))
    await expect(page.locator("#trace-chart .js-line")).to_have_count(0)


async def is_whole(page, selector):
    """Whether each match is shown, and none is cut. It is one step, as a refresh replaces the rows."""
    whole = "all.length && all.every(e => e.clientWidth > 20 && e.scrollWidth <= e.clientWidth)"
    return await page.evaluate(f"css => (all => {whole})([...document.querySelectorAll(css)])", selector)


async def test_the_cards_show_the_monitor_and_names_stay_text(feed, url, walk, page, monkeypatch):
    monkeypatch.setattr(savings, "STEP_SECONDS", 0)
    feed.monitor.status.source = MARKUP
    errors, requests = [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    await page.goto(url)
    await expect(page.locator("#series-rows")).to_have_text("No series so far")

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
    await expect(page.locator("#calibration-chart figure")).to_have_count(2)
    await expect(page.locator("#calibration-note")).to_have_text("No distribution to draw: naive.")
    await expect(page.locator("#trace-name")).to_have_text("pump")
    await expect(page.locator("#trace-chart .js-fill")).to_have_count(2)
    await expect(page.locator("#trace-chart .barlayer .point").nth(200)).to_be_attached()

    await page.fill("#search", "BOLD")
    await expect(page.locator("#series-rows tr")).to_have_count(1)
    await page.click("#series-rows button")
    await expect(page.locator("#trace-name")).to_have_text(MARKUP)
    await expect(page.locator("#field option")).to_have_text(["<i>a", "b"])
    await page.select_option("#field", "b")
    await charts(page, -39)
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


async def test_the_view_outlasts_a_reload_and_a_restart_and_is_never_mislabelled(new_feed, page):
    first, second, (port,) = new_feed(), new_feed(), free_ports(1)
    pumps(first)
    async with serving(first.monitor, "127.0.0.1", port) as url:
        await page.goto(url)
        await row(page, "pump-002").click()
        await page.select_option("#field", "heat")
        await charts(page, -2)
        await page.reload()
        await charts(page, -2)
        await expect(page.locator("#field")).to_have_value("heat")

    await expect(page.locator("#health")).to_have_text("No answer from the service")
    pumps(second, start=7)
    async with serving(second.monitor, "127.0.0.1", port):
        await says_why_empty(page, "has not seen this series")
        await expect(page.locator("#trace-name")).to_contain_text("pump-002")
        pumps(second)
        await charts(page, -2)

    await page.set_viewport_size({"width": 700, "height": 500})
    await row(page, "pump-001").click()
    await says_why_empty(page, "No answer from the service")
    await expect(page.locator("#trace-name")).to_contain_text("pump-001")
    await expect(page.locator("#health")).to_be_in_viewport()


async def test_the_list_is_searched_and_walked_by_keyboard_and_fits_a_phone(feed, url, page):
    pumps(feed, 24)
    feed.commit([(b"valve", b'{"open":%d%s}' % (n, b',"leak":7' * (n % 2))) for n in range(30)])
    feed.commit([(b"valve", b'{"leak":8,"open":30}')], keyframe=True)
    await page.goto(url)
    await expect(row(page, "valve").locator("td:nth-child(2)")).to_have_text(["47"])
    await row(page, "valve").click()
    await charts(page, 30)
    await expect(page.locator("#trace-chart .barlayer .point")).to_have_count(31)

    await page.keyboard.press("End")
    for _ in range(20):
        await page.keyboard.press("ArrowUp")
    focused, heading = page.locator("#series-rows button:focus"), page.locator("#series th").first
    above, below = await heading.bounding_box(), await focused.bounding_box()
    assert above["y"] + above["height"] <= below["y"]
    await expect(focused).to_have_attribute("aria-pressed", "false")
    await page.keyboard.press("Enter")
    await expect(focused).to_have_attribute("aria-pressed", "true")
    await page.keyboard.press("Shift+Tab")
    await expect(page.locator("#search")).to_be_focused()
    await expect(page.locator("#field")).to_be_visible()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Tab")
    await expect(page.locator("#field")).to_be_focused()

    await page.set_viewport_size({"width": 390, "height": 800})
    assert await is_whole(page, "#series-rows .name, #series-rows td + td, #ranking-rows td")
    await page.fill("#search", "017 Heat")
    await expect(page.locator("#series-rows tr")).to_have_count(1)
    await row(page, "pump-017").click()
    await charts(page, -17)


async def test_the_ranking_follows_its_figures_and_every_forecaster_is_named(feed, url, page):
    random, board = np.random.default_rng(0), sc.Scoreboard()
    calm, noisy = 0.1 * random.normal(size=400) + np.arange(400) % 9, random.normal(size=400)

    def enter(name, series, outcomes, mean, sd):
        forecast = sc.Forecast.normal(mean + 0 * outcomes, sd)
        board.add(name, sc.score(forecast, outcomes, series=[series] * 400, valid=np.arange(400)), "1 sample")

    enter("streamcode", "calm", calm, np.arange(400) % 9, 0.1)
    enter("streamcode", "noisy", noisy, 0, 3)
    enter("picky", "noisy", noisy, 0, 1)
    for number in range(7):
        enter(f"rival {number}", "noisy", noisy, number + 2, 3)
    rain = np.maximum(noisy - 0.7, 0)
    wet = sc.Forecast.from_ensemble(np.maximum(random.normal(size=(400, 50)) - 0.7, 0))
    board.add("rain", sc.score(wet, rain), "1 day")
    feed.monitor.committed(Commit(0, report=Tally(lifetime_board=board)))
    await page.goto(url)

    names = page.locator("#ranking-rows .name")
    await expect(names).to_have_count(9)
    skills = [
        float(text.replace("\N{MINUS SIGN}", "-"))
        for text in await page.locator("td.skill").all_inner_texts()
    ]
    assert skills == sorted(skills, reverse=True)
    await expect(page.locator("#calibration-chart figcaption")).to_have_text(await names.all_inner_texts())
    await expect(page.locator("#calibration-note")).to_be_hidden()
    await expect(page.locator("#ranking-rows tr").first).to_contain_text("pickyclearly ahead of the next")
    for width in (390, 700, 1101, 1280):
        await page.set_viewport_size({"width": width, "height": 900})
        assert await is_whole(page, "#ranking-rows :is(.name, td + td)")

    feed.monitor.released(0)  # as when the broker stops
    await expect(page.locator("#ranking-note")).to_contain_text("The last ranking")
    await expect(names).to_have_count(9)
    await page.select_option("#horizon", "1 day")
    await expect(page.locator("#calibration-note")).to_contain_text("exactly on a band's edge")


async def test_an_alarm_leads_to_its_place_long_after_and_topics_are_listed(feed, url, page, monkeypatch):
    monkeypatch.setattr(traces, "RECENT_COMMITS", 2)
    monitor = feed.monitor
    feed.monitor = monitor.topic("plant", "plant -> plant.frames")
    values = np.random.default_rng(3).normal(size=6000)
    values[999] = 25
    for part in np.split(values, 6):
        feed.series(b"pump", part)
    sizes = {"records": 10, "input_bytes": 900, "zstd_bytes": 400, "frame_bytes": 75, "state_bytes": 25}
    monitor.topic("yard").committed(Commit(3, **sizes))
    await page.goto(url)
    await expect(page.locator("#topic-rows tr").last.locator("td")).to_have_text(
        ["yard", "10", "75%", "25%", "0", "0 ms"]
    )
    await expect(page.locator("#state-note")).to_contain_text("of what is written: 25 B")

    await page.locator("#alarm-rows a", has_text="far above").click()
    await expect(page.locator("#trace-note")).to_have_text("The samples around the alarm.")
    line, marks = await page.evaluate(
        "document.getElementById('trace-chart').data.slice(4, 6).map(each => each.y)"
    )
    assert marks == [25]
    assert line[line.index(25) - 1 :][:3] == values[998:1001].round(2).tolist()
    await page.click("#latest")
    await charts(page, values[-1].round(2).item())


@asynccontextmanager
async def playing(path, monkeypatch):
    monkeypatch.setattr(running, "stop_on_signals", asyncio.Event)
    monkeypatch.setattr(running.signal, "signal", lambda *_: None)
    http = "127.0.0.1", free_ports(1)[0]
    feeds = [file_feed(FileRecords(str(path)), None)]
    demo = asyncio.create_task(run_demo(feeds, path.name, PipelineOptions(flush_interval=0.5), http, None))
    await asyncio.sleep(0.2)
    try:
        yield f"http://{http[0]}:{http[1]}"
    finally:
        demo.cancel()
        await asyncio.wait([demo])


async def test_a_demo_opens_on_numbers_and_shows_the_end(page, tmp_path, monkeypatch):
    table, sound = tmp_path / "days.csv", tmp_path / "tone.wav"
    table.write_text("day,sky,mm\n" + "".join(f"2026-01-{day:02},grey,{day}\n" for day in range(1, 11)))
    with wave.open(str(sound), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.arange(2000, dtype="<i2").tobytes())
    for path, last in ((table, 10), (sound, 1999)):
        async with playing(path, monkeypatch) as url:
            await page.goto(url)
            await expect(page.locator("#health")).to_have_text("The input has ended", timeout=280_000)
            await charts(page, last)
            await expect(page.locator("#trace-note")).to_contain_text("The input has ended")
            await expect(page.locator("main")).not_to_contain_text(re.compile("Waiting|yet"))
            assert await page.locator("[data-empty]").count() == 0
    await expect(page.locator("#ranking-rows")).to_contain_text("Sound is compressed, but not forecast")
