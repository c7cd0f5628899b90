"""What every way of teaching starts and ends with."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

from pipeline.config.settings import TAUGHT, Settings
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.nets.file import save_net
from pipeline.nets.net import Net
from pipeline.runtime.files import write_csv, write_json
from pipeline.runtime.inputs import fingerprint
from pipeline.stages.workspace import SET_FILES, Workspace, code_digest
from pipeline.tracking.runs import Run, open_run
from pipeline.training.resume import ResumeFile


class Teaching:
    def __init__(self, settings: Settings, workspace: Workspace) -> None:
        self.settings, self.workspace = settings, workspace
        self.net_path = workspace.net(TAUGHT + settings.model_name)
        self.training = {"seed": settings.seed, **asdict(settings.train)}

    @contextmanager
    def tracked(self) -> Iterator[Run]:
        settings = self.settings
        title, tags = settings.title(self.net_path.stem), self.workspace.tags(settings)
        forget = partial(self.workspace.clear_resume_files, self.net_path.stem)
        with (
            open_run(settings.tracking_root, title, settings.parameters(), tags) as run,
            settings.model.watching_inputs(forget),
            settings.teach.watching_inputs(forget),
        ):
            yield run

    def resume_file(self, part: object) -> ResumeFile:
        """Its hash leaves out teach.rounds, so that a run can be given more of them."""
        settings = self.settings
        teach = [asdict(settings.teach) | {"rounds": None}, settings.teach.input_digest]
        keys = [str(settings.rules), settings.labels.moves, self.training, teach]
        run_hash = fingerprint(settings.model, *keys, code_digest())
        return ResumeFile(self.workspace.resume_path(self.net_path.stem, part), run_hash)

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
