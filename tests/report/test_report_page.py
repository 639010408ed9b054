import base64
import csv
import io
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamtrack import Episodes
from beamtrack.report import terminal
from beamtrack.report.text import csv_cell, printable, shortened
from beamtrack.runner.run import run

SOURCES = ["<img src=x onerror=alert(1)>.npz", '=cmd(1),"2" [/bold] $\\frac$ 波\x1b[2J\udcff']
TRACKERS = {"</td><script>[red]$x^{$": "hold", '@sum,"_"': "sweep"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, line_of_sight):
    drives = line_of_sight(np.linspace(-0.5, [0.1, 0.3, 0.5], 30).T, elements=8, notes=("<b>assumed</b>",))
    out = tmp_path_factory.mktemp("awkward")
    sources = [
        replace(drives, name=name, power_db=drives.power_db - place) for place, name in enumerate(SOURCES)
    ]
    return run(sources, TRACKERS, probes=2, snr_db=20, frames=True, out=out), out


def test_the_page_stands_alone_and_shows_names_as_text(awkward):
    result, out = awkward
    page = Page(out / "report.html")
    assert "script" not in page.tags
    assert all(link.startswith("data:") for link in page.links)
    images = [base64.b64decode(link.partition(",")[2])[:4] for link in page.links if "image/" in link]
    assert sorted(images) == [b"<?xm"] * 5 + [b"\x89PNG"] * 3
    for text in (*map(printable, SOURCES), *TRACKERS, "<b>assumed</b>", "oracle", "By source"):
        assert text in page.text
    for value in (
        *result.by_source["loss_db"],
        *result.summary["loss_db_hi"],
        result.summary["oracle_rate_bps_hz"][0],
    ):
        assert f"{value:.3f}" in page.text


def test_no_csv_cell_is_a_formula(awkward):
    for name in ("summary", "by_source", "differences", "frames"):
        rows = list(csv.DictReader(io.StringIO((awkward[1] / f"{name}.csv").read_text(encoding="utf-8"))))
        names = {row[key] for row in rows for key in ("source", "tracker", "against") if key in row}
        assert '\'@sum,"_"' in names
        assert not any(name.startswith(("=", "@")) for name in names)


def test_the_terminal_shows_names_as_typed(awkward, capsys):
    terminal.show_summary(*(table.rows for table in awkward[0].tables[:2]), awkward[0].settings)
    shown = capsys.readouterr().out
    assert "[/bold]" in shown and "[red]$x^{$" in shown and "\x1b" not in shown


@pytest.mark.parametrize("power_db", [-np.inf, 0.0])
def test_a_report_survives_one_flat_or_dead_episode_without_a_noise_power(tmp_path, power_db):
    flat = np.full((1, 3, 4), power_db)
    flat[0, 1, 0] = np.nan
    run(Episodes(flat, 0.1), "sweep", probes=1, out=tmp_path)
    text = Page(tmp_path / "report.html").text
    assert "nan" not in text.split() and "Net rate" not in text
    assert ("are not scored" in text) == (power_db < 0)


def test_a_log_gets_the_time_left_from_this_commands_pace(monkeypatch, capsys):
    monkeypatch.setattr(terminal.time, "monotonic", iter([0, 1, 20]).__next__)
    with terminal.progress_bar() as progress:
        for done in (600, 601, 700):
            progress(done, 1000)
    monkeypatch.undo()
    assert capsys.readouterr().err == "70%: 700 of 1,000 frames, 0:01:00 left\n"


@given(st.text(st.characters(exclude_categories=()), max_size=80))
def test_any_text_becomes_safe_text(text):
    safe = printable(text)
    assert printable(safe) == safe and not set(safe.encode()) & {*range(32), 127}
    assert not csv_cell("=" + safe).startswith("=") and csv_cell("a" + safe) == "a" + safe
    assert len(shortened(safe, 20)) == min(len(safe), 20)
