"""`ttt teach`: train a net on its own mistakes until it is perfect, or unbeatable."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pipeline.config.initial_net import load_initial_net
from pipeline.config.settings import Settings
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.plan import make_plan
from pipeline.evaluation.transfer import certify_elsewhere, game_metrics
from pipeline.game.boards import class_keys
from pipeline.game.data_file import DataFile
from pipeline.game.identity import cache_key, game_text
from pipeline.game.notation import board_texts
from pipeline.game.player import PolicyPlayer
from pipeline.game.provenance import Provenance
from pipeline.nets.file import moved_to, save_net
from pipeline.nets.net import Net, meta_net
from pipeline.nets.policy import NetPolicy
from pipeline.reading.board_files import read_positions
from pipeline.reading.boards import BoardReader
from pipeline.reporting.plots import boards_figure, save_figure
from pipeline.reporting.text import (
    CERTIFICATE_COLUMNS,
    certificate_row,
    certificate_text,
    counted,
    table,
)
from pipeline.runtime.files import remove, write_csv, write_json
from pipeline.runtime.outputs import display_path
from pipeline.runtime.progress import bar, note
from pipeline.search.oracle import oracle
from pipeline.stages.workspace import SET_FILES, Workspace
from pipeline.teaching.family_miner import FamilyMiner
from pipeline.teaching.mining import Round, mine, require_same_weights
from pipeline.teaching.proof_miner import ProofMiner, for_proofs
from pipeline.teaching.sample_miner import SampleMiner
from pipeline.teaching.teaching_set import Candidate, TeachingSetSearch
from pipeline.teaching.walk_miner import WalkMiner
from pipeline.tracking.runs import Run, open_run
from pipeline.training.devices import with_supported_precision
from pipeline.training.fit import Recipe

_MOST_DRAWN = 64
_ROUND_TEXTS = {
    "failures": "{failures:,} failed of {walked:,} positions walked",
    "sample_mistakes": "{sample_mistakes:,} wrong in the sample",
    "watched": "{watched_mistakes:,} in {watched:,} hard examples",
    "deck_mistakes": "{deck_mistakes:,} in the pool",
    "full_mistakes": "{full_mistakes:,} in all positions",
    "validation": "{validation_mistakes:,} in {validation:,} positions of held-out games",
}


class _Result(NamedTuple):
    net: Net
    certificate: Certificate
    rounds: list[Round]
    counts: dict[str, int]  # for teaching.json and MLflow
    headline: str
    caveat: str = "No metric here is held out: the net learned from its own mistakes."
    games: str | None = None  # as in `Provenance`
    write_set: Callable[[Path], list[Path]] = lambda folder: []


def teach_stage(settings: Settings, workspace: Workspace) -> str:
    name, config, reports = settings.net_name("teach"), settings.teach, workspace.reports
    title, tags, path = settings.title(name), workspace.tags(settings), workspace.net(name)
    init = load_initial_net(settings).net if settings.train.init or config.net else None
    game, train = settings.rules, with_supported_precision(settings.train.for_labels(False))
    recipe = Recipe(game, settings.model, train, settings.seed, init)
    if config.net and init:
        require_same_weights(init, meta_net(game, settings.model), config.net)
    if not (oracle(game).has_table or config.family):
        recipe = for_proofs(recipe)
    with open_run(settings.tracking_root, title, settings.parameters(), tags) as run:
        if config.family or config.goal == "unbeatable" or config.sample:
            result = _mine(settings, recipe, run, workspace)
        else:
            result = _find_teaching_set(settings, recipe, run)
        training = json.dumps({"seed": settings.seed, **recipe.config.keys()}, sort_keys=True)
        origin = Provenance(init=settings.train.init, init_held_out=False, games=result.games)
        with workspace.replacing(path) as scratch:
            save_net(result.net, scratch, {"training": training, **origin.as_metadata()})
        remove(*(reports / file for file in SET_FILES))  # of an earlier net
        set_files, certificate = result.write_set(reports), result.certificate.as_json()
        write_csv(reports / "teaching_rounds.csv", result.rounds)
        others = certify_elsewhere(name, result.net, settings.evaluate.other_games)
        proved = {key: certificate[key] or 0 for key in ("mistakes", "unbeatable")}
        run.log_step(0, result.counts | proved | game_metrics(others))
        for each in set_files:
            run.log_file(each)
        run.log_json("certificate.json", certificate)
        run.log_net(path)
        outcome: dict[str, Any] = {"format_version": 1, **result.counts}
        outcome |= {"rounds": len(result.rounds), "certificate": certificate}
        if others:
            outcome["games"] = {game: each.as_json() for game, each in others.items()}
        write_json(reports / "teaching.json", outcome)  # last, since it marks the job as done
    if certificate[config.goal] and not config.family:  # which more rounds would still improve
        remove(*workspace.resume_files(name))
    lines = [result.headline, certificate_text(result.certificate), result.caveat]
    if others:
        lines.append(table(CERTIFICATE_COLUMNS, list(map(certificate_row, others.values()))))
    lines += [f"Net: {display_path(path)}"]
    lines += [f"Set: {', '.join(map(display_path, set_files))}"] if set_files else []
    return "\n".join(lines)


def _resume_path(settings: Settings, workspace: Workspace, part: str) -> Path:
    """Its hash leaves out teach.rounds, so that a run can be given more of them."""
    teach = [asdict(settings.teach) | {"rounds": None}, settings.teach.input_digest]
    keys = [cache_key(settings.rules), settings.labels.moves, settings.seed, teach, part]
    return workspace.resume_path(settings.net_name("teach"), settings.model, settings.train, *keys)


def _log_round(run: Run, row: Round) -> dict[str, int]:
    counts = {key: n for key, n in row.items() if key != "number" and isinstance(n, int)}
    run.log_step(row["number"], {f"round/{key}": n for key, n in counts.items()})
    return counts


def _mine(settings: Settings, recipe: Recipe, run: Run, workspace: Workspace) -> _Result:
    def on_round(row: Round, net: Net) -> None:
        if isinstance(miner, ProofMiner):  # whose rounds are long
            name = settings.net_name("teach")
            if row["number"] == 1:
                remove(*workspace.snapshot_files(name))  # an earlier run's
            save_net(net, workspace.snapshots(name) / f"round{row['number']}.safetensors")
        counts = _log_round(run, row)
        parts = [text.format(**counts) for key, text in _ROUND_TEXTS.items() if key in counts]
        note(f"Round {row['number']}: {', '.join(parts)}.")

    game, config, family = settings.rules, settings.teach, settings.teach.family_config
    start = BoardReader(game).read(config.position) if config.position else None
    kind = ProofMiner if not oracle(game).has_table else SampleMiner if config.sample else WalkMiner
    root = start.position() if start else None
    given = (recipe, config, settings.labels)
    miner = FamilyMiner(*given, family) if family else kind(*given, root)
    net, rounds = mine(miner, partial(_resume_path, settings, workspace), on_round)
    net, best = moved_to(net, game, settings.model_name), miner.best_round(rounds)
    is_solved, is_counted = miner.is_solved(best), best.get("full_mistakes") is not None
    plan = make_plan(game, exhaustive=is_counted, prove=is_solved, start=start, seed=settings.seed)
    metrics = miner.metrics if isinstance(miner, SampleMiner) else None
    certificate = certify(PolicyPlayer(NetPolicy(net)), plan, metrics=metrics).certificate
    counts, spent = miner.counts(best), counted(len(rounds), "round")
    headline = f"Taught {settings.model_name}, {net.parameter_count:,} parameters, in {spent}"
    if family:
        games = {"games": best["games"], "named": list(map(game_text, family.named_games))}
        headline += f", on {counted(best['games'], 'game')}. On {game}:"
        caveat = f"Held-out games chose round {best['number']}."
        keys = json.dumps(asdict(family) | games, sort_keys=True)
        return _Result(net, certificate, rounds, counts, headline, caveat, keys)
    headline += f", from {counts['classes']:,} classes." if "classes" in counts else "."
    if not is_solved:
        left = f", with {counted(best['failures'], 'failure')} left" if counts else ""
        headline = (
            f"The budget ran out after {spent}{left}. Raise teach.rounds, which goes on from here; "
            "or raise teach.steps or train.steps_per_epoch, or use a larger model."
        )
    return _Result(net, certificate, rounds, counts, headline)


def _find_teaching_set(settings: Settings, recipe: Recipe, run: Run) -> _Result:
    game, config = settings.rules, settings.teach
    given = read_positions(DataFile(config.set), game) if config.set else None
    with bar(None, "teach", "round") as progress:

        def on_round(row: Round) -> None:
            progress.set_postfix(_log_round(run, row), refresh=False)
            progress.update()

        search = TeachingSetSearch(recipe, config, settings.labels, on_round)
        if given is None:
            best = search.search()
        else:
            is_listed = np.isin(class_keys(game, search.boards), class_keys(game, given))
            best = search.train_on(np.flatnonzero(is_listed), "given")
    certificate = certify(PolicyPlayer(NetPolicy(best.net))).certificate
    size, total, wrong = len(best.classes), len(search.boards), len(best.wrong)
    taught, spent = f"{size:,} of {total:,} classes", counted(len(search.rounds), "round")
    headline = f"Taught {settings.model_name} from {taught} in {spent}."
    if wrong and config.set:
        headline = (
            f"The net from these {taught} still errs in {wrong:,} classes. A set fits one seed, "
            "model and training config."
        )
    elif wrong:
        headline = (
            f"The budget ran out after {spent}. The best net, from {taught}, still errs in "
            f"{wrong:,} classes. Raise teach.rounds, teach.max_classes or train.steps_per_epoch, "
            "or use a larger model."
        )
    counts = {"classes": size, "game_classes": total, "wrong_classes": wrong}
    caveat = "This is a teaching-set result, not a held-out one: the solver chose the set."
    write_set = partial(_write_set, search, best)
    return _Result(best.net, certificate, search.rounds, counts, headline, caveat, None, write_set)


def _write_set(search: TeachingSetSearch, best: Candidate, folder: Path) -> list[Path]:
    boards = board_texts(search.boards[best.classes])
    listing, image = (folder / name for name in SET_FILES)
    write_csv(listing, [{"board": board} for board in boards])
    count = min(len(boards), _MOST_DRAWN)
    drawn = np.arange(count) * len(boards) // count
    right = [np.flatnonzero(moves).tolist() for moves in search.right[best.classes[drawn]]]
    save_figure(boards_figure(search.game, [boards[index] for index in drawn], right), image)
    return [listing, image]
