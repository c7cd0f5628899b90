"""The net file: safetensors, with enough metadata to load it from the file alone."""

import json
from dataclasses import asdict
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from pipeline.errors import InputError, require
from pipeline.files import require_version, write_bytes
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.models import Net, build_net
from pipeline.options import build

FORMAT = "tictactoe-policy/net"
VERSION = 1

_REMEDY = "Give a net file that `ttt train` wrote."


def save_net(net: Net, path: Path, provenance: dict[str, str] | None = None) -> None:
    """Equal nets give equal bytes. `provenance` is kept in the metadata."""
    metadata = {
        **(provenance or {}),
        "format": FORMAT,
        "format_version": str(VERSION),
        "game": str(net.game),
        "architecture": json.dumps(asdict(net.architecture), sort_keys=True),
    }
    weights = {name: value.cpu().contiguous() for name, value in net.state_dict().items()}
    write_bytes(path, _with_sorted_header(safetensors.torch.save(weights, metadata)))


def _with_sorted_header(content: bytes) -> bytes:
    # safetensors writes metadata in a random order, which would change the file's hash.
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8:end]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + content[end:]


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


def load_net(path: Path, game: Game | None = None) -> Net:
    """Load a net for its own game, or for `game`: a line net fits any."""
    metadata = read_metadata(path)
    try:
        trained_on = Game.parse(metadata["game"])
        architecture = build(Architecture, json.loads(metadata["architecture"]))
        weights = safetensors.torch.load_file(path)
    except (KeyError, ValueError, RecursionError, safetensors.SafetensorError):
        raise InputError(f"{path} has damaged metadata. {_REMEDY}") from None
    game = game or trained_on
    require(
        game == trained_on or architecture.kind == "line",
        f"{path} plays {trained_on}, not {game}; only a line net can change boards. "
        f"Choose the game {trained_on}.",
    )
    return net_with_weights(game, architecture, weights, path)


def net_with_weights(
    game: Game, architecture: Architecture, weights: dict[str, torch.Tensor], source: Path
) -> Net:
    with torch.device("meta"):  # shapes first, so that a false header allocates nothing
        expected = build_net(game, architecture).state_dict()
    shapes = {name: value.shape for name, value in weights.items()}
    require(
        shapes == {name: value.shape for name, value in expected.items()},
        f"The weights in {source} do not fit its architecture. {_REMEDY}",
    )
    require(
        all(
            value.is_floating_point() and value.float().isfinite().all()
            for value in weights.values()
        ),
        f"{source} holds weights that are not finite numbers. Train it again.",
    )
    net = build_net(game, architecture)
    net.load_state_dict(weights)
    return net.eval()
