"""What a command refuses before any work, beyond each setting's own range."""

from collections.abc import Collection

from pipeline.config.settings import Settings
from pipeline.dataset.positions import GIVEN, SAMPLES, is_small
from pipeline.errors import require
from pipeline.game.notation import warn_if_transposed
from pipeline.nets.architecture import NEED_A_GRID
from pipeline.runtime.device import require_device
from pipeline.runtime.progress import note
from pipeline.runtime.usercode import Target
from pipeline.search.oracle import oracle
from pipeline.search.tables.layout import position_counts


def checked(command: str, each: list[Settings], typed: Collection[str] = ()) -> list[Settings]:
    """The settings of a command's models or jobs, if all of them can run. `typed` has the keys of
    its overrides."""
    warn_if_transposed(each[0].rules)
    each = [completed(command, settings, typed) for settings in each]
    # Models that all start from one net are that net.
    each = [settings for index, settings in enumerate(each) if settings not in each[:index]]
    if command in ("run", "train") and not each[0].rules.has_grid:
        unsuited = [s for s in each if not s.required and s.model.kind in NEED_A_GRID]
        for settings in unsuited:
            note(f"Left out {settings.model_name}, which needs a grid: {settings.rules} has none.")
        each = [settings for settings in each if settings not in unsuited] or each
    for settings in each:
        _require_effect(settings, typed)
        require_runnable(command, settings)
    if command in ("run", "evaluate", "teach"):
        for game in dict.fromkeys(game for one in each for game in one.evaluate.other_games):
            from pipeline.evaluation.transfer import require_transfer  # which imports torch

            asking = [one for one in each if game in one.evaluate.other_games]
            require_transfer({s.model_name: (s.rules, s.model) for s in asking}, game)
    for key in each[0].extra:
        note(f"{key} is no setting of the pipeline, so it is only logged.")
    return each


def completed(command: str, settings: Settings, typed: Collection[str] = ()) -> Settings:
    """With the architecture of any `train.init`, where the command has to do with nets."""
    if not settings.train.init or command not in ("run", "train", "evaluate", "teach"):
        return settings
    from pipeline.config.initial_net import with_initial_net  # which imports torch

    return with_initial_net(command, settings, typed)


def _require_effect(settings: Settings, typed: Collection[str]) -> None:
    """Refuse an override that another setting would silently overrule."""
    own_optimizer = isinstance(settings.train.optimizer, Target)
    for key in ("weight_decay", "momentum"):
        require(
            not (own_optimizer and f"train.{key}" in typed),
            f"train.{key} is for the built-in optimizers. Write train.optimizer.{key} instead.",
        )
    for key in ("positions.store", "positions.per_length"):
        require(
            not (settings.positions.file and key in typed),
            f"The positions are those of your file. Leave out {key}.",
        )


def require_runnable(command: str, settings: Settings) -> None:
    game = settings.rules
    require_device(settings.device)
    if family := settings.teach.family:
        require(
            command == "teach" and settings.model.kind == "generalist",
            "A family of games is for `ttt teach` with model=generalist.",
        )
        oracle(game).require_table()
    if command in ("run", "dataset", "label", "teach"):
        walks = command == "teach" and settings.teach.goal == "unbeatable"
        if settings.labels.kind == "traps" or (command == "teach" and not walks):
            oracle(game).require_table()
        has_own_boards = settings.positions.file or (walks and settings.teach.position)
        if settings.labels.kind == "minimax" and has_own_boards:
            oracle(game).require_answers()
        elif settings.labels.kind == "minimax":
            shortest = next(n for n, count in enumerate(settings.positions.draws(game)) if count)
            remedy = "Use labels=mcts, or leave them out of positions.per_length."
            oracle(game).require_bulk_answers(shortest, remedy)
        if settings.labels.target:
            settings.labels.target.resolve()
        coverage = settings.positions.coverage(game)
    if command in ("run", "dataset"):
        require(settings.labels.shard is None, "labels.shard is for `ttt label`. Leave it out.")
        settings.split.excluded_boards(game, settings.labels.moves_file or settings.positions.file)
        if coverage not in (*SAMPLES, GIVEN):
            counts = position_counts(game)
            units = counts.classes if settings.split.by == "class" else counts.positions
            settings.split.require_fit(sum(units), coverage)
    if command == "teach":
        require(settings.labels.kind == "minimax", "Teaching asks the solver. Use labels=minimax.")
        require(not settings.positions.file, "For your own boards, use teach.set or `ttt run`.")
        require(
            not (settings.train.callbacks or settings.train.logger or settings.train.save_every),
            "Teaching trains many nets, and takes no callbacks, logger or train.save_every. Leave "
            "them out, or use `ttt run`.",
        )
        require(not (settings.train.init and settings.teach.net), "Give train.init or teach.net.")
        mines_samples = bool(settings.teach.sample or family)
        require(
            coverage not in SAMPLES or settings.teach.goal == "unbeatable" or mines_samples,
            f"Teaching evaluates every class, and {game} has too many to hold by default. "
            "Use teach.sample=100000, teach.goal=unbeatable, or positions.store=classes if the "
            "memory is there.",
        )
    if command in ("run", "train", "teach"):
        # Imported here, since the other stages start without torch.
        from pipeline.training.checks import checked_monitors, require_trainable

        has_values = settings.labels.gives_values(game)
        require_trainable(game, settings.model, settings.train, has_values)
        # `ttt train` reads its split from a file, and so checks these again.
        has_validation = command == "train" or (command == "run" and settings.split.has_validation)
        checked_monitors(settings.train, has_validation, is_small(game))
        if settings.train.accelerator == "gpu" or settings.train.devices > 1:
            from pipeline.training.devices import uses_gpu

            uses_gpu(settings.train)
