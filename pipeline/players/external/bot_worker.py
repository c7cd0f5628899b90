"""The process in which a `py:` bot runs. `bot.py` starts it, under `bot_supervisor.py`.

It reads JSON lines: its setup, and then batches of boards. It writes a line `?BOARD` before each
call of the bot, and a JSON line for each result.
"""

import importlib.util
import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.rules import Game
from pipeline.players.external.conventions import FunctionOptions, Method
from pipeline.players.external.function import BotError, FunctionPolicy
from pipeline.runtime.usercode import calling


def find_bot(source: str, name: str) -> Callable[..., Any]:
    """`source` is a module or a file, and `name` a function or `CLASS.METHOD`."""
    require(
        not (source.endswith(".py") and {"/", "\\"} & set(source)) or Path(source).is_file(),
        f"There is no file {source}. Check the path.",
    )
    is_file = source.endswith(".py") and Path(source).is_file()
    elsewhere = "Run from the folder that holds it, or give its file's path."
    with calling(f"Importing {source}", "Mend it." if is_file else elsewhere):
        module = source.removesuffix(".py")
        found: Any = _run_file(Path(source)) if is_file else importlib.import_module(module)
    owner = None
    for part in name.split("."):
        owner, found = found, getattr(found, part, None)
    require(callable(found), f"{source} has no function {name}. Write py:MODULE:FUNCTION.")
    bot: Callable[..., Any] = Method(owner, part) if isinstance(owner, type) else found
    return bot


def _run_file(path: Path) -> Any:
    sys.path.insert(0, str(path.absolute().parent))  # as `python FILE` does, for its neighbours
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    # The bot gets no input, and whatever it or its engine prints goes to standard error.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(line: str) -> None:
        replies.write(f"{line}\n")
        replies.flush()

    def reply(**result: Any) -> None:
        send(json.dumps(result))

    setup = json.loads(requests.readline())
    sys.path[:], sys.argv[:] = setup["path"], [setup["source"]]
    game, options = Game.parse(setup["game"]), FunctionOptions(**setup["options"])
    for stream in () if options.prints else (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        bot = find_bot(setup["source"], setup["function"])
        policy = FunctionPolicy(game, bot, options, setup["name"], lambda text: send(f"?{text}"))
    except InputError as error:
        return reply(error=str(error))
    reply(traits=asdict(policy.traits))
    for request in requests:
        boards = np.array(json.loads(request), dtype=np.int8).reshape(-1, game.cells)
        try:
            scores, values = policy.predict_without_advice(boards)
            listed = None if values is None else values.tolist()
            reply(scores=scores.tolist(), values=listed, traits=asdict(policy.traits))
        except BotError as error:
            reply(error=str(error), advice_follows=True)
            reply(advice=policy.advice())
        except InputError as error:
            reply(error=str(error))
