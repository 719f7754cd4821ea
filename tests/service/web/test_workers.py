"""The page in Chromium, before real workers and a real broker."""

import asyncio

from playwright.async_api import expect

from streamcode.service.live.options import LiveOptions


async def test_a_rebalance_and_a_stopped_broker_under_an_open_page(rig, kafka, page):
    async def send(count):
        await rig.send(
            {"key": b"pump-%d" % (n % 2), "value": b'{"v":%d}' % (n * 7919 % 101), "partition": n % 2}
            for n in range(count)
        )

    await rig.create(2)
    live = LiveOptions(f"{rig.input}.ours")
    with rig.process("--forecast-output", live.forecast_output) as served:
        await send(200)
        await served.reaches("records_total", 200)
        await page.goto((await served.says(r"http://[\d.:]+\d")).group())
        await expect(page.locator("#topic-rows")).to_contain_text(rig.input)
        note, scored = page.locator("#trace-note"), page.locator("#ranking-rows td:nth-child(3)").first

        async with rig.worker(live=live) as other:
            await other.reaches("recovery", 1)
            await send(100)
            await other.reaches("records", 50)
            (moved,) = other.status.lag
            await page.locator("#series-rows tr", has_text=f"pump-{moved}").click()
            await expect(note).to_contain_text("no longer reads this partition")
        await send(100)
        await expect(note).to_be_hidden()
        await expect(page.locator("#trace-name")).to_have_text(f"pump-{moved}")
        await expect(page.locator("#series-rows td:nth-child(2)", has_text="150")).to_have_count(1)
        await expect(page.locator("#series-rows tr")).to_have_count(2)
        await expect(scored).to_contain_text("39")  # of 400, the other worker's among them

        kafka.kill()
        try:
            await expect(page.locator("#ranking-note")).to_contain_text("The last ranking")
            await expect(scored).to_contain_text("39")
        finally:
            await asyncio.to_thread(kafka.start)
