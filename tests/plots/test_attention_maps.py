import numpy as np
import pytest

from caplib.plots.words import attention_maps, one_word
from caplib.text.glosses import gloss


def test_the_line_marks_the_region_with_the_weight_and_the_photo_stays_visible():
    weights = np.zeros((1, 4, 4))
    weights[0, 0, 3] = 1  # at the top right
    panel = attention_maps([(np.zeros((224, 224, 3), "uint8"), ["كلب"], weights)], columns=2).axes[0]
    across, down = panel.collections[0].get_paths()[0].vertices.T
    assert across.min() > 150 and down.max() < 74 and panel.yaxis_inverted()
    veil = panel.images[1].get_array()[..., 3]
    assert veil[0, -1] == pytest.approx(0) and 0.3 < veil.max() < 0.6
    assert panel.get_title() == "كلب\ndog"


def test_less_weight_is_paler_in_both_panels_of_one_word():
    weights = np.zeros((4, 4))
    weights[0, 3] = 1
    on_photo, alone = one_word(np.zeros((224, 224, 3), "uint8"), "dog", weights).axes[:2]
    whiteness = on_photo.images[1].get_array()[..., 3]
    brightness = alone.images[0].to_rgba(weights)[..., :3].mean(axis=-1)
    assert whiteness[-1, 0] > whiteness[0, -1] and brightness[-1, 0] > brightness[0, -1]


def test_a_gloss_has_one_item_a_word_whatever_the_spelling():
    assert gloss("امراه تَرْكُض، بالكرة وحيدقرن") == "woman runs with-the-ball ?"
