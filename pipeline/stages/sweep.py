"""`-m`: hand jobs to a Hydra launcher, then gather what they wrote."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from pipeline.errors import InputError, RunError, require
from pipeline.evaluation.study import Outcome, Study
from pipeline.files import locked, value_digest
from pipeline.progress import note
from pipeline.reporting.study_report import PAGE, clear_study, job_title, write_study
from pipeline.stages.checks import note_extra_keys, require_runnable
from pipeline.stages.compose import Job, Request
from pipeline.stages.config import settings_of
from pipeline.stages.job import job_outcome, run_job
from pipeline.stages.label import label_stage, shards_of
from pipeline.stages.run import require_store
from pipeline.stages.settings import Settings
from pipeline.stages.workspace import Workspace, shown

_TEACHING = Study(figures=("classes", "certificate.mistakes", "certificate.unbeatable", "rounds"))
_LAUNCHES = 3


def checked_jobs(command: str, request: Request) -> list[Job]:
    require(
        command in ("run", "teach", "label"),
        f"`ttt {command} -m` would make its jobs overwrite each other. Use `ttt run -m`.",
    )
    jobs = request.jobs()
    for job in jobs:
        require_runnable(command, job.settings)
    note_extra_keys(jobs[0].settings)
    return jobs


def sweep(command: str, request: Request) -> Iterator[str]:
    jobs = checked_jobs(command, request)
    if command == "label":
        yield _label_in_shards(request, jobs)
        return

    def missing() -> list[str]:
        return [
            job_title(job.choices) for job in jobs if job_outcome(command, job.settings) is None
        ]

    note(f"Jobs: {len(jobs)}, of which {len(jobs) - len(missing())} are already done.")
    choices, folder = {value_digest(j.settings): j.choices for j in jobs}, _folder(command, jobs)
    if missing():
        require_store(command, jobs[0].settings)
        clear_study(folder)  # it is of other jobs
    try:
        work = partial(_run_job, command, folder.name, choices)
        _launch_until_done(request, lambda: [], work, missing)
    except (InputError, RunError):
        if len(missing()) < len(jobs):
            yield _summarise(command, jobs)
        raise
    yield _summarise(command, jobs)


def _run_job(
    command: str, name: str, choices: dict[str, dict[str, str]], settings: Settings
) -> None:
    settings = replace(settings, sweep=name, swept=choices.get(value_digest(settings), {}))
    title = job_title(settings.swept)
    try:
        run_job(command, settings)
    except (InputError, RunError) as error:
        note(f"Failed: {title}: {error}")
        raise
    note(f"Done: {title}")


def _label_in_shards(request: Request, jobs: Sequence[Job]) -> str:
    settings = jobs[0].settings
    require(
        len(jobs) == 1 and settings.labels.shards > 1 and settings.labels.shard is None,
        "`ttt label -m` sweeps over the shards by itself, as in `ttt label -m labels=mcts "
        "labels.shards=8`. To sweep over other keys, use `ttt run -m`.",
    )
    workspace = Workspace.single(settings)
    with workspace.claimed(settings):
        _make_shards(request, settings, workspace)
        return label_stage(settings, workspace)


def _make_shards(request: Request, settings: Settings, workspace: Workspace) -> None:
    shards = shards_of(settings, workspace)
    note(f"Shards: {settings.labels.shards}, of which {len(shards.missing())} are still to make.")
    _launch_until_done(
        request,
        lambda: [f"++labels.shard={','.join(map(str, shards.missing()))}"],
        _make_shard,
        lambda: [f"shard {shard}" for shard in shards.missing()],
    )


def _make_shard(settings: Settings) -> None:
    note(label_stage(settings, Workspace.single(settings)))


def _launch_until_done(
    request: Request,
    more_overrides: Callable[[], list[str]],
    work: Callable[[Settings], None],
    missing: Callable[[], list[str]],
) -> None:
    total = len(missing())
    failure: Exception | None = None
    for _ in range(_LAUNCHES if total else 0):
        try:
            _launch(request, more_overrides(), work)
        except BrokenExecutor as error:
            # A killed joblib worker takes its whole pool along, with jobs that were not at fault.
            failure = error
            note("A worker was killed; launching what is missing again.")
            continue
        except Exception as error:
            if not missing():
                raise
            failure = error
        break
    if left := missing():
        cause = str(failure).strip().splitlines() or [type(failure).__name__]
        raise (InputError if isinstance(failure, InputError) else RunError)(
            f"{len(left)} of {total} jobs did not finish, such as {left[0]}: {cause[0]}\n"
            "The finished ones are kept; the same command does only what is missing."
        )


def _launch(request: Request, more: list[str], work: Callable[[Settings], None]) -> None:
    def task(config: DictConfig) -> Exception | None:
        try:
            work(settings_of(config))
        except (InputError, RunError) as error:  # returned, or Hydra would print it raw
            return error
        return None

    overrides = [*request.sweep_overrides(), *more, "hydra.job.chdir=false"]
    for failure in filter(None, request.configs.multirun(overrides, task)):
        raise failure


def _folder(command: str, jobs: Sequence[Job]) -> Path:
    first = jobs[0].settings
    name = first.name if all(job.settings.name == first.name for job in jobs) else None
    name = name or f"{command}-{value_digest([job.settings for job in jobs])[:8]}"
    return Path(first.root, "reports", "sweeps", name)


def _summarise(command: str, jobs: Sequence[Job]) -> str:
    outcomes, failed = [], []
    for job in jobs:
        if (written := job_outcome(command, job.settings)) is not None:
            for net in written.get("nets", {}).values():
                written |= net
            place = Workspace.job(job.settings, command).reports.name
            outcomes.append(
                Outcome(
                    job.choices,
                    job.settings.seed,
                    written,
                    place,
                    job.settings.split.folds if command == "run" else None,
                )
            )
        else:
            failed.append(job_title(job.choices))
    folder, study = _folder(command, jobs), jobs[0].settings.study
    if command == "teach" and study == Study():
        study = replace(_TEACHING, median=True)
    with locked(folder / ".lock"):
        return f"{write_study(study, outcomes, folder, failed)}\n\nSummary: {shown(folder / PAGE)}"
