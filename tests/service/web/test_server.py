import aiohttp
import pytest

from streamcode.errors import StreamcodeError
from streamcode.service.web import serving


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
    assert (await ask(f"{url}/api/trace?series=pump&samples=9&alarm=soon"))[0] == 400
    for query in ("series=other", "series=pump&topic=other", f"series={'%E2%82%AC' * 1000}"):
        assert await ask(f"{url}/api/trace?{query}&samples=9") == (200, "null")
    for query in ("field=other", "alarm=7"):
        assert '"values":[]' in (await ask(f"{url}/api/trace?series=pump&samples=9&{query}"))[1]
    assert '"values":[3.0]' in (await ask(f"{url}/api/trace?series=pump&partition={10**30}&samples=-5"))[1]


async def test_a_loopback_server_answers_only_to_loopback_names(url):
    assert (await ask(f"{url}/api/series", headers={"Host": "localhost:9464"}))[0] == 200
    assert (await ask(f"{url}/api/series", headers={"Host": "example.com:9464"}))[0] == 421


async def test_a_busy_port_is_one_clear_line(feed, url):
    with pytest.raises(StreamcodeError, match=r"cannot listen on 127.0.0.1:\d+ \(Address already in use\)"):
        async with serving(feed.monitor, "127.0.0.1", int(url.rpartition(":")[2])):
            pass
