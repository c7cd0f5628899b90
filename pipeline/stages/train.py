"""`ttt train`: fit one net to the training part."""

import json
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labels import with_values
from pipeline.dataset.positions import open_board_bound
from pipeline.dataset.split import TRAIN, VALIDATION
from pipeline.nets.file import save_net
from pipeline.runtime.files import write_csv
from pipeline.runtime.inputs import fingerprint
from pipeline.stages.workspace import Workspace, code_digest, display_path, net_tag
from pipeline.tracking.runs import Run, open_run
from pipeline.training.data import Examples
from pipeline.training.fit import Monitoring, fit_with_restarts
from pipeline.training.resume import ResumeFile

_MOST_BOARDS_CERTIFIED_EACH_EPOCH = 20_000


def train_stage(settings: Settings, workspace: Workspace) -> str:
    dataset = workspace.load_dataset(settings.rules)
    name, config = settings.model_name, settings.train
    training, validation = _examples(dataset)
    run_hash = fingerprint(dataset.digest, settings.model, config, settings.seed, code_digest())
    parameters, tags = settings.parameters(dataset), workspace.tags(settings)

    with (
        open_run(settings.tracking_root, settings.title(name), parameters, tags) as run,
        settings.model.watching_inputs(partial(workspace.clear_resume_files, name)),
    ):

        def monitoring(attempt: int) -> Monitoring:
            log = partial(_log_epoch, run, attempt * config.epochs)
            resume = ResumeFile(workspace.resume_path(name, attempt), run_hash)
            small = open_board_bound(settings.rules) <= _MOST_BOARDS_CERTIFIED_EACH_EPOCH
            return Monitoring(validation, log, resume, certify=small)

        result, errors = fit_with_restarts(
            settings.rules, settings.model, training, config, settings.seed, monitoring
        )
        run.end_time = time.time()
        provenance = {
            "data_hash": dataset.digest,
            "model_file": settings.model_file,
            "training": json.dumps({"seed": settings.seed, **asdict(config)}, sort_keys=True),
            "missed_by_attempt": json.dumps(errors),
        }
        with workspace.replacing(workspace.net(name)) as path:
            save_net(result.net, path, provenance)
        write_csv(workspace.curves(name), result.curves)
        run.log_net(workspace.net(name))
        run.set_tags({"net": net_tag(Path(settings.root), workspace.net(name))})
    workspace.clear_resume_files(name)
    size = f"{result.net.parameter_count:,} parameters"
    return f"Trained {name}, {size} -> {display_path(workspace.net(name))}"


def _examples(dataset: Dataset) -> tuple[Examples, Examples]:
    boards, split = dataset.positions.boards, dataset.splitting
    examples = Examples.of(
        boards, with_values(dataset.game, boards, dataset.labelling), split.sampling
    )
    return examples.take(split.parts == TRAIN), examples.take(split.parts == VALIDATION)


def _log_epoch(run: Run, earlier_epochs: int, epoch: int, metrics: dict[str, float]) -> None:
    run.log_epochs({earlier_epochs + epoch: metrics})
