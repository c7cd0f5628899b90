import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.exporting.javascript import example_page, module_source
from pipeline.nets.file import save_net
from pipeline.players.spec import load_player
from tests.support import TTT

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP_NAME = "<img src=x>.safetensors"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed: no browser tests")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    save_net(load_player("pretrained").policy.net, folder / MARKUP_NAME)
    command = [*TTT, "serve", "pretrained", MARKUP_NAME, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture
def open_page(browser, address):
    context, faults = browser.new_context(), []

    def opened():
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))
        page.goto(address)
        return settled(page)

    yield opened
    context.close()
    assert not faults


def settled(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page


def click(page, *cells):
    for cell in cells:
        page.locator(".cell").nth(cell - 1).click()
        settled(page)


def board(page):
    return "".join(mark or "." for mark in settled(page).locator(".mark").all_text_contents())


def test_playing_by_keyboard_at_phone_width(open_page):
    page = open_page()
    page.set_viewport_size({"width": 340, "height": 700})
    for key in ("Tab", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert board(page) == "..X.O...."
    expect(page.locator(".cell").first).to_have_attribute(
        "aria-label", re.compile(r"empty, \d+%, draw")
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.get_by_role("button", name="Undo").click()
    assert board(page) == "........."
    assert MARKUP_NAME in page.locator("#player-X option").all_text_contents()


def test_two_tabs_do_not_disturb_each_other(open_page):
    one, two = open_page(), open_page()
    click(one, 1)
    click(two, 9)
    one.locator("#values").click()
    assert (board(one), board(two)) == ("X...O....", "....O...X")


def test_setting_up_a_position_and_watching_two_players(open_page):
    page = open_page()
    page.get_by_role("button", name="Set up").click()
    click(page, 1, 2)
    expect(page.get_by_role("alert")).to_contain_text("two marks more")
    click(page, 4, 4, 5, 5)
    page.locator("#first").select_option("O")
    page.locator("#player-X").select_option(label="minimax")
    assert board(page) == "XX.OO...."
    page.get_by_role("button", name="Play from here").click()
    expect(page.locator("#status")).to_have_text("O has won.")
    expect(page.locator(".winning")).to_have_count(3)


def test_stepping_through_a_losing_line(open_page):
    page = open_page()
    page.locator("#judged").select_option(label="win-or-block")
    page.get_by_role("button", name="Certify").click()
    for step in range(7):
        expect(page.locator("#step")).to_have_text(f"Move {step} of 7")
        page.locator("#forward").click()
    expect(page.locator("#status")).to_have_text("X has won.")
    expect(page.locator("#history .mistake")).to_have_count(1)


def test_the_search_graph_follows_the_options_and_the_cells_colours(open_page):
    page = open_page()
    page.locator("#iterations").fill("30")
    page.locator("summary").click()
    page.get_by_label("Starting score of cell 2").fill("50")
    page.get_by_role("button", name="Search this position").click()
    expect(page.locator("polyline")).to_have_count(9)
    expect(page.locator("figcaption")).to_contain_text(re.compile(r"cell 2: [\d.]+, 23 visits"))
    colour = (
        page.locator(".cell.graphed").nth(1).evaluate("c => c.style.getPropertyValue('--colour')")
    )
    assert page.locator("polyline[data-cell='2']").get_attribute("stroke") == colour


def test_the_logistic_learner_shades_only_after_a_won_game(open_page):
    page = open_page()
    page.locator("#watch").check()
    expect(settled(page).locator(".top")).to_have_count(0)
    click(page, 7, 1, 8, 2, 9)
    page.get_by_role("button", name="New game").click()
    expect(page.locator(".top .number")).to_have_text("7")


def test_the_exports_example_page_plays_from_disk(browser):
    Path("example.html").write_text(
        example_page(module_source(load_player("pretrained").policy.net))
    )
    page = browser.new_page()
    page.goto(Path("example.html").absolute().as_uri())
    page.locator("#board button").first.click()
    expect(page.locator("#board button").nth(4)).to_have_text("O")
