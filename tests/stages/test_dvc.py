import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest
import yaml
from dvc.utils.hydra import apply_overrides

from pipeline.config.compose import Request
from tests.support import REPO, read, tracked_runs, write_files

# It words messages; no output depends on it.
BYSTANDERS = {"pipeline.errors"}
# They import every stage's settings and checks, which decide nothing for another stage.
HUBS = ("config.settings", "config.resolve", "config.checks", "stages.checks", "stages.run")
# Imports that only other settings reach. `--dvc` then asks for their folders.
NOT_BY_DEFAULT = [
    ("commands.stage", "sweeps.sweep"),
    ("dataset.labellers", "players.spec"),
    ("config.checks", "config.initial_net"),
    ("stages.train", "config.initial_net"),
]


def stages(path):
    for name, stage in yaml.safe_load((REPO / path).read_text())["stages"].items():
        yield name, stage.get("do", stage)


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


class Project:
    """A copy of the checkout, whose nets train in a moment."""

    def __init__(self, folder):
        for name in ("pipeline", "conf", "games", ".dvc/plots"):
            shutil.copytree(REPO / name, name)  # with compiled kernels, if there are any
        files = "dvc.yaml params.yaml .dvcignore .gitignore .dvc/config .dvc/.gitignore Makefile"
        for name in files.split():
            shutil.copy(REPO / name, name)
        edit("conf/config.yaml", "[mlp, cnn, line]", "[mlp]")
        edit("conf/train/default.yaml", "epochs: 30", "epochs: 2")
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_SITE_CACHE_DIR": str(folder / ".dvc/tmp/site"),
            "NUMBA_CACHE_DIR": str(folder / ".dvc/tmp/kernels"),
        }
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # bytecode must dirty no dependency

    def shell(self, command):
        done = subprocess.run(command.split(), env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def stages_run(self, command):
        return re.findall(r"Running stage '(.+)'", self.shell(command))

    def stale(self):
        return set(yaml.safe_load(self.shell("dvc status --json")))

    def commit(self):
        for command in ("init -q", "config user.name test", "config user.email t@example.invalid"):
            self.shell(f"git {command}")
        self.shell("git add -A")
        self.shell("git commit -qm baseline")


def test_params_agree_with_hydras_defaults():
    choices = {group: Request([]).choices[group] for group in ("labels", "split")}
    assert yaml.safe_load((REPO / "params.yaml").read_text()) == choices


def test_the_slow_stages_depend_on_no_code():
    deps = [path for _, stage in stages("experiments/dvc.yaml") for path in stage.get("deps", [])]
    assert all(path.endswith(".safetensors") for path in deps)


@pytest.mark.parametrize(("name", "stage"), list(stages("experiments/dvc.yaml")))
def test_a_slow_stage_lists_the_configs_that_its_outputs_depend_on(name, stage):
    listed = {REPO / path for entry in stage.get("params", []) for path in entry}
    for line in [stage["cmd"]] if isinstance(stage["cmd"], str) else stage["cmd"]:
        if re.match("python -m pipeline (run|teach)", line):
            command, *keys = [word for word in line.split()[3:] if "$" not in word]
            request = Request(keys, "teaching" if command == "teach" else "config")
            unread = ("output", "evaluate", "split" if command == "teach" else "teach")
            files = request.configs.files(request.first_job)
            assert {path for path in files if path.parent.name not in unread} <= listed


def test_a_stages_deps_cover_the_modules_that_it_imports():
    graph = grimp.build_graph("pipeline", cache_dir=None)
    for importer, imported in NOT_BY_DEFAULT:
        graph.remove_import(importer=f"pipeline.{importer}", imported=f"pipeline.{imported}")
    for hub in (f"pipeline.{name}" for name in HUBS):
        for module in graph.find_modules_directly_imported_by(hub):
            if not module.startswith(("pipeline.stages.", "pipeline.config.")):
                graph.remove_import(importer=hub, imported=module)
    for name, stage in stages("dvc.yaml"):
        if name == "split":  # only the stages before it read a user's file of data
            for module in graph.find_modules_that_directly_import(
                reader := "pipeline.dataset.file_rows"
            ):
                graph.remove_import(importer=module, imported=reader)
        roots = {f"pipeline.stages.{name}", "pipeline.commands.stage", "pipeline.__main__"}
        modules = roots.union(*map(graph.find_upstream_modules, roots)) - BYSTANDERS - {"pipeline"}
        for module in modules:
            path = Path(module.replace(".", "/"))
            file = path if (REPO / path).is_dir() else path.with_suffix(".py")
            is_empty_package = module in (
                "pipeline.stages",
                "pipeline.players",
                "pipeline.players.external",
            )
            assert is_empty_package or any(map(file.is_relative_to, stage["deps"])), (name, module)


def test_dvc_can_set_every_key_that_the_pipeline_reads():
    shutil.copytree(REPO / "conf", "conf")
    groups = ("positions", "labels", "split", "model", "train", "evaluate")
    for path in [
        *Path("conf").glob("*.yaml"),
        *(p for g in groups for p in Path("conf", g).iterdir()),
    ]:
        for key in yaml.safe_load(path.read_text()).keys() - {"defaults"}:
            apply_overrides(path, [f"{key}=7"])
            assert yaml.safe_load(path.read_text())[key] == 7


def test_a_games_file_must_be_where_dvc_follows_it(ttt, tmp_path, monkeypatch):
    Project(tmp_path)
    for module in ("resolve", "compose"):
        monkeypatch.setattr(f"pipeline.config.{module}.conf_folder", lambda: tmp_path / "conf")
    shutil.copy("games/fano.yaml", "mine.yaml")
    assert "reads mine.yaml," in ttt("enumerate", "--dvc", "game=mine.yaml", status=2).err
    assert "617 positions" in ttt("enumerate", "--dvc", "game=games/fano.yaml").out


def test_a_stage_refuses_an_input_that_dvc_does_not_track(ttt, mine, tmp_path, monkeypatch):
    Project(tmp_path)
    for module in ("resolve", "compose"):
        monkeypatch.setattr(f"pipeline.config.{module}.conf_folder", lambda: tmp_path / "conf")
    write_files({"conf/model/wide.yaml": "kind: mlp\nwidth: 7\n"})
    edit("conf/model/custom.yaml", "???", "mine.Plain")
    for model, untracked in (("custom", "mine.py"), ("wide", "conf/model/mlp.yaml")):
        assert f"reads {untracked}," in ttt("train", "--dvc", f"model={model}", status=2).err
    write_files({"moves.csv": ""})
    edit("dvc.yaml", "      - ${path}\n", "      - ${path}\n      - mine.py\n")
    for keys, untracked in (
        (["labels=custom", "labels._target_=mine.noise", "+labels.path=moves.csv"], "moves.csv"),
        (["labels=file", "labels.path=moves.csv"], "moves.csv"),
    ):
        assert f"reads {untracked}," in ttt("label", "--dvc", *keys, status=2).err
    edit("dvc.yaml", "stages/split.py\n", "stages/split.py\n      - boards\n")
    write_files({"boards/held.txt": "X........"})
    assert "reads pipeline/reading," in ttt("split", "--dvc", "split.exclude=boards", status=2).err
    ttt("enumerate", "--dvc")
    edit("params.yaml", "labels:", "train: {epochs: 9}\nlabels:")
    assert "reads train" in ttt("enumerate", "--dvc", status=2).err
    edit("params.yaml", "train: {epochs: 9}\n", "")
    edit("conf/config.yaml", "models:", "rate: 1\nmodels:")
    assert "rate" in ttt("enumerate", "--dvc", status=2).err
    edit("conf/config.yaml", "rate: 1\n", "")
    edit("conf/config.yaml", "experiment: null", "experiment: quick")
    assert "reads conf/experiment/quick.yaml" in ttt("enumerate", "--dvc", status=2).err


@pytest.mark.slow
def test_dvc_reruns_what_changed_and_nothing_else(tmp_path, dataset):
    project = Project(tmp_path)
    edit("conf/common.yaml", "tracking: true", "tracking: false")
    project.commit()
    everything = {"enumerate", "label", "split", "train@mlp", "evaluate"}
    output = project.shell("dvc repro")
    assert set(re.findall(r"Running stage '(.+)'", output)) == everything
    assert "parameters  optimal" not in output  # `make repro` prints the table, once
    assert project.stale() == set()
    assert "mlp.test_optimal" in project.shell("dvc metrics show")

    for path, old, new, stale in [
        ("conf/train/default.yaml", "lr: 0.01", "lr: 0.02", {"train@mlp"}),
        ("conf/common.yaml", "seed: 0", "seed: 0\nrate: 0.5", everything),
        ("conf/config.yaml", "models: [mlp]", "seed: 7\nmodels: [mlp]", everything - {"train@mlp"}),
        ("conf/model/cnn.yaml", "32", "33", set()),
        ("conf/config.yaml", "train: default", "train: teach", everything),
        ("pipeline/config/compose.py", "10_000", "10_001", everything),
        ("pipeline/stages/run.py", "Run one", "Run  one", everything),
    ]:
        edit(path, old, new)
        assert project.stale() == stale, path
        edit(path, new, old)

    added = ["dvc", "exp", "run", "-S", "+train.epochs=9"]
    refused = subprocess.run(added, env=project.environment, capture_output=True, text=True)
    assert refused.returncode and "reads train" in refused.stderr
    project.shell("git checkout params.yaml")

    sets = "-S conf/config.yaml:models=[mlp,logistic] -S conf/evaluate/default.yaml:report=false"
    assert {"train@logistic", "train@mlp"} & set(project.stages_run(f"dvc exp run {sets}")) == {
        "train@logistic"
    }
    assert list(read("reports/evaluation.json")["nets"]) == ["mlp", "logistic"]

    project.shell("python -m pipeline run model=logistic")
    plots = yaml.safe_load(project.shell("dvc plots show --json"))["data"]
    (accuracy,) = plots["Accuracy by game length"]
    assert accuracy["content"]["encoding"]["color"]["field"] == "player"
    players = {point["player"] for point in accuracy["content"]["data"]["values"]}
    assert {point["part"] for point in accuracy["content"]["data"]["values"]} == {"test"}
    assert players == {"logistic", "random", "win-or-block"}

    pairs = zip(
        *(a.reshape(-1, 3, 3).tolist() for a in (dataset.boards, dataset.labels)), strict=True
    )
    Path("labels.pkl").write_bytes(pickle.dumps(list(pairs)))
    project.shell("dvc exp run label -S labels=file -S conf/labels/file.yaml:path=labels.pkl")
    assert "label" not in project.stale()
    Path("labels.pkl").write_bytes(b"changed")
    assert "label" in project.stale()


@pytest.mark.slow
def test_experiments_in_a_copy_and_in_the_queue_keep_their_runs(tmp_path):
    project = Project(tmp_path)
    project.commit()
    project.shell("dvc exp run --temp --name other-game -S conf/common.yaml:game=2x3k3")
    project.shell("dvc exp run --queue --name other-seed -S conf/common.yaml:seed=1")
    project.shell("dvc exp run --run-all")
    client, runs = tracked_runs(tmp_path)
    found = {
        r.data.tags["dvc.experiment"]: (r.data.params["game"], r.data.params["seed"]) for r in runs
    }
    assert found == {"other-game": ("2x3k3", "0"), "other-seed": ("3x3k3", "1")}
    for run in runs:
        assert "report.html" in {each.path for each in client.list_artifacts(run.info.run_id)}


def fake_tools(folder, old):
    """A Python that makes a venv whose tools only say how they were called."""
    script = f"""#!/bin/sh
case "$1 $2" in
  -V*) echo Python 3.9.0;;
  -c*) exit {int(old)};;
  "-m venv") mkdir -p $3/bin; cp $0 $3/bin/python; ln -s {shutil.which("echo")} $3/bin/dvc;;
  *) echo "$@";;
esac
"""
    write_files(
        {"python": script, "reports/summary.txt": "", "pyproject.toml": "", "constraints.txt": ""}
    )
    os.chmod("python", 0o755)
    shutil.copy(REPO / "Makefile", ".")
    command = ["make", "--silent", "repro", f"PYTHON={folder}/python"]
    return subprocess.run(command, capture_output=True, text=True)


def test_make_repro_with_an_old_python_says_so_and_leaves_nothing(tmp_path):
    ran = fake_tools(tmp_path, old=True)
    assert ran.returncode and "Python 3.11" in ran.stderr and not Path(".venv").exists()


def test_make_repro_installs_what_it_needs_and_does_without_git(tmp_path):
    calls = fake_tools(tmp_path, old=False).stdout
    assert re.findall(r"-e (\S+)", calls) == [".[dvc]"] and "core.no_scm true\nrepro" in calls
