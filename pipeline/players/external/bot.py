"""A `py:` bot in a process of its own, so that its hang, crash or exit can be reported."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import psutil

from pipeline.errors import InputError, require
from pipeline.game.board_layout import Options
from pipeline.game.boards import Boards
from pipeline.game.policy import PlainPolicy, Policy, Prediction, Predictor, Scores, Traits
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.external.bot_files import candidate
from pipeline.players.external.bot_worker import load_function
from pipeline.players.external.conventions import FunctionOptions
from pipeline.players.external.function import BotError, fault
from pipeline.runtime.files import split_at_colons
from pipeline.runtime.progress import bar, note

_STARTING_SECONDS = 10  # for the import, beyond one move's limit
_TRIAL_SECONDS = 4  # per call under other options, which may well hang it
_SECONDS_BETWEEN_NOTES = 5
# Imports this copy of the package, even if another is installed.
_WORKER = f"import sys; sys.path[0] = sys.argv[1]; import {__package__}.bot_worker as w; w.main()"


class _Stopped(Exception):
    """The worker ended or overran its time. The text says which."""


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        worker = [sys.executable, "-u", "-c", _WORKER, str(Path(__file__).parents[3])]
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("bot_supervisor.py")), *worker],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
            start_new_session=True,  # a signal to the command's group must leave it to clean up
        )
        self.end = weakref.finalize(self, _end, self.process)
        self.inbox, self.board = queue.SimpleQueue[Any](), ""
        threading.Thread(target=_forward, args=(self.process, self.inbox), daemon=True).start()

    def ask(self, request: Any, seconds: float, on_call: Callable[[], Any] = lambda: None) -> Any:
        """The result, or an `InputError`. Each call of the bot on the way gets `seconds`."""
        assert self.process.stdin
        with suppress(OSError):  # if it is gone, its status is on the way
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
        error = None  # which stands, even if the search for advice on it hangs or crashes the bot
        while True:
            try:
                message = self.inbox.get(timeout=min(seconds, _TRIAL_SECONDS) if error else seconds)
            except queue.Empty:
                message = _Stopped(f"gave no answer in {seconds:g} seconds")
            if isinstance(message, _Stopped):
                raise error or message
            if isinstance(message, BotError):
                error = InputError(str(message))
            elif isinstance(message, str):
                self.board = message
                on_call()
            else:
                return message


def _forward(process: "subprocess.Popen[bytes]", inbox: "queue.SimpleQueue[Any]") -> None:
    """The supervisor ends whatever the bot forked, so the output ends with the bot."""
    assert process.stdout
    with process.stdout, suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(process.stdout))
    if (status := process.wait()) - 128 in signal.valid_signals():
        inbox.put(_Stopped(f"was killed by signal {status - 128}"))
    else:
        inbox.put(_Stopped(f"exited with status {status}"))


def _end(supervisor: "subprocess.Popen[bytes]") -> None:
    if supervisor.poll() is None:
        with suppress(psutil.Error):  # on Windows the supervisor gets no time to do this
            for child in psutil.Process(supervisor.pid).children(recursive=True):
                child.kill()
        supervisor.terminate()
    with suppress(OSError):
        assert supervisor.stdin
        supervisor.stdin.close()
    supervisor.wait()


class BotPolicy(Predictor):
    """After a hang, a crash, an error or an interruption, the next call restarts the bot."""

    def __init__(
        self, game: Game, name: str, source: str, function: str | None, options: FunctionOptions
    ) -> None:
        self.game, self.name, self.options, self.traits = game, name, options, Traits()
        self.source, self.function = source, function
        self.lock, self.answered, self.noted = threading.Lock(), 0, time.monotonic()
        self.environment: dict[str, str] = {}
        self.worker: _Worker | None = self._start()

    def restart(self, hash_seed: int) -> None:
        """Go on in a new process, with this `PYTHONHASHSEED`."""
        with self.lock:
            if self.worker:
                self.worker.end()
            self.worker, self.environment = None, {"PYTHONHASHSEED": str(hash_seed)}

    def predict(self, boards: Boards, changes: Options | None = None) -> Prediction:
        """With `changes` of its options, the call is a trial that leaves its traits alone."""
        with self.lock, ExitStack() as unless_done:
            worker, self.worker = self.worker or self._start(), None
            unless_done.callback(worker.end)
            result = self._ask(worker, boards, changes)
            if changes or not isinstance(result, InputError):  # a failed trial is usual
                self.worker = worker
                unless_done.pop_all()
        return cast(Prediction, self._accept(result, is_trial=bool(changes)))

    def alternatives(self) -> Iterator[tuple[Options, Policy]]:
        for changes in self.options.other_layouts(self.game):
            yield changes, PlainPolicy(self.game, partial(self._trial, changes), self.traits)

    def _trial(self, changes: Options, boards: Boards) -> Scores:
        return self.predict(boards, changes)[0]

    def _start(self) -> _Worker:
        worker, path = _Worker(self.environment), [os.getcwd(), *map(str, sys.path)]
        setup = (path, self.game, self.options, self.source, self.function, self.name)
        try:
            seconds = self.options.timeout + _STARTING_SECONDS
            self.function = self._accept(worker.ask(setup, seconds))
        except _Stopped as stop:
            worker.end()
            raise InputError(
                f"{self.name} {stop} while it was imported. Put what its file runs under "
                '`if __name__ == "__main__":`, or raise timeout=.'
            ) from None
        return worker

    def _ask(self, worker: _Worker, boards: Boards, changes: Options | None) -> Any:
        seconds = min(self.options.timeout, _TRIAL_SECONDS) if changes else self.options.timeout
        try:
            with bar(len(boards), self.name, "board") as progress:
                return worker.ask((boards, changes), seconds, lambda: self._count(progress))
        except _Stopped as stop:
            what, board = str(stop), worker.board or "." * self.game.cells
            remedy = "Raise timeout=SECONDS, or mend it." if "no answer" in what else "Mend it."
            raise InputError(f"{fault(self.name, what, self.game, board)}\n{remedy}") from None

    def _accept(self, result: Any, is_trial: bool = False) -> Any:
        """Raise the worker's error, or else adopt the traits that come with its answer."""
        if isinstance(result, InputError):
            raise result
        answer, traits = result
        if not is_trial:
            self.traits = replace(traits, uses_chance=traits.uses_chance or self.traits.uses_chance)
        return answer

    def _count(self, progress: Any) -> None:
        """Where there is no terminal for a bar, a slow bot still shows that it is at work."""
        progress.update()
        self.answered += 1
        if progress.disable and time.monotonic() > self.noted + _SECONDS_BETWEEN_NOTES:
            if self.answered > 1:
                note(f"{self.name} has been asked about {self.answered:,} boards so far.")
            self.noted = time.monotonic()


def load_bot(given: PlayerArguments) -> Policy:
    options = FunctionOptions.from_options(given.game, given.options)
    _, source, function = split_at_colons(given.name)
    loaded = sys.modules.get(source)
    if source == "__main__" or (loaded and not getattr(loaded, "__file__", None)):
        # A notebook's or a script's own function cannot be imported elsewhere.
        return load_function(given.game, options, source, function, given.name)
    return BotPolicy(given.game, given.name, source, function, options)


def load_bot_file(given: PlayerArguments) -> Policy:
    options = FunctionOptions.from_options(given.game, given.options)
    found = candidate(given.path, None, options.style)
    require(not found.problem, found.problem or "")
    bot = BotPolicy(given.game, given.name, str(given.path), found.function, options)
    why = ", the last callable in it, as on Kaggle" if found.function is None else ""
    note(f"{given.path} is played by {bot.function}{why}.")
    return bot
