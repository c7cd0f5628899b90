"""`ttt teach`: find a small set of classes that teaches a net perfect play."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.config.settings import Settings
from pipeline.evaluation.certify.certificate import certify
from pipeline.game.boards import class_keys
from pipeline.game.notation import board_texts
from pipeline.game.policy import PolicyPlayer
from pipeline.nets.policy import NetPolicy
from pipeline.reading.board_files import read_positions
from pipeline.reporting.plots import boards_figure, save_png
from pipeline.reporting.text import certificate_text, counted
from pipeline.runtime.files import write_csv
from pipeline.runtime.progress import bar
from pipeline.stages.coach import coach_stage
from pipeline.stages.drill import drill_stage
from pipeline.stages.taught import Teaching
from pipeline.stages.workspace import SET_FILES, Workspace, display_path
from pipeline.teaching.teaching_set import Round, Teacher
from pipeline.tracking.runs import Run
from pipeline.training.classroom import Classroom, Lesson

_MOST_DRAWN = 64


def teach_stage(settings: Settings, workspace: Workspace) -> str:
    game, teach_config = settings.rules, settings.teach
    if teach_config.goal == "unbeatable":
        return coach_stage(settings, workspace)
    if teach_config.sample:
        return drill_stage(settings, workspace)
    given = read_positions(Path(teach_config.set), game) if teach_config.set else None
    classroom = Classroom(game, settings.model, settings.train, settings.labels, settings.seed)
    teaching = Teaching(settings, workspace)
    with teaching.tracked() as run:
        lesson, rounds = _find_lesson(settings, classroom, given, run)
        certificate = certify(PolicyPlayer(NetPolicy(lesson.net)))
        teaching.save(lesson.net)
        files = _write_set(classroom, lesson, workspace.reports)
        counts = {
            "classes": len(lesson.classes),
            "game_classes": len(classroom.boards),
            "wrong_classes": len(lesson.wrong),
        }
        run.log_metrics(
            [("classes", len(lesson.classes), 0), ("mistakes", certificate.mistakes, 0)]
        )
        for path in files:
            run.log_file(path)
        teaching.finish(run, certificate, rounds, **counts)
    return (
        f"{_headline(settings, lesson, len(classroom.boards), len(rounds))}\n"
        f"{certificate_text(certificate)}\n"
        "This is a teaching-set result, not a held-out one: the solver chose the set.\n"
        f"Net: {display_path(teaching.net_path)}\nSet: {', '.join(map(display_path, files))}"
    )


def _find_lesson(
    settings: Settings, classroom: Classroom, given: NDArray[np.int8] | None, run: Run
) -> tuple[Lesson, list[Round]]:
    with bar(None, "teach", "round") as progress:

        def on_round(done: Round) -> None:
            figures = {"classes": done.classes, "wrong_classes": done.wrong_classes}
            run.log_metrics((f"round/{name}", n, done.number) for name, n in figures.items())
            progress.set_postfix(figures, refresh=False)
            progress.update()

        teacher = Teacher(classroom, settings.teach, on_round)
        if given is None:
            return teacher.search(), teacher.rounds
        game = classroom.game
        listed = np.isin(class_keys(game, classroom.boards), class_keys(game, given))
        return teacher.teach("given", np.flatnonzero(listed)), teacher.rounds


def _write_set(classroom: Classroom, lesson: Lesson, folder: Path) -> list[Path]:
    boards = board_texts(classroom.boards[lesson.classes])
    listing, image = (folder / name for name in SET_FILES)
    write_csv(listing, [{"board": board} for board in boards])
    count = min(len(boards), _MOST_DRAWN)
    drawn = np.arange(count) * len(boards) // count
    right = [np.flatnonzero(moves).tolist() for moves in classroom.right[lesson.classes[drawn]]]
    picture = boards_figure(classroom.game, [boards[index] for index in drawn], right)
    save_png(picture, image)
    return [listing, image]


def _headline(settings: Settings, lesson: Lesson, classes: int, rounds: int) -> str:
    taught = f"{len(lesson.classes):,} of {classes:,} classes"
    if not len(lesson.wrong):
        return f"Taught {settings.model_name} from {taught} in {counted(rounds, 'round')}."
    left = f"still errs in {len(lesson.wrong):,} classes"
    if settings.teach.set:
        return f"The net from these {taught} {left}. A set fits one seed, model and recipe."
    return (
        f"The budget ran out after {counted(rounds, 'round')}. The best net, from {taught}, "
        f"{left}. Raise teach.rounds, teach.max_classes or train.steps_per_epoch, or use a "
        "larger model."
    )
