import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from caplib import classic
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError, InputWarning
from caplib.images import load_photo

SQUARE = np.pad(np.ones((20, 20)), 10)

needs_mahotas = pytest.mark.skipif(not find_spec("mahotas"), reason="needs mahotas")


def test_canny_traces_a_disc_with_a_thin_line():
    radius = np.hypot(*(np.indices((80, 80)) - 39.5))
    edges = classic.canny((radius < 25).astype(float)).edges
    assert np.abs(radius[edges] - 25).max() < 1.2
    assert 0.85 < edges.sum() / (2 * np.pi * 25) < 1.3


def test_canny_keeps_a_weak_edge_only_where_it_joins_a_strong_one():
    joined, alone = np.zeros((2, 60, 40))
    joined[:, 20:] = np.linspace(1, 0.15, 60)[:, None]
    alone[:, 20:] = 0.15
    assert classic.canny(joined, 0.02, 0.1).weak[-1].any()
    assert classic.canny(joined, 0.02, 0.1).edges[:, 18:22].any(axis=1).all()
    assert classic.canny(alone, 0.02, 0.1).weak.any()
    assert not classic.canny(alone, 0.02, 0.1).edges.any()


def test_harris_finds_the_corners_of_a_square_and_not_its_sides():
    response = classic.harris_response(SQUARE)
    found = sorted(map(tuple, classic.harris_corners(response)))
    np.testing.assert_allclose(found, [(10, 10), (10, 29), (29, 10), (29, 29)], atol=1)
    assert response[10, 20] < 0


def test_a_flat_image_has_no_features():
    flat = np.full((60, 60), 0.5)
    assert not classic.canny(flat).edges.any()
    assert len(classic.harris_corners(classic.harris_response(flat))) == 0
    assert len(classic.match_under(flat, 30).correct) == 0


@pytest.mark.parametrize("sigma", [4, 8])
def test_sift_finds_a_blob_at_its_place_and_size(sigma):
    rows, columns = np.indices((128, 128))
    found = classic.sift(np.exp(-((columns - 70) ** 2 + (rows - 50) ** 2) / (2 * sigma**2)))
    np.testing.assert_allclose(found.points[0], (70, 50), atol=1)
    assert found.sizes[0] == pytest.approx(2 * sigma, rel=0.2)


@pytest.mark.parametrize(("angle", "scale"), [(40, 1), (0, 0.6), (150, 1.3)])
def test_sift_matches_survive_turning_and_scaling(angle, scale):
    matches = classic.match_under(classic.grey(load_photo(sample_photos()["astronaut"])), angle, scale)
    assert matches.correct.sum() > 50
    assert matches.correct.mean() > 0.85


def test_a_colour_photo_is_refused_with_the_cure():
    with pytest.raises(CaplibError, match=r"classic\.grey"):
        classic.canny(np.zeros((8, 8, 3)))


def test_without_mahotas_surf_is_left_out_with_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "mahotas", None)
    with pytest.warns(InputWarning, match="SURF is left out.*pip install mahotas"):
        assert classic.available_detectors() == {"SIFT": classic.sift}
    with pytest.raises(CaplibError, match="pip install mahotas"):
        classic.surf(np.zeros((64, 64)))


@needs_mahotas
def test_with_mahotas_both_detectors_are_available():
    assert classic.available_detectors() == {"SIFT": classic.sift, "SURF": classic.surf}


@pytest.mark.parametrize("detect", [classic.sift, pytest.param(classic.surf, marks=needs_mahotas)])
def test_a_blob_is_found_at_its_x_and_y(detect):
    y, x = np.indices((160, 200))
    found = detect(np.exp(-((x - 130) ** 2 + (y - 60) ** 2) / 50))
    np.testing.assert_allclose(found.points[0], (130, 60), atol=1.5)
    assert len(detect(np.zeros((64, 64))).points) == 0


def test_repeatability_is_one_for_a_perfect_detector_and_low_for_one_that_ignores_the_image():
    y, x = np.indices((101, 101))
    image = np.exp(-((x - 65) ** 2 + (y - 40) ** 2) / 20)

    def brightest(image):
        return SimpleNamespace(points=np.array([np.unravel_index(image.argmax(), image.shape)[::-1]], float))

    assert classic.repeatability(brightest, image, angle=70, scale=1.4) == 1
    assert classic.repeatability(lambda _: brightest(image), image, angle=70) == 0
