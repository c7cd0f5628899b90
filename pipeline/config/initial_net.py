"""`train.init`: the net that training starts from, whose architecture replaces the `model`."""

from collections.abc import Collection
from dataclasses import replace
from os.path import expanduser
from pathlib import Path

from pipeline.config.settings import SNAPSHOTS, Settings
from pipeline.errors import InputError, require
from pipeline.nets.file import read_metadata
from pipeline.nets.policy import NetPolicy
from pipeline.players.spec import Spec, load_player

_NETS = "Give a .safetensors file of the pipeline, pretrained, or runs:/RUN_ID."


def load_initial_net(settings: Settings) -> NetPolicy:
    """That of `train.init`, or of `teach.net`."""
    spec = Spec.parse(text := settings.train.init or settings.teach.net or "")
    is_run, is_file = spec.name.startswith("runs:"), spec.name.lower().endswith(".safetensors")
    require(
        is_run or is_file or spec.name in ("pretrained", "traps", "winner", "generalist"),
        f"train.init is {text}, which is not a net to train. {_NETS}",
    )
    options = {"root": settings.root} if is_run else {}
    if settings.model.class_path and (is_run or is_file):
        options["target"] = settings.model.class_path
    unstated = {key: value for key, value in options.items() if key not in spec.options}
    policy = load_player(text, settings.rules, options=unstated).policy
    if not isinstance(policy, NetPolicy):
        raise InputError(f"train.init is {text}, and those options are for play. Leave them out.")
    return policy


def with_initial_net(command: str, settings: Settings, typed: Collection[str] = ()) -> Settings:
    """`typed` has the keys of the command's overrides, which must not contradict that net."""
    stored, own = load_initial_net(settings).net.architecture, settings.model
    chosen = any(key in typed for key in ("model", "models", "model.kind"))
    is_other_kind = (own.kind, own.class_path) != (stored.kind, stored.class_path)
    options = {key.removeprefix("model.") for key in typed if key.startswith("model.")}
    require(
        not (chosen and is_other_kind)
        and all(own.options.get(key) == stored.options.get(key) for key in options - {"kind"}),
        f"train.init brings its own architecture, {stored.keys()}, and this command asks for "
        f"another. Choose a model of that kind, or none.",
    )
    name = stored.kind if is_other_kind else settings.model_name
    file = stored.kind if is_other_kind else settings.model_file
    settings = replace(settings, model=stored, model_name=name, model_file=file, required=True)
    while _is_taken(command, settings):
        settings = replace(settings, model_name=f"{settings.model_name}-finetuned")
    return settings


def _is_taken(command: str, settings: Settings) -> bool:
    """Any net under that name may be an ancestor, unless it started from this very net."""
    source = Path(expanduser(Spec.parse(settings.train.init or "").name)).resolve()
    stem = settings.folder("checkpoints").resolve() / settings.net_name(command)
    path = Path(f"{stem}.safetensors")
    if source == path or source.parent == Path(f"{stem}{SNAPSHOTS}"):
        return True
    try:
        return read_metadata(path).get("init") != settings.train.init
    except InputError:  # there is none, or the command will refuse to replace it
        return False
