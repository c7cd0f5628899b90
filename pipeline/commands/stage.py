"""The pipeline commands, which take Hydra overrides."""

from collections.abc import Sequence

from pipeline.errors import require
from pipeline.stages.compose import Request, conf_folder
from pipeline.stages.run import require_runnable, run_stages
from pipeline.stages.workspace import Workspace

_HELP = """usage: ttt {command} [-m] [KEY=VALUE ...]

  -m, --multirun   sweep over comma-separated values (run, teach; label in shards)
  -h, --help       show the keys, with the values that this command line gives them

Groups: {groups}

{config}"""


def main(command: str, arguments: Sequence[str]) -> int:
    flags = {word for word in arguments if word.startswith("-")}
    for flag in flags - {"-m", "--multirun", "-h", "--help"}:
        require(False, f"`ttt {command}` has no flag {flag}. It takes KEY=VALUE, as in game=4x4k4.")
    overrides = [word for word in arguments if word not in flags]
    request = Request(overrides, "teaching" if command == "teach" else "config")
    if flags & {"-h", "--help"}:
        print(_HELP.format(command=command, groups=_groups(), config=request.as_yaml()), end="")
    elif flags or request.declares_sweep:
        from pipeline.stages.sweep import sweep

        print(sweep(command, request))
    else:
        each = request.settings()
        require_runnable(command, each[0])
        for message in run_stages(command, each, Workspace.single(each[0])):
            print(message, flush=True)
    return 0


def _groups() -> str:
    options = {
        folder.name: sorted(path.stem for path in folder.glob("*.yaml"))
        for folder in sorted(conf_folder().iterdir())
    }
    return "".join(f"\n  {name}={'|'.join(each)}" for name, each in options.items() if each[1:])
