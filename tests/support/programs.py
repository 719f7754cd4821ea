"""Programs that tests need. A missing one fails the test, and says what to install."""

import shutil

import pytest


def program(*names, package):
    """The path of the first of `names` that is installed."""
    for path in filter(None, map(shutil.which, names)):
        return path
    pytest.fail(f"this test needs `{names[0]}`: install it (`apt-get install {package}`)", pytrace=False)


def promtool():
    return program("promtool", package="prometheus")


def prometheus():
    return program("prometheus", package="prometheus")


def chromium():
    return program("chromium", "chromium-browser", "google-chrome", package="chromium")
