import pytest
from dependency_diagram import Result, arrows, as_svg, as_tikz
from sphinx.errors import ExtensionError

TOP = Result("Lemma 1: the ball", "%page#the-ball", "holds", [], 0, 0)


def result(uses, row=2, column=1, name="Theorem 2", status="corrected"):
    return Result(name, "%other", status, uses, row, column)


def test_arrow_runs_from_below_one_box_to_above_the_other():
    below = result(["Lemma 1"])
    ((start, *_, tip),) = arrows([TOP, below])
    assert (start[0], tip[0]) == (TOP.centre[0], below.centre[0])
    assert TOP.centre[1] < start[1] < tip[1] < below.centre[1]


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([result(["Lemma 3"])], "does not list"),
        ([result(["Lemma 1"]), result([], 0, 1, "Lemma 1: again")], "does not list"),
        ([result(["Lemma 1"], row=0)], "no clear way down"),
        ([result(["Lemma 1"]), result([], 1, 0.5, "In the way")], "no clear way down"),
        ([result([], status="true")], "must be one of"),
    ],
)
def test_a_misleading_picture_fails_the_build(others, message):
    with pytest.raises(ExtensionError, match=message):
        arrows([TOP, *others])


def test_both_pictures_link_and_name_the_status():
    results = [TOP, result(["Lemma 1"])]
    assert 'aria-label="Theorem 2, corrected"' in as_svg(results, "Two results.")
    assert r"\hyperref[page:the-ball]" in as_tikz(results)
    assert r"\hyperref[other::doc]" in as_tikz(results)
