import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beamtrack import Codebook, Status
from beamtrack.radio import streams
from beamtrack.radio.conditions import Overhead
from beamtrack.radio.feedback import measure
from beamtrack.radio.noise import add_noise
from beamtrack.radio.response import array_coefficients
from beamtrack.radio.sweeper import Sweeper
from beamtrack.radio.timing import data_share


def probe_all(true_db, noise_db=np.nan, rsrp_beams=0, seed=0):
    true_db = np.atleast_2d(true_db).astype(np.float32)
    count = len(true_db)
    keys = streams.episode_keys(seed, "noise", np.arange(count))
    probed, lost = np.ones(true_db.shape, bool), np.zeros(count, bool)
    return measure(
        true_db[:, None], np.ones(count, int), 0, probed, np.full(count, noise_db), keys, lost, rsrp_beams
    )


def test_default_codebook_has_two_beams_per_element():
    np.testing.assert_allclose(Codebook.ula(8).beam_u, (np.arange(16) + 0.5) / 8 - 1)


@given(st.floats(-0.99, 0.99), st.integers(2, 64))
def test_one_path_follows_the_dirichlet_kernel(u, elements):
    codebook = Codebook.ula(elements)
    coeff = array_coefficients(np.ones((1, 1, 1)), np.full((1, 1, 1), u), elements)
    np.testing.assert_allclose(coeff[0, 0], np.exp(1j * np.pi * np.arange(elements) * u), atol=1e-4)
    offset = (u - codebook.beam_u) / 2
    expected = elements * (np.sinc(elements * offset) / np.sinc(offset)) ** 2
    power = 10 ** (Sweeper(codebook).coefficient_power_db([coeff[:, None]])[0] / 10)
    np.testing.assert_allclose(power, expected, atol=1e-3 * elements)


def test_band_average_equals_the_mean_over_many_subcarriers():
    random, codebook = np.random.default_rng(0), Codebook.ula(8)
    coeff = random.normal(size=(3, 1, 5, 8)) + 1j * random.normal(size=(3, 1, 5, 8))
    delay_s = random.uniform(0, 50e-9, (3, 5))
    delay_s[:, 1] = delay_s[:, 0]
    offsets_hz = ((np.arange(4000) + 0.5) / 4000 - 0.5) * 100e6
    turned = np.exp(-2j * np.pi * delay_s[..., None] * offsets_hz)
    amplitude = np.einsum("fpn,fpk,nb->fkb", coeff[:, 0], turned, codebook.weights)
    expected_db = 10 * np.log10((np.abs(amplitude) ** 2).mean(axis=1))
    power_db = Sweeper(codebook).coefficient_power_db([coeff], [delay_s], 100e6)
    np.testing.assert_allclose(power_db, expected_db, atol=2e-3)


def test_a_user_array_adds_its_own_gain():
    codebook = Codebook.ula(16)
    at_station = np.exp(1j * np.pi * np.arange(16) * codebook.beam_u[5])
    at_user = np.exp(1j * np.pi * np.arange(4) * Codebook.ula(4).beam_u[2])
    coeff = np.outer(at_user, at_station)[None, :, None]
    power_db = Sweeper(codebook).coefficient_power_db([coeff], combiners=Codebook.ula(4).weights)
    assert power_db.argmax() == 5
    assert power_db.max() == pytest.approx(10 * np.log10(16 * 4), abs=1e-3)


def test_own_weights_give_their_directions_and_width():
    even = Codebook.ula(16)
    own = Codebook.from_weights(even.weights)
    np.testing.assert_allclose(own.beam_u, even.beam_u, atol=1e-9)
    assert own.width_u == pytest.approx(even.width_u, rel=0.05)


@pytest.mark.parametrize("snr_db", [-np.inf, 0, 20])
def test_probes_read_a_noncentral_chi_square(snr_db):
    read_db = probe_all(np.full((200, 100), snr_db - 90), noise_db=-90).power_db
    law = stats.ncx2(2, max(2 * 10 ** (snr_db / 10), 1e-9), scale=0.5)
    assert stats.kstest(10 ** ((read_db.ravel() + 90) / 10), law.cdf).pvalue > 0.01


def test_neighbouring_seeds_episodes_and_purposes_share_nothing():
    draws = np.concatenate(
        [
            streams.uniform(streams.episode_keys(seed, purpose, np.arange(4)), "a", 5000)
            for seed in (0, 1)
            for purpose in "xy"
        ]
    )
    assert len(np.unique(draws)) == draws.size
    assert np.abs(np.corrcoef(draws) - np.eye(16)).max() < 0.06
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.01


def test_an_rsrp_report_keeps_four_quantised_beams():
    report = probe_all([-72.9, -70.3, -71.9, np.nan, -120.0, -125.0, -130.0], rsrp_beams=4)
    np.testing.assert_array_equal(report.power_db[0], [-73, -71, -71, np.nan, -101, np.nan, np.nan])
    heard, weaker = Status.HEARD, Status.WEAKER
    assert report.status[0].tolist() == [heard, heard, heard, Status.LOST, heard, weaker, weaker]
    assert report.strongest[0] == 1


def test_overhead_takes_air_time_and_never_more_than_the_frame():
    np.testing.assert_allclose(data_share(Overhead(), np.array([0, 128, 1000]), 0.02), [0.99375, 0.76527, 0])


def test_the_noise_series_agree_with_the_maths_library():
    random = np.random.default_rng(0)
    true_db, noise_db = random.uniform(-300, 300, (2, 5000))
    true_db[:2500] = noise_db[:2500] + random.uniform(-30, 30, 2500)
    true_db[:3], noise_db[3] = (-np.inf, np.nan, -3e38), np.nan
    size, phase = random.random((2, 5000)) ** random.choice([1e-3, 1, 5], (2, 5000))
    amplitude = 10 ** ((true_db - noise_db) / 20) + np.sqrt(-np.log(size)) * np.exp(1j * np.pi * phase)
    expected_db = np.where(np.isnan(noise_db), true_db, noise_db + 20 * np.log10(np.abs(amplitude)))
    add_noise(true_db, noise_db, size, phase)
    np.testing.assert_allclose(true_db, expected_db, rtol=0, atol=1e-6)
