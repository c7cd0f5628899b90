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
    tagged, current = finished_runs(root, "sweep", first.sweep or ""), set()
    for job in jobs:
        tags = job.workspace.tags(job.settings)
        for latest in finished_runs(root, "job", tags["job"])[:1]:  # none in another store
            current.add(origin := _origin(latest))
            if origin not in map(_origin, tagged):
                title = job.settings.title(job.net.stem)
                copy_run(root, latest, title, tags | {_COPY_OF: origin}, job.net)
    for earlier in (run for run in tagged if _origin(run) not in current):
        earlier.run.set_tags({"sweep": f"{first.sweep}-superseded"})


def _origin(run: StoredRun) -> str:
    return run.tags.get(_COPY_OF, run.run.id)
