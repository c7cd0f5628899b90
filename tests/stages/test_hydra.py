"""Hydra's flags, and users' own config files."""

import shutil
from pathlib import Path

import hydra
import pytest
import yaml
from omegaconf import OmegaConf

from pipeline.config.compose import Request
from pipeline.config.hydra_adapter import ConfigFolders
from pipeline.config.resolve import conf_folder
from tests.support import QUIET, TOY, read, write_files

GLOBAL = "# @package _global_\n"
CNN = f"{GLOBAL}defaults:\n  - override /model: cnn\n"


@pytest.fixture(autouse=True)
def users_configs(scratch_folder):
    write_files(
        {
            "my conf/model/wide.yaml": "kind: mlp\nwidth: 7\n",
            "my conf/model/plain.yaml": "_target_: mine.Plain\nwidth: 5\n",
            "my conf/labels/rough.yaml": "kind: mcts\niterations: 3\n",
            "my conf/experiment/alone.yaml": CNN,
            "my conf/experiment/default_alone.yaml": CNN.replace("cnn", "mlp"),
            "my conf/experiment/listed.yaml": f"{CNN}models: [mlp, cnn, line]\n",
            "my conf/experiment/helped.yaml": f"{GLOBAL}rate: 0.5\ntrain:\n  lr: ${{rate}}\n",
            "my conf/experiment/typo.yaml": f"{GLOBAL}trian:\n  lr: 0.5\n",
            "my conf/experiment/broken.yaml": "a: [",
            "my conf/top.yaml": "defaults: [config, _self_, {override model: wide}]\nseed: 4\n",
            "my conf/bare.yaml": "seed: 4\n",
        }
    )


def request(*overrides):
    return Request(overrides, folders=[Path("my conf")])


def test_cfg_prints_the_config_and_does_no_work(ttt):
    config = yaml.safe_load(ttt("run", "model=cnn", "--cfg", "job", "train.lr=0.5").out)
    assert (config["model"]["kind"], config["train"]["lr"], "hydra" in config) == (
        "cnn",
        0.5,
        False,
    )
    helped = ["-cd", "my conf", "+experiment=helped", "-c", "job", "-p", "train"]
    assert "lr: ${rate}" in ttt("run", *helped).out
    assert "lr: 0.5" in ttt("run", *helped, "--resolve").out
    assert "launcher" in yaml.safe_load(ttt("teach", "--cfg", "hydra").out)["hydra"]
    assert "${" not in ttt("run", "--cfg", "hydra", "--resolve", "-p", "hydra.run").out
    assert not Path("data").exists()


def test_info_and_help(ttt):
    assert "my conf" in ttt("run", "--config-dir", "my conf", "--info", "searchpath").out
    assert "model/cnn" in ttt("run", "--info", "model=cnn").out
    for command in ("run", "teach"):
        text = ttt(command, "models=[mlp]", "--help", "--config-dir=my conf").out
        assert "usage: ttt" in text and "|wide" in text and "lr: 0.01" in text


def test_a_users_files_run(ttt, mine):
    ttt("run", "-cd", "my conf", "models=[wide,plain,mlp]", "labels=rough", *TOY, *QUIET)
    figures = read("reports/evaluation.json")
    assert list(figures["nets"]) == ["wide", "plain", "mlp"]
    assert figures["nets"]["plain"]["parameters"] == 104 and figures["labels"]["iterations"] == 3
    ttt("run", "-cd", "my conf", "--config-name", "top", "root=top", *TOY, *QUIET)
    assert list(read("top/reports/evaluation.json")["nets"]) == ["wide"]


def test_a_users_file_wins_over_ours_of_the_same_name():
    write_files({"my conf/model/cnn.yaml": "width: 3\n"})
    assert request("model=cnn").settings()[0].model.options["width"] == 3


@pytest.mark.parametrize(
    ("overrides", "names"),
    [
        ("", "mlp cnn line"),
        ("experiment=alone", "cnn"),
        ("experiment=default_alone", "mlp"),
        ("experiment=listed", "mlp cnn line"),
        ("experiment=helped", "mlp cnn line"),
        ("experiment=alone models=[line,wide]", "line wide"),
        ("models=[line] model=cnn", "cnn line"),
        ("models=[line,line_large] model.shared=true", "line line_large"),
        ("model=line_large", "line_large"),
        ("experiment=4x4", "line_large mlp cnn"),
        ("models=cnn", "cnn"),
        ("models=[]", "mlp"),
        ("+split.exclude=null +train.workers=1 +model.value=false", "mlp"),  # keys that came later
        ("split=all +split.quota=false +labels.shards=2 ~train.lr", "mlp cnn line"),
    ],
)
def test_which_models_a_run_trains(overrides, names):
    assert [one.model_name for one in request(*overrides.split()).settings()] == names.split()


@pytest.mark.slow
def test_a_model_key_shapes_every_listed_model_that_has_it():
    each = request(
        "models=[logistic,mlp,wide,line]", "model.depth=5", "model.shared=true"
    ).settings()
    assert [one.model.options.get("depth") for one in each] == [None, 5, 5, 5]
    assert [one.model.options.get("shared") for one in each] == [None, None, None, True]


def test_the_keys_that_a_users_file_leaves_out_can_be_overridden():
    (one,) = request("model=wide", "model.depth=1", "labels=rough", "labels.playouts=2").settings()
    assert (one.model.options["depth"], one.labels.playouts) == (1, 2)


@pytest.mark.slow
def test_globs_sweep_over_ours_and_the_users(ttt):
    jobs = request("model=glob(*,exclude=[l*,m*])").jobs()
    assert [job.swept["model"] for job in jobs] == [
        "cnn",
        "generalist",
        "graph",
        "plain",
        "resnet",
        "transformer",
        "wide",
    ]
    ran = ttt("run", "-m", "-cd", "my conf", "model=glob([w*,log*])", "game=2x3k3", *TOY, *QUIET)
    assert [line.split()[0] for line in ran.out.splitlines()[1:3]] == ["logistic", "wide"]


def test_an_added_key_feeds_interpolations_or_is_logged():
    (one,) = request("+size=6", "model.width=${size}", "+remark=second try").settings()
    assert one.model.options["width"] == 6 and one.extra == {"remark": "second try"}
    assert one.parameters()["remark"] == "second try"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("experiment=typo", "Did you mean train"),
        ("experiment=broken", "not valid YAML"),
        ("-cn bare", "defaults: [config, _self_]"),
        ("-cn absent", "no config absent"),
        ("-cd absent", "no config folder"),
        ("--cfg all_of_it", "invalid choice"),
        ("--cfg job -p absent", "has no absent"),
        ("--info absent", "--info takes"),
        ("-m model=glob(z*)", "must list from 1"),
        ("models=[1]", "models names 1"),
        ("models=[mlp,mlp]", "twice"),
    ],
)
def test_faulty_configs_and_flags_get_a_short_error(arguments, message, ttt):
    assert message in ttt("run", "-cd", "my conf", *arguments.split(), status=2).err


@pytest.mark.parametrize(
    "overrides",
    [
        "model=cnn model.width=7 seed=3",
        "seed=4 model=cnn ~train.lr ++train.dropout=0.5 +note=${hydra:job.override_dirname}",
        "experiment=4x4 train.epochs=1 callbacks=[early_stopping] ++callbacks={a:{b:1}}",
        "train={lr:0.5} train.lr=0.25 labels=mcts",
    ],
)
def test_values_set_on_merged_files_give_hydras_own_config(overrides):
    with hydra.initialize_config_dir(str(conf_folder()), "ttt", version_base="1.3"):
        expected = hydra.compose("config", overrides.split(), return_hydra_config=True)
    for lines in (["model=cnn"], overrides.split()):  # the first must leave nothing behind
        with Request([]).composed(lines) as config:
            found = OmegaConf.to_container(config)
    expected = OmegaConf.to_container(expected)
    for each in (found, expected):
        del each["hydra"]["runtime"]["config_sources"], each["hydra"]["job"]["name"]
    assert found == expected


def test_an_edit_of_a_packaged_file_is_seen_in_the_same_process():
    folder = Path(shutil.copytree(conf_folder(), "copy")).absolute()
    for epochs in (7, 8):
        (folder / "train/default.yaml").write_text(f"epochs: {epochs}")
        with ConfigFolders("config", [folder]).composed(["seed=1"]) as config:
            assert config.train.epochs == epochs
