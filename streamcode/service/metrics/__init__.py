"""What a worker has saved and how it is doing, for Prometheus and for the live page."""

from streamcode.service.metrics.monitor import Monitor
from streamcode.service.metrics.savings import Savings

__all__ = ["Monitor", "Savings"]
