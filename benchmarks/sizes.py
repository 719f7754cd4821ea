"""Size and speed of every level beside FLAC, WavPack, pcodec, OpenZL and zstd, whole and in frames.

python benchmarks/sizes.py FOLDER [CHART.svg]    # each subfolder is a kind of recording
"""

import sys
from statistics import geometric_mean

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter
from peers import LEVELS, PEERS
from recordings import cut, load, print_table, values_of

CODECS = LEVELS | PEERS
FRAMED_ROWS = 32768  # of each file, to keep the run short
CHART_TOP = 1.3  # larger sizes are drawn here, with their figure


def measure(files, frame=None, independent=False):
    """Map each codec that can hold all the files to its results."""
    inputs = [cut(columns, FRAMED_ROWS)[0] if frame else columns for columns in files.values()]
    results = {}
    for name, codec in CODECS.items():
        runs = 1 if frame or name in ("default", "max", "WavPack -hh -x3") else 2
        found = [codec(columns, frame, independent, runs) for columns in inputs]
        if all(found):
            results[name] = found
    return results


def ratios(results, name):
    """A codec's bytes over the smallest peer's, for each file."""
    peers = zip(*(found for peer, found in results.items() if peer in PEERS), strict=True)
    return [own.size / min(rivals).size for own, rivals in zip(results[name], peers, strict=True)]


def rate(files, found, direction):
    return sum(map(values_of, files.values())) / sum(getattr(result, direction) for result in found) / 1e6


def print_by_kind(title, kinds, entry):
    rows = [[name, *(entry(kind, name) if name in kinds[kind] else "" for kind in kinds)] for name in CODECS]
    print_table(title, ["", *kinds], [row for row in rows if any(row[1:])])


def print_sizes(title, kinds):
    print_by_kind(title, kinds, lambda kind, name: f"{geometric_mean(ratios(kinds[kind], name)):.3f}")


def print_worst(recordings, whole):
    rows = []
    for level in LEVELS:
        named = (zip(ratios(whole[kind], level), recordings[kind], strict=True) for kind in whole)
        ratio, name = max(map(max, named))
        rows.append([level, f"{ratio:.3f}", name])
    print_table("The worst whole file", ["", "Size", "File"], rows)


def plot(axes, name, speed, size):
    colour = "#c2410c" if name in LEVELS else "#475569"
    point, label = (speed, min(size, CHART_TOP)), f"{name} ({size:.1f})" if size > CHART_TOP else name
    axes.plot(*point, "^" if size > CHART_TOP else "o", color=colour, markersize=5)
    offset, side = (0, -11 if name in LEVELS else 5), "center"
    if name == "pcodec 12":  # it often lies beside pcodec 8
        offset, side = (-5, -3), "right"
    axes.annotate(label, point, offset, textcoords="offset points", ha=side, size=8, color=colour)


def draw(recordings, whole, path):
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "streamcode", "text.parse_math": False})
    figure = Figure(figsize=(10, 2.3 * len(whole) + 0.6), layout="constrained")
    panels = figure.subplots(len(whole), 2, sharex=True, sharey="row", squeeze=False)
    for row, (kind, results) in zip(panels, whole.items(), strict=True):
        for axes, direction in zip(row, ("encoding", "decoding"), strict=True):
            for name, found in results.items():
                plot(
                    axes,
                    name,
                    rate(recordings[kind], found, direction),
                    geometric_mean(ratios(results, name)),
                )
            axes.set(title=f"{kind}, {direction}", xscale="log")
            axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
            axes.margins(0.15, 0.2)
            axes.grid(alpha=0.25)
    figure.supxlabel("Million values a CPU-second (further right is faster)")
    figure.supylabel("Size over the smallest peer's (lower is smaller)")
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    recordings = load(sys.argv[1])
    for files in recordings.values():  # loads or compiles the kernels before any is timed
        for columns in files.values():
            for level in LEVELS.values():
                level(cut(columns, 4096)[0])
    whole = {kind: measure(files) for kind, files in recordings.items()}
    print_sizes("Size of whole files", whole)
    print_worst(recordings, whole)

    def speeds(kind, name):
        found = (rate(recordings[kind], whole[kind][name], way) for way in ("encoding", "decoding"))
        return " / ".join(f"{speed:.1f}" if speed < 20 else f"{speed:.0f}" for speed in found)

    print_by_kind("Million values a CPU-second, encoding / decoding", whole, speeds)
    if len(sys.argv) > 2:
        draw(recordings, whole, sys.argv[2])
    for title, *framing in (
        ("Size in 64-row frames (ours carry state, and the peers' do not)", 64, False),
        ("Size in 1,024-row frames (each of ours is a keyframe)", 1024, True),
    ):
        print_sizes(title, {kind: measure(files, *framing) for kind, files in recordings.items()})
