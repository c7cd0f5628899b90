"""A `py:` bot in a process of its own, so that its hang, crash or exit can be reported."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil

from pipeline.errors import InputError, require
from pipeline.game.board_layout import Options
from pipeline.game.boards import Boards
from pipeline.game.identity import game_text
from pipeline.game.policy import Policy, PolicyWrapper, Prediction, Scores, Traits
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.external.bot_files import candidate
from pipeline.players.external.bot_worker import load_function
from pipeline.players.external.conventions import FunctionOptions
from pipeline.players.external.function import fault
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
        self.inbox: queue.SimpleQueue[list[bytes] | None] = queue.SimpleQueue()
        self.lines, self.board = deque[bytes](), ""
        stream = self.process.stdout
        threading.Thread(target=_forward, args=(stream, self.inbox), daemon=True).start()

    def send(self, request: Any) -> None:
        assert self.process.stdin
        with suppress(OSError):  # if it is gone, `receive` says so
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            self.process.stdin.flush()

    def receive(self, seconds: float, on_call: Callable[[], Any] = lambda: None) -> dict[str, Any]:
        """The next result. Each call of the bot on the way gets `seconds`."""
        while True:
            while self.lines:
                if not (line := self.lines.popleft()).startswith(b"?"):
                    return dict(json.loads(line))
                self.board = line[1:].decode().strip()
                on_call()
            self.lines.extend(self._next_lines(seconds))

    def _next_lines(self, seconds: float) -> list[bytes]:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            with suppress(queue.Empty):
                if (lines := self.inbox.get(timeout=min(0.2, seconds))) is not None:
                    return lines
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(1)
            # Not at the end of its output alone: a process that the bot forked keeps that open.
            if (status := self.process.poll()) is not None and self.inbox.empty():
                if status - 128 in signal.valid_signals():
                    raise _Stopped(f"was killed by signal {status - 128}")
                raise _Stopped(f"exited with status {status}")
        raise _Stopped(f"gave no answer in {seconds:g} seconds")


def _forward(stream: IO[bytes], inbox: "queue.SimpleQueue[list[bytes] | None]") -> None:
    rest = b""
    with stream:
        while piece := os.read(stream.fileno(), 1 << 16):
            *lines, rest = (rest + piece).split(b"\n")
            inbox.put(lines)
    inbox.put(None)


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


class BotPolicy:
    """After a hang, a crash or an interruption, the next call restarts the bot."""

    traits = Traits()

    def __init__(
        self, game: Game, name: str, source: str, function: str | None, options: FunctionOptions
    ) -> None:
        self.game, self.name, self.options = game, name, options
        self.source, self.function = source, function
        self.lock, self.answered, self.noted = threading.Lock(), 0, time.monotonic()
        self.environment: dict[str, str] = {}
        self.worker: _Worker | None = self._start()

    def restart(self, hash_seed: int) -> None:
        with self.lock:
            if self.worker:
                self.worker.end()
            self.worker, self.environment = None, {"PYTHONHASHSEED": str(hash_seed)}

    def scores(self, boards: Boards) -> Scores:
        return self.predict(boards)[0]

    def predict(self, boards: Boards, changes: Options | None = None) -> Prediction:
        """With `changes` of its options, the call is a trial that leaves its traits alone."""
        with self.lock:
            worker, self.worker = self.worker or self._start(), None
            try:
                result = self._ask(worker, boards, changes)
            except BaseException:
                worker.end()
                raise
            self.worker = worker
        if changes:  # a failed trial is usual, and worth no restart
            require("error" not in result, result.get("error", ""))
        values = None if result["values"] is None else np.array(result["values"], dtype=np.float32)
        return np.array(result["scores"], dtype=np.float32).reshape(boards.shape), values

    def alternatives(self) -> Iterator[tuple[Options, Policy]]:
        for changes in self.options.other_layouts(self.game):
            yield changes, _Trial(self, changes)

    def _start(self) -> _Worker:
        worker, path = _Worker(self.environment), [os.getcwd(), *map(str, sys.path)]
        setup = {"source": self.source, "function": self.function, "name": self.name, "path": path}
        worker.send(setup | {"game": game_text(self.game), "options": asdict(self.options)})
        try:
            result = worker.receive(self.options.timeout + _STARTING_SECONDS)
            self.function = self._accept(worker, result)["function"]
        except _Stopped as stop:
            worker.end()
            raise InputError(
                f"{self.name} {stop} while it was imported. Put what its file runs under "
                '`if __name__ == "__main__":`, or raise timeout=.'
            ) from None
        return worker

    def _ask(self, worker: _Worker, boards: Boards, changes: Options | None) -> dict[str, Any]:
        worker.send({"boards": boards.tolist(), "changes": changes})
        seconds = min(self.options.timeout, _TRIAL_SECONDS) if changes else self.options.timeout
        try:
            with bar(len(boards), self.name, "board") as progress:
                result = worker.receive(seconds, lambda: self._count(progress))
        except _Stopped as stop:
            what, board = str(stop), worker.board or "." * self.game.cells
            remedy = "Raise timeout=SECONDS, or mend it." if "no answer" in what else "Mend it."
            raise InputError(f"{fault(self.name, what, self.game, board)}\n{remedy}") from None
        return result if changes else self._accept(worker, result)

    def _accept(self, worker: _Worker, result: dict[str, Any]) -> dict[str, Any]:
        """Raise the worker's error, or else adopt the traits that it reports."""
        if "error" in result:
            lines = [result["error"]]
            if "advice_follows" in result:
                with suppress(_Stopped):
                    lines.append(worker.receive(_TRIAL_SECONDS)["advice"])
            raise InputError("\n".join(lines))
        traits = result["traits"] | {"provenance": self.traits.provenance}
        traits |= {name: tuple(traits[name]) for name in ("assumptions", "warnings")}
        traits["uses_chance"] |= self.traits.uses_chance
        self.traits = Traits(**traits)
        return result

    def _count(self, progress: Any) -> None:
        """Where there is no terminal for a bar, a slow bot still shows that it is at work."""
        progress.update()
        self.answered += 1
        if progress.disable and time.monotonic() > self.noted + _SECONDS_BETWEEN_NOTES:
            if self.answered > 1:
                note(f"{self.name} has been asked about {self.answered:,} boards so far.")
            self.noted = time.monotonic()


class _Trial(PolicyWrapper):
    """The same running bot, under other options."""

    def __init__(self, bot: BotPolicy, changes: Options) -> None:
        super().__init__(bot)
        self.predict = partial(bot.predict, changes=changes)

    def scores(self, boards: Boards) -> Scores:
        return self.predict(boards)[0]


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
