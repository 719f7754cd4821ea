"""Prints readings of synthetic sensors in line protocol, for ever: something for a trial stack to compress.

python deploy/sensors.py | streamcode publish - --kafka 127.0.0.1:9092 --topic sensors
"""

import math
import random
import signal
import time
from collections.abc import Iterator

MACHINES = 8
READINGS_A_SECOND = 25


def readings(machine: int) -> Iterator[str]:
    """A pump whose temperature follows its load, and whose vibration comes in calm and rough spells."""
    chance = random.Random(machine)
    temperature, roughness, phase = 55.0, 0.0, chance.uniform(0, math.tau)
    while True:
        phase += 0.02
        load = 60 + 25 * math.sin(phase) + chance.gauss(0, 0.4)
        temperature += 0.01 * (40 + load / 4 - temperature) + chance.gauss(0, 0.02)
        roughness = 0.98 * roughness + chance.gauss(0, 0.2)
        knock = chance.gauss(0, 30) if chance.random() < 0.0005 else 0
        vibration = chance.gauss(knock, math.exp(roughness))
        fields = f"load={load:.1f},temperature={temperature:.2f},vibration={vibration:.2f}"
        yield f"pump,id=synthetic-{machine} {fields}"


def main() -> None:
    for ending in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(ending, signal.SIG_DFL)
    due = time.time_ns() // 10**9 * 10**9
    for lines in zip(*map(readings, range(1, MACHINES + 1)), strict=True):
        due += 10**9 // READINGS_A_SECOND
        time.sleep(max(0, due - time.time_ns()) / 1e9)
        print(*(f"{line} {due}" for line in lines), sep="\n", flush=True)


if __name__ == "__main__":
    main()
