"""`ttt teach teach.goal=unbeatable`: train a net until the certificate's walk finds no failure."""

import json
from dataclasses import asdict
from pathlib import Path

from pipeline.evaluation.certificate import certify
from pipeline.files import value_digest, write_csv, write_json
from pipeline.game.policy import PolicyPlayer
from pipeline.nets.file import save_net
from pipeline.nets.policy import NetPolicy
from pipeline.progress import note
from pipeline.reporting.text import certificate_text, counted
from pipeline.stages.settings import TAUGHT, Settings
from pipeline.stages.tracking import open_run
from pipeline.stages.workspace import Workspace, code_digest, shown
from pipeline.training.coaching import Coach, Coached, WalkRound
from pipeline.training.fit import Monitoring
from pipeline.training.resume import ResumeFile


def coach_stage(settings: Settings, workspace: Workspace) -> str:
    net_path = workspace.net(TAUGHT + settings.model_name)
    title, tags = settings.title(net_path.stem), workspace.tags(settings)
    lesson = (settings.train, settings.labels, settings.teach, settings.seed)
    training = {"seed": settings.seed, **asdict(settings.train)}
    # Without teach.rounds, so that a run whose rounds ran out can be given more.
    decisive = [settings.labels.moves, settings.teach.games, settings.teach.steps, training]
    fingerprint = value_digest(
        [str(settings.rules), settings.model.identity(), decisive, code_digest()]
    )

    def resume_path(number: int) -> Path:
        return workspace.checkpoints / "resume" / f"{net_path.stem}-{number}.state"

    def monitoring(number: int) -> Monitoring:
        return Monitoring(resume=ResumeFile(resume_path(number), fingerprint))

    with open_run(settings.tracking_root, title, settings.parameters(), tags) as run:

        def on_round(done: WalkRound) -> None:
            figures = {"walked": done.walked, "failures": done.failures}
            run.log_metrics((f"round/{name}", n, done.number) for name, n in figures.items())
            failures = counted(done.failures, "failure")
            note(f"Round {done.number}: {failures} in {done.walked:,} positions walked.")

        coached = Coach(settings.rules, settings.model, *lesson, monitoring, on_round).coach()
        certificate = certify(PolicyPlayer(NetPolicy(coached.net)), seed=settings.seed)
        with workspace.replacing(net_path) as scratch:
            save_net(coached.net, scratch, {"training": json.dumps(training, sort_keys=True)})
        write_csv(workspace.reports / "teaching_rounds.csv", list(map(asdict, coached.rounds)))
        for name in ("teaching_set.csv", "teaching_set.png"):  # of an earlier net
            (workspace.reports / name).unlink(missing_ok=True)
        run.log_metrics([("unbeatable", int(bool(certificate.unbeatable)), 0)])
        run.log_json("certificate.json", certificate.as_json())
        run.log_net(net_path)
        outcome = {
            "format_version": 1,
            "classes": coached.classes,
            "failures": min(each.failures for each in coached.rounds),
            "rounds": len(coached.rounds),
            "certificate": certificate.as_json(),
        }
        write_json(workspace.reports / "teaching.json", outcome)  # marks the job as done
    for each in coached.rounds if certificate.unbeatable else ():
        resume_path(each.number).unlink(missing_ok=True)
    return (
        f"{_headline(settings, coached)}\n{certificate_text(certificate)}\n"
        f"No figure here is held out: the net learned from its own walks.\nNet: {shown(net_path)}"
    )


def _headline(settings: Settings, coached: Coached) -> str:
    rounds = counted(len(coached.rounds), "round")
    if failures := min(each.failures for each in coached.rounds):
        return (
            f"The budget ran out after {rounds}. The best net still fails in "
            f"{counted(failures, 'position')} of its walk. Raise teach.rounds, which goes on from "
            "here; or raise teach.steps or train.steps_per_epoch, or use a larger model."
        )
    size = f"{coached.net.parameter_count:,} parameters"
    return f"Taught {settings.model_name}, {size}, from {coached.classes:,} classes in {rounds}."
