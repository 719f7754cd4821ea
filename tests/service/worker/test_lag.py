from streamcode.service.worker.lag import Arrivals


def test_a_backlog_is_as_old_as_its_timestamps():
    arrivals = Arrivals()
    arrivals.saw_end(500, 1000)
    arrivals.read(100)
    arrivals.read(150)
    assert arrivals.of(0, 1001) == 100
    arrivals.committed()
    arrivals.read(200)
    assert arrivals.of(300, 1002) == 200


def test_timestamps_from_long_ago_or_the_future_give_way_to_what_was_seen():
    for timestamp, expected in ((5, 1010), (9999, 1011), (-0.001, 1010)):
        arrivals = Arrivals()
        for end, now in ((500, 1000), (500, 1010), (600, 1011), (700, 1012)):
            arrivals.saw_end(end, now)
        arrivals.read(timestamp)
        assert arrivals.of(500, 1020) == expected
