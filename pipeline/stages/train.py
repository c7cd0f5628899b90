"""`ttt train`: fit one net to the training part."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labels import with_values
from pipeline.dataset.positions import is_small
from pipeline.dataset.split import TRAIN, VALIDATION
from pipeline.game.provenance import Provenance
from pipeline.nets.file import save_net
from pipeline.nets.net import Net
from pipeline.runtime.files import remove, write_csv
from pipeline.runtime.outputs import display_path
from pipeline.stages.workspace import Workspace, net_tag
from pipeline.tracking.runs import open_run
from pipeline.training.data import Examples
from pipeline.training.fit import Monitoring, Recipe, fit_with_restarts


def train_stage(settings: Settings, workspace: Workspace) -> str:
    dataset = workspace.load_dataset(settings.rules)
    name, config = settings.model_name, settings.train.for_labels(dataset.labelling.are_observed)
    boards, split = dataset.positions.boards, dataset.splitting
    rows = Examples.of(boards, with_values(dataset.game, boards, dataset.labelling), split.sampling)
    training, validation = (rows.take(split.parts == part) for part in (TRAIN, VALIDATION))
    init, provenance = _start(settings, dataset)
    parameters, tags = settings.parameters(dataset), workspace.tags(settings)
    identity = (dataset.digest, settings.model, settings.train, settings.seed)
    if not workspace.resume_path(name, *identity, 0).exists():
        remove(*workspace.snapshot_files(name))  # of another training

    with open_run(settings.tracking_root, settings.title(name), parameters, tags) as run:

        def monitoring(attempt: int) -> Monitoring:
            return Monitoring(
                validation,
                on_epoch=partial(run.log_epoch, earlier=attempt * config.epochs),
                resume=workspace.resume_path(name, *identity, attempt),
                certify=is_small(settings.rules),
                on_step=run.log_step,
                parameters=parameters,
                folder=workspace.checkpoints / "lightning" / name,
                on_snapshot=partial(_save_snapshot, workspace.snapshots(name), provenance),
            )

        recipe = Recipe(settings.rules, settings.model, config, settings.seed, init)
        result, errors = fit_with_restarts(recipe, training, monitoring)
        run.end_time = time.time()
        metadata = replace(provenance, monitored=result.monitored, epoch=result.epoch).as_metadata()
        metadata |= {
            "model_file": settings.model_file,
            "training": json.dumps({"seed": settings.seed, **config.keys()}, sort_keys=True),
            "missed_by_attempt": json.dumps(errors),
        }
        with workspace.replacing(workspace.net(name)) as path:
            save_net(result.net, path, metadata)
        write_csv(workspace.curves(name), result.curves)
        run.log_net(workspace.net(name))
        run.set_tags({"net": net_tag(Path(settings.root), workspace.net(name))})
    remove(*workspace.resume_files(name))
    size = f"{result.net.parameter_count:,} parameters"
    kept = f"\nIts epochs -> {display_path(workspace.snapshots(name))}" if config.save_every else ""
    return f"Trained {name}, {size} -> {display_path(workspace.net(name))}{kept}"


def _start(settings: Settings, dataset: Dataset) -> tuple[Net | None, Provenance]:
    """Any net to start from, and what is known of the new one before it is trained."""
    split = json.dumps(dataset.splitting.settings, sort_keys=True)
    provenance = Provenance(dataset.digest, dataset.split_digest, split=split)
    if not settings.train.init:
        return None, provenance
    from pipeline.config.initial_net import load_initial_net  # the default run does without it

    init = load_initial_net(settings)
    held_out = bool(dataset.holds_out(init.traits.provenance))
    return init.net, replace(provenance, init=settings.train.init, init_held_out=held_out)


def _save_snapshot(
    folder: Path, provenance: Provenance, monitored: tuple[str, ...], net: Net, epoch: int
) -> None:
    metadata = replace(provenance, monitored=monitored, epoch=epoch).as_metadata()
    save_net(net, folder / f"epoch-{epoch:04}.safetensors", metadata)
