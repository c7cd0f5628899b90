"""`ttt enumerate`: list the positions."""

from pipeline.config.settings import Settings
from pipeline.dataset.positions import enumerate_positions, save_positions
from pipeline.runtime.outputs import display_path
from pipeline.stages.workspace import Workspace

_STORED = {
    "positions": "",
    "classes": ", one row per class",
    "sample": ", sampled",
    "games": ", from games of mixed skill",
    "given": ", from your file",
}


def enumerate_stage(settings: Settings, workspace: Workspace) -> str:
    positions = enumerate_positions(settings.rules, settings.positions, settings.seed)
    with workspace.replacing(workspace.positions) as path:
        save_positions(positions, path, settings.positions, settings.seed)
    return (
        f"{positions.game}: {round(positions.counts.sum()):,} positions in "
        f"{positions.classes.max() + 1:,} classes{_STORED[positions.coverage]} "
        f"-> {display_path(workspace.positions)}"
    )
