from tests.support.feed import feed, new_feed, walk  # noqa: F401
