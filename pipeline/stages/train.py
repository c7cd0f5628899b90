"""`ttt train`: fit one net to the training part."""

import json
import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labels import with_values
from pipeline.dataset.split import TRAIN, VALIDATION
from pipeline.game.provenance import Provenance
from pipeline.nets.file import save_net
from pipeline.nets.net import Net
from pipeline.runtime.files import write_csv
from pipeline.runtime.inputs import code_digest, fingerprint
from pipeline.stages.workspace import Workspace, display_path, net_tag
from pipeline.tracking.runs import Run, open_run
from pipeline.training.data import Examples
from pipeline.training.fit import Monitoring, fit_with_restarts
from pipeline.training.resume import ResumeFile
from pipeline.training.snapshots import Snapshots


def train_stage(settings: Settings, workspace: Workspace) -> str:
    dataset = workspace.load_dataset(settings.rules)
    name, config = settings.model_name, settings.train.for_labels(dataset.labelling.are_observed)
    training, validation = _examples(dataset)
    init, provenance = _start(settings, dataset)
    run_hash = fingerprint(
        dataset.digest, settings.model, settings.train, settings.seed, code_digest()
    )
    parameters, tags = settings.parameters(dataset), workspace.tags(settings)
    snapshots = Snapshots(workspace.snapshots(name), provenance)
    forget = partial(workspace.clear_resume_files, name)

    with (
        open_run(settings.tracking_root, settings.title(name), parameters, tags) as run,
        settings.model.watching_inputs(forget),
        settings.train.watching_inputs(forget),
    ):

        def monitoring(attempt: int) -> Monitoring:
            return Monitoring(
                validation,
                on_epoch=partial(_log_epoch, run, attempt * config.epochs),
                resume=ResumeFile(workspace.resume_path(name, attempt), run_hash),
                certify=settings.certifies_epochs,
                on_step=partial(_log_step, run),
                parameters=parameters,
                folder=workspace.lightning_folder(name),
                snapshots=snapshots,
            )

        result, errors = fit_with_restarts(
            settings.rules, settings.model, training, config, settings.seed, monitoring, init
        )
        run.end_time = time.time()
        metadata = replace(provenance, monitored=result.monitored, epoch=result.epoch).as_metadata()
        metadata |= {
            "model_file": settings.model_file,
            "training": json.dumps({"seed": settings.seed, **config.keys()}, sort_keys=True),
            "missed_by_attempt": json.dumps(errors),
        }
        with workspace.replacing(workspace.net(name)) as path:
            save_net(result.net, path, metadata)
        if not config.save_every:
            snapshots.remove_after(0)
        write_csv(workspace.curves(name), result.curves)
        run.log_net(workspace.net(name))
        run.set_tags({"net": net_tag(Path(settings.root), workspace.net(name))})
    forget()
    size = f"{result.net.parameter_count:,} parameters"
    kept = f"\nIts epochs -> {display_path(snapshots.folder)}" if config.save_every else ""
    return f"Trained {name}, {size} -> {display_path(workspace.net(name))}{kept}"


def _start(settings: Settings, dataset: Dataset) -> tuple[Net | None, Provenance]:
    """Any net to start from, and what is known of the new one before it is trained."""
    hashes = (dataset.digest, dataset.split_digest)
    if not settings.train.init:
        return None, Provenance(*hashes)
    from pipeline.config.initial_net import load_initial_net  # the default run does without it

    init = load_initial_net(settings)
    return init.net, Provenance(
        *hashes, settings.train.init, bool(init.provenance.holds_out(*hashes))
    )


def _examples(dataset: Dataset) -> tuple[Examples, Examples]:
    boards, split = dataset.positions.boards, dataset.splitting
    examples = Examples.of(
        boards, with_values(dataset.game, boards, dataset.labelling), split.sampling
    )
    return examples.take(split.parts == TRAIN), examples.take(split.parts == VALIDATION)


def _log_epoch(run: Run, earlier_epochs: int, epoch: int, metrics: dict[str, float]) -> None:
    run.log_epochs({earlier_epochs + epoch: metrics})


def _log_step(run: Run, step: int, metrics: dict[str, float]) -> None:
    """MLflow refuses some characters in a name."""
    run.log_metrics((re.sub(r"[^\w./ -]", "_", name), v, step) for name, v in metrics.items())
