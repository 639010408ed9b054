import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamtrack import InputError, load, open_source

BEAMS = [f"beam_{beam}" for beam in range(32)]


@pytest.fixture(scope="module")
def rows(known):
    frames = list(zip(known.time_s.round(2), known.power_db, strict=True))
    return [["episode", "time_s", *BEAMS]] + [[run, t, *power] for run in (0, 1) for t, power in frames]


@pytest.fixture(scope="module")
def clean(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def notes(episodes):
    return " | ".join(episodes.notes)


def after_line(text, number, added):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:number], added, *lines[number:]])


SAVED_AS = {
    "clean": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned": lambda text: text.replace(",", "   "),
    "padded": lambda text: text.replace(",", " , "),
    "upper case": str.upper,
    "words": lambda text: text.replace("beam_", "Beam ").replace("time_s", "Time (s)"),
    "bare numbers": lambda text: text.replace("beam_", ""),
    "title": lambda text: "Beam 1 to 32, beam 2 faulty\nbeam,power\n\n" + text,
    "title in another code page": lambda text: "Straße, 5 µs\n".encode("cp1252") + text.encode(),
    "commented header": lambda text: "# " + text,
    "empty rows": lambda text: after_line(text, 3, "\n" + "," * 33 + "\n  \n") + "\n\n",
    "units row": lambda text: after_line(text, 1, "-,s" + ",dBm" * 32 + "\n"),
    "header again": lambda text: after_line(text, 13, text.splitlines(keepends=True)[0]),
    "remarks": lambda text: after_line(text, 5, "# paused\n") + "End of report\n",
    "totals": lambda text: text + "Total" + ",1" * 33 + "\n",
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "minus sign": lambda text: text.replace("-", "−"),
    "units in cells": lambda text: re.sub(r"(-\d+\.\d+)", r"\1 dBm", text),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(way, clean, known, write):
    episodes = load(write("drive.csv", SAVED_AS[way](clean)))
    np.testing.assert_array_equal(episodes.power_db, [known.power_db] * 2)
    known.is_in(episodes)
    assert episodes.snr_db is None and episodes.codebook.beam_u is None


@given(st.permutations(range(34)), st.permutations(range(1, 13)), st.sampled_from(",;\t|"), st.booleans())
def test_the_order_of_columns_and_rows_does_not_matter(
    tmp_path_factory, rows, known, columns, order, mark, odd
):
    lines = [mark.join(str(rows[row][column]) for column in columns) for row in (0, *order)]
    path = tmp_path_factory.getbasetemp() / "shuffled.csv"
    path.write_text("\n".join(lines + ["# an irregular line"] * odd))
    np.testing.assert_array_equal(load(path).power_db, [known.power_db])


@pytest.mark.parametrize("label", ["{}", "Beam {}"])
@pytest.mark.parametrize("clock", ["sweep times", "probe times", "frame numbers", "nothing"])
def test_a_long_table_gives_the_wide_one(clock, label, known, write):
    cells = [
        {"run": run, "beam": label.format(beam + 1), "RSRP (dBm)": known.power_db[frame, beam]}
        | {
            "sweep times": {"time_ms": 50 * frame},
            "probe times": {"time_ms": 50 * frame + beam},
            "frame numbers": {"frame": frame},
            "nothing": {},
        }[clock]
        for run in ("west", "east")
        for beam in range(31, -1, -1)
        for frame in range(12)
    ]
    episodes = load(write("long.csv", [cells[0], *(row.values() for row in cells)]))
    np.testing.assert_array_equal(episodes.power_db, [known.power_db] * 2)
    assert episodes.frame_period_s == (0.05 if "times" in clock else 0.1)
    assert "1 to 32 are numbered 0 to 31" in notes(episodes)


def test_a_long_table_with_two_powers_for_one_beam_is_refused(write):
    cells = [[frame, beam, -60 - beam] for frame in (0, 1) for beam in (0, 1)]
    with pytest.raises(InputError, match="line 2: line 6 gives this beam another power"):
        load(write("long.csv", [["frame", "beam", "power"], *cells, [0, 0, -70]]))


def test_linear_powers_need_a_unit(known, write):
    linear = 10 ** (known.power_db.astype(float) / 10)
    path = write("linear.csv", [["time_s", *BEAMS], *np.column_stack([known.time_s, linear])])
    with pytest.raises(InputError, match=r"linear\.csv: .* --unit db or --unit linear"):
        load(path)
    np.testing.assert_allclose(load(path, unit="linear").power_db[0], known.power_db, atol=1e-3)
    named = write("named.csv", [[f"Beam {beam} (mW)" for beam in range(32)], *linear])
    np.testing.assert_allclose(load(named).power_db[0], known.power_db, atol=1e-3)
    with pytest.raises(InputError, match="--unit dbm contradicts"):
        load(named, unit="dBm")


def test_the_standard_header_means_db_even_for_high_powers(known, write):
    cells = np.column_stack([known.time_s, known.power_db + 135])
    episodes = load(write("snr.csv", [["time_s", *BEAMS], *cells]))
    np.testing.assert_allclose(episodes.power_db[0], known.power_db + 135)
    assert "--unit" in notes(episodes)


def test_without_times_the_assumed_period_is_stated(known, write):
    path = write("plain.csv", [BEAMS, *known.power_db])
    assert "100 ms is assumed" in notes(load(path))
    told = load(path, frame_period_ms=20)
    assert told.frame_period_s == 0.02 and "assumed" not in notes(told)


def test_a_table_without_a_header_needs_its_axes(known, write):
    path = write("matrix.csv", known.power_db.T)
    with pytest.raises(InputError, match="--axes"):
        load(path)
    known.is_in(load(path, axes="beam,frame"), 0.1)


def test_lost_beams_silent_frames_and_gaps(write):
    text = "time_s,beam_0,beam_1\n0,-1,-9\n.1,,-8\n.1,,-8\n.2,0,0\n"
    text += ".3,-inf,-inf\n.6,-3,n/a\n.7,-4,-5\n9,-5,-6\n9.1,-6,-7\n"
    episodes = load(write("rough.csv", text))
    nan, inf = np.nan, np.inf
    first = [[-1, -9], [nan, -8], [nan, nan], [-inf, -inf], [nan, nan], [nan, nan], [-3, nan], [-4, -5]]
    np.testing.assert_array_equal(episodes.power_db[0], first)
    assert list(episodes.lengths) == [8, 2] and episodes.frame_period_s == 0.1
    for said in ("exactly 0 dB", "repeat the time", "start a new episode: 1", "read as lost: 3", "no signal"):
        assert said in notes(episodes)


def test_an_empty_last_cell_is_a_lost_beam_but_a_missing_one_is_an_error(write):
    text = "A title, with a comma\ntime_s,beam_0,beam_1\n0,-4,-5\n0.1,-6,\n"
    np.testing.assert_array_equal(load(write("lost.csv", text)).power_db[0], [[-4, -5], [-6, np.nan]])
    with pytest.raises(InputError, match="line 5 has 2 cells"):
        load(write("cut.csv", text + "0.2,-6"))


def test_a_row_of_nan_is_a_lost_frame_and_an_empty_row_is_none(write):
    episodes = load(write("lost.csv", "beam_0,beam_1\n-4,-5\nnan,nan\n\n-6,-7\n"))
    np.testing.assert_array_equal(episodes.power_db[0, :, 0], [-4, np.nan, -6])


def test_time_that_starts_again_starts_an_episode(rows, known, write):
    episodes = load(write("joined.csv", [row[1:] for row in rows]))
    assert len(episodes) == 2 and "starts again" in notes(episodes)
    known.is_in(episodes)


def test_a_skipped_number_is_no_beam_unless_the_options_say_so(write):
    path = write("gap.csv", "beam_0,beam_1,beam_3\n-9,-8,-7\n-9,-8,-7\n")
    episodes = load(path)
    assert (episodes.power_db[0, 0].tolist(), episodes.codebook.beam_id.tolist()) == ([-9, -8, -7], [0, 1, 3])
    assert "such as 2, are not beams" in notes(episodes)
    for options in ({"beams": 4}, {"elements": 2}):
        np.testing.assert_array_equal(load(path, **options).power_db[0, 0], [-9, -8, np.nan, -7])


@pytest.mark.parametrize(
    "stamps",
    [
        ["2024-03-04T23:59:59.5Z", "2024-03-05T01:00:00+01:00", "2024-03-05T00:00:00.5Z"],
        ["23:59:59.5", "00:00:00", "00:00:00.5"],
        ["04/03/2024 11:59:59.5 AM", "04/03/2024 12:00:00 PM", "04/03/2024 12:00:00.5 PM"],
        [1709596799.5, 1709596800, 1709596800.5],
    ],
)
def test_time_stamps(stamps, write):
    cells = [[stamp, -9 - frame, -20] for frame, stamp in enumerate(stamps)]
    episodes = load(write("dated.csv", [["timestamp", "beam_0", "beam_1"], *cells]))
    assert episodes.frame_period_s == 0.5 and list(episodes.power_db[0, :, 0]) == [-9, -10, -11]


def test_grouped_digits_follow_the_decimal_mark(write):
    text = "time_ms;beam_0;beam_1\n900;-9,5;-8\n1.000;-9,5;-8\n1.100;-9,5;-8\n"
    for saved in (text, text.replace(".", " ")):
        assert load(write("grouped.csv", saved)).frame_period_s == 0.1


def test_the_spelling_of_a_name_starts_no_episode(write):
    text = "run,user,beam_0,beam_1\nSüd,,-9,-8\nSu\u0308d ,,-9,-8\nSÜD,,-9,-8\nNord,,-9,-8\n"
    assert list(load(write("named.csv", text)).lengths) == [3, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("time_s,beam_0,beam_1\n", "no rows below the header"),
        ("a,b\nc,d\n", "found no header"),
        ("time_s,beam_0,beam_1\n0,-9,-8\n\n0.1,-9", "line 4 has 2 cells where 3 are expected"),
        ("time_s,beam_0,beam_1\n0,-9,-8\n0.1,-9,-8,-7\n", "line 3 has 4 cells"),
        (
            "title\ntime_s,beam_0,beam_1\n0,-9,-8\n# x\n0.1,-9,#REF!\n",
            "line 5, column 'beam_1': '#REF!' is not",
        ),
        ("time_s,beam_0,beam_1\n0,-9,-8\n#REF!,-9,-8\n", "line 3, column 'time_s': '#REF!'"),
        ("time_s,beam_0,beam_1\n0,-9,-8\n,-9,-8\n", "line 3, column 'time_s'"),
        ("run,beam_0,beam_1\na,-9,-8\n,-9,-8\n", "line 3, column 'run': the cell is empty"),
        ("time_s,beam_0,beam_1\n0,-9,-8\n0.1,-9,inf\n", "line 3: inf dB is not a power"),
        ("time_s,beam_0,beam_1\n0,-9,-8\n0,-7,-8\n", "line 3 has the time of line 2"),
        ("time,beam_0,beam_1\n0,-9,-8\n100,-9,-8\n", "time_s or time_ms"),
        ("beam_0,beam_1,Beam 1\n-9,-8,-7\n", "are the same beam"),
        ('beam_0,beam_1\n"-9,123",-8\n', "decimals or thousands"),
        ('beam_0,beam_1,remark\n-9,-8,"oh\n-9,-8,\n-9,-8,\n', "never closed"),
        ("beam_0,beam_1\nnan,nan\n", "no frame holds any power"),
        ("beam_0_h,beam_1_h,beam_0_v,beam_1_v\n-9,-8,-7,-6\n", "--variable"),
        ("beam_0,beam_1\n-9,-8\n".encode("utf-16"), "UTF-8"),
        ("x" * 2**20, "longer than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_tables_name_the_place_and_cause(text, message, write):
    with pytest.raises(InputError, match=rf"bad\.csv: .*{re.escape(message)}"):
        load(write("bad.csv", text))


@given(st.lists(st.tuples(st.floats(0, 1), st.sampled_from([*',;"\n\r-e9#: \t', "", "\0", "é"])), max_size=4))
def test_a_damaged_table_is_read_or_refused(tmp_path_factory, edits):
    text = "run,time_s,beam_0,beam_1\n" + "".join(f"a,0.{t},-6{t}.5,-70\n" for t in range(4))
    for where, character in edits:
        text = text[: int(where * len(text))] + character + text[int(where * len(text)) + 1 :]
    (path := tmp_path_factory.getbasetemp() / "damaged.csv").write_bytes(text.encode())
    try:
        assert load(path).has_signal.any()
    except InputError as error:
        assert "damaged.csv" in str(error)


def test_uneven_episodes_cost_no_padding_until_they_are_taken(write):
    cells = [[0, -9, -8]] * 60_000 + [[run, -9, -8] for run in range(1, 5000)]
    path = write("ragged.csv", [["episode", "beam_0", "beam_1"], *cells])
    source = open_source(path)
    assert source.take(1, 5000, 0).power_db.shape == (4999, 1, 2)
    with pytest.raises(InputError, match="size limit"):
        load(path)


def deepsense(write, known, column="unit1_pwr_60ghz", stamp="['16-45-05-{ms}']"):
    cells = []
    for row in range(24):
        powers = 10 ** (known.power_db[row % 12].astype(float) / 10)
        write(f"set/unit1/power_{3 * row}.txt", "\n".join(map(str, powers)))
        time = stamp.format(ms=50 * (row % 12), us=f"{50_000 * (row % 12):06}")
        cells.append(
            [row + 1, f"./unit1/power_{3 * row}.txt", "", known.best[row % 12] + 1, row // 12 + 1, time]
        )
    return write(
        "set/scenario.csv", [["index", column, "", "unit1_beam", "seq_index", "time_stamp[UTC]"], *cells]
    )


@pytest.mark.parametrize("style", [{}, {"column": "unit1_pwr", "stamp": "16:45:05-{us}"}])
def test_deepsense_from_its_index_or_folder(style, known, write):
    index = deepsense(write, known, **style)
    for spec in (index, index.parent):
        np.testing.assert_allclose(load(spec).power_db, [known.power_db] * 2, atol=1e-3)
        known.is_in(load(spec))


@pytest.mark.parametrize(
    ("name", "message"),
    [("../secret.txt", "outside the folder"), ("link.txt", "outside"), ("gone.txt", "No such")],
)
def test_deepsense_reads_only_its_own_folder(name, message, known, write):
    index = deepsense(write, known)
    (index.parent / "link.txt").symlink_to(write("secret.txt", "1\n" * 32))
    index.write_text(index.read_text().replace("./unit1/power_3.txt", name))
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        load(index)


def test_deepsense_with_coarse_stamps_keeps_its_period(known, write):
    index = deepsense(write, known)
    coarse = re.sub(r"05-(\d+)'", lambda match: f"05-{int(match[1]) // 200 * 200}'", index.read_text())
    index.write_text(coarse)
    known.is_in(load(index))


@pytest.mark.parametrize("deeper", ["{}/{}", "scenario36/{}/{}", "{}/day1/{}"])
def test_deepsenses_four_arrays_and_positions(deeper, known, write):
    names = [f"unit1_pwr{array}" for array in (1, 2, 3, 4)] + ["unit1_gps1", "unit2_gps1"]
    cells = []
    for frame, linear in enumerate(10 ** (known.power_db.astype(float) / 10)):
        # WGS 84 at 45° north, from the usual tables.
        places = [[45, 13 + frame / 78_847], [45 + 20 / 111_132, 13 + 3 * frame / 78_847]]
        files = [f"{name.replace('_', '/')}/{frame}.txt" for name in names]
        for file, values in zip(files, [*linear.reshape(4, -1), *places], strict=True):
            write("set/" + deeper.format(*file.rsplit("/", 1)), "\n".join(map(str, values)))
        cells.append([f"16-45-05.{50_000 * frame:06}", *files])
    index = write("set/scenario36.csv", [["timestamp", *names], *cells])
    episodes = load(index.parent)
    known.is_in(episodes)
    assert episodes.codebook.layout.names == {"ring"}
    np.testing.assert_allclose(episodes.user_m[0], [[2 * frame, 20, 0] for frame in range(12)], atol=0.01)
    np.testing.assert_allclose(
        load(index, variable="unit1_pwr2").power_db[0], known.power_db[:, 8:16], atol=1e-3
    )


def test_a_table_read_in_threads_keeps_its_values_comments_and_line_numbers(clean, tmp_path, monkeypatch):
    (path := tmp_path / "large.csv").write_text(clean)
    expected, lines = load(path).power_db, clean.splitlines(keepends=True)
    monkeypatch.setattr("beamtrack.formats.text.cells._THREADED_FROM_BYTES", 0)
    commented = "".join([*lines[:30], "# a pause\n", *lines[30:]])
    for text in (clean, commented):
        path.write_text(text)
        np.testing.assert_array_equal(load(path).power_db, expected)
    path.write_text(commented + "1,9,-60\n")
    with pytest.raises(InputError, match=f"line {len(lines) + 2} has 3 cells"):
        load(path)
