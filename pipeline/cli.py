"""The `ttt` command: dispatch, exit statuses and signals. A command is imported when called."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

from pipeline import __version__
from pipeline.errors import InputError, RunError, suggestion
from pipeline.process import NO_CALLS_HOME, set_defaults

STAGES = {
    "run": "enumerate, label, split, train and evaluate; -m sweeps",
    "enumerate": "list the positions",
    "label": "give each position its move probabilities",
    "split": "choose the training, validation and test classes",
    "train": "train the nets",
    "evaluate": "measure and certify the nets, and write the report",
    "teach": "find a small set of classes that teaches perfect play",
}
TOOLS = {
    "solve": "a game's value and counts",
    "certify": "prove a player unbeatable, or show the game that beats it",
    "analyze": "the exact value of every move on your boards",
    "score": "grade a file of boards and moves",
    "match": "play two players against each other",
    "tournament": "a round-robin with each player's certificate",
    "learn": "train a td, q or logistic learner and save it",
    "play": "play in the terminal",
    "serve": "play in the browser",
    "export": "write a net as ONNX and JavaScript",
}


def usage() -> str:
    def listed(commands: dict[str, str]) -> str:
        return "".join(f"  {name:<12}{summary}\n" for name, summary in commands.items())

    return (
        "usage: ttt COMMAND ...\n\n"
        f"Pipeline commands, which take Hydra overrides (KEY=VALUE):\n{listed(STAGES)}\n"
        f"Tools, which take flags:\n{listed(TOOLS)}\n"
        "`ttt COMMAND --help` says more."
    )


def dispatch(arguments: Sequence[str]) -> int:
    command, *rest = arguments or ["--help"]
    if command in ("-h", "--help", "help", "--version"):
        print(f"ttt {__version__}" if command == "--version" else usage())
        return 0
    if command in STAGES:
        return int(import_module("pipeline.commands.stage").main(command, rest))
    if command in TOOLS:
        return int(import_module(f"pipeline.commands.{command}").main(rest))
    raise InputError(f"There is no command {command!r}. {suggestion(command, STAGES | TOOLS)}")


def run(arguments: Sequence[str]) -> int:
    """Run a command, and turn what a user can mend into a message and an exit status."""
    try:
        status = dispatch(arguments)
        sys.stdout.flush()
        return status
    except (InputError, RunError) as error:
        print(f"ttt: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 3
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = f" ({error.filename2 or error.filename})" if error.filename else ""
        remedy = "Check the path, its permissions and the free space."
        print(f"ttt: {error.strerror or error}{place}. {remedy}", file=sys.stderr)
        return 2
    except MemoryError:
        print("ttt: Out of memory. Use a smaller game, model or batch.", file=sys.stderr)
        return 3


def main() -> int:
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    # The products here are too small to gain from threads, which spin when cores are shared.
    set_defaults({"OPENBLAS_NUM_THREADS": "1"} | NO_CALLS_HOME)
    try:
        status = run(sys.argv[1:])
    except BaseException as error:
        # A library may have turned the interruption into an error of its own.
        if not received and not isinstance(error, KeyboardInterrupt):
            raise
        if sys.argv[1:2] not in (["play"], ["serve"]):
            print("ttt: Interrupted.", file=sys.stderr)
        status = 128 + signal.SIGINT
    return 128 + received[0] if received else status
