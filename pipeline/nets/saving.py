"""Save a caller's net, which may have been changed or built outside the pipeline."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, require
from pipeline.game.batch_policy import nearly_equal
from pipeline.game.boards import example_positions
from pipeline.game.policy import Policy, provenance_of, unwrapped
from pipeline.nets.architecture import Architecture
from pipeline.nets.file import net_with_weights, save_net
from pipeline.nets.modules import ModulePolicy
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy
from pipeline.nets.torch_state import storable
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import TARGET


def save_policy(policy: Policy, path: Path, arguments: dict[str, Any]) -> None:
    """The net is built anew from what the file will hold, and must give the same scores."""
    source = unwrapped(policy)
    if not isinstance(source, ModulePolicy):
        raise InputError("Only a torch net can be saved. Give a loaded net, or an nn.Module.")
    require(path.suffix == ".safetensors", f"A net's file ends in .safetensors. Rename {path}.")
    described = source.net if isinstance(source, NetPolicy) else _describe(source, arguments)
    require(arguments in ({}, described.architecture.options), "This net needs no arguments.")
    kind, weights = described.architecture, storable(source.module.state_dict())
    boards = example_positions(source.game)
    remedy = (
        "A file holds a class's name and its weights, so the class must build the whole net from "
        "game= and the arguments that you give `save`."
    )
    try:
        rebuilt = net_with_weights(source.game, kind, weights, path, described.seed)
    except InputError as error:
        cause = str(error).partition(". ")[0]
        raise InputError(f"This net cannot be saved: {cause}. {remedy}") from None
    rebuilt = replace(rebuilt, output=described.output)
    with seeded(0):
        expected = source.scores(boards)
    with seeded(0):
        is_same = nearly_equal(NetPolicy(rebuilt).scores(boards), expected)
    require(is_same, f"Built anew, this net gives other scores, so it was not saved. {remedy}")
    save_net(rebuilt, path, provenance_of(policy).as_metadata())


def _describe(policy: ModulePolicy, arguments: dict[str, Any]) -> Net:
    kind = type(policy.module)
    keys = {TARGET: f"{kind.__module__}.{kind.__name__}", **arguments}
    require(
        not keys[TARGET].startswith("pipeline."),
        "Give `save` the player that this module came from, which knows its architecture.",
    )
    try:
        keys = json.loads(json.dumps(keys))
    except TypeError:
        raise InputError("A file stores plain arguments only: numbers, text and lists.") from None
    return Net(policy.module, policy.game, Architecture.from_keys(keys))
