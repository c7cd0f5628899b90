import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from pipeline import api
from pipeline.api import Game
from pipeline.exporting.javascript import example_page, module_source
from pipeline.game.notation import mover_view
from pipeline.nets.file import save_net
from pipeline.ui.service import GameService
from pipeline.ui.web import create_app
from tests.support import TOY, TTT, read

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP_NAME = "<img src=x>.safetensors"
WEAK, STRONG = "mcts:iterations=1", "mcts:iterations=3000"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed: no browser tests")
expect.set_options(timeout=30_000)


@contextmanager
def serving(*arguments, port=0, folder=None):
    command = [*TTT, "serve", *arguments, "--port", str(port), "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextmanager
def serving_only(player, game):
    """The app in a thread. `ttt serve` would first train every built-in learner on this game."""
    app = create_app(GameService([player], [api.load(player, game=Game.parse(game))]))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        thread.submit(server.run, [listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True


ABOUT = {"name": "net", "verdict": "", "covers": ""}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    save_net(api.load("pretrained").policy.net, folder / MARKUP_NAME)
    with serving("pretrained", MARKUP_NAME, WEAK, STRONG, folder=folder) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture(scope="module")
def context(browser):
    return browser.new_context()


@pytest.fixture
def open_page(context, address):
    faults = []

    def opened(choices=""):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))
        page.goto(f"{address}#{choices}")
        return settled(page)

    yield opened
    for page in context.pages:
        page.close()
    assert not faults


def settled(page):
    """Polled here, since `expect` backs off to a second between its tries."""
    deadline = time.monotonic() + 30
    while page.locator("main").get_attribute("aria-busy") != "false":
        assert time.monotonic() < deadline, "The page stayed busy."
        time.sleep(0.02)
    return page


def click(page, *cells):
    for cell in cells:
        page.locator(".cell").nth(cell - 1).click()
        settled(page)


def press(page, name):
    page.get_by_role("button", name=name).click()
    return settled(page)


def certify(page, player):
    page.locator("#judged").select_option(label=player)
    press(page, "Certify")
    expect(page.locator("#verdict")).to_contain_text("positions")
    return settled(page)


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


@pytest.mark.slow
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
        page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("X has won.")
    expect(page.locator("#history .mistake")).to_have_text(re.compile("the move that lost"))


def test_the_search_graph_follows_the_options_and_the_cells_colours(open_page):
    page = open_page()
    page.locator("#searcher").select_option(label="mcts")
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
    for ignored in ("#player-X", "#adviser", "#iterations"):
        expect(page.locator(ignored)).to_be_hidden()
    click(page, 7, 1, 8, 2, 9)
    page.get_by_role("button", name="New game").click()
    expect(page.locator(".top .number")).to_have_text("7")
    page.reload()
    expect(page.locator(".top .number")).to_have_text("7")


@pytest.mark.slow
def test_each_searcher_plays_and_is_certified_with_its_own_options(open_page):
    page, spent = open_page("o="), {}
    page.on(
        "response",
        lambda r: (
            r.url.endswith("/move")
            and spent.update(
                {r.request.post_data_json["player"]: r.json()["graph"]["iterations"][-1]}
            )
        ),
    )
    page.locator("#player-O").select_option(label=STRONG)
    page.locator("#player-X").select_option(label=WEAK)
    expect(page.locator("#history li")).to_have_count(2)
    press(page, "Pause")
    assert sorted(spent.values()) == [1, 3000]
    page.locator("#searcher").select_option(label=STRONG)
    page.locator("#iterations").fill("2")
    expect(certify(page, STRONG).locator("#verdict")).to_contain_text("with iterations 2: Beatable")


@pytest.mark.slow
def test_an_old_tab_never_gets_another_players_verdict(browser):
    page = browser.new_page()
    with serving("win-or-block") as first:
        page.goto(first)
        click(settled(page), 5)
    with serving("minimax", "random", port=urlsplit(first).port):
        press(page, "Certify")
        expect(page.locator("#notice")).to_contain_text("started again")
        assert board(page)[4] == "X" and page.locator("#verdict").text_content() == ""
        expect(certify(page, "win-or-block").locator("#verdict")).to_contain_text("Beatable")
    page.close()


def test_setting_up_again_keeps_the_side_to_move_and_drops_the_graph(open_page):
    page = press(open_page("o="), "Set up")
    click(page, 1, 1)
    click(press(page, "Play from here"), 2)
    press(page, "Set up")
    expect(page.locator("#status")).to_contain_text("O to move; the values are O's")
    page.locator("#searcher").select_option(label="mcts")
    press(page, "Search this position")
    expect(page.locator("#graph h3")).to_contain_text("search of mcts, as O")
    expect(page.locator("#graph .label")).to_have_count(7)
    click(page, 5)
    expect(page.locator("#graph")).to_be_hidden()
    press(certify(page, "random"), "Return to the game")
    expect(page.locator("#setup")).to_have_text("Play from here")


@pytest.mark.slow
def test_a_bad_option_or_a_lost_request_leaves_the_board_alive(open_page):
    page = open_page("o=mcts&shade=mcts")
    page.locator("#searcher").select_option(label="mcts")
    page.locator("#iterations").fill("10000")
    click(settled(page), 5)
    assert board(page) == "....X...."
    expect(page.get_by_role("alert")).to_contain_text("Iterations of mcts must be a whole number")
    page.locator("#iterations").fill("500")
    assert board(page).count("O") == 1
    page.route("**/api/view", lambda route: route.abort(), times=1)
    click(page, board(page).index(".") + 1)
    assert board(page).count("X") == 2
    expect(page.locator(".mark.O")).to_have_count(2)
    expect(page.get_by_role("alert", include_hidden=True)).to_have_text("")


@pytest.mark.slow
def test_certifying_and_undoing_neither_wipe_nor_stall_nor_resume_the_game(open_page):
    page = open_page()
    click(page, 1)
    certify(certify(page, "random"), "minimax")
    page.locator("#first").select_option("O")
    assert board(page) == "X...O...."
    click(page, 2)
    assert board(page) == "XXO.O...."
    page.locator("#undo").dblclick()
    expect(page.locator("#undo")).to_be_focused()
    click(settled(page), 9)
    assert board(page) == "....O...X"

    page = open_page("x=minimax&paused=true&moves=5")
    assert board(certify(page, "minimax")) == "....X...."
    expect(page.locator("#status")).to_contain_text("Paused")


def test_the_address_keeps_the_game_and_a_damaged_one_starts_anew(open_page):
    page = open_page()
    click(page, 1)
    assert "o=pretrained" in page.url
    assert board(open_page(urlsplit(page.url).fragment)) == "X...O...."
    assert board(press(page, "New game")) == "........."
    page.go_back()
    expect(page.locator(".mark.O")).to_have_count(1)
    page = open_page("moves=1-1-x&o=<b>&options=[1&demonstrations={}")
    expect(page.locator("#notice")).to_contain_text("no player <b>")
    assert board(page) == "........."


def test_the_stepper_is_beside_the_board_on_a_phone(open_page):
    page = open_page()
    page.set_viewport_size({"width": 390, "height": 700})
    certify(page, "random")
    for part in ("#forward", "#board", "#gist"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.95)


def test_setting_up_after_a_draw_keeps_who_began_and_the_board_in_place(open_page):
    page = open_page("o=&moves=5-1-9-3-2-8-4-6-7")
    page.set_viewport_size({"width": 390, "height": 700})
    places = [page.locator("#board").bounding_box()]
    expect(press(page, "Set up").locator("#first")).to_have_value("X")
    for _ in range(2):  # through an impossible board, to one with four marks each
        click(page, 7)
        places.append(page.locator("#board").bounding_box())
    expect(page.locator("#status")).to_contain_text("X to move; the values are X's")
    assert places[0] == places[1] == places[2]


@pytest.mark.slow
def test_on_a_phone_each_answer_is_brought_into_view(open_page):
    page = open_page("o=")
    page.set_viewport_size({"width": 390, "height": 500})
    page.locator("#searcher").select_option(label="mcts")
    page.locator("#iterations").fill("0")
    expect(press(page, "Search this position").get_by_role("alert")).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#search")).to_be_in_viewport()
    page.locator("#iterations").fill("9")
    page.locator("summary").click()
    page.get_by_label("Starting score of cell 2").fill("0,7")
    with page.expect_request("**/api/search") as asked:
        press(page, "Search this position")
    assert asked.value.post_data_json["search"]["start"] == [{"cell": 2, "score": 0.7}]
    expect(page.locator("#graph")).to_be_in_viewport(ratio=0.9)
    expect(certify(page, "minimax").locator("#verdict")).to_be_in_viewport(ratio=0.9)


@pytest.mark.slow
def test_neither_set_up_nor_a_reload_drops_anything(open_page):
    page = press(open_page("learning=true&moves=7-1-8-2-9"), "Set up")
    expect(press(page, "New game").locator("#demonstrations")).to_contain_text("learned from: 1.")
    page = certify(open_page(), "win-or-block")
    before = board(press(press(page, "Forward"), "Forward"))
    page.reload()
    expect(page.locator("#step")).to_have_text("Move 2 of 7")
    assert board(page) == before
    assert "step" not in press(page, "Return to the game").url


def test_the_exports_example_page_plays_from_disk(browser):
    net = api.load("pretrained").policy.net
    Path("example.html").write_text(example_page(module_source(net), ABOUT))
    page = browser.new_page()
    page.goto(Path("example.html").absolute().as_uri())
    cells = page.locator("#board button")
    for cell in (0, 1, 3):
        cells.nth(cell).press("Enter")
    expect(page.locator("#status")).to_have_text("The net has won, as O.")
    expect(page.locator(".winning.O")).to_have_count(3)
    expect(cells.nth(3)).to_be_focused()
    page.get_by_role("button", name="the net opens").click()
    assert sorted(cells.all_text_contents())[-2:] == ["", "X"]
    expect(page.locator(".last")).to_have_text("X")


def test_a_weak_nets_report_is_short_and_fits_a_phone(browser, ttt):
    ttt("run", "model=logistic", "tracking=false", *TOY)
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(Path("reports/report.html").absolute().as_uri())
    size = page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]")
    assert size[0] <= 390 and size[1] < 9000
    verdict = page.locator("td[data-column=certificate]").first
    assert "loses" in verdict.text_content() and verdict.bounding_box()["x"] < 100
    assert all(chart.bounding_box()["width"] > 340 for chart in page.locator("svg").all())
    ticks = page.locator("svg text").all_text_contents()
    assert max(float(tick[:-1]) for tick in ticks if tick.endswith("%")) == 100
    for link in page.locator("nav a").all():
        expect(page.locator(link.get_attribute("href"))).to_have_count(1)
    epochs = page.locator("[aria-label='Training loss'] [id^=xtick]").all_text_contents()
    assert [tick.strip() for tick in epochs] == ["1", "2"]


@pytest.mark.slow
def test_under_gravity_a_click_anywhere_in_a_column_drops_a_stone(browser):
    with serving_only("mcts", "3x4k3-gravity-misere") as served:
        page = browser.new_page()
        page.goto(f"{served}#x=&o=")
        click(settled(page), 1, 9, 5, 1, 2, 3, 6, 4, 10)  # the fourth finds its column full
        assert (
            "".join(m or "." for m in page.locator(".mark").all_text_contents()) == "XO..OO..XOXX"
        )
        assert [each[:3] for each in page.locator("#history li").all_text_contents()[:4]] == [
            *("X 1", "O 1", "X 1", "O 2")
        ]
        expect(page.locator("#status")).to_contain_text("X has won")
        expect(page.locator(".losing")).to_have_count(3)
        page.reload()
        expect(settled(page).locator(".losing")).to_have_count(3)


def test_the_example_page_drops_stones(browser):
    net = api.load("pretrained", game=Game.parse("5x5k4-gravity")).policy.net
    Path("example.html").write_text(example_page(module_source(net), ABOUT))
    page = browser.new_page()
    page.goto(Path("example.html").absolute().as_uri())
    page.locator("#board button").nth(1).click()
    marks = page.locator("#board button").all_text_contents()
    assert marks[21] == "X" and marks.index("O") in (16, 20, 22, 23, 24)
    page.locator("#board button").nth(3).dblclick()
    expect(page.locator("#board .X")).to_have_count(2)
    expect(page.locator(".last")).to_have_text("O")
    page.get_by_role("button", name="Undo").click()
    assert page.locator("#board button").all_text_contents() == marks


@pytest.mark.slow
def test_connect_four_has_discs_and_each_columns_value_beside_the_nets_opinion(browser):
    with serving("--game", "connect4") as served:
        page = browser.new_page()
        page.goto(served)
        values = settled(page).locator(".cell.judged .value").all_text_contents()
        assert [value.removeprefix("✗\xa0")[:4] for value in values] == [
            *("loss", "loss", "draw", "win ", "draw", "loss", "loss")
        ]
        expect(page.locator(".cell.top .opinion")).to_contain_text("%")
        expect(page.locator(".cell.top .value")).to_have_text("win in 41")
        page.set_viewport_size({"width": 390, "height": 700})
        expect(page.locator(".cell.top .value")).to_have_css("font-size", "11px")
        click(page, 4)
        expect(page.locator(".mark.X")).to_have_css("background-color", "rgb(217, 43, 43)")
        expect(page.locator(".mark.O")).to_have_css("border-radius", "50%")


@pytest.mark.slow
def test_the_exported_connect_four_net_plays_as_in_python(browser, ttt):
    ttt("export", "pretrained", "--game", "connect4", "--out", "net")
    page, player = browser.new_page(), api.load("pretrained", game=Game.parse("connect4"))
    page.goto(Path("net/example.html").absolute().as_uri())
    buttons = page.locator("#board button")
    for column in (3, 2, 5):
        before = [mark or "." for mark in buttons.all_text_contents()]
        buttons.nth(column).click()
        after = [mark or "." for mark in buttons.all_text_contents()]
        (reply,) = (cell for cell in range(42) if after[cell] == "O" != before[cell])
        after[reply] = "."
        assert player.possible_moves(mover_view("".join(after)))[0, reply]


@pytest.mark.slow
def test_the_winner_starts_the_game_after_it_is_seated(browser):
    with serving("--game", "connect4") as served:
        page = browser.new_page()
        page.goto(served)
        expect(settled(page).locator(".mark.O")).to_have_count(0)
        page.locator("#player-O").select_option("winner")
        expect(settled(page).locator("#first")).to_have_value("O")
        expect(page.locator(".mark.O")).to_have_count(0)
        page.get_by_role("button", name="New game").click()
        expect(page.locator(".mark.O")).to_have_count(1)
        expect(page.locator("#cover")).to_contain_text("covers this game")
    with serving("winner") as served:
        page.goto(served)
        expect(page.locator(".mark.O")).to_have_count(1)


@pytest.mark.slow
def test_the_exported_winner_wins_from_disk(browser, ttt):
    ttt("export", "winner", "--out", "net")
    page, defender = browser.new_page(), api.load("minimax", game="connect4")
    page.goto(Path("net/example.html").absolute().as_uri())
    buttons = page.locator("#board button")
    while "Your move" in page.locator("#status").text_content():
        board = mover_view("".join(mark or "." for mark in buttons.all_text_contents()))
        buttons.nth(int(defender.probabilities(board).argmax())).click()
    expect(page.locator("#status")).to_have_text("The net has won, as X.")
    expect(page.locator("#board .X")).to_have_count(21)


@pytest.mark.slow
def test_winners_exported_page_states_its_proof_and_moves_first(browser, ttt):
    ttt("export", "winner", "--out", "net")
    record = read("net/certificate.json")
    assert record["unbeatable"] is None and record["net"]["unbeatable"]
    page = browser.new_page()
    page.goto(Path("net/example.html").absolute().as_uri())
    expect(page.locator("h1")).to_have_text("Play winner")
    expect(page.locator("#verdict")).to_contain_text("ttt certify winner --prove")
    expect(page.locator("#status")).to_have_text("You are O. Your move.")
    page.get_by_text("New game, you open").click()
    expect(page.locator("#status")).to_contain_text("does not cover")


def test_the_status_says_whether_a_proof_covers_the_game(open_page):
    page = certify(open_page(), "pretrained")
    expect(page.locator("#cover")).to_have_text("The proof of pretrained covers this game.")
    press(page, "Set up")
    click(page, 1, 2, 2)
    expect(press(page, "Play from here").locator("#cover")).to_contain_text("does not cover")


def test_the_steppers_caption_counts_the_line_that_it_shows(open_page):
    page = certify(open_page(), "random")
    moves = page.locator("#step").inner_text().split()[-1]
    expect(page.locator("#gist")).to_contain_text(f"loses in {moves} moves")


def test_digits_play_after_new_game(open_page):
    page = press(open_page(), "New game")
    page.keyboard.press("5")
    assert board(page)[4] == "X"


@pytest.mark.slow
def test_seating_winner_leaves_the_board_alone_at_phone_width(browser):
    with serving("mcts:iterations=5", "winner", "--game", "connect4") as served:
        page = browser.new_page(viewport={"width": 320, "height": 700})
        page.goto(served)
        settled(page).locator("#player-O").select_option(label="winner")
        assert board(page) == "." * 42
        expect(page.locator("#cover")).to_contain_text("does not cover")
        for cell in page.locator(".cell.judged").all():
            outer, inner = cell.bounding_box(), cell.locator(".value").bounding_box()
            assert inner["y"] + inner["height"] <= outer["y"] + outer["height"]
        expect(press(page, "New game").locator("#cover")).to_contain_text("covers this game")
        expect(certify(page, "winner").locator("#verdict")).to_contain_text("stored result")
        assert "`" not in page.locator("main").inner_text()
        page.locator("#player-O").select_option(label="you")
        click(settled(page), *[1] * 7)
        expect(page.locator("#notice")).to_have_text("Column 1 is full.")


@pytest.mark.slow
def test_the_reports_links_work_in_a_frame_as_mlflow_shows_it(browser, ttt):
    ttt("run", "model=logistic", *TOY, "tracking=false")
    page = browser.new_page()
    page.set_content('<iframe sandbox="allow-scripts" height="400"></iframe>')
    show = "(frame, html) => frame.src = URL.createObjectURL(new Blob([html], {type: 'text/html'}))"
    page.locator("iframe").evaluate(show, Path("reports/report.html").read_text())
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Data").click()
    expect(frame.locator("#data")).to_be_in_viewport()
