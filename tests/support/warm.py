"""Loads a worker's kernels when it is imported, so that a fork server's children start at once."""

from streamcode.service.events import Status
from streamcode.service.metrics import Monitor
from streamcode.service.worker.member import warm_up

warm_up()
Monitor(Status()).warm_up()
