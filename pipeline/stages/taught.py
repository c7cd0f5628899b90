"""What every way of teaching starts and ends with."""

import json
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.evaluation.certificate import Certificate
from pipeline.files import file_digest, value_digest, write_csv, write_json
from pipeline.nets.file import save_net
from pipeline.nets.net import Net
from pipeline.stages.settings import TAUGHT, Settings
from pipeline.stages.tracking import Run, open_run
from pipeline.stages.workspace import SET_FILES, Workspace, code_digest


class Teaching:
    def __init__(self, settings: Settings, workspace: Workspace) -> None:
        self.settings, self.workspace = settings, workspace
        self.net_path = workspace.net(TAUGHT + settings.model_name)
        self.training = {"seed": settings.seed, **asdict(settings.train)}

    def tracked(self) -> AbstractContextManager[Run]:
        settings = self.settings
        title, tags = settings.title(self.net_path.stem), self.workspace.tags(settings)
        return open_run(settings.tracking_root, title, settings.parameters(), tags)

    @cached_property
    def fingerprint(self) -> str:
        """Without teach.rounds, so that a run whose rounds ran out can be given more."""
        settings, syllabus = self.settings, self.settings.teach
        keys = [settings.labels.moves, syllabus.games, syllabus.sample, syllabus.steps]
        keys += [syllabus.decay, syllabus.net and file_digest(Path(syllabus.net))]
        model = [str(settings.rules), settings.model.identity()]
        return value_digest([*model, *keys, self.training, code_digest()])

    def resume_path(self, part: object) -> Path:
        return self.workspace.checkpoints / "resume" / f"{self.net_path.stem}-{part}.state"

    def save(self, net: Net) -> None:
        """An earlier net's set goes, so this net's is written afterwards."""
        with self.workspace.replacing(self.net_path) as scratch:
            save_net(net, scratch, {"training": json.dumps(self.training, sort_keys=True)})
        for name in SET_FILES:
            (self.workspace.reports / name).unlink(missing_ok=True)

    def finish(self, run: Run, certificate: Certificate, rounds: list[Any], **counts: int) -> None:
        write_csv(self.workspace.reports / "teaching_rounds.csv", list(map(asdict, rounds)))
        run.log_json("certificate.json", certificate.as_json())
        run.log_net(self.net_path)
        outcome = {
            "format_version": 1,
            **counts,
            "rounds": len(rounds),
            "certificate": certificate.as_json(),
        }
        write_json(self.workspace.reports / "teaching.json", outcome)  # marks the job as done
