import json
import signal
import subprocess
import sys
from dataclasses import asdict

import pandas as pd
import pytest

from beamtrack import Conditions, cli


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process and an empty folder, and gives its exit code and output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    handler = signal.getsignal(signal.SIGINT)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["beamtrack", *line.split()])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code, *capsys.readouterr()

    yield call
    signal.signal(signal.SIGINT, handler)


def modules_after(arguments, folder):
    script = "import atexit, sys, beamtrack.cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, set(done.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy(tmp_path):
    text, modules = modules_after(["--help"], tmp_path)
    for name in ("demo", "run", "study", "train", "paper", "inspect", "simulate", "check", "serve"):
        assert f" {name} " in text.rpartition("Commands")[2].rpartition("\n\n")[0]
    assert not modules & {"numba", "onnxruntime", "matplotlib", "numpy", "pandas"}


def test_demo_needs_no_torch(tmp_path):
    text, modules = modules_after(["demo"], tmp_path)
    summary = pd.read_csv(tmp_path / "beamtrack-demo" / "summary.csv", index_col="tracker")
    assert list(summary.index) == ["belief", "pathmap", "hold", "sweep"]
    assert f"{summary.loc['pathmap', 'loss_db']:.3f}" in text and "oracle" in text
    assert (tmp_path / "beamtrack-demo" / "report.html").exists()
    assert "torch" not in modules


def test_every_flag_reaches_the_run(command, tmp_path):
    flags = "--probes 3 --noise-db -90 --lost-share 0.1 --late-frames 2 --probe-us 1 --feedback-us 2 --seed 7"
    start = (
        "run roundabout --tracker hold --tracker sweep,random --episodes 2 --elements 8 --no-report --out o"
    )
    assert command(f"{start} {flags} --rsrp --frames --handover-ms 3")[0] == 0
    settings = json.loads((tmp_path / "o" / "settings.json").read_text())
    assert settings["conditions"] == asdict(Conditions()) | {
        "probes": 3,
        "snr_db": None,
        "noise_db": -90,
        "lost_share": 0.1,
        "late_frames": 2,
        "rsrp_beams": 4,
        "probe_us": 1,
        "feedback_us": 2,
        "handover_ms": 3,
        "seed": 7,
        "rsrp": True,
    }
    assert (list(settings["trackers"]), settings["episodes"]) == (
        ["hold", "sweep", "random"],
        {"roundabout": 2},
    )
    assert pd.read_csv(tmp_path / "o" / "frames.csv")["probes"].max() == 16
    assert not (tmp_path / "o" / "report.html").exists()
    assert command(f"{start} --rsrp --rsrp-beams 2")[0] == 0
    assert json.loads((tmp_path / "o" / "settings.json").read_text())["conditions"]["rsrp_beams"] == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run street --tracker hold --episodes 0", "episodes"),
        ("run street --tracker hold --speed-m-s nan", "speed_m_s"),
        ("run street --tracker hold --frame-period-ms -1", "frame_period_ms"),
        ("run street --tracker hodl", "did you mean 'hold'"),
        ("run stret --tracker hold", "did you mean 'street'"),
        ("run empty.npz --tracker hold", "empty.npz"),
        ("run street --tracker hold --model empty.npz", "empty.npz"),
        ("run street --tracker hold --out empty.npz/below", "Not a directory"),
        ("run \x1b[2J.npz --tracker hold", r"\x1b[2J.npz"),
        ("study gone.toml", "gone.toml: No such file"),
    ],
)
def test_wrong_input_exits_2_with_one_message(command, tmp_path, line, cause):
    (tmp_path / "empty.npz").touch()
    code, out, errors = command(line)
    assert (code, out) == (2, "")
    assert errors.startswith("error: ") and cause in errors and errors.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["empty.npz"]
