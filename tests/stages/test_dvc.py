import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import yaml

from pipeline.stages.compose import Request
from tests.support import REPO

# They word messages, draw bars or hold other stages' settings; no output depends on them.
BYSTANDERS = {"pipeline.errors", "pipeline.process", "pipeline.progress"}


def stages(path):
    for name, stage in yaml.safe_load((REPO / path).read_text())["stages"].items():
        yield name, stage.get("do", stage)


def test_params_agree_with_hydras_defaults():
    choices = Request([]).choices
    assert yaml.safe_load((REPO / "params.yaml").read_text()) == {
        g: choices[g] for g in ("labels", "split")
    }
    trained = yaml.safe_load((REPO / "dvc.yaml").read_text())["stages"]["train"]["foreach"]
    assert trained == list(Request([]).settings()[0].models)


def test_the_slow_stages_depend_on_no_code():
    assert [name for name, stage in stages("experiments/dvc.yaml") if "deps" in stage] == []


def test_a_stages_deps_cover_the_modules_that_it_imports():
    graph = grimp.build_graph("pipeline", cache_dir=None)
    for module in graph.find_modules_directly_imported_by("pipeline.stages.settings"):
        graph.remove_import(importer="pipeline.stages.settings", imported=module)
    for name, stage in stages("dvc.yaml"):
        (command,) = re.findall(r"-m pipeline (\w+)", str(stage["cmd"]))
        parts = (
            ["enumerate", "label", "split", "train", "evaluate"] if command == "run" else [command]
        )
        roots = {f"pipeline.stages.{part}" for part in parts}
        for module in roots.union(*map(graph.find_upstream_modules, roots)) - BYSTANDERS:
            file = Path(f"{module.replace('.', '/')}.py")
            assert any(file.is_relative_to(dep) for dep in stage["deps"]), (name, module)


def test_dvc_reruns_what_changed_and_nothing_else(tmp_path):
    for name in ("pipeline", "conf"):
        shutil.copytree(REPO / name, name)  # with compiled kernels, if there are any
    Path(".dvc").mkdir()
    for name in (
        "dvc.yaml",
        "params.yaml",
        ".dvcignore",
        ".gitignore",
        ".dvc/config",
        ".dvc/.gitignore",
    ):
        shutil.copy(REPO / name, name)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DVC_SITE_CACHE_DIR": str(tmp_path / ".dvc/tmp/site"),
    }
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # bytecode must not dirty a folder dependency

    def shell(command):
        done = subprocess.run(command.split(), env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def edit(path, old, new):
        assert old in Path(path).read_text()
        Path(path).write_text(Path(path).read_text().replace(old, new))

    def stages_run(command):
        return re.findall(r"Running stage '(.+)'", shell(command))

    # Each trained model costs a process that loads Lightning, so this copy keeps to one.
    edit("dvc.yaml", "foreach: [mlp, cnn, line]", "foreach: [mlp]")
    edit("dvc.yaml", "[mlp, cnn, line, win", "[mlp, win")
    Path("dvc.yaml").write_text(re.sub(r".*/(cnn|line)\..*\n", "", Path("dvc.yaml").read_text()))
    edit("conf/train/default.yaml", "epochs: 30", "epochs: 2")
    edit("conf/common.yaml", "tracking: true", "tracking: false")
    for command in ("init -q", "config user.name test", "config user.email test@example.invalid"):
        shell(f"git {command}")

    assert sorted(stages_run("dvc repro")) == [
        "enumerate",
        "evaluate",
        "label",
        "split",
        "train@mlp",
    ]
    assert stages_run("dvc repro") == []
    edit("conf/train/default.yaml", "lr: 0.01", "lr: 0.02")
    assert stages_run("dvc repro") == ["train@mlp", "evaluate"]
    assert "mlp.test_optimal" in shell("dvc metrics show")
    shell("dvc plots show")
    assert "win-or-block" in Path("dvc_plots/index.html").read_text()
    shell("git add -A")
    shell("git commit -qm baseline")
    assert stages_run("dvc exp run -S labels=mcts") == ["label", "train@mlp", "evaluate"]
    assert json.loads(Path("reports/evaluation.json").read_text())["labels"]["kind"] == "mcts"
