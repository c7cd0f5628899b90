"""Players from files and MLflow runs. torch is imported late, so that others start without it."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import InputError, require
from pipeline.game.identity import told_apart
from pipeline.game.policy import Policy
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.external.move_table import TablePolicy
from pipeline.players.external.onnx_model import OnnxPolicy
from pipeline.players.learners.file import learner_from, read_json
from pipeline.players.shipped import require_shipped
from pipeline.runtime.progress import note
from pipeline.runtime.validation import build
from pipeline.tracking.store import Store, TrackingError, open_store


@dataclass(frozen=True)
class NetOptions:
    target: str | None = None  # MODULE.CLASS, for a net of a user's class


@dataclass(frozen=True)
class PretrainedOptions:
    trained_on: str | None = None  # another game, whose net is to play this one


def net_policy(path: Path, game: Game | None, target: str | None = None) -> Policy:
    from pipeline.nets.file import load_policy

    return load_policy(path, game, target)


def load_safetensors(given: PlayerArguments) -> Policy:
    return net_policy(given.path, given.chosen_game, build(NetOptions, given.options).target)


def load_state_dict(given: PlayerArguments) -> Policy:
    from pipeline.players.external.dense_file import load_dense

    return _note_assumptions(load_dense(given.path, given.game, given.options))


def load_json(given: PlayerArguments) -> Policy:
    stored = read_json(given.path)
    if not (isinstance(stored, dict) and stored.keys() & {"knowledge", "format_version"}):
        return _note_assumptions(TablePolicy(given.path, given.game, stored, given.options))
    given.require_no_options()
    learner = learner_from(stored, given.path)
    require(
        given.chosen_game in (None, learner.game),
        f"{given.path} plays {told_apart(learner.game, given.game)}, not {given.game}. "
        "Choose that game.",
    )
    return learner.policy()


def load_onnx(given: PlayerArguments) -> Policy:
    return _note_assumptions(OnnxPolicy(given.path, given.chosen_game, given.options))


def _note_assumptions(policy: Policy) -> Policy:
    if policy.traits.assumptions:
        note(" ".join(policy.traits.assumptions))
    return policy


def load_shipped(given: PlayerArguments) -> Policy:
    is_default = given.name == "winner" and not given.chosen_game
    game = Game.parse("connect4") if is_default else given.game
    if given.name != "pretrained":
        given.require_no_options()
    trained_on = build(PretrainedOptions, given.options).trained_on
    own_game = Game.parse(trained_on) if trained_on else game
    return net_policy(require_shipped(given.name, own_game), game)


@dataclass(frozen=True)
class RunOptions(NetOptions):
    root: str = "."  # holds the store, unless MLFLOW_TRACKING_URI is set


def load_run(given: PlayerArguments) -> Policy:
    """Its net file is read, and the logged model's loader is not run."""
    options = build(RunOptions, given.options)
    named = re.fullmatch(r"runs:/([0-9a-zA-Z]+)(/model)?/?", given.name)
    if named is None:
        raise InputError(f"Write runs:/RUN_ID, not {given.name}.")
    store = open_store(Path(options.root).expanduser(), create=False)[0]
    with tempfile.TemporaryDirectory() as folder:
        path = _download(store, named[1], Path(folder))
        try:
            return net_policy(path, given.chosen_game, options.target)
        except InputError as error:
            raise InputError(str(error).replace(str(path), given.name)) from None


def _download(store: Store, run_id: str, folder: Path) -> Path:
    try:
        with store.client() as client:
            from mlflow.artifacts import download_artifacts

            outputs = client.get_run(run_id).outputs
            for output in outputs.model_outputs[-1:] if outputs else []:
                place = client.get_logged_model(output.model_id).artifact_location
                download_artifacts(place, dst_path=str(folder), tracking_uri=store.uri)
    except TrackingError as error:
        raise InputError(
            f"The run {run_id} cannot be read from {store}: {error.cause} Check its id, and name "
            f"another root as in runs:/{run_id}:root=DIR."
        ) from None
    nets = list(folder.rglob("*.safetensors"))
    require(len(nets) == 1, f"The run {run_id} holds no net. Give a finished run that trained one.")
    return nets[0]
