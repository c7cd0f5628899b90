"""`ttt teach`: train a net on its own mistakes until it is perfect, or unbeatable."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.config.initial_net import load_initial_net
from pipeline.config.settings import Settings
from pipeline.dataset.family import Family, FamilyConfig
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.plan import make_plan
from pipeline.evaluation.transfer import certify_elsewhere, game_metrics
from pipeline.game.boards import Boards, class_keys
from pipeline.game.identity import cache_key, game_text
from pipeline.game.notation import board_texts
from pipeline.game.policy import PolicyPlayer
from pipeline.game.provenance import Provenance
from pipeline.game.rules import Game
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
from pipeline.teaching.mining import Miner, NetTrainer, Round, mine, require_same_weights
from pipeline.teaching.proof_miner import ProofMiner, for_proofs
from pipeline.teaching.sample_miner import SampleMiner
from pipeline.teaching.teaching_set import Candidate, TeachingSetSearch
from pipeline.teaching.walk_miner import WalkMiner
from pipeline.tracking.runs import Run, open_run
from pipeline.training.devices import with_supported_precision

_MOST_DRAWN = 64
_MINED = "No metric here is held out: the net learned from its own mistakes."
_ROUND_TEXTS = {
    "failures": "{failures:,} failed of {walked:,} positions walked",
    "sample_mistakes": "{sample_mistakes:,} wrong in the sample",
    "watched": "{watched_mistakes:,} in {watched:,} hard examples",
    "deck_mistakes": "{deck_mistakes:,} in the pool",
    "full_mistakes": "{full_mistakes:,} in all positions",
    "validation": "{validation_mistakes:,} in {validation:,} positions of held-out games",
}


@dataclass(frozen=True)
class _Result:
    net: Net
    certificate: Certificate
    rounds: list[Round]
    counts: dict[str, int]  # for teaching.json
    metrics: dict[str, int]  # for MLflow
    headline: str
    caveat: str = _MINED
    games: str | None = None  # as in `Provenance`
    write_set: Callable[[Path], list[Path]] = lambda folder: []


def teach_stage(settings: Settings, workspace: Workspace) -> str:
    name, config, reports = settings.net_name("teach"), settings.teach, workspace.reports
    title, tags, path = settings.title(name), workspace.tags(settings), workspace.net(name)
    init = load_initial_net(settings).net if settings.train.init or config.net else None
    train = with_supported_precision(settings.train.for_labels(are_the_users=False))
    trainer = NetTrainer(
        settings.rules, settings.model, train, settings.labels, settings.seed, init
    )
    if config.net and init:
        require_same_weights(init, meta_net(settings.rules, settings.model), config.net)
    if not (oracle(settings.rules).has_table or config.family):
        trainer = for_proofs(trainer)
    with open_run(settings.tracking_root, title, settings.parameters(), tags) as run:
        if config.family_config:
            result = _teach_family(settings, config.family_config, trainer, run, workspace)
        elif config.goal == "unbeatable" or config.sample:
            result = _mine(settings, trainer, run, workspace)
        else:
            result = _find_teaching_set(settings, trainer, run)
        training = json.dumps({"seed": settings.seed, **trainer.config.keys()}, sort_keys=True)
        with workspace.replacing(path) as scratch:
            origin = Provenance(
                init=settings.train.init, init_held_out=False, games=result.games
            ).as_metadata()
            save_net(result.net, scratch, {"training": training, **origin})
        remove(*(reports / file for file in SET_FILES))  # of an earlier net
        set_files, certificate = result.write_set(reports), result.certificate.as_json()
        write_csv(reports / "teaching_rounds.csv", result.rounds)
        run.log_metrics((key, value, 0) for key, value in result.metrics.items())
        for each in set_files:
            run.log_file(each)
        run.log_json("certificate.json", certificate)
        run.log_net(path)
        outcome: dict[str, Any] = {
            "format_version": 1,
            **result.counts,
            "rounds": len(result.rounds),
        }
        others = certify_elsewhere(name, result.net, settings.evaluate.other_games)
        if others:
            outcome["games"] = {game: each.as_json() for game, each in others.items()}
        run.log_metrics(game_metrics(others))
        write_json(reports / "teaching.json", outcome | {"certificate": certificate})  # last: done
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
    run.log_metrics((f"round/{key}", n, row["number"]) for key, n in counts.items())
    return counts


def _report_round(run: Run, row: Round) -> None:
    counts = _log_round(run, row)
    parts = [text.format(**counts) for key, text in _ROUND_TEXTS.items() if key in counts]
    note(f"Round {row['number']}: {', '.join(parts)}.")


def _teach_family(
    settings: Settings, family: FamilyConfig, trainer: NetTrainer, run: Run, workspace: Workspace
) -> _Result:
    """The rows bring their own lines, so the net trains on a board that only gives their width."""
    miner = FamilyMiner(Family(family, settings.seed), settings.teach)
    trainer = replace(trainer, game=Game.from_lines([[0]], cells=family.most_empty))
    resume = partial(_resume_path, settings, workspace)
    net, rounds = mine(
        miner, trainer, settings.teach, resume, lambda row, _: _report_round(run, row)
    )
    net, best = moved_to(net, settings.rules, settings.model_name), miner.best_round(rounds)
    certificate = certify(PolicyPlayer(NetPolicy(net))).certificate
    counts = {"games_seen": best["games"], "validation_mistakes": best["validation_mistakes"]}
    games = asdict(family) | {
        "games": best["games"],
        "named": list(map(game_text, family.named_games)),
    }
    return _Result(
        net,
        certificate,
        rounds,
        counts,
        counts | {"mistakes": certificate.mistakes},
        f"Taught {settings.model_name}, {net.parameter_count:,} parameters, on "
        f"{counted(best['games'], 'game')} in {counted(len(rounds), 'round')}. On {net.game}:",
        f"Held-out games chose round {best['number']}.",
        json.dumps(games, sort_keys=True),
    )


def _miner(settings: Settings, start: Boards | None) -> Miner:
    game, config, seed = settings.rules, settings.teach, settings.seed
    if not oracle(game).has_table:
        return ProofMiner(game, config, seed, start, settings.train.batch_size)
    return (
        SampleMiner(game, config, seed) if config.sample else WalkMiner(game, config, seed, start)
    )


def _mine(settings: Settings, trainer: NetTrainer, run: Run, workspace: Workspace) -> _Result:
    def on_round(row: Round, net: Net) -> None:
        if isinstance(miner, ProofMiner):  # whose rounds are long
            name = settings.net_name("teach")
            if row["number"] == 1:
                remove(*workspace.snapshot_files(name))  # an earlier run's
            save_net(net, workspace.snapshots(name) / f"round{row['number']}.safetensors")
        _report_round(run, row)

    config, seed = settings.teach, settings.seed
    start = BoardReader(settings.rules).read(config.position) if config.position else None
    miner = _miner(settings, start.position() if start else None)
    net, rounds = mine(miner, trainer, config, partial(_resume_path, settings, workspace), on_round)
    player, best = PolicyPlayer(NetPolicy(net)), miner.best_round(rounds)
    if isinstance(miner, SampleMiner):
        exhaustive = best["full_mistakes"] is not None
        plan = make_plan(net.game, exhaustive=exhaustive, seed=seed)
        certificate = certify(player, plan, metrics=miner.metrics).certificate
        counts, metrics = {}, {"mistakes": certificate.mistakes}
        passes = sum(each["full_mistakes"] is not None for each in rounds)
        detail, left = f"{passes:,} of them with a full pass", ""
    else:
        plan = make_plan(net.game, seed=seed, start=start, prove=miner.is_solved(best))
        certificate = certify(player, plan).certificate
        counts, detail = (
            {"failures": best["failures"]},
            f"on a walk of {best['walked']:,} positions",
        )
        if isinstance(miner, WalkMiner):
            counts["classes"] = int(miner.state["class_counts"][best["number"] - 1])
            detail = f"from {counts['classes']:,} classes"
        metrics = {"unbeatable": int(bool(certificate.unbeatable))}
        left = f" The best net still fails in {counted(best['failures'], 'position')} of its walk."
    size, spent = f"{net.parameter_count:,} parameters", counted(len(rounds), "round")
    headline = f"Taught {settings.model_name}, {size}, in {spent}, {detail}."
    if not miner.is_solved(best):
        headline = (
            f"The budget ran out after {spent}.{left} Raise teach.rounds, which goes on from here; "
            "or raise teach.steps or train.steps_per_epoch, or use a larger model."
        )
    return _Result(net, certificate, rounds, counts, metrics, headline)


def _find_teaching_set(settings: Settings, trainer: NetTrainer, run: Run) -> _Result:
    game, config = settings.rules, settings.teach
    given = read_positions(Path(config.set), game) if config.set else None
    with bar(None, "teach", "round") as progress:

        def on_round(row: Round) -> None:
            progress.set_postfix(_log_round(run, row), refresh=False)
            progress.update()

        search = TeachingSetSearch(trainer, config, on_round)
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
    return _Result(
        best.net,
        certificate,
        search.rounds,
        {"classes": size, "game_classes": total, "wrong_classes": wrong},
        {"classes": size, "mistakes": certificate.mistakes},
        headline,
        "This is a teaching-set result, not a held-out one: the solver chose the set.",
        write_set=partial(_write_set, search, best),
    )


def _write_set(search: TeachingSetSearch, best: Candidate, folder: Path) -> list[Path]:
    boards = board_texts(search.boards[best.classes])
    listing, image = (folder / name for name in SET_FILES)
    write_csv(listing, [{"board": board} for board in boards])
    count = min(len(boards), _MOST_DRAWN)
    drawn = np.arange(count) * len(boards) // count
    right = [np.flatnonzero(moves).tolist() for moves in search.right[best.classes[drawn]]]
    save_figure(boards_figure(search.game, [boards[index] for index in drawn], right), image)
    return [listing, image]
