"""An evaluation in MLflow. A run's parameters, metrics and report always belong together."""

import json
from dataclasses import asdict, replace
from typing import Any

from pipeline.config.settings import Settings
from pipeline.evaluation.results import Results
from pipeline.evaluation.transfer import game_metrics
from pipeline.nets.file import read_metadata
from pipeline.reporting.glossary import title
from pipeline.reporting.report import Curves
from pipeline.reporting.text import format_metric, verdict
from pipeline.runtime.files import file_digest, value_digest
from pipeline.runtime.inputs import code_digest, fingerprint
from pipeline.stages.workspace import Workspace, net_tag
from pipeline.tracking.runs import DVC_EXPERIMENT, Run, dvc_experiment, finished_runs, open_run

_HEADLINE = "_headline"  # sorts before the other metrics


def log_evaluation(
    settings: Settings, workspace: Workspace, results: Results, curves: Curves
) -> None:
    """Add it to the run that trained the net, if that has none yet. Another evaluation of the same
    net gets a run of its own, and the same one again changes nothing but the report."""
    if (root := settings.tracking_root) is None:
        return
    net = workspace.net(settings.model_name)
    identity = fingerprint(settings.evaluate, code_digest(), dvc_experiment())
    runs = finished_runs(root, "net", net_tag(root, net))
    old_tag = value_digest([net.absolute(), file_digest(net)])  # as release 0.1 wrote it
    runs = runs or finished_runs(root, "net", old_tag)
    is_ours = bool(runs) and runs[0].tags.get(DVC_EXPERIMENT) == dvc_experiment()
    same = [each.run for each in runs if each.tags.get("evaluation") == identity]
    if is_ours and "evaluate.tolerances" not in runs[0].parameters:
        runs[0].run.log_parameters({"evaluate": asdict(settings.evaluate)})
        _log_results(runs[0].run, settings, workspace, results, identity)
    elif same:
        _log_results(same[0], settings, workspace, results, None)
    else:
        training = json.loads(read_metadata(net).get("training", "{}"))
        parameters = settings.parameters(results.dataset) | {"evaluate": asdict(settings.evaluate)}
        seed = training.pop("seed", None)
        parameters |= {"seed": seed, "train": training}
        name = replace(settings, seed=seed or 0).title(settings.model_name)
        tags = workspace.tags(settings)
        if runs:
            name += " re-evaluated"
            tags["trained_in"] = runs[0].tags.get("trained_in", runs[0].run.id)
        with open_run(root, name, parameters, tags | {"net": net_tag(root, net)}) as run:
            for row in curves:
                run.log_epoch(int(row["epoch"]), row)
            run.log_net(net)
            _log_results(run, settings, workspace, results, identity)


def _log_results(
    run: Run, settings: Settings, workspace: Workspace, results: Results, identity: str | None
) -> None:
    """Without an `identity`, the run has this evaluation's metrics already."""
    run.log_json("evaluation.json", results.as_json())
    if settings.evaluate.report:
        run.log_file(workspace.reports / "report.html")
    if identity is None:
        return
    name = settings.model_name
    result, summary = results.nets[name], results.summary_metrics()[name]
    numbers = {key: value for key, value in summary.items() if isinstance(value, int | float)}
    run.log_step(0, {f"{_HEADLINE}/{k}": v for k, v in numbers.items()} | _metrics(results, name))
    if result.certificate:
        run.log_json("certificate.json", result.certificate.as_json())
    metrics = (f"{title(k)}: {format_metric(numbers, k)}" for k in numbers if k != "unbeatable")
    description = "; ".join([verdict(result.certificate), *metrics])
    tags = {"verdict": verdict(result.certificate), "mlflow.note.content": description}
    run.set_tags(tags | {"evaluation": identity, "held_out": str(bool(result.held_out)).lower()})


def _metrics(results: Results, name: str) -> dict[str, float]:
    """The few that runs are compared by. MLflow's table shows a series by its last step, so each
    game length is a metric of its own."""
    net, part, main = results.nets[name], results.headline_part, results.main_metric
    found: dict[str, Any] = {"parameters": net.policy.traits.parameters or 0}
    if proof := net.certificate:
        found |= {"unbeatable": bool(proof.unbeatable), "exploitability": proof.exploitability}
    keys = [results.headline_metric, *results.shown_metrics, "regret", "mistakes"]
    found |= {f"{each}/{key}": net.parts[each].get(key) for each in net.parts for key in keys}
    found |= game_metrics(results.other_games.get(name, {}))
    found |= {f"{part}_{main}/length_{row['length']:02}": row[main] for row in net.by_length(part)}
    return {key: value for key, value in found.items() if value is not None}
