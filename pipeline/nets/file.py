"""The net file: safetensors, with enough metadata to load it from the file alone.

A user's net also needs its class. The file names it, but only the user can have it imported.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch

from pipeline.errors import InputError, require, require_choice, require_range
from pipeline.game.batch_policy import nearly_equal
from pipeline.game.boards import example_boards
from pipeline.game.identity import game_text, stored_game, told_apart
from pipeline.game.policy import Scores
from pipeline.game.provenance import Provenance
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import OUTPUTS, Net, build_net, meta_net
from pipeline.nets.policy import NetPolicy
from pipeline.nets.torch_state import checksum, storable
from pipeline.runtime.files import require_version, write_bytes
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import require_dotted

FORMAT = "tictactoe-policy/net"
VERSION = 3
Weights = dict[str, torch.Tensor]

_REMEDY = "Give a net file that `ttt train` wrote."


def save_net(net: Net, path: Path, details: dict[str, str] | None = None) -> None:
    """Write a net file, with `details` in its metadata. Equal nets give equal bytes."""
    metadata = {
        **(details or {}),
        "format": FORMAT,
        "format_version": str(VERSION),
        "game": game_text(net.game),
        "architecture": json.dumps(net.architecture.keys(), sort_keys=True),
        "output": net.output,
        "seed": str(net.seed),
    }
    if net.architecture.target:
        metadata["example_scores"] = json.dumps(_example_scores(net).tolist())
    weights = storable(net.module.state_dict())
    metadata["checksum"] = checksum(weights, metadata)
    write_bytes(path, _with_sorted_header(safetensors.torch.save(weights, metadata)))


def _with_sorted_header(content: bytes) -> bytes:
    # safetensors writes metadata in a random order, which would change the file's hash.
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8:end]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + content[end:]


def _example_scores(net: Net) -> Scores:
    with seeded(0):
        return NetPolicy(net).scores(example_boards(net.game))


def read_metadata(path: Path) -> dict[str, str]:
    require(path.is_file(), f"There is no net at {path}. Check the path, or run `ttt train`.")
    try:
        with safetensors.safe_open(path, framework="pt") as stored:
            metadata: dict[str, str] = stored.metadata() or {}
    except (safetensors.SafetensorError, OSError, ValueError):
        raise InputError(f"{path} is truncated or is not a safetensors file. {_REMEDY}") from None
    require(metadata.get("format") == FORMAT, f"{path} is not one of our nets. {_REMEDY}")
    require_version(path, metadata.get("format_version"), VERSION)
    return metadata


def stored_architecture(path: Path) -> Architecture:
    keys = read_metadata(path).get("architecture", "")
    try:
        return Architecture.from_keys(json.loads(keys))
    except (ValueError, RecursionError):
        raise InputError(f"{path} has damaged metadata. {_REMEDY}") from None


def load_policy(path: Path, game: Game | None = None, target: str | None = None) -> NetPolicy:
    return NetPolicy(load_net(path, game, target), Provenance.from_metadata(read_metadata(path)))


def load_net(path: Path, game: Game | None = None, target: str | None = None) -> Net:
    """Load a net for its own game, or for `game` if it fits any. `target` is a user's class."""
    metadata, weights = read_net_file(path)
    try:
        trained_on, keys = stored_game(metadata["game"]), json.loads(metadata["architecture"])
        architecture, seed = stored_architecture(path), int(metadata.get("seed", 0))
        output = metadata.get("output") or keys.get("output", "softmax")  # as version 1 has it
        require_choice("output", output, OUTPUTS)
        require_range("seed", seed, 0, 2**32 - 1)
        meta = None if architecture.target else meta_net(trained_on, architecture).built_in
        expected = np.array(json.loads(metadata.get("example_scores", "[]")), dtype=np.float32)
        expected = expected if meta else expected.reshape(example_boards(trained_on).shape)
    except (KeyError, ValueError, TypeError, RecursionError):
        raise InputError(f"{path} has damaged metadata. {_REMEDY}") from None
    architecture = _with_trusted_class(architecture, target, path)
    if game and game != trained_on and meta:
        require(
            meta.fits_any_board,
            f"{path} plays {told_apart(trained_on, game)}, not {game}; of the built-in nets, only "
            "line, live and generalist can change games. Leave out the game, and it plays its own.",
        )
    net = net_with_weights(trained_on, architecture, weights, path, seed)
    require(
        not target or nearly_equal(_example_scores(net), expected),
        f"With the weights in {path}, {target} does not give the scores that it gave in training. "
        "Name the class as it was then, or train again.",
    )
    return moved_to(replace(net, output=output), game or trained_on, str(path))


def moved_to(net: Net, game: Game, name: str) -> Net:
    """The net with the same weights on another game, if they fit there."""
    if game == net.game:
        return replace(net, game=game)  # which may be drawn otherwise
    other, weights = build_net(game, net.architecture, net.seed), net.module.state_dict()
    require(
        not net.built_in or game.variant == net.game.variant,
        f"{name} plays {net.game}, whose rules are not those of {game}. Choose the game "
        f"{net.game}, or train a net for {game}.",
    )
    require(
        _shapes(weights) == _shapes(other.module.state_dict()),
        f"{name} plays {told_apart(net.game, game)}, and its weights do not fit {game}. Use a net "
        "whose weights do not depend on the board, such as model=line.",
    )
    other.module.load_state_dict(weights)
    other.module.eval()
    return replace(other, output=net.output)


def read_net_file(path: Path) -> tuple[dict[str, str], Weights]:
    """Read the metadata and the weights, and verify their checksum. Version 1 has none."""
    metadata = read_metadata(path)
    try:
        weights = safetensors.torch.load_file(path)
    except safetensors.SafetensorError:
        raise InputError(f"{path} is damaged. {_REMEDY}") from None
    if "checksum" in metadata or metadata["format_version"] != "1":
        require(
            metadata.pop("checksum", None) == checksum(weights, metadata),
            f"{path} is damaged: it does not fit its checksum. Copy or train it again.",
        )
    return metadata, weights


def _with_trusted_class(architecture: Architecture, target: str | None, path: Path) -> Architecture:
    if not architecture.target:
        require(not target, f"{path} is a built-in {architecture.kind}. Leave out target=.")
        return architecture
    require(
        bool(target),
        f"{path} is a net of the class {architecture.class_path}, and a file cannot have code "
        f"imported. If you trust that class, name it: {path}:target={architecture.class_path}",
    )
    require_dotted(target, "target")
    return replace(architecture, class_path=target)


def net_with_weights(
    game: Game, architecture: Architecture, weights: Weights, source: Path, seed: int = 0
) -> Net:
    # Shapes first, so that a wrong header allocates nothing. A user's class needs real tensors.
    custom = build_net(game, architecture, seed) if architecture.target else None
    expected = (custom or meta_net(game, architecture)).module.state_dict()
    require(
        _shapes(weights) == _shapes(expected),
        f"The weights in {source} do not fit {architecture.class_path or 'its architecture'}. "
        + ("Name the class as it was in training." if custom else _REMEDY),
    )
    net = custom or build_net(game, architecture, seed)
    net.module.load_state_dict(weights)
    require(
        all(values.isfinite().all() for values in net.module.parameters()),
        f"{source} holds weights that are not finite numbers. Train it again.",
    )
    net.module.eval()
    return net


def _shapes(tensors: Weights) -> dict[str, tuple[torch.Size, bool]]:
    return {name: (value.shape, value.is_floating_point()) for name, value in tensors.items()}
