"""`ttt train`: fit one net to the training part."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pipeline.dataset.bundle import Dataset
from pipeline.dataset.split import TRAIN, VALIDATION
from pipeline.files import value_digest, write_csv
from pipeline.nets.file import save_net
from pipeline.stages.settings import Settings
from pipeline.stages.tracking import Run, open_run
from pipeline.stages.workspace import Workspace, code_digest, shown
from pipeline.training.attempts import best_attempt
from pipeline.training.batches import Examples
from pipeline.training.module import Watch
from pipeline.training.resume import ResumeFile


def train_stage(settings: Settings, workspace: Workspace) -> str:
    dataset = workspace.load_dataset(settings.rules)
    kind, recipe = settings.model.kind, settings.train
    training, validation = _examples(dataset)
    fingerprint = value_digest(
        [dataset.digest, settings.model, recipe, settings.seed, code_digest()]
    )
    parameters = settings.parameters(dataset)

    def resume_path(attempt: int) -> Path:
        return workspace.checkpoints / "resume" / f"{kind}-{attempt}.state"

    with open_run(settings.tracking_root, settings.title(kind), parameters) as run:

        def watch(attempt: int) -> Watch:
            log = partial(_log_epoch, run, attempt * recipe.epochs)
            return Watch(validation, log, ResumeFile(resume_path(attempt), fingerprint))

        fitted, missed = best_attempt(
            settings.rules, settings.model, training, recipe, settings.seed, watch
        )
        provenance = {
            "data_hash": dataset.digest,
            "training": json.dumps({"seed": settings.seed, **asdict(recipe)}, sort_keys=True),
            "missed_by_attempt": json.dumps(missed),
        }
        write_csv(workspace.curves(kind), fitted.curves)
        save_net(fitted.net, workspace.net(kind), provenance)
        run.log_net(workspace.net(kind))
    for attempt in range(len(missed)):
        resume_path(attempt).unlink(missing_ok=True)
    return (
        f"Trained {kind}, {fitted.net.parameter_count:,} parameters -> {shown(workspace.net(kind))}"
    )


def _examples(dataset: Dataset) -> tuple[Examples, Examples]:
    every = Examples(dataset.positions.boards, dataset.labels.probabilities, dataset.split.sampling)
    return every.take(dataset.split.parts == TRAIN), every.take(dataset.split.parts == VALIDATION)


def _log_epoch(run: Run, earlier_epochs: int, epoch: int, figures: dict[str, float]) -> None:
    run.log_metrics((name, value, earlier_epochs + epoch) for name, value in figures.items())
