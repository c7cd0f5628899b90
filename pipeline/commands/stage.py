"""The pipeline commands, which take Hydra's overrides and flags."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from pipeline.config.checks import checked
from pipeline.config.compose import Request
from pipeline.errors import InputError, require
from pipeline.runtime.inputs import Reuse
from pipeline.stages import dvc
from pipeline.stages.checks import require_matching_files
from pipeline.stages.run import run_stages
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
        add("--force", action="store_true", help="reuse no finished job, shard or resume file")
        add("--resume", action="store_true", help="also reuse work in which your code took part")
        add("-r", "--run", action="store_true", help=argparse.SUPPRESS)
        folders, meaning = ("-cd", "--config-dir", "-cp", "--config-path"), "your own configs"
        add(*folders, type=Path, action="append", default=[], metavar="DIR", help=meaning)
        primary = "teaching" if command == "teach" else "config"
        add("-cn", "--config-name", default=primary, metavar="NAME", help=f"default: {primary}")
        add("-c", "--cfg", choices=("job", "hydra", "all"), help="print the config, and stop")
        add("--resolve", action="store_true", help="with --cfg: fill in the interpolations")
        add("-p", "--package", metavar="KEY", help="with --cfg: print this part only")
        add("-i", "--info", nargs="?", const="all", metavar="TOPIC", help=", ".join(_INFO_TOPICS))
        add("--dvc", action="store_true", help="for dvc.yaml: fixed places, and no untracked input")
        add("--hydra-help", dest="help", action="store_true", help=argparse.SUPPRESS)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        flags, unknown = self.parse_known_intermixed_args(arguments)
        for flag in unknown:
            raise InputError(f"`{self.prog}` has no flag {flag}. Give KEY=VALUE, as in game=4x4k4.")
        if flags.info and "=" in flags.info:  # `--info model=cnn` names no topic
            flags.overrides, flags.info = [*flags.overrides, flags.info], "all"
        if flags.info not in (None, *_INFO_TOPICS):
            self.error(f"--info takes one of {', '.join(_INFO_TOPICS)}")
        if flags.force and flags.resume:
            self.error("give --force or --resume, not both")
        if (flags.resolve or flags.package) and not (flags.cfg or flags.help):
            self.error("--resolve and --package go with --cfg job")
        return flags


def main(command: str, arguments: Sequence[str]) -> int:
    flags, request = read(command, arguments)
    reuse = Reuse(flags.force, flags.resume)
    if flags.help:
        print(_help(command, request), end="")
    elif flags.cfg:
        print(request.config_text(flags.cfg, flags.package, flags.resolve), end="")
    elif flags.info:
        request.configs.show_info(flags.info, request.first_job)
    elif flags.multirun:
        from pipeline.sweeps.sweep import sweep

        for message in sweep(command, request, reuse):
            print(message, flush=True)
    else:
        _run_alone(command, request, flags.dvc, reuse)
    return 0


def _run_alone(command: str, request: Request, under_dvc: bool, reuse: Reuse) -> None:
    each = checked(command, request.settings(), request.keys)
    if under_dvc or command == "run":
        each = [replace(settings, required=True) for settings in each]
    if under_dvc:
        dvc.require_tracked_inputs(command, request, each[0])
    workspace = Workspace.single(each[0])
    with workspace.claimed(command, each, reuse):
        require_matching_files(command, request.keys, each)
        for message in run_stages(command, each, workspace):
            is_summary = under_dvc and command == "evaluate"  # which `make repro` prints itself
            print("Wrote reports/summary.txt" if is_summary else message, flush=True)
        if under_dvc:
            dvc.complete_outputs(command, each[0], workspace)


def read(command: str, arguments: Sequence[str]) -> tuple[argparse.Namespace, Request]:
    flags = _Parser(command).read(arguments)
    overrides = [*flags.overrides, *(dvc.OVERRIDES if flags.dvc else ())]
    request = Request(overrides, flags.config_name, flags.config_dir)
    flags.multirun |= request.declares_sweep
    require(not (flags.dvc and flags.multirun), "A DVC stage cannot be a sweep. Use `ttt run -m`.")
    only_looks = flags.help or flags.cfg or flags.info
    require(
        only_looks or "models" not in request.keys or not (flags.multirun or command == "teach"),
        "Here each job has one model. In place of `models`, use -m model=mlp,cnn.",
    )
    return flags, request


def _help(command: str, request: Request) -> str:
    groups = "".join(
        f"  {name}={'|'.join(options)}\n" for name, options in request.groups.items() if options[1:]
    )
    return f"{_Parser(command).format_help()}\nGroups:\n{groups}\n{request.as_yaml()}"
