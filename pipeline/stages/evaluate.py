"""`ttt evaluate`: measure and certify the trained nets, and write the report."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.dataset.bundle import Dataset
from pipeline.errors import require
from pipeline.evaluation.report import Curves, render_report
from pipeline.evaluation.results import Result, Results, evaluate
from pipeline.evaluation.text import certificate_text
from pipeline.files import write_csv, write_json, write_text
from pipeline.nets.architecture import KINDS
from pipeline.nets.file import load_net, read_metadata
from pipeline.nets.policy import NetPolicy
from pipeline.progress import note
from pipeline.stages.settings import Settings
from pipeline.stages.tracking import Metric, open_run
from pipeline.stages.workspace import Workspace, shown


def evaluate_stage(each: Sequence[Settings], workspace: Workspace) -> str:
    settings = each[0]
    dataset = workspace.load_dataset(settings.rules)
    kinds = _trained([one.model.kind for one in each], workspace, dataset)
    nets = {kind: NetPolicy(load_net(workspace.net(kind), settings.rules)) for kind in kinds}
    curves = {kind: rows for kind in kinds if (rows := _read_curves(workspace.curves(kind)))}
    results = evaluate(dict(nets), dataset, settings.evaluate)
    report = workspace.reports / "report.html"
    if settings.evaluate.report:
        write_text(report, render_report(results, curves))
    else:
        report.unlink(missing_ok=True)  # an older one would contradict the new figures
    write_csv(workspace.reports / "accuracy_by_length.csv", _plot_rows(results))
    write_text(workspace.reports / "summary.txt", results.as_text() + "\n")
    write_json(workspace.reports / "metrics.json", results.headlines())
    for kind, net in nets.items():
        trained_with = replace(settings, model=net.net.architecture)
        _track(trained_with, workspace, results, curves.get(kind, []))
    write_json(workspace.reports / "evaluation.json", results.as_json())  # marks the job as done
    losses = [
        f"\n{kind}: {certificate_text(result.certificate)}\n"
        for kind, result in results.nets.items()
        if result.certificate and result.certificate.losing_line
    ]
    written = report if settings.evaluate.report else workspace.reports / "evaluation.json"
    return "\n".join([*losses, results.as_text(), "", f"Report: {shown(written)}"])


def _trained(kinds: list[str], workspace: Workspace, dataset: Dataset) -> list[str]:
    """The nets that were trained on this data. Another net may have seen its test classes."""
    found = [kind for kind in kinds if len(kinds) == 1 or workspace.net(kind).exists()]
    found = found or [kind for kind in KINDS if workspace.net(kind).exists()]
    require(bool(found), f"There is no net in {shown(workspace.checkpoints)}. Run `ttt train`.")
    hashes = {kind: read_metadata(workspace.net(kind)).get("data_hash") for kind in found}
    fresh = [kind for kind in found if hashes[kind] == dataset.digest]
    for kind in found:
        if kind not in fresh:
            problem = (
                f"{shown(workspace.net(kind))} was trained on other labels or another split, so "
                f"its test figures would mislead. Run `ttt train model={kind}`."
            )
            require(bool(fresh), problem)
            note(f"Left out: {problem}")
    return fresh


def _read_curves(path: Path) -> Curves:
    try:
        with path.open(newline="") as stream:
            rows = [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(stream)]
    except (OSError, ValueError, TypeError, csv.Error):
        rows = []
    if rows and all("epoch" in row for row in rows):
        return rows
    note(f"{shown(path)} is missing or damaged, so the report has no learning curve from it.")
    return []


def _plot_rows(results: Results) -> list[dict[str, float]]:
    rows: dict[int, dict[str, float]] = {}
    for name, result in results.players.items():
        for row in result.accuracy.parts["all"]["by_length"]:
            point = rows.setdefault(row["length"], {"length": row["length"]})
            point[name] = row[results.main_figure]
            if interval := row.get(f"{results.main_figure}_interval"):
                point[f"{name}_low"], point[f"{name}_high"] = interval
    return list(rows.values())


def _track(settings: Settings, workspace: Workspace, results: Results, curves: Curves) -> None:
    kind = settings.model.kind
    result, net = results.nets[kind], workspace.net(kind)
    training = json.loads(read_metadata(net).get("training", "{}"))
    parameters = settings.parameters(results.dataset)
    parameters |= {"seed": training.pop("seed", None), "train": training}
    with open_run(settings.tracking_root, settings.title(kind), parameters, continuing=net) as run:
        if run.is_new:  # the net came from DVC's cache, or was trained with another store
            run.log_metrics(
                (name, value, int(row["epoch"]))
                for row in curves
                for name, value in row.items()
                if name != "epoch"
            )
            run.log_net(net)
        run.log_metrics(_metrics(result))
        run.log_json("evaluation.json", results.as_json())
        if result.certificate:
            run.log_json("certificate.json", result.certificate.as_json())
        if settings.evaluate.report:
            run.log_file(workspace.reports / "report.html")


def _metrics(result: Result) -> Iterator[Metric]:
    yield "parameters", result.policy.traits.parameters or 0, 0
    if result.certificate:
        yield "unbeatable", bool(result.certificate.unbeatable), 0
    for part, figures in result.accuracy.parts.items():
        for name, value in figures.items():
            if name.endswith("_interval"):
                yield from (
                    (f"{part}/{name}_{end}", x, 0)
                    for end, x in zip(("low", "high"), value, strict=True)
                )
            elif isinstance(value, int | float):
                yield f"{part}/{name}", value, 0
                for row in figures["by_length"]:
                    if row[name] is not None:
                        yield f"{part}_by_length/{name}", row[name], row["length"]
