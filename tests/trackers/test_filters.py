import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter, JulierSigmaPoints, KalmanFilter, UnscentedKalmanFilter
from scipy.linalg import block_diag
from scipy.special import ndtri

from beamtrack import make_tracker
from beamtrack.radio.streams import fold, uniform_at
from beamtrack.trackers.common import kalman, particles
from beamtrack.trackers.common.angle_filter import PATH, STEP
from beamtrack.trackers.common.lobes import LOBE
from beamtrack.trackers.common.measurements import MEASUREMENT, beam_pattern
from beamtrack.trackers.common.track import TRACK

PUSH, JITTER, READING_STD = np.array([0.1, 0.06]), np.array([0.05, 0.08]), 0.3
# The reading mixes the places along the axes, so that their errors come to be correlated.
MIX = np.array([1.0, 0.5])
AXES = pytest.mark.parametrize("axes", [1, 2])


def exact_filter(axes):
    exact = KalmanFilter(2 * axes, 1)
    exact.F, exact.R, exact.P = np.kron(np.eye(axes), [[1, 1], [0, 1]]), READING_STD**2, 0 * exact.P
    exact.H = np.kron(MIX[:axes], [1, 0])[None]
    exact.Q = block_diag(
        *(
            PUSH[axis] ** 2 * np.array([[0.25, 0.5], [0.5, 1]]) + np.diag([JITTER[axis] ** 2, 0])
            for axis in range(axes)
        )
    )
    return exact


def one_frame(measurements=1):
    step = np.zeros(1, STEP)
    step["frames"], step["push"], step["jitter"], step["measurements"] = 1, PUSH, JITTER, measurements
    return step


def readings_of_a_ramp(frames):
    return 0.1 * np.arange(frames) + READING_STD * np.random.default_rng(0).normal(size=frames)


def resample(cloud, weight, offset):
    scratch = np.empty_like(cloud), np.empty((2, len(weight) + 1), np.uint32)
    particles.resample(cloud, weight.cumsum(), offset, *scratch)


@AXES
def test_particles_match_the_kalman_answer_on_a_linear_problem(axes):
    exact, cloud = exact_filter(axes), np.zeros((2 * axes, 100_000), np.float32)
    gaussian = particles.table_of_draws(ndtri)
    for frame, reading in enumerate(readings_of_a_ramp(30 if axes == 1 else 8)):
        key = np.uint64(fold(np.uint64(1), frame))
        particles.propagate(cloud, one_frame()[0], key, gaussian)
        weight = (-0.5 * ((reading - exact.H[0] @ cloud) / READING_STD) ** 2).astype(np.float32)
        particles.exponentiate(weight)
        place, rate, _, variance = particles.moments(cloud[0], cloud[1], weight, weight, weight.copy())
        resample(cloud, weight, uniform_at(key, 0))
        exact.predict()
        exact.update(reading)
        np.testing.assert_allclose([place, rate, variance], [*exact.x[:2, 0], exact.P[0, 0]], atol=0.012)
        np.testing.assert_allclose(np.cov(cloud), exact.P, atol=0.004, rtol=0.04)


def test_resampling_copies_each_particle_in_proportion_to_its_weight():
    cloud = np.tile(np.arange(8, dtype=np.float32), (4, 1))
    resample(cloud, np.array([0, 4, 0, 0, 1, 3, 0, 0], np.float32) / 8, 0.5)
    assert cloud.tolist() == 4 * [[1, 1, 1, 1, 4, 5, 5, 5]]


def test_weights_of_nan_leave_a_cloud_of_old_particles():
    cloud = np.tile(np.arange(8, dtype=np.float32), (2, 1))
    resample(cloud, np.full(8, np.nan, np.float32), 0.5)
    assert np.isin(cloud, np.arange(8)).all()


@AXES
def test_the_kalman_recursion_is_exact_on_a_linear_problem(axes):
    exact, track, path = exact_filter(axes), np.zeros(1, TRACK), np.zeros(1, PATH)
    covariance, measurement = np.zeros((1, 2 * axes + 1, 2 * axes + 1)), np.zeros((1, 1), MEASUREMENT)
    for reading in readings_of_a_ramp(30):
        mean, root = kalman.predict(track, path, covariance, one_frame())
        measurement["amplitude"], measurement["variance"] = reading, READING_STD**2
        linear = exact.H @ root[:, :-1], mean[:, :-1] @ exact.H.T
        kalman.condition(mean, covariance, root, *linear, one_frame(), measurement)
        kalman.summarise(mean, covariance, track, path)
        exact.predict()
        exact.update(reading)
        np.testing.assert_allclose(mean[0, :-1], exact.x.ravel(), atol=1e-9)
        np.testing.assert_allclose(covariance[0, :-1, :-1], exact.P, atol=1e-9)


@AXES
@pytest.mark.parametrize("name", ["ekf", "ukf"])
def test_one_update_equals_filterpys(name, axes):
    tracker, states, lobes = make_tracker(name), 2 * axes + 1, np.zeros(1, LOBE)
    measurements, lobes["width"] = np.zeros((1, 3), MEASUREMENT), (2.0, 3.0)
    measurements["place"] = [[6.0, 2.0], [7.0, 3.0], [8.0, 2.0]]
    measurements["amplitude"], measurements["variance"] = [0.8, 1.1, 0.4], 0.01
    mean = np.append([6.7, 0.6, 2.4, -0.1][: 2 * axes], 1.2)
    moving = np.array([[0.27, 0, 0, 0], [0.07, 0.13, 0, 0], [0.1, 0.02, 0.3, 0], [0.01, 0.02, 0.05, 0.1]])
    root = block_diag(moving[: 2 * axes, : 2 * axes], 0.3)

    def beams(state):
        away = (state[:-1:2] - measurements["place"][0, :, :axes]) / lobes["width"][0, :axes]
        return state[-1] * np.abs(np.sinc(0.886 * away)).prod(axis=1)

    if name == "ukf":
        points = JulierSigmaPoints(states, tracker.kappa)
        peer = UnscentedKalmanFilter(states, 3, 1, beams, lambda state, dt: state, points)
        peer.x, peer.P, peer.Q, peer.R = mean.copy(), root @ root.T, 0 * root, 0.01 * np.eye(3)
        peer.predict()
        peer.update(measurements["amplitude"][0])
    else:
        peer = ExtendedKalmanFilter(states, 3)
        peer.x, peer.P, peer.R = mean.copy(), root @ root.T, 0.01 * np.eye(3)
        slopes = [(beams(mean + step) - beams(mean - step)) / 2e-7 for step in 1e-7 * np.eye(states)]
        peer.update(measurements["amplitude"][0], lambda state: np.stack(slopes, axis=1), beams)

    ours, covariance = mean[None].copy(), np.zeros((1, states, states))
    linear = tracker.linearise(ours, root[None], lobes, one_frame(3), measurements)
    kalman.condition(ours, covariance, *linear, one_frame(3), measurements)
    np.testing.assert_allclose(ours[0], peer.x, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(covariance[0], peer.P, rtol=2e-2, atol=1e-5)


def test_the_lobe_is_at_half_power_half_a_width_out():
    offsets = np.linspace(-20, 20, 801)
    np.testing.assert_allclose(
        [beam_pattern(offset) for offset in offsets], np.abs(np.sinc(0.886 * offsets)), atol=1e-5
    )
    assert beam_pattern(-0.5) ** 2 == pytest.approx(0.5, abs=1e-3)
