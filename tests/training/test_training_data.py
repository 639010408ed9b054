from dataclasses import replace

import numpy as np
import pytest

from beamtrack import Codebook, Episodes, InputError, Status
from beamtrack.training.augmentation import sometimes_mirrored
from beamtrack.training.data import training_data
from beamtrack.training.own_sources import OwnSources


@pytest.fixture
def episodes():
    power_db = np.random.default_rng(0).normal(0, 5, (12, 9, 8))
    power_db[::2, 6:] = np.nan
    return Episodes(power_db, 0.1, drive=np.arange(12) // 2)


@pytest.mark.parametrize("same_frame", [False, True])
def test_each_report_of_set_b_stands_beside_the_label_that_it_may_inform(episodes, same_frame):
    data = training_data(episodes, set_b=[1, 5], same_frame=same_frame, held_out_share=0.5)
    assert len(data.training.episode) == len(data.validation.episode) == 6
    assert not set(episodes.drive[data.training.episode]) & set(episodes.drive[data.validation.episode])
    for samples in (data.training, data.validation):
        for place, number in enumerate(samples.episode):
            power_db = episodes.power_db[number]
            expected_db = np.where(np.isin(np.arange(8), [1, 5]), power_db, np.nan)
            np.testing.assert_array_equal(samples.measured_db[place], expected_db)
            assert ((samples.status[place] == Status.HEARD) == np.isfinite(expected_db)).all()
            labels = power_db[1 - same_frame : episodes.lengths[number]].argmax(axis=1).tolist()
            assert samples.best_beam[place].tolist() == labels + [-1] * (9 - len(labels))


def test_the_conditions_shape_the_inputs_and_not_the_labels(episodes):
    full = training_data(episodes).training
    np.testing.assert_array_equal(full.measured_db, episodes.power_db[full.episode])
    late = training_data(episodes, late_frames=2).training
    np.testing.assert_array_equal(late.measured_db[:, 3:6], full.measured_db[:, 1:4])
    sparse = training_data(episodes, probe_every=2, snr_db=10).training
    assert np.isnan(sparse.measured_db[:, 1::2]).all()
    assert np.abs(sparse.measured_db - full.measured_db)[:, :6:2].mean() > 1
    few = training_data(episodes, probes=2).training
    assert 0 < np.isfinite(few.measured_db[:, 1:3]).sum(axis=(1, 2)).max() <= 4
    for samples in (late, sparse, few):
        np.testing.assert_array_equal(samples.best_beam, full.best_beam)


def test_wide_beams_are_inputs_and_never_labels():
    codebook = Codebook.ula(4).with_wide_beams(2)
    samples = training_data(
        Episodes(np.zeros((4, 3, 1)) + np.arange(10), 0.1, codebook), set_b="wide"
    ).training
    assert np.isfinite(samples.measured_db).all(axis=(0, 1)).tolist() == [False] * 8 + [True] * 2
    assert (samples.best_beam[:, :-1] == 7).all()


def test_what_cannot_give_honest_samples_is_refused(episodes):
    strongest = np.where(episodes.power_db > 3, episodes.power_db, np.nan)
    with pytest.raises(InputError, match="are missing"):
        training_data(episodes.with_powers(strongest))
    with pytest.raises(InputError, match="whole drives"):
        training_data(replace(episodes, drive=np.zeros(12, int)))
    with pytest.raises(InputError, match="between 0 and 1"):
        training_data(episodes, held_out_share=1)


def test_mirroring_swaps_left_and_right_of_a_shuffled_grid_with_wide_beams():
    book = Codebook.planar(2, 4).with_wide_beams(2, 2)
    book = book.select(np.random.default_rng(0).permutation(book.beams))

    def drive(user_u):
        power_db = -np.hypot(book.beam_u - user_u, book.beam_v - 0.2) + book.servable
        return Episodes(power_db[None, None], 0.1, book)

    random = np.random.default_rng(0)
    mirrored = next(filter(None, (sometimes_mirrored(drive(0.3), random) for _ in range(50))))
    np.testing.assert_allclose(mirrored.power_db, drive(-0.3).power_db, atol=1e-6)


@pytest.mark.parametrize(
    "book",
    [
        Codebook.planar(2, 4).with_ue_beams(4).with_cells(2),
        Codebook(8, ring=True),
        Codebook.ula(4).with_panels(4),
    ],
)
def test_mirroring_turns_both_ends_of_pairs_cells_and_rings_the_other_way(book):
    layout, random = book.layout, np.random.default_rng(0)

    def drive(side):
        across, *rows = layout.coordinates.T
        user = layout.ue_beam - layout.ue_beam.mean()
        return Episodes((side * (across + 3 * user) + sum(rows) + 20 * layout.cell)[None, None], 0.1, book)

    mirrored = next(filter(None, (sometimes_mirrored(drive(1), random) for _ in range(50))))
    np.testing.assert_allclose(mirrored.power_db, drive(-1).power_db, atol=1e-5)


@pytest.mark.parametrize(
    "book",
    [Codebook(8, unordered=True), Codebook(4).with_ue_beams(3).select([0, 1, 3, 4, 5, 6, 7, 8, 9, 10, 11])],
)
def test_beams_without_mirror_images_are_never_mirrored(book):
    episodes, random = Episodes(np.zeros((1, 1, book.beams)), 0.1, book), np.random.default_rng(0)
    assert all(sometimes_mirrored(episodes, random) is None for _ in range(50))


def test_pairs_are_trained_with_more_probes_than_one_station(episodes):
    pairs = Episodes(np.tile(episodes.power_db, 4), 0.1, Codebook(8).with_ue_beams(4))
    budgets = [
        [batch.conditions.probes for batch in OwnSources([own], None, {}).validation()]
        for own in (episodes, pairs)
    ]
    assert budgets == [[4, 8], [12, 24]]
