"""Keeping earlier work from being reused: after `--force`, or if an input changed under it."""

from pathlib import Path

from pipeline.config.settings import TAUGHT, Settings
from pipeline.runtime.files import remove, write_text
from pipeline.stages.workspace import Workspace


def mark_stale(*paths: Path) -> None:
    """For outputs that this command still needs, and that the next one must not take up."""
    for path in paths:
        write_text(_marker(path), "")


def discard_if_stale(*paths: Path) -> None:
    for path in paths:
        if _marker(path).exists():
            remove(path, _marker(path))


def discard_partial_work(command: str, settings: Settings, workspace: Workspace) -> None:
    """Remove the shards and the resume files that this command would go on from."""
    if command in ("run", "label"):
        folder, shard = workspace.shard_folder(settings), settings.labels.shard
        remove(*folder.glob(f"*/{'*' if shard is None else shard}-of-*"))
    if command in ("run", "train", "teach"):
        workspace.clear_resume_files((TAUGHT if command == "teach" else "") + settings.model_name)


def _marker(path: Path) -> Path:
    return path.with_name(f".{path.name}.stale")
