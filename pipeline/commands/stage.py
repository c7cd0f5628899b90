"""The pipeline commands, which take Hydra overrides."""

from collections.abc import Sequence

from pipeline.errors import require
from pipeline.stages.checks import require_matching_data, require_runnable
from pipeline.stages.compose import Request, conf_folder
from pipeline.stages.run import run_stages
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
    is_sweep = bool(flags) or request.declares_sweep
    require(
        "models" not in request.keys or not (is_sweep or command == "teach"),
        "Here each job has one model. In place of `models`, use -m model=mlp,cnn.",
    )
    if flags & {"-h", "--help"}:
        print(_HELP.format(command=command, groups=_groups(), config=request.as_yaml()), end="")
    elif is_sweep:
        from pipeline.stages.sweep import sweep

        for message in sweep(command, request):
            print(message, flush=True)
    else:
        each = request.settings()
        for settings in each:
            require_runnable(command, settings)
        require_matching_data(command, request.keys, each[0])
        for message in run_stages(command, each, Workspace.single(each[0])):
            print(message, flush=True)
    return 0


def _groups() -> str:
    options = {
        folder.name: sorted(path.stem for path in folder.glob("*.yaml"))
        for folder in sorted(conf_folder().iterdir())
    }
    return "".join(f"\n  {name}={'|'.join(each)}" for name, each in options.items() if each[1:])
