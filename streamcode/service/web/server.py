"""Routes and their guards. Everything here only reads."""

import ipaddress
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client.exposition import choose_encoder

from streamcode.errors import OptionError
from streamcode.service.metrics import Monitor
from streamcode.service.web import views
from streamcode.service.web.charts import Address, trace_view
from streamcode.service.web.finder import Finder

STATIC = Path(__file__).with_name("static")
HEADERS = {
    # Plotly writes its own style sheets, so only styles may be inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_LONGEST_ADDRESS = 32_768  # bytes: it may hold two long names, percent-encoded
MONITOR = web.AppKey("monitor", Monitor)
FINDER = web.AppKey("finder", Finder)
routes = web.RouteTableDef()


@asynccontextmanager
async def serving(monitor: Monitor, host: str, port: int) -> AsyncIterator[str]:
    """Serve while the block runs, and give the page's address. Port 0 takes any free port."""
    app = web.Application(middlewares=[_guard(host)])
    app[MONITOR], app[FINDER] = monitor, Finder(monitor)
    app.add_routes([*routes, web.static("/static", STATIC)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, max_line_size=_LONGEST_ADDRESS)
    await runner.setup()
    shown = f"[{host}]" if ":" in host else host
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise OptionError(f"cannot listen on {shown}:{port} ({cause}); choose another --http") from None
        yield f"http://{shown}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _guard(bound: str) -> Middleware:
    private = _is_loopback(bound)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any web site could otherwise read a loopback port, by pointing a name of its own at 127.0.0.1.
        if private and not _is_loopback(request.url.host or ""):
            raise web.HTTPMisdirectedRequest(text="this server answers only as localhost or 127.0.0.1\n")
        response = await handler(request)
        response.headers.update(HEADERS)
        return response

    return guard


@routes.get("/")
async def page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")


@routes.get("/plotly.min.js")
async def plotly(request: web.Request) -> web.FileResponse:
    package = find_spec("plotly")  # importing it would take longer than serving it
    assert package and package.origin
    return web.FileResponse(Path(package.origin).with_name("package_data") / "plotly.min.js")


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return web.Response(body=encode(request.app[MONITOR].registry), headers={"Content-Type": content_type})


@routes.get("/healthz")
async def health(request: web.Request) -> web.Response:
    problem = request.app[MONITOR].status.problem
    return web.Response(text=f"{problem or 'ok'}\n", status=200 if problem is None else 503)


@routes.get("/livez")
async def alive(request: web.Request) -> web.Response:
    """Answers whenever the event loop does: a restart would not bring back a broker."""
    return web.Response(text="ok\n")


@routes.get("/api/summary")
async def summary(request: web.Request) -> web.Response:
    return _json(views.summary(request.app[MONITOR]))


@routes.get("/api/series")
async def series(request: web.Request) -> web.Response:
    return _json(request.app[FINDER].find(request.query.get("search", "")))


@routes.get("/api/trace")
async def trace(request: web.Request) -> web.Response:
    query = dict(request.query)
    try:
        numbers = {name: int(query[name]) for name in ("partition", "alarm") if name in query}
        address = Address(query["series"], query.get("topic"), field=query.get("field"), **numbers)
        samples = int(query["samples"])
    except (KeyError, ValueError):
        raise web.HTTPBadRequest(
            text="give a series, and whole numbers as samples, partition and alarm\n"
        ) from None
    return _json(trace_view(request.app[MONITOR], address, samples))


def _json(view: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(view), content_type="application/json")  # NaN becomes null
