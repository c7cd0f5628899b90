"""What a command refuses before any work, beyond each setting's own range."""

from collections.abc import Sequence

from pipeline.config.settings import Settings
from pipeline.dataset.parquet import open_table
from pipeline.dataset.positions import SAMPLES
from pipeline.errors import require
from pipeline.runtime.progress import note
from pipeline.search.oracle import require_many_answers
from pipeline.search.tables.counts import position_counts
from pipeline.search.tables.layout import require_solvable
from pipeline.stages.workspace import Workspace, display_path


def note_extra_keys(settings: Settings) -> None:
    for key in settings.extra:
        note(f"{key} is no setting of the pipeline, so it is only logged.")


def require_runnable(command: str, settings: Settings) -> None:
    game = settings.rules
    if command in ("run", "dataset", "label", "teach"):
        if settings.labels.kind == "traps" or command == "teach":
            require_solvable(game)
        if settings.labels.kind == "minimax":
            shortest = next(n for n, count in enumerate(settings.positions.draws(game)) if count)
            remedy = "Use labels=mcts, or leave them out of positions.per_length."
            require_many_answers(game, shortest, remedy)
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
        is_drill = settings.teach.sample is not None
        require(
            coverage not in SAMPLES or settings.teach.goal == "unbeatable" or is_drill,
            f"Teaching examines every class, and {game} has too many to hold by default. "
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


def require_matching_net(command: str, keys: Sequence[str], settings: Settings) -> None:
    """`evaluate` reads the net on disk, so an override that says otherwise would be ignored."""
    path = Workspace.single(settings).net(settings.model_name)
    if command != "evaluate" or not path.exists():
        return
    from pipeline.nets.file import read_metadata, stored_architecture

    stored_file = read_metadata(path).get("model_file", settings.model_file)
    require(
        settings.model_file in (settings.model_name, stored_file) or "model.kind" in keys,
        f"{display_path(path)} is {stored_file}. Run `ttt train model={settings.model_file}`.",
    )
    stored, wanted = stored_architecture(path).options, settings.model.options
    for key in (key.removeprefix("model.") for key in keys if key.startswith("model.")):
        require(
            stored.get(key) == wanted.get(key),
            f"{display_path(path)} has model.{key}={stored.get(key)}. Drop that override, or train it.",
        )


def require_matching_data(command: str, keys: Sequence[str], settings: Settings) -> None:
    """A late stage reads the data on disk, so an override that says otherwise would be ignored."""
    wanted = {"labels": settings.labels.identity(settings.seed), "split": settings.split.identity()}
    named = {key.split(".")[0] for key in keys}
    for group in wanted.keys() & named if command in ("train", "evaluate") else ():
        path = getattr(Workspace.single(settings), group)
        stored = open_table(path, group, settings.rules)
        made_with = stored.header.get("settings", {})
        stored.require(
            all(
                made_with.get(key) == value for key, value in wanted[group].items() if key != "seed"
            ),
            f"was made with other settings than this command's `{group}` overrides",
        )
