import re
from base64 import b64decode
from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

from avi_lib import plots


def pixels(data):
    return np.asarray(Image.open(BytesIO(data)).convert("RGB"), dtype=int)


def frames(slider):
    return [pixels(b64decode(data)) for data in re.findall(r'base64,([^"]*)', slider.html)]


def rising_line(title=r"$\alpha = {}$", description="A line that rises.", count=3):
    figure, (ax, other) = plt.subplots(1, 2, figsize=(4, 2), layout="constrained")
    (line,) = ax.plot([0, 1], [0, 3])
    other.set_title("never changes")

    def draw(k):
        line.set_ydata([0, k])
        ax.set_title(title.format(k))

    return plots.slider(figure, draw, count, description)


def test_still_is_the_middle_frame_and_the_palette_changes_little():
    slider = rising_line()
    gaps = [abs(frame - pixels(slider.still)).max() for frame in frames(slider)]
    assert gaps[1] <= 16 < min(gaps[0], gaps[2])


def test_layout_leaves_room_for_a_title_that_only_draw_sets():
    for frame in frames(rising_line(title="tall\ntitle {}")):
        assert (frame[0] == 255).all()


@pytest.mark.parametrize(
    ("title", "values"),
    [(r"$\alpha = {}$", ["alpha = 0", "alpha = 1"]), ("fixed", ["1 of 2", "2 of 2"])],
)
def test_screen_reader_hears_what_changes(title, values):
    assert re.findall('data-value="(.*?)"', rising_line(title, count=2).html) == values


def test_slider_is_self_contained_and_its_description_stays_text():
    html = rising_line(description='x < y & "z"').html
    assert 'aria-label="x &lt; y &amp; &quot;z&quot;"' in html
    assert not re.search(r"https?://|<script| id=", html)


def test_figure_is_not_shown_a_second_time():
    before = plt.get_fignums()
    rising_line()
    assert plt.get_fignums() == before


def test_one_frame_is_no_slider():
    with pytest.raises(ValueError, match="at least 2 frames"):
        plots.slider(plt.Figure(), print, 1, "Nothing moves.")
