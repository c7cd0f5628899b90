"""What a command refuses before any work, beyond each setting's own range."""

from pipeline.config.settings import Settings
from pipeline.dataset.positions import SAMPLES
from pipeline.errors import require
from pipeline.game.notation import warn_if_transposed
from pipeline.runtime.progress import note
from pipeline.search.oracle import oracle
from pipeline.search.tables.counts import position_counts


def checked(command: str, each: list[Settings]) -> list[Settings]:
    """The settings of a command's models or jobs, if all of them can run."""
    warn_if_transposed(each[0].rules)
    for settings in each:
        require_runnable(command, settings)
    for key in each[0].extra:
        note(f"{key} is no setting of the pipeline, so it is only logged.")
    return each


def require_runnable(command: str, settings: Settings) -> None:
    game = settings.rules
    if command in ("run", "dataset", "label", "teach"):
        if settings.labels.kind == "traps" or command == "teach":
            oracle(game).require_table()
        if settings.labels.kind == "minimax":
            shortest = next(n for n, count in enumerate(settings.positions.draws(game)) if count)
            remedy = "Use labels=mcts, or leave them out of positions.per_length."
            oracle(game).require_bulk_answers(shortest, remedy)
        if settings.labels.target:
            settings.labels.target.resolve()
        coverage = settings.positions.coverage(game)
    if command in ("run", "dataset"):
        require(settings.labels.shard is None, "labels.shard is for `ttt label`. Leave it out.")
        settings.split.excluded_classes(game)
        if coverage not in SAMPLES:
            counts = position_counts(game)
            units = counts.classes if settings.split.by == "class" else counts.positions
            settings.split.sizes(sum(units), coverage)
    if command == "teach":
        require(settings.labels.kind == "minimax", "Teaching asks the solver. Use labels=minimax.")
        mines_samples = settings.teach.sample is not None
        require(
            coverage not in SAMPLES or settings.teach.goal == "unbeatable" or mines_samples,
            f"Teaching evaluates every class, and {game} has too many to hold by default. "
            "Use teach.sample=100000, teach.goal=unbeatable, or positions.store=classes if the "
            "memory is there.",
        )
    if command in ("run", "train", "teach"):
        # Imported here, since the other stages start without torch.
        from pipeline.training.dry_run import require_trainable

        require_trainable(game, settings.model, settings.train, settings.labels.gives_values(game))
        if settings.train.accelerator == "gpu" or settings.train.devices > 1:
            from pipeline.training.trainer import uses_gpu

            uses_gpu(settings.train)
