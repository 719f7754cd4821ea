"""Choosing topics and their settings, which needs no broker."""

import json
import logging

import pytest
import typer

from streamcode.cli.main import application
from streamcode.errors import OptionError
from streamcode.service import logs
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.worker import supervisor


@pytest.fixture
def chosen(monkeypatch, tmp_path):
    """The subscription that `serve` makes of these options and this file."""
    found = []
    monkeypatch.setattr(supervisor, "serve", lambda subscription, *_: found.append(subscription))
    monkeypatch.setattr(Cluster, "run", lambda *_: None)
    monkeypatch.setattr(logging.getLogger("streamcode"), "handlers", [])
    command = typer.main.get_command(application())

    def choose(options, config=None):
        words = ["serve", "--kafka", "127.0.0.1:9", *options.split()]
        if config is not None:
            (tmp_path / "c.toml").write_text(config, encoding="utf-8")
            words += ["--config", str(tmp_path / "c.toml")]
        command(words, standalone_mode=False)
        return found.pop()

    return choose


def test_a_table_comes_before_the_command_line_and_that_before_the_top_of_the_file(chosen):
    config = """\ufeff
        input = "a"
        level = "fast"
        keyframe-interval = 7
        [topics.b]
        keyframe_interval = 9
        allow-expiry = true
        [patterns.'x.*']
        level = "max"
        forecast-output = "ahead.{topic}"
        forecast-horizon = [1, 4]
    """
    subscription = chosen("--keyframe-interval 8 --input-pattern .*", config)
    a, b = subscription.listed.values()
    assert (a.output, a.pipeline.keyframe_interval, a.allow_expiry) == ("a.frames", 8, False)
    assert (b.pipeline.records.level, b.pipeline.keyframe_interval, b.allow_expiry) == ("fast", 9, True)
    x = subscription.matching("x1").of("x1")
    assert (x.pipeline.records.level, x.live.forecast_output, x.live.horizons) == ("max", "ahead.x1", (1, 4))
    assert not subscription.matching("ax").live.enabled
    assert subscription.matching("__consumer_offsets") is None
    assert all(map(subscription.is_output, [*x.own_topics, "other.frames", "other.frames.state"]))
    assert not any(map(subscription.is_output, ["x1", "frames", "aheadx"]))


@pytest.mark.parametrize(
    ("options", "config", "cause"),
    [
        ("", None, "name the topics"),
        ("--input a --input b --output kept", None, "'kept' is given 2 jobs"),
        ("--input a --input b --group g", None, "group 'g'"),
        ("--input a --input a.frames", None, "cannot be an input"),
        ("--input-pattern a.* --output kept", None, "would share 'kept'"),
        ("--input-pattern a.* --forecast-output f", None, "would share 'f"),
        ("--input-pattern *", None, "no regular expression"),
        ("--input a --log-format xml", None, "text, json"),
        ("", "input = ", "not TOML"),
        ("", "[topics.a]\nlevl = 'max'", "no setting 'levl' here; try 'level'"),
        ("", "[topics.a]\nkafka = 'b:1'", "no setting 'kafka'"),
        ("", "[topics.a.b]\nlevel = 'max'", "quotes"),
        ("", "topics = ['a']", "needs a table"),
        ("", "[topics.a]\nallow-expiry = 'no'", "expected `bool`"),
        ("", "[topics.a]\nflush-interval = 0", "for 'a': --flush-interval"),
    ],
)
def test_what_cannot_work_is_refused(chosen, options, config, cause):
    with pytest.raises(OptionError, match=cause):
        chosen(options, config)


def test_an_event_is_one_line_with_its_time_and_level():
    record = logging.makeLogRecord({"msg": "a\n%s", "args": ('"',), "levelname": "WARNING", "created": 1.5})
    assert logs.TextLines().format(record) == '1970-01-01T00:00:01.500Z WARNING a\\n"'
    line = {"time": "1970-01-01T00:00:01.500Z", "level": "warning", "message": 'a\n"'}
    assert json.loads(logs.JsonLines().format(record)) == line
