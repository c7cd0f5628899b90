"""`ttt label`: give each position its move probabilities, and audit them."""

from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.dataset.labels import make_labels, save_labels
from pipeline.dataset.positions import load_positions
from pipeline.dataset.shards import Shards
from pipeline.evaluation.accuracy import audit_labels
from pipeline.evaluation.metrics import Metrics
from pipeline.reporting.text import format_metric, table
from pipeline.runtime.files import write_json
from pipeline.runtime.outputs import display_path
from pipeline.stages.workspace import Workspace


def label_stage(settings: Settings, workspace: Workspace) -> str:
    return write_labels(settings, workspace, workspace.shard_folder(settings))


def write_labels(settings: Settings, workspace: Workspace, shard_folder: Path) -> str:
    """Write one shard, or else the labels and their audit, from the shards that are there."""
    positions, label_config = load_positions(workspace.positions, settings.rules), settings.labels
    shards = Shards(shard_folder, positions, label_config, settings.seed)
    if label_config.shard is not None:
        shards.make(label_config.shard)
        return f"Shard {label_config.shard} -> {display_path(shards.path(label_config.shard))}"
    pieces = shards.resumable()
    if pieces.settings.shards > 1:
        labels = pieces.join()
    else:
        labels = make_labels(positions.game, positions.boards, label_config, settings.seed)
    audit = audit_labels(positions, labels, settings.evaluate.tolerances)
    exhaustive = not positions.is_sample
    record = {"format_version": 1, "exhaustive": exhaustive, "audit": audit}
    with workspace.replacing(workspace.labels) as path:
        save_labels(labels, path, positions)
    write_json(workspace.audit, record)
    if pieces is not shards:
        pieces.remove()
    written = f"Labels by {label_config.kind} -> {display_path(workspace.labels)}"
    return f"{written}\n{_audit_text(audit, exhaustive)}"


def _audit_text(audit: Metrics | None, exhaustive: bool) -> str:
    if audit is None:
        return "No audit: exact values are not available for this game."
    title = "Audit of every position" if exhaustive else "Audit of these positions"
    names = ["wrong_top", *(name for name in audit if name.startswith("rejects_optimal"))]
    if not any(audit[name] for name in names):
        return f"{title}: no wrong top move{', and no optimal move rejected' * bool(names[1:])}."
    header = ["length", "positions", *(name.replace("_", " ") for name in names)]
    rows = [
        [str(row.get("length", "all")), *(format_metric(row, n) for n in ("positions", *names))]
        for row in (*audit["by_length"], audit)
    ]
    return f"{title}, in positions:\n{table(header, rows)}"
