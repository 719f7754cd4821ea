"""The programs that tests need. A missing one fails the test, and says what to install.

As a script, it installs those that are missing with the system's package manager, asking first on a terminal.
"""

import os
import shlex
import shutil
import subprocess
import sys

INSTALL = {
    "apt-get": [["apt-get", "update", "-qq"], ["apt-get", "install", "-y", "-qq", "--no-install-recommends"]],
    "dnf": [["dnf", "install", "-y"]],
    "pacman": [["pacman", "-S", "--needed", "--noconfirm"]],
    "brew": [["brew", "install"]],
}
# Each program's package, for the managers in the order above.
PACKAGES = {
    "java": ("default-jre-headless", "java-latest-openjdk-headless", "jre-openjdk-headless", "temurin"),
    "mvn": ("maven",) * 4,
    "prometheus": ("prometheus", "golang-github-prometheus", "prometheus", "prometheus"),
    "promtool": ("prometheus", "golang-github-prometheus", "prometheus", "prometheus"),
    "chromium": ("chromium",) * 4,
}
OTHER_NAMES = {"chromium": ("chromium-browser", "google-chrome")}


def find(name):
    return next(filter(None, map(shutil.which, (name, *OTHER_NAMES.get(name, ())))), None)


def program(name):
    """The path of a program."""
    path = find(name)
    assert path, f"this test needs `{name}`: run `make programs`, or `apt-get install {PACKAGES[name][0]}`"
    return path


def install_missing():
    missing = [name for name in PACKAGES if not find(name)]
    if not missing:
        return
    manager = next(filter(shutil.which, INSTALL), None)
    if manager is None:
        sys.exit(f"The tests need {', '.join(missing)}. Install them, and run this again.")
    packages = dict.fromkeys(PACKAGES[name][list(INSTALL).index(manager)] for name in missing)
    *before, install = INSTALL[manager]
    sudo = ["sudo"] if manager != "brew" and os.geteuid() else []
    commands = [sudo + command for command in [*before, [*install, *packages]]]
    print(f"The tests need {', '.join(missing)}:", " && ".join(map(shlex.join, commands)), flush=True)
    if sys.stdin.isatty() and input("Run that? [y/N] ").strip().lower() not in ("y", "yes"):
        sys.exit("Nothing was installed.")
    for command in commands:
        if subprocess.run(command, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}).returncode:
            sys.exit(f"`{shlex.join(command)}` failed.")


if __name__ == "__main__":
    install_missing()
