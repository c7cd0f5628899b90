"""The process in which a `py:` bot runs. `bot.py` starts it, under `bot_supervisor.py`.

It reads pickles: its setup, and then batches of boards, each with any changes of its options. It
writes the board before each call of the bot, and then the result or the error.
"""

import importlib
import io
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, require
from pipeline.game.rules import Game
from pipeline.players.external.conventions import FunctionOptions, PerSide
from pipeline.players.external.function import FunctionPolicy
from pipeline.runtime.usercode import calling


def load_function(
    game: Game,
    options: FunctionOptions,
    source: str,
    function: str | None,
    name: str,
    announce: Callable[[Any], None] = lambda message: None,
) -> FunctionPolicy:
    """`source` is a module or a file, and `function` a name or `CLASS.METHOD`. Without one, it is
    the last callable there, which is the one that Kaggle runs."""
    require(
        not (source.endswith(".py") and {"/", "\\"} & set(source)) or Path(source).is_file(),
        f"There is no file {source}. Check the path.",
    )
    is_file = source.endswith(".py") and Path(source).is_file()
    run = partial(_run_file, Path(source), as_kaggle=options.style == "kaggle")
    elsewhere = "Run from the folder that holds it, or give its file's path."
    with calling(f"Importing {source}", "Mend it." if is_file else elsewhere):
        stem = source.removesuffix(".py")
        found: Any = run() if is_file else importlib.import_module(stem)
    path, owner = source if is_file else str(getattr(found, "__file__", "")), None
    if function is None:
        callables = [key for key, value in vars(found).items() if callable(value)]
        require(bool(callables), f"{source} has no function. End it with the agent.")
        function = callables[-1]
    for part in function.split("."):
        owner, found = found, getattr(found, part, None)
    require(callable(found), f"{source} has no function {function}. Write py:MODULE:FUNCTION.")
    bot = found
    if isinstance(owner, type):
        bot = PerSide.of_method(owner, part, options.movers)
    elif options.style == "kaggle" and is_file:  # Kaggle runs the file once for each side
        rerun = attrgetter(function)
        bot = PerSide(lambda mark: found if mark == 1 else rerun(run()), ())
    policy = FunctionPolicy(game, bot, options, name, announce, path)
    policy.function_name = function
    return policy


def _run_file(path: Path, as_kaggle: bool) -> Any:
    sys.path.insert(0, str(path.absolute().parent))  # as `python FILE` does, for its neighbours
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    if as_kaggle:  # which runs the file's text, so that there is no such name
        del module.__file__
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    # The bot gets no input, and whatever it or its engine prints goes to standard error.
    requests, replies = io.BufferedReader(io.FileIO(os.dup(0))), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: Any) -> None:
        pickle.dump(message, replies)
        replies.flush()

    sys.path[:], game, options, source, function, name = pickle.load(requests)
    sys.argv[:] = [source]
    if not options.prints:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        own = load_function(game, options, source, function, name, send)
    except InputError as error:
        return send(InputError(str(error)))
    send((own.function_name, own.traits))
    while requests.peek(1):
        boards, changes = pickle.load(requests)
        try:
            policy = own.with_options(changes) if changes else own
            send((policy.predict(boards, with_advice=not changes), policy.traits))
        except InputError as error:
            send(InputError(str(error)))
