"""`ttt teach teach.sample=N`: train a net until a pass over all positions finds no mistake."""

from dataclasses import asdict

from pipeline.config.settings import Settings
from pipeline.evaluation.certify.certificate import certify
from pipeline.game.policy import PolicyPlayer
from pipeline.nets.policy import NetPolicy
from pipeline.reporting.text import certificate_text, counted
from pipeline.runtime.progress import note
from pipeline.stages.taught import Teaching
from pipeline.stages.workspace import Workspace, display_path
from pipeline.teaching.sample_miner import Drill, Drilled, DrillRound


def drill_stage(settings: Settings, workspace: Workspace) -> str:
    teaching = Teaching(settings, workspace)
    resume = teaching.resume_file("drill")
    with teaching.tracked() as run:

        def on_round(done: DrillRound) -> None:
            figures = {k: n for k, n in asdict(done).items() if k != "number" and n is not None}
            run.log_metrics((f"round/{name}", n, done.number) for name, n in figures.items())
            note(_round_text(done))

        lesson = (settings.model, settings.train, settings.labels, settings.teach, settings.seed)
        drilled = Drill(settings.rules, *lesson, resume, on_round).drill()
        player = PolicyPlayer(NetPolicy(drilled.net))
        exhaustive = drilled.rounds[-1].full_mistakes is not None
        certificate = certify(
            player, graded=drilled.figures, seed=settings.seed, exhaustive=exhaustive
        )
        run.log_metrics([("mistakes", certificate.mistakes, 0)])
        teaching.save(drilled.net)
        teaching.finish(run, certificate, drilled.rounds)
    if certificate.perfect:
        resume.path.unlink()
    return (
        f"{_headline(settings, drilled)}\n{certificate_text(certificate)}\n"
        "No figure here is held out: the net learned from its own mistakes.\n"
        f"Net: {display_path(teaching.net_path)}"
    )


def _round_text(done: DrillRound) -> str:
    text = (
        f"Round {done.number}: {counted(done.sample_mistakes, 'mistake')} in the sample, "
        f"{done.watched_mistakes:,} in {done.watched:,} watched positions"
    )
    for count, where in ((done.deck_mistakes, "the deck"), (done.full_mistakes, "all positions")):
        text += "" if count is None else f", {count:,} in {where}"
    return f"{text}."


def _headline(settings: Settings, drilled: Drilled) -> str:
    rounds = counted(len(drilled.rounds), "round")
    if not drilled.rounds[-1].is_perfect:
        return (
            f"The budget ran out after {rounds}. Raise teach.rounds, which goes on from here; or "
            "raise teach.steps, or use a larger model."
        )
    passes = sum(each.full_mistakes is not None for each in drilled.rounds)
    return (
        f"Taught {settings.model_name}, {drilled.net.parameter_count:,} parameters, in {rounds}, "
        f"{passes:,} of them with a full pass."
    )
