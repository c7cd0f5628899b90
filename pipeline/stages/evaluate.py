"""`ttt evaluate`: measure and certify the trained nets, and write the report."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.config.settings import TAUGHT, Settings
from pipeline.dataset.dataset import Dataset
from pipeline.errors import require
from pipeline.evaluation.accuracy import position_rows
from pipeline.evaluation.results import Results
from pipeline.evaluation.transfer import certify_elsewhere
from pipeline.nets.file import load_policy, read_metadata, stored_architecture
from pipeline.reporting.glossary import title
from pipeline.reporting.report import Curves, render_report, with_sweep_link
from pipeline.reporting.scope import part_title
from pipeline.reporting.summary import summary_text
from pipeline.reporting.text import certificate_text
from pipeline.runtime.files import atomic, write_csv, write_json, write_text
from pipeline.runtime.outputs import display_path
from pipeline.runtime.progress import note
from pipeline.stages.evaluation_log import log_evaluation
from pipeline.stages.workspace import Workspace


def evaluate_stage(each: Sequence[Settings], workspace: Workspace) -> str:
    settings = each[0]
    dataset = workspace.load_dataset(settings.rules)
    nets = {
        one.model_name: load_policy(workspace.net(one.model_name), one.rules, one.model.class_path)
        for one in _trained(each, workspace, dataset)
    }
    curves = {name: rows for name in nets if (rows := _read_curves(workspace.curves(name)))}
    results = Results(nets, dataset, settings.evaluate)
    if games := settings.evaluate.other_games:
        results.other_games.update({n: certify_elsewhere(n, nets[n].net, games) for n in nets})
    report = workspace.reports / "report.html"
    page = render_report(results, curves) if settings.evaluate.report else None
    if page and settings.sweep:
        page = with_sweep_link(page, settings.job_title, settings.sweep)
    summary = summary_text(results)
    workspace.clear_evaluation()  # an older file would contradict the new ones
    if page:
        write_text(report, page)
    _write_dvc_plots(workspace.reports / "plots", results, curves)
    write_csv(workspace.reports / "accuracy_by_length.csv", _length_rows(results))
    if settings.evaluate.per_position:
        _write_positions(workspace.reports / "per_position.csv", results)
    write_text(workspace.reports / "summary.txt", summary + "\n")
    write_json(workspace.reports / "metrics.json", results.summary_metrics())
    for name, net in nets.items():
        trained_with = replace(settings, model=net.net.architecture, model_name=name)
        log_evaluation(trained_with, workspace, results, curves.get(name, []))
    write_json(workspace.reports / "evaluation.json", results.as_json())  # marks the job as done
    losses = [
        f"\n{name}: {certificate_text(result.certificate)}"
        for name, result in results.nets.items()
        if result.certificate and result.certificate.losing_line
    ]
    written = report if settings.evaluate.report else workspace.reports / "evaluation.json"
    return "\n".join(["", summary, *losses, "", f"Report: {display_path(written)}"])


def _trained(each: Sequence[Settings], workspace: Workspace, dataset: Dataset) -> list[Settings]:
    """The models to evaluate. Unless some were asked for, the default ones that were trained,
    or else any."""
    if not each[0].required:
        stored = sorted(path.stem for path in workspace.checkpoints.glob("*.safetensors"))
        others = [replace(each[0], model_name=n) for n in stored if not n.startswith(TAUGHT)]
        each = [one for one in each if one.model_name in stored] or others
        folder = display_path(workspace.checkpoints)
        require(bool(each), f"There is no net in {folder}. Run `ttt train`.")
        if unasked := {one.model_name for one in others} - {one.model_name for one in each}:
            note(f"Left out, since `models` does not list them: {', '.join(sorted(unasked))}.")
    problems = [_unfit(one, workspace, dataset) for one in each]
    for one, problem in zip(each, problems, strict=True):
        if problem:
            require(not (one.required or all(problems)), problem)
            note(f"Left out: {problem}")
    return [one for one, problem in zip(each, problems, strict=True) if not problem]


def _unfit(settings: Settings, workspace: Workspace, dataset: Dataset) -> str | None:
    path = workspace.net(settings.model_name)
    remedy = f"Run `ttt train` for {settings.model_name}."
    if not path.exists():
        return f"There is no net at {display_path(path)}. {remedy}"
    metadata = read_metadata(path)
    if metadata.get("data_hash") != dataset.digest:  # it may have seen this data's test classes
        return (
            f"{display_path(path)} was trained on other labels or another split, so its test "
            f"metrics would mislead. {remedy}"
        )
    if stored_architecture(path).target and not settings.model.target:
        return f"{display_path(path)} is a net of your class. Name that model, as in `ttt train`."
    return None


def _read_curves(path: Path) -> Curves:
    try:
        with path.open(newline="") as stream:
            rows = [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(stream)]
    except (OSError, ValueError, TypeError, csv.Error):
        rows = []
    if rows and all("epoch" in row for row in rows):
        return rows
    note(f"{display_path(path)} is missing or damaged, so the report lacks its learning curve.")
    return []


def _length_rows(results: Results) -> list[dict[str, Any]]:
    """The main metric for each part and length, the test first."""
    rows: dict[tuple[str, int], dict[str, Any]] = {}
    for part in ("test", "validation", "train", "all"):
        for name, result in results.players.items():
            if part not in result.parts:
                continue
            for row in result.by_length(part):
                length = row["length"]
                place = {"part": part, "length": length, "classes": results.classes(part, length)}
                point = rows.setdefault((part, length), place)
                point[name] = row[results.main_metric]
                if interval := row.get(f"{results.main_metric}_interval"):
                    point[f"{name}_low"], point[f"{name}_high"] = interval
    return list(rows.values())


def _write_positions(path: Path, results: Results) -> None:
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["net", "board", "length", "part", "top_move", "right", "weight"])
        for name, net in results.nets.items():
            rows = position_rows(net.policy, results.dataset, results.settings.tolerances)
            writer.writerows((name, *row) for row in rows)


def _write_dvc_plots(folder: Path, results: Results, curves: dict[str, Curves]) -> None:
    """A row per point, so that `dvc.yaml` need not know which models there are."""
    part = results.headline_part
    points = [
        {"player": name, "length": row["length"], "share": row[metric], "part": part}
        | {"classes": results.classes(part, row["length"])}
        | {"panel": f"{title(metric).capitalize()}, on {part_title(results, part)}"}
        for metric in results.shown_metrics
        for name, result in results.players.items()
        for row in result.by_length(part)
    ]
    losses = [
        {"player": name, "epoch": int(row["epoch"]), "loss": row.get("train_loss")}
        | {"panel": "On the training positions"}
        for name, rows in curves.items()
        for row in rows
    ]
    write_csv(folder / "accuracy.csv", points)
    write_csv(folder / "loss.csv", losses)
