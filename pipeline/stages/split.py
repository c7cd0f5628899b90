"""`ttt split`: choose what trains, what validates and what tests."""

from pipeline.config.settings import Settings
from pipeline.dataset.positions import load_positions
from pipeline.dataset.split import PARTS, describe_split, save_split, split_positions
from pipeline.runtime.outputs import display_path
from pipeline.stages.workspace import Workspace


def split_stage(settings: Settings, workspace: Workspace) -> str:
    positions = load_positions(workspace.positions, settings.rules)
    split = split_positions(positions, settings.split, settings.seed, settings.labels.moves_file)
    with workspace.replacing(workspace.split) as path:
        save_split(split, path, positions)
    summary = describe_split(positions, split)
    unit = settings.split.unit
    sizes = ", ".join(f"{summary[part][unit]:,} {part}" for part in PARTS)
    text = f"Split of the {unit}: {sizes} -> {display_path(workspace.split)}"
    if settings.split.exclude:
        matched, given = split.settings["exclude_matched"], split.settings["exclude_boards"]
        text += f"\nsplit.exclude: {matched:,} of its {given:,} boards matched. "
        text += f"Kept out of training: {split.settings[f'excluded_{unit}']:,} {unit}."
    if summary["leak"]:
        text += f"\nLeak: {summary['leak']:.2%} of the test is symmetric to a training position."
    return text
