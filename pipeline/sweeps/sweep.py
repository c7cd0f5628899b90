"""`-m`: hand jobs to a Hydra launcher, then gather what they wrote."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from pipeline.config.checks import checked, completed
from pipeline.config.compose import Request
from pipeline.config.resolve import settings_of
from pipeline.config.settings import Settings, StudyConfig, choices_text
from pipeline.dataset.positions import load_positions
from pipeline.dataset.shards import Shards
from pipeline.errors import InputError, RunError, require
from pipeline.runtime.files import locked, remove, value_digest
from pipeline.runtime.inputs import Reuse
from pipeline.runtime.outputs import ELSEWHERE, claim_folder, display_path
from pipeline.runtime.progress import note
from pipeline.stages.checks import require_matching_files
from pipeline.stages.label import write_labels
from pipeline.stages.run import require_store
from pipeline.stages.workspace import Workspace
from pipeline.sweeps.job import Job, tag_runs
from pipeline.sweeps.paired import chosen_baseline
from pipeline.sweeps.report import FILES, PAGE, write_study
from pipeline.sweeps.study import Outcome

_OF_TEACHING = ("classes", "certificate.mistakes", "certificate.unbeatable", "rounds")
_LAUNCHES = 3


def checked_jobs(command: str, request: Request) -> list[Settings]:
    require(
        command in ("run", "teach", "label"),
        f"`ttt {command} -m` would make its jobs overwrite each other. Use `ttt run -m`.",
    )
    each = checked(command, request.jobs(), request.keys)
    chosen_baseline(each[0].study.baseline, [settings.swept for settings in each])
    return each


def sweep(command: str, request: Request, reuse: Reuse) -> Iterator[str]:
    each = checked_jobs(command, request)
    if command == "label":
        yield _label_in_shards(request, each, reuse)
        return
    folder = _folder(command, each)
    inputs = (path for settings in each for path in settings.input_files(command))
    claim_folder(folder, FILES, inputs, ELSEWHERE)
    jobs = [Job(command, replace(s, sweep=folder.name), Workspace.job(s, command)) for s in each]
    discarded = [job.discard(reuse) for job in jobs]
    reuse.explain(any(discarded))

    def missing() -> list[str]:
        return [job.settings.job_title for job in jobs if job.outcome() is None]

    note(f"Jobs: {len(jobs)}, of which {len(jobs) - len(missing())} are already done.")
    if missing():
        require_store(command, each[0])
        remove(*(folder / name for name in FILES))  # it is of other jobs
    try:
        work = partial(_run_job, command, {_key(job.settings): job for job in jobs})
        _launch_until_done(request, lambda: [], work, missing)
    except (InputError, RunError):
        if len(missing()) < len(jobs):
            yield from _summarise(jobs, folder, request)
        raise
    yield from _summarise(jobs, folder, request)


def _key(settings: Settings) -> str:
    """Equal for a planned job and for the settings that a launcher composes for it later."""
    return value_digest(replace(settings, name=None, sweep=None, swept={}))


def _run_job(command: str, planned: dict[str, Job], settings: Settings) -> None:
    job = planned.get(_key(completed(command, settings)))
    if job is None:
        raise InputError(
            "A job's config changed between the sweep's start and its own. Leave the config "
            "files as they are during a sweep, and use no ${now:...} but in `name`."
        )
    title = job.settings.job_title
    try:
        job.run()
    except (InputError, RunError) as error:
        note(f"Failed: {title}: {error}")
        job.record_failure(str(error))
        raise
    note(f"Done: {title}")


def _label_in_shards(request: Request, each: Sequence[Settings], reuse: Reuse) -> str:
    settings = each[0]
    require(
        len(each) == 1 and settings.labels.shards > 1 and settings.labels.shard is None,
        "`ttt label -m` sweeps over the shards by itself, as in `ttt label -m labels=mcts "
        "labels.shards=8`. To sweep over other keys, use `ttt run -m`.",
    )
    require_matching_files("label", [], each)
    workspace = Workspace.single(settings)
    folder = workspace.shard_folder(settings)
    with workspace.claimed("label", each, reuse):
        positions = load_positions(workspace.positions, settings.rules)
        shards = Shards(folder, positions, settings.labels, settings.seed)
        left = len(shards.missing())
        note(f"Shards: {settings.labels.shards}, of which {left} are still to make.")
        _launch_until_done(
            request,
            lambda: [f"++labels.shard={','.join(map(str, shards.missing()))}"],
            lambda one: note(write_labels(one, workspace, folder)),
            lambda: [f"shard {shard}" for shard in shards.missing()],
        )
        return write_labels(settings, workspace, folder)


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


def _folder(command: str, each: Sequence[Settings]) -> Path:
    first = each[0]
    name = first.name if all(settings.name == first.name for settings in each) else None
    return Path(first.root, "reports", "sweeps", name or f"{command}-{value_digest(each)[:8]}")


def _fixed_settings(request: Request, settings: Settings) -> str:
    """What all the jobs have in common, and what the command set for all of them."""
    fixed = {"game": settings.game, "model": settings.model_name, "seed": str(settings.seed)}
    fixed |= {group: str(request.choices.get(group)) for group in ("labels", "split")}
    for line in request.sweep_overrides():
        key, _, value = line.lstrip("+").partition("=")
        if key not in ("model", "name", "root") and not key.startswith(("hydra", "study.")):
            fixed[key] = value
    return choices_text({key: value for key, value in fixed.items() if key not in settings.swept})


def _summarise(jobs: Sequence[Job], folder: Path, request: Request) -> Iterator[str]:
    outcomes, finished, failed, command = [], [], {}, jobs[0].command
    for job in jobs:
        settings = job.settings
        if (written := job.outcome()) is not None:
            for net in written.get("nets", {}).values():
                written |= net
            folds = settings.split.folds if command == "run" else None
            reports = job.workspace.reports
            outcomes.append(Outcome(settings.swept, settings.seed, written, reports, folds))
            finished.append(job)
        else:
            failed[settings.job_title] = job.failure()
    study = jobs[0].settings.study
    baseline = chosen_baseline(study.baseline, [job.settings.swept for job in jobs])
    if command == "teach" and replace(study, baseline=()) == StudyConfig():
        study = StudyConfig(_OF_TEACHING, median=True)
    with locked(folder / ".lock"):
        fixed = _fixed_settings(request, jobs[0].settings)
        summary = write_study(study, outcomes, folder, failed, fixed, baseline)
        for job in finished:
            job.link_report()
    yield f"{summary}\n\nSummary: {display_path(folder / PAGE)}"
    tag_runs(finished)
