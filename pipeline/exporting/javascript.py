"""A net as a JavaScript module without dependencies, and that module as a policy."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from pipeline.errors import RunError
from pipeline.game.boards import Boards
from pipeline.game.drawing import drawing
from pipeline.game.notation import describe_rules
from pipeline.game.policy import PlainPolicy, Policy, Traits
from pipeline.nets.kinds.generalist import MESSAGE_SCALE, MOST_MISSING
from pipeline.nets.kinds.graph import POOLED, adjacency, places
from pipeline.nets.line_layers import gravity_tables
from pipeline.nets.net import Net

_TEMPLATES = Path(__file__).parent / "templates"
_FEED_FORWARD = {"logistic": "mlp", "mlp": "mlp", "cnn": "cnn"}  # each kind's template
_MESSAGE_PASSING = ("line", "live", "graph", "generalist")


def has_javascript(net: Net) -> bool:
    return net.architecture.kind in (*_FEED_FORWARD, *_MESSAGE_PASSING)


def module_source(net: Net) -> str:
    """The templates for this kind of net, then its game, architecture and weights as constants."""
    game = net.game
    # Nine digits give back every single-precision number exactly.
    weights = {
        name: [float(f"{number:.9g}") for number in tensor.flatten().tolist()]
        for name, tensor in net.module.state_dict().items()
    }
    game_keys = {
        **{name: getattr(game, name) for name in ("rows", "columns", "k", "gravity", "misere")},
        "lines": game.lines.tolist(),
        "owners": game.owners.tolist(),
        "drawing": drawn._asdict() if (drawn := drawing(game)) else None,
        "stacks": game.stacks.tolist(),
        "lineResult": game.line_result,
        "rules": describe_rules(game),
    }
    kind, keys = net.architecture.kind, {"depth": 0} | net.architecture.keys()
    forward = [_FEED_FORWARD[kind]] if kind in _FEED_FORWARD else ["message_passing", kind]
    if kind == "graph":
        keys |= {"places": places(game).tolist(), "adjacency": adjacency(game).tolist()}
        keys |= {"pooled": POOLED}
    if kind == "generalist":
        keys |= {"mostMissing": MOST_MISSING, "scale": MESSAGE_SCALE}
    if kind == "line" and game.gravity:
        forward = ["message_passing", "gravity_line"]
        keys |= {name: table.tolist() for name, table in gravity_tables(game).items()}
    constants = {"export const GAME": game_keys, "const NET": keys, "const WEIGHTS": weights}
    code = [(_TEMPLATES / f"{name}.js").read_text() for name in ("policy", *forward)]
    compact = json.JSONEncoder(separators=(",", ":")).encode
    return "\n".join([*code, *(f"{k} = {compact(v)};" for k, v in constants.items()), ""])


def example_page(source: str, about: dict[str, str]) -> str:
    """`about` has the net's `name`, its `verdict`, and the marks that a proof `covers`."""
    # Inlined, since a browser refuses to import a module into a page opened from disk.
    placing = (_TEMPLATES.parents[1] / "ui" / "static" / "place.js").read_text()
    script = f"const ABOUT = {htmlsafe_json_dumps(about)};\n{placing}\n{source}"
    return (_TEMPLATES / "example.html").read_text().replace("// POLICY\n", script)


@contextmanager
def under_node(node: str, module: Path, net: Net) -> Iterator[Policy]:
    def scores(boards: Boards) -> Any:
        assert child.stdout
        print(json.dumps(boards.tolist()), file=child.stdin, flush=True)
        if not (answer := child.stdout.readline()):
            raise RunError("Node stopped while running the exported module. Use Node 18 or later.")
        return json.loads(answer)

    command = [node, str(_TEMPLATES / "score_boards.mjs"), module.absolute().as_uri()]
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as child:
        try:
            yield PlainPolicy(net.game, scores, Traits(parameters=net.parameter_count))
        finally:
            child.kill()
