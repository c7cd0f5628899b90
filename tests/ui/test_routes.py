import pytest
from fastapi.testclient import TestClient

from pipeline.api import Game
from pipeline.players.spec import load_players
from pipeline.ui import service
from pipeline.ui.service import GameService
from pipeline.ui.web import create_app


def client_for(names, game=None):
    app = create_app(GameService(names, load_players(names, game)))
    return TestClient(app, base_url="http://127.0.0.1:8000")


@pytest.fixture(scope="module")
def client():
    return client_for(["minimax", "mcts", "random"])


def test_a_view_has_values_opinions_and_marked_mistakes(client):
    view = client.post(
        "/api/view", json={"line": {"moves": [5, 2], "first": "O"}, "adviser": 0}
    ).json()
    assert view["to_move"] == "O"
    assert [(m["mark"], m["mistake"]) for m in view["history"]] == [("O", False), ("X", True)]
    assert [i + 1 for i, cell in enumerate(view["cells"]) if cell.get("mistake")] == [8]
    assert not view["cells"][7]["top"] and view["cells"][0]["top"]


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("move", {"player": "py:os:getcwd"}),
        ("move", {"player": "net.safetensors"}),
        ("move", {"player": 3}),
        ("move", {"player": -1}),
        ("move", {"player": 0, "line": {"moves": [1, 4, 2, 5, 3]}}),
        ("move", {"player": 1, "search": {"iterations": 10**6}}),
        ("search", {"search": {"playouts": 101}}),
        ("search", {"search": {"start": [{"cell": 10, "score": 1}]}}),
        ("view", {"line": {"moves": [1, 1]}}),
        ("view", {"line": {"moves": [10]}}),
        ("view", {"line": {"setup": "XXX......"}}),
        ("view", {"line": {"setup": "X"}}),
        ("view", {"demonstrations": [{}] * 51}),
        ("view", {"surprise": 1}),
        ("certificate", []),
    ],
)
def test_a_malformed_request_gets_a_reason(client, route, body):
    response = client.post(f"/api/{route}", json=body)
    assert response.status_code == 422 and len(response.json()["detail"]) > 10


@pytest.mark.parametrize(
    "content",
    [
        b"{",
        b"\xff\xfe",
        b"[" * 60_000,
        b" " * 70_000,
        b'{"\\ud800": 1}',
        b'{"search": {"exploration": NaN}}',
    ],
    ids=range(6),
)
def test_a_broken_or_huge_body_gets_a_4xx(client, content):
    response = client.post(
        "/api/view", content=content, headers={"Content-Type": "application/json"}
    )
    assert 400 <= response.status_code < 500 and response.json()["detail"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:8000"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers):
    assert client.get("/", headers=headers).status_code == 403
    assert client.post("/api/view", json={}, headers=headers).status_code == 403


def test_a_board_past_the_solvers_limit_is_still_played():
    client = client_for(["mcts"], Game(7, 7, 4))
    assert "value" not in client.post("/api/view", json={"line": {"moves": [1]}}).json()["cells"][1]
    assert 1 <= client.post("/api/move", json={"player": 0}).json()["cell"] <= 49
    assert client.post("/api/certificate", json={"player": 0}).status_code == 422


def test_scripts_are_scripts_whatever_the_system_calls_them(client, monkeypatch):
    monkeypatch.setattr("starlette.responses.guess_type", lambda *_, **__: ("text/plain", None))
    assert client.get("/page.js").headers["content-type"] == "text/javascript"


def test_distances_that_take_too_long_are_left_out(monkeypatch):
    monkeypatch.setattr(service, "_SECONDS_FOR_DISTANCES", 0)
    client = client_for(["mcts"], Game.parse("connect4"))
    view = client.post("/api/view", json={"line": {"moves": [4] * 5 + [1, 7] * 3 + [2]}}).json()
    judged = [cell for cell in view["cells"] if "value" in cell]
    assert len(judged) == 7 and all(cell["distance"] is None for cell in judged)
    assert [move["mistake"] for move in view["history"][:5]] == [False] * 5


@pytest.mark.parametrize("player", ["random", "mcts:iterations=3"])
def test_a_seed_repeats_the_games_whatever_else_is_asked(player):
    def games(seed, shading):
        app = create_app(GameService([player], load_players([player]), seed))
        client, played = TestClient(app, base_url="http://127.0.0.1"), []
        for _ in range(3):
            played.append(line := {"moves": []})
            for _ in range(4):
                client.post("/api/view", json={"line": line, "adviser": 0 if shading else None})
                line["moves"].append(
                    client.post("/api/move", json={"player": 0, "line": line}).json()["cell"]
                )
        return played

    first = games(1, shading=False)
    assert first == games(1, shading=True) != games(2, shading=False) and first[0] != first[1]
