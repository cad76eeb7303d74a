"""The built site in Chromium. `make test-site` runs this file, after `make book`."""

import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build/html"
PAGES = sorted(str(page.relative_to(SITE)) for page in SITE.glob("book/**/*.html"))
SLIDER_PAGES = [name for name in PAGES if b'class="slider ' in (SITE / name).read_bytes()]
CHAPTERS = sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("book/[!._]*/*.ipynb"))


@pytest.fixture(scope="module")
def browser():
    assert PAGES, "run `make book` first"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page on a phone's screen. A script error or an outside request fails the test."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("requestfailed", lambda request: faults.append(request.url))
    page.route(lambda url: url.startswith("http"), lambda route: route.abort())

    def open_(name, color_scheme="light", viewport=None):
        page.emulate_media(color_scheme=color_scheme)
        page.set_viewport_size(viewport or page.viewport_size)
        page.goto((SITE / name).as_uri())
        page.evaluate("async () => { await window.MathJax?.startup?.promise }")
        return page

    yield open_
    page.close()
    assert not faults


@pytest.mark.parametrize("name", PAGES)
def test_page(visit, name):
    assert (SITE / name).stat().st_size <= 5_000_000
    page = visit(name)
    page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
    assert page.locator(".math:not(:has(mjx-container))").count() == 0
    assert page.locator("[data-mjx-error], mjx-container [fill=red]").count() == 0
    assert "$" not in "".join(page.locator("article p").all_text_contents())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for image in page.locator("article img").all():
        assert image.evaluate("image => image.naturalWidth") > 0
        assert " " in image.get_attribute("alt")
    for link in map(urlsplit, set(page.evaluate("[...document.links].map(a => a.href)"))):
        if link.scheme == "file":
            target = Path(url2pathname(link.path)).read_text(encoding="utf-8")
            assert not link.fragment or f'id="{unquote(link.fragment)}"' in target, link


def test_the_site_has_sliders():
    assert "book/avi/limit-set.html" in SLIDER_PAGES


@pytest.mark.parametrize("name", SLIDER_PAGES)
def test_every_slider_moves_its_own_picture_by_keyboard(visit, name):
    page = visit(name)
    page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
    shown = page.locator(".slider img:visible")
    for k, slider in enumerate(page.locator(".slider").all()):
        control, picture = slider.get_by_role("slider"), slider.locator("img:visible")
        expect(control).to_have_accessible_name(re.compile(r"\w+ \w+"))
        assert control.bounding_box()["width"] >= 200
        before = [image.get_attribute("src") for image in shown.all()]
        pixels, value = picture.screenshot(), control.get_attribute("aria-valuetext")
        control.press("ArrowRight")
        expect(control).to_have_value("1")
        control.press("End")
        assert picture.screenshot() != pixels
        assert control.get_attribute("aria-valuetext") != value
        after = [image.get_attribute("src") for image in shown.all()]
        assert [j for j in range(len(before)) if before[j] != after[j]] == [k]
        assert page.url.endswith(name)  # the theme turns pages with the arrow keys


def test_slider_plays_to_the_end_and_yields_to_the_reader(visit):
    slider = visit("book/avi/limit-set.html").locator(".slider").first
    control, button = slider.get_by_role("slider"), slider.get_by_role("button")
    last = control.get_attribute("max")
    control.fill(str(int(last) - 2))
    button.press("Enter")
    expect(control).to_have_value(last)
    expect(button).to_have_text("Play")
    button.press("Enter")  # from the start again
    expect(button).to_have_text("Pause")
    control.press("ArrowRight")
    expect(button).to_have_text("Play", timeout=1000)
    assert control.input_value() != last


def brightness(element):
    """The median grey of an element on the screen, and the spread of its greys, from 0 to 255."""
    grey = np.asarray(Image.open(BytesIO(element.screenshot())).convert("L"))
    return np.median(grey), np.ptp(grey)


@pytest.mark.parametrize("name", ["book/index.html", "book/avi/limit-set.html"])
def test_in_dark_mode_figures_stay_light_and_cards_turn_dark(visit, name):
    page = visit(name, color_scheme="dark")
    ground, spread = brightness(page.locator(".verdict").first)
    assert ground < 60
    assert spread > 150
    for figure in page.locator("article img:visible").all():
        ground, spread = brightness(figure)
        assert ground > 150
        assert spread > 150


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_diagram_is_legible_on_a_phone(visit, scheme):
    page = visit("book/appendices/dependencies.html", color_scheme=scheme)
    boxes = page.locator("svg.dependencies a").all()
    assert len(boxes) == page.locator("svg.dependencies ~ * tbody tr").count() > 0
    for box in boxes:
        frame, link = box.locator("rect").bounding_box(), box.get_attribute("href")
        assert page.locator(f"article table a[href='{link}']").count()  # test_page follows these
        for line in box.locator("text").all():
            assert line.bounding_box()["width"] < frame["width"], line.text_content()
            assert line.bounding_box()["height"] >= 11
    assert brightness(boxes[0].locator("text").first)[1] > 130


def test_first_screen_has_the_finding_and_its_figure(visit):
    page = visit("book/index.html", viewport={"width": 1440, "height": 900})
    expect(page.get_by_text("That part is false")).to_be_in_viewport(ratio=1)
    expect(page.locator("article img").first).to_be_in_viewport(ratio=1)


@pytest.fixture(scope="module")
def hosted():
    """The site's address on a local server, under a sub-path as on GitHub Pages."""
    handler = partial(SimpleHTTPRequestHandler, directory=SITE.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{SITE.name}/"
        server.shutdown()


def test_site_works_under_a_sub_path(browser, hosted):
    assert (SITE / ".nojekyll").exists()  # or a host with Jekyll drops _static and _sources
    with browser.new_page() as page:
        responses = []
        page.on("response", lambda response: responses.append(response))
        page.goto(hosted)
        page.get_by_role("link", name="what depends on what", exact=True).click()
        page.locator("svg.dependencies a").first.click()
        expect(page.locator("mjx-container").first).to_be_visible()
        assert not [each.url for each in responses if not (each.ok and each.url.startswith(hosted))]


@pytest.mark.parametrize("name", CHAPTERS)
def test_chapter_downloads_as_its_notebook(browser, hosted, name):
    with browser.new_page() as page:
        page.route("**/tex-svg-full.js*", lambda route: route.abort())  # slow, and not needed
        page.goto(hosted + name.replace(".ipynb", ".html"))
        expect(page.locator(".extra_footer")).to_contain_text('pip install ".[chapters,lab]"')
        page.get_by_label("Download this page").click()
        with page.expect_download() as started:
            page.locator(".btn-download-source-button").click()
        assert started.value.suggested_filename == Path(name).name
        notebook = nbformat.read(started.value.path(), 4)
    nbformat.validate(notebook)
    assert notebook.cells == nbformat.read(ROOT / name, 4).cells


def test_index_lists_every_card(visit):
    cards = sum((SITE / name).read_text(encoding="utf-8").count("data-verdict=") for name in PAGES)
    page = visit("book/appendices/claims.html")
    assert page.locator("table.claims li").count() == cards
    labels = page.locator("table.claims td > b").all_text_contents()
    assert labels.index("(9)") < labels.index("(10)")
    expect(page.locator("tr", has_text="2, as printed: residual")).to_contain_text("refuted")


def test_index_covers_both_sources(visit):
    numbered = {"Lemma": 8, "Theorem": 5, "Remark": 4, "Claim": 2, "Proposition": 1}
    results = [
        rf"{kind}s? (\d and )?{k}\b" for kind, last in numbered.items() for k in range(1, last + 1)
    ]
    assumptions = "AV1 AV2 AV3 AV4 AV5 A1 A2 A3a A3b A3c A4 Ca Cb"
    slides = [f"Pseudo-gradient, result {k}" for k in (1, 2, 3)]
    slides += ["Pseudo-contraction", "of TD", "of Q-learning", "The ODE approach", "Linear TD"]
    page = visit("book/appendices/claims.html")
    labels = page.locator("table.claims td > b, article table:not(.claims) td:first-child")
    listed = "\n".join(labels.all_text_contents())
    wanted = results + [rf"\({name}\)" for name in assumptions.split()] + slides
    wanted += [r"\(AF1\)–\(AF3\)"]  # one verdict, with a clause for each
    assert not [pattern for pattern in wanted if not re.search(pattern, listed)]


@pytest.mark.parametrize(("query", "chapter"), [("Theorem 5", "theorem-5"), ("A3b", "lyapunov")])
def test_search_finds_a_label(browser, query, chapter):
    page = browser.new_page()  # from a file, the results come without their excerpts
    page.goto(f"{(SITE / 'search.html').as_uri()}?q={query}")
    expect(page.locator(f"#search-results a[href*='{chapter}.html']").first).to_be_visible()


def test_phone_menu_opens(visit):
    page = visit("book/index.html")
    link = page.locator(".bd-sidebar-primary a", has_text="Pseudo-gradients")
    expect(link).not_to_be_in_viewport()
    page.locator(".bd-header-article .primary-toggle").click()
    expect(link).to_be_in_viewport()
