"""The demo, which needs no broker."""

import json


def test_the_demo_checks_what_it_codes_and_calls_its_series_synthetic(streamcode):
    done = streamcode("demo", "--duration", "1", "--http", "127.0.0.1:0")
    assert done.returncode == 0, done.stderr
    for name in ("sensor", "sound", "price", "rainfall"):
        assert f"synthetic {name}" in done.stdout
    assert "came back exactly" in done.stdout


def test_the_demo_plays_files(streamcode, tmp_path):
    (tmp_path / "pump.csv").write_text("a,b\n" + "".join(f"{n},{n % 7}.5\n" for n in range(500)))
    done = streamcode("demo", tmp_path / "pump.csv", "--duration", "0.5", "--http", "127.0.0.1:0", "--json")
    (series,) = json.loads(done.stdout)["series"]
    assert (series["records"], series["samples"]) == (500, 1000)
    assert series["frame_bytes"] < series["zstd_bytes"]
