"""The HTTP server: metrics, health and the live page."""

from streamcode.service.web.server import serving

__all__ = ["serving"]
