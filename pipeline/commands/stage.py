"""The pipeline commands, which take Hydra's overrides and flags."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pipeline.errors import InputError, require
from pipeline.progress import note
from pipeline.stages.checks import require_matching_data, require_runnable
from pipeline.stages.compose import Request
from pipeline.stages.run import run_stages
from pipeline.stages.settings import Settings
from pipeline.stages.workspace import Workspace

_INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


class _Parser(argparse.ArgumentParser):
    def __init__(self, command: str) -> None:
        usage = f"ttt {command} [FLAG ...] [KEY=VALUE ...]"
        super().__init__(f"ttt {command}", usage, add_help=False, allow_abbrev=False)
        add = self.add_argument
        add("overrides", nargs="*", help=argparse.SUPPRESS)
        add("-h", "--help", action="store_true", help="show the keys, with this command's values")
        add("-m", "--multirun", action="store_true", help="sweep (run, teach; label in shards)")
        add("-r", "--run", action="store_true", help=argparse.SUPPRESS)
        add(
            *("-cd", "--config-dir", "-cp", "--config-path"),
            type=Path,
            action="append",
            default=[],
            metavar="DIR",
            help="your own configs, which are looked at before ours",
        )
        add(
            *("-cn", "--config-name"),
            default="teaching" if command == "teach" else "config",
            metavar="NAME",
            help="the primary config (default: %(default)s)",
        )
        add("-c", "--cfg", choices=("job", "hydra", "all"), help="print the config, and stop")
        add("--resolve", action="store_true", help="with --cfg: fill in the interpolations")
        add("-p", "--package", metavar="KEY", help="with --cfg: print this part only")
        add("-i", "--info", nargs="?", const="all", metavar="TOPIC", help=", ".join(_INFO_TOPICS))
        add("--hydra-help", dest="help", action="store_true", help=argparse.SUPPRESS)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        flags, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            raise InputError(
                f"`{self.prog}` has no flag {unknown[0]}. It takes KEY=VALUE, as in game=4x4k4."
            )
        if flags.info and "=" in flags.info:  # `--info model=cnn` names no topic
            flags.overrides, flags.info = [*flags.overrides, flags.info], "all"
        if flags.info not in (None, *_INFO_TOPICS):
            self.error(f"--info takes one of {', '.join(_INFO_TOPICS)}")
        if (flags.resolve or flags.package) and not (flags.cfg or flags.help):
            self.error("--resolve and --package go with --cfg job")
        return flags


def main(command: str, arguments: Sequence[str]) -> int:
    flags, request = read(command, arguments)
    if flags.help:
        print(_help(command, request), end="")
    elif flags.cfg:
        request.show_config(flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        request.configs.show_info(flags.info, request.first_job)
    elif flags.multirun:
        from pipeline.stages.sweep import sweep

        for message in sweep(command, request):
            print(message, flush=True)
    else:
        each = checked_settings(command, request)
        require_matching_data(command, request.keys, each[0])
        for message in run_stages(command, each, Workspace.single(each[0])):
            print(message, flush=True)
    return 0


def read(command: str, arguments: Sequence[str]) -> tuple[argparse.Namespace, Request]:
    flags = _Parser(command).read(arguments)
    request = Request(flags.overrides, flags.config_name, flags.config_dir)
    flags.multirun |= request.declares_sweep
    only_looks = flags.help or flags.cfg or flags.info
    require(
        only_looks or "models" not in request.keys or not (flags.multirun or command == "teach"),
        "Here each job has one model. In place of `models`, use -m model=mlp,cnn.",
    )
    return flags, request


def checked_settings(command: str, request: Request) -> list[Settings]:
    each = request.settings()
    for settings in each:
        require_runnable(command, settings)
    for key in each[0].extra:
        note(f"{key} is no setting of the pipeline, so it is only logged.")
    return each


def _help(command: str, request: Request) -> str:
    groups = "".join(
        f"  {name}={'|'.join(options)}\n" for name, options in request.groups.items() if options[1:]
    )
    return f"{_Parser(command).format_help()}\nGroups:\n{groups}\n{request.as_yaml()}"
