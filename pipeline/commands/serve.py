"""`ttt serve`"""

import os
import sys
import webbrowser
from collections.abc import Sequence

from pipeline.commands.flags import LOOPBACK, Parser, at_least, listen
from pipeline.errors import require_extra
from pipeline.game.rules import Game
from pipeline.players.registry import built_in_players
from pipeline.players.spec import load_players


def main(arguments: Sequence[str]) -> int:
    parser = Parser("serve", f"Serve the play page on {LOOPBACK}.", players=True, json=False)
    parser.add_argument("players", nargs="*", metavar="PLAYER", help="besides the built-in ones")
    parser.add_argument("--port", type=at_least(0), default=8000, help="0 picks a free one")
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")
    parser.add_seed(default=None)
    flags = parser.read(arguments)
    require_extra("web", "fastapi", "uvicorn")
    import uvicorn

    from pipeline.ui.service import GameService
    from pipeline.ui.web import create_app

    with listen(flags.port) as listener:
        players = load_players(flags.players, flags.game, flags.seed or 0)
        game = players[0].policy.game if players else flags.game or Game()
        others = [name for name in built_in_players(game) if name not in flags.players]
        players += load_players(others, game, flags.seed or 0)
        app = create_app(GameService([*flags.players, *others], players, flags.seed))
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(f"Serving {address} (Ctrl-C stops)", flush=True)
        # Without a desktop, `webbrowser` would start a text browser and wait for it.
        has_desktop = sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))
        if not flags.no_browser and sys.stdout.isatty() and has_desktop:
            webbrowser.open(address)
        uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
    return 0
