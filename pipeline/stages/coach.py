"""`ttt teach teach.goal=unbeatable`: train a net until the certificate's walk finds no failure."""

from pipeline.config.settings import Settings
from pipeline.evaluation.certify.certificate import certify
from pipeline.game.policy import PolicyPlayer
from pipeline.nets.policy import NetPolicy
from pipeline.reporting.text import certificate_text, counted
from pipeline.runtime.progress import note
from pipeline.stages.taught import Teaching
from pipeline.stages.workspace import Workspace, display_path
from pipeline.teaching.walk_miner import Coach, Coached, WalkRound
from pipeline.training.fit import Monitoring


def coach_stage(settings: Settings, workspace: Workspace) -> str:
    teaching = Teaching(settings, workspace)
    lesson = (settings.train, settings.labels, settings.teach, settings.seed)

    def monitoring(number: int) -> Monitoring:
        return Monitoring(resume=teaching.resume_file(number))

    with teaching.tracked() as run:

        def on_round(done: WalkRound) -> None:
            figures = {"walked": done.walked, "failures": done.failures}
            run.log_metrics((f"round/{name}", n, done.number) for name, n in figures.items())
            failures = counted(done.failures, "failure")
            note(f"Round {done.number}: {failures} in {done.walked:,} positions walked.")

        coached = Coach(settings.rules, settings.model, *lesson, monitoring, on_round).coach()
        certificate = certify(PolicyPlayer(NetPolicy(coached.net)), seed=settings.seed)
        run.log_metrics([("unbeatable", int(bool(certificate.unbeatable)), 0)])
        fewest = min(each.failures for each in coached.rounds)
        teaching.save(coached.net)
        teaching.finish(run, certificate, coached.rounds, classes=coached.classes, failures=fewest)
    for each in coached.rounds if certificate.unbeatable else ():
        teaching.resume_file(each.number).path.unlink(missing_ok=True)
    return (
        f"{_headline(settings, coached)}\n{certificate_text(certificate)}\n"
        "No figure here is held out: the net learned from its own walks.\n"
        f"Net: {display_path(teaching.net_path)}"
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
