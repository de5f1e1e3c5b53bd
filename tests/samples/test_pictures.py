"""The gallery's pictures are those that its programs draw."""

import numpy as np
import pytest

from harness import SAMPLES

Image = pytest.importorskip("PIL.Image")
pictures = pytest.importorskip("gallery.pictures")

MOST_MEAN_DIFFERENCE = 4
"""Of 255. Versions of Matplotlib draw lines a little differently."""


@pytest.mark.long
@pytest.mark.parametrize("picture", pictures.PICTURES, ids=lambda picture: picture.__name__)
def test_the_picture_is_the_one_in_the_docs(picture, tmp_path):
    drawn = pictures.save(picture, tmp_path)
    in_docs = SAMPLES.parent / "docs/pictures" / drawn.name
    new, old = (np.asarray(Image.open(path).convert("RGB"), int) for path in (drawn, in_docs))
    assert abs(new - old).mean() < MOST_MEAN_DIFFERENCE
