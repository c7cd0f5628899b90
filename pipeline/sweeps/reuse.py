"""Make a job that an earlier sweep finished a part of this one too: in MLflow and in its report."""

from pipeline.reporting.report import with_sweep_link
from pipeline.runtime.files import write_text
from pipeline.sweeps.job import Job
from pipeline.tracking.runs import StoredRun, copy_run, finished_runs

_COPY_OF = "copy_of"


def link_report(job: Job) -> None:
    path, settings = job.workspace.reports / "report.html", job.settings
    if path.exists():
        page = path.read_text(encoding="utf-8")
        if (linked := with_sweep_link(page, settings.job_title, settings.sweep or "")) != page:
            write_text(path, linked)


def tag_runs(jobs: list[Job]) -> None:
    """Leave one run per job under the sweep's tag. A run has one such tag, so a job of two sweeps
    needs two runs."""
    first = jobs[0].settings
    if (root := first.tracking_root) is None:
        return
    tagged = finished_runs(root, "sweep", first.sweep or "")
    for job in jobs:
        tags = job.workspace.tags(job.settings)
        if not (runs := finished_runs(root, "job", tags["job"])):
            continue  # the store is not the one that it was logged to
        title, origin = job.settings.title(job.net.stem), _origin(runs[0])
        own = [run for run in tagged if run.tags["mlflow.runName"] == title or run in runs]
        for earlier in (run for run in own if _origin(run) != origin):
            earlier.run.set_tags({"sweep": f"{first.sweep}-superseded"})
        if origin not in map(_origin, own):
            copy_run(root, runs[0], title, tags | {_COPY_OF: origin}, job.net)


def _origin(run: StoredRun) -> str:
    return run.tags.get(_COPY_OF, run.run.id)
