import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import beamtrack
from beamtrack import Codebook, Conditions, Episodes, InputError, make_tracker
from beamtrack.loop import play
from beamtrack.study import check_drives
from beamtrack.trackers.codebook_identity import codebook_identity
from beamtrack.trackers.position import Position
from beamtrack.training.site_mapping import Sweeps, make_map

CODEBOOK, FRAMES, ROAD_M = Codebook.ula(16), 40, 20.0


def passes(count, seed, road_m=ROAD_M):
    """Cars on a road in front of the station, both ways and at several speeds."""
    random = np.random.default_rng(seed)
    y_m = random.uniform(-3, 3, (count, 1)) + random.uniform(-16, 16, (count, 1)) * np.linspace(-1, 1, FRAMES)
    channel = np.exp(1j * np.pi * (y_m / np.hypot(road_m, y_m))[..., None] * np.arange(16))
    power_db = 10 * np.log10(np.abs(channel @ CODEBOOK.weights) ** 2 + 0.01) - 70
    return Episodes(power_db, 0.1, CODEBOOK, user_m=np.stack([0 * y_m + road_m, y_m, 0 * y_m], axis=2))


def loss_db(tracker, drives, probes, position_error_m=0.0, **conditions):
    trace = play(tracker, drives, Conditions(probes=probes, position_error_m=position_error_m, **conditions))
    assert (trace.probes[:, 1:] <= probes).all()
    return (drives.best_db - np.take_along_axis(drives.power_db, trace.served[..., None], 2)[..., 0]).mean()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("model") / "site.npz"
    return beamtrack.train(passes(30, 0), "position", out=out, minutes=0.002).path


@pytest.fixture(scope="module")
def tracker(model):
    return make_tracker(f"position:model={model}")


def test_it_needs_no_probes_where_the_position_is_exact(tracker):
    assert loss_db(tracker, passes(20, 1), 0) < 0.2


def test_probes_correct_a_poor_position(tracker):
    none, one, two = (loss_db(tracker, passes(20, 1), probes, 4.0) for probes in (0, 1, 2))
    assert two < one < none / 2
    assert loss_db(tracker, passes(20, 1), 2, 4.0, late_frames=3) < none / 2


def test_it_moves_on_between_the_fixes_of_a_slow_receiver(tracker):
    drives = passes(20, 1)
    fixed = (np.arange(FRAMES) % 10 == 1) | (np.arange(FRAMES) == 0)
    assert loss_db(tracker, replace(drives, user_m=np.where(fixed[:, None], drives.user_m, np.nan)), 0) < 0.2


@pytest.mark.parametrize("shift_m", [500.0, np.nan])
def test_off_the_map_or_without_a_fix_it_is_scan_or_with_no_probes_hold(tracker, shift_m):
    drives = replace(drives := passes(8, 1), user_m=drives.user_m + shift_m)
    conditions = Conditions(probes=4, position_error_m=0)
    np.testing.assert_array_equal(
        play(tracker, drives, conditions).served, play(make_tracker("scan"), drives, conditions).served
    )
    assert not np.ptp(play(tracker, drives, replace(conditions, probes=0)).served, axis=1).any()


def test_it_leaves_a_map_that_the_readings_contradict(tracker):
    turned = replace(drives := passes(20, 1), power_db=np.roll(drives.power_db, 16, axis=2))
    assert loss_db(tracker, turned, 0) > 10
    for probes in (2, 4):
        assert loss_db(tracker, turned, probes) < loss_db(make_tracker("scan"), turned, probes) + 1


def test_a_places_power_is_the_mean_of_what_was_recorded_near_it():
    position_m = np.array([[0, 0], [0, 0], [0, 0], [1, 0], [50, 0], [51, 0]], float)
    below_db = np.array([[0, -2], [0, -4], [0, np.nan], [-4, 0], [0, np.nan], [0, np.nan]], np.float32)
    site = make_map(Sweeps(position_m, np.full(6, -60, np.float32), below_db), {}, neighbours=2)
    np.testing.assert_allclose(site.power_db + 60, [[-2, -1.2], [-2, -1.2], [0, -25], [0, -25]], atol=1e-4)


class OfAnyCodebook:
    """`position` with a map of `check`'s own drives, for whichever beams it meets."""

    layouts, uses_position = Position.layouts, True

    def __init__(self):
        self._trackers = {}

    def __getattr__(self, method):
        if method not in ("start", "decide", "update", "choose"):
            raise AttributeError(method)
        return lambda setup, *others: getattr(self._for(setup.codebook), method)(setup, *others)

    def _for(self, codebook):
        if codebook.fingerprint not in self._trackers:
            drives = check_drives.moving()
            below_db = np.resize(
                drives.power_db[2].T - drives.best_db[2], (codebook.beams, check_drives.FRAMES)
            ).T
            site = make_map(
                Sweeps(drives.user_m[2, :, :2], drives.best_db[2], below_db), codebook_identity(codebook)
            )
            self._trackers[codebook.fingerprint] = Position(particles=8).with_site(site)
        return self._trackers[codebook.fingerprint]


def test_it_keeps_the_rules_on_every_layout():
    assert [
        finding for finding in beamtrack.check(OfAnyCodebook(), probes=3).findings if finding.problem
    ] == []


def test_another_codebook_or_no_model_is_refused(tracker):
    with pytest.raises(InputError, match=r"site.npz was trained for another codebook \(beams: 32, not 64\)"):
        loss_db(tracker, check_drives.moving(), 2)
    with pytest.raises(InputError, match="no shipped model, as it learns one site"):
        loss_db(Position(), passes(2, 0), 2)


def test_a_file_that_is_not_a_whole_model_is_refused(model, tmp_path):
    arrays, path = dict(np.load(model)), tmp_path / "other.npz"
    newer = json.dumps(json.loads(arrays["beamtrack"].item()) | {"format": 99})
    for changes, cause in [
        ({"power_db": np.array([print], object)}, "not a whole .npz model"),
        ({"power_db": arrays["power_db"][1:]}, "damaged"),
        ({"place_m": arrays["place_m"] * np.nan}, "damaged"),
        ({"beamtrack": "[]"}, "not a model from beamtrack train"),
        ({"beamtrack": newer}, "needs a newer beamtrack"),
    ]:
        np.savez(path, **arrays | changes)
        with pytest.raises(InputError, match=cause):
            make_tracker(f"position:model={path}")
    for size in (0, 100, model.stat().st_size // 2):
        path.write_bytes(model.read_bytes()[:size])
        with pytest.raises(InputError, match=r"not a whole \.npz model"):
            make_tracker(f"position:model={path}")


def test_a_model_that_unpacks_to_too_much_is_refused(model, tmp_path, monkeypatch):
    monkeypatch.setattr("beamtrack.trackers.models.MAX_MODEL_BYTES", 10_000)
    with zipfile.ZipFile(path := tmp_path / "big.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("power_db.npy", bytes(100_000))
    with pytest.raises(InputError, match="at most 10,000 bytes"):
        make_tracker(f"position:model={path}")


def test_training_replaces_no_recording_and_refuses_what_makes_no_map(tmp_path):
    np.savez(recording := tmp_path / "drive.npz", power_db=np.zeros((2, 2, 2)))
    drives, out = passes(4, 0), tmp_path / "site.npz"
    for source, options, cause in [
        (drives, {"out": recording, "overwrite": True}, "not a beamtrack model"),
        (drives, {"out": out.with_suffix(".onnx")}, r"a model for position is a \.npz file"),
        (drives, {"start": "shipped"}, "always made afresh"),
        ([], {}, "at least one source"),
        (replace(drives, user_m=None), {}, "user_m"),
        (
            replace(drives, user_m=drives.user_m * np.nan),
            {},
            "too few drives have both a position and a signal",
        ),
    ]:
        with pytest.raises(InputError, match=cause):
            beamtrack.train(source, "position", **{"out": out} | options)
    assert list(tmp_path.iterdir()) == [recording]
