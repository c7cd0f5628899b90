"""The manual's examples run, and its links lead somewhere."""

import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline import cli
from pipeline.api import InputError
from pipeline.commands import stage
from pipeline.commands.flags import Parser
from pipeline.config.checks import checked
from pipeline.config.resolve import conf_folder
from pipeline.sweeps.sweep import checked_jobs
from tests.naive import NAIVE
from tests.support import REPO, TOY, read, write_files

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
GUIDE, WALK_THROUGH = REPO / "docs/training.md", REPO / "docs/walkthrough.md"
FIRST_4X5_NET = "checkpoints/4x5_teach/taught-graph.safetensors"
PLACEHOLDER = re.compile(r"\b[A-Z]{3,}\b")


def commands(page, kinds="sh"):
    blocks = re.findall(rf"```(?:{kinds})\n(.*?)```", page.read_text(), re.DOTALL)
    return [line for block in blocks for line in block.replace("\\\n", " ").splitlines()]


def write_the_pages_files(page):
    """A block that follows a file's name and a colon is that file."""
    found = re.findall(r"`([\w/]+\.(?:py|yaml))`:\n\n```\w+\n(.*?)```", page.read_text(), re.DOTALL)
    write_files(dict(found))


class FlagsWereRead(Exception):
    pass


def check(command, arguments, monkeypatch):
    """Do all that `ttt` does before the work starts."""
    if command in cli.STAGES:
        flags, request = stage.read(command, arguments)
        checked_jobs(command, request) if flags.multirun else checked(command, request.settings())
        return
    read = Parser.read

    def stop_after_reading(parser, words):
        raise FlagsWereRead(read(parser, words))

    with monkeypatch.context() as patch, pytest.raises(FlagsWereRead):
        patch.setattr(Parser, "read", stop_after_reading)
        cli.dispatch([command, *arguments])


def test_the_python_examples():
    result = doctest.testfile(str(REPO / "docs/python.md"), module_relative=False)
    assert result.attempted > 30 and not result.failed


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_adapter_plays_a_program_that_reads_lines(ttt):
    write_the_pages_files(REPO / "docs/players.md")
    lines = 'require("readline").createInterface(process.stdin)'
    write_files({"engine.js": lines + '.on("line", (b) => console.log(b.indexOf(".") + 1));'})
    wrong = sum(text.index(".") not in NAIVE.optimal(text) for text in NAIVE.positions())
    assert ttt("certify", "adapter.py", "--json").json["mistakes"] == wrong


@pytest.mark.parametrize("line", ["run game=33", "run train.lr=banana", "certify random --fast"])
def test_the_check_can_fail(line, monkeypatch):
    command, *arguments = line.split()
    with pytest.raises(InputError):
        check(command, arguments, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_every_command_gives_checked_settings(page, monkeypatch):
    write_the_pages_files(page)
    shutil.copytree(REPO / "games", "games")
    write_files(
        {"FILE.pkl": "", "games.csv": "", "reports/teaching_set.csv": "", FIRST_4X5_NET: ""}
    )
    inline = re.findall(r"`(ttt \w+ [^`]*=[^`]*)`", page.read_text())
    for line in [*commands(page, "sh|text"), *inline]:
        program, *words = shlex.split(line, comments=True) if line.startswith("ttt ") else [""]
        if program and not PLACEHOLDER.search(line.partition("#")[0].replace("FILE.pkl", "")):
            one_seed = ["seed=0"] if "=study_" in line else []  # a fifth of the jobs
            check(words[0], [*words[1:], *one_seed], monkeypatch)


@pytest.mark.parametrize(
    "path", sorted(conf_folder().glob("*/*.yaml")), ids=lambda p: f"{p.parent.name}={p.stem}"
)
@pytest.mark.slow
def test_every_config_gives_checked_settings(path, mine, monkeypatch):
    group, name = path.parent.name, path.stem
    needed = {
        ("labels", "file"): ["labels.path=mine.py"],
        ("labels", "custom"): ["labels._target_=mine.lowest_cells"],
        ("teach", "family"): ["model=generalist"],
        ("model", "custom"): ["model._target_=mine.Plain"],
    }
    write_files({FIRST_4X5_NET: ""})
    is_taught = "teach" in name or "`ttt teach" in path.read_text()
    command = "teach" if is_taught else "run"
    check(command, [f"{group}={name}", "seed=0", *needed.get((group, name), [])], monkeypatch)


@pytest.mark.slow
def test_each_run_of_the_guide_reports_on_a_new_net(ttt):
    write_the_pages_files(GUIDE)
    for line in commands(GUIDE):
        _, command, *rest = shlex.split(line, comments=True)
        before = {path: path.read_bytes() for path in Path().glob("reports/**/evaluation.json")}
        ran = ttt(command, *rest, *(TOY if command in cli.STAGES else []))
        if command == "run":
            after = Path().glob("reports/**/evaluation.json")
            new = [read(path) for path in after if path.read_bytes() != before.get(path)]
            assert new, line
            for net in (net for each in new for net in each["nets"].values()):
                assert net["certificate"]["positions"] == 4520, line
        else:
            assert ran.out.strip(), line


@pytest.mark.slow
def test_the_walk_through_ends_with_a_perfect_net(ttt):
    write_the_pages_files(WALK_THROUGH)
    for line in commands(WALK_THROUGH):
        ttt(*shlex.split(line)[1:])
    assert json.loads(Path("net/certificate.json").read_text())["perfect"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if p not in (GUIDE, WALK_THROUGH)], ids=lambda page: page.name
)
def test_tool_examples_run(page, ttt):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    write_the_pages_files(page)
    for line in commands(page):
        program, command, *rest = [*shlex.split(line, comments=True), ""]
        if "--game 4x" in line:
            continue
        if program in ("echo", "printf"):
            subprocess.run(line, shell=True, check=True, env=environment, capture_output=True)
        elif program == "make":
            assert re.search(rf"^{command}:", (REPO / "Makefile").read_text(), re.MULTILINE)
        elif program == "ttt" and command not in (*cli.STAGES, "play", "serve"):
            ttt(command, *rest[:-1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert not [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()]


@pytest.mark.slow
def test_the_classics_script_runs_at_toy_size():
    script = [sys.executable, REPO / "experiments/classics.py", "--toy"]
    assert "semi-random" in subprocess.check_output(script, text=True)
    assert len(list(Path("reports/classics").glob("*.png"))) == 2


@pytest.mark.slow
def test_the_search_script_runs_at_toy_size():
    script = [sys.executable, REPO / "experiments/search.py", "--toy"]
    assert "strong with values" in subprocess.check_output(script, text=True)
    assert Path("reports/search/search.png").exists()


@pytest.mark.slow
def test_the_teacher_script_runs_at_toy_size():
    script = [sys.executable, REPO / "experiments/teacher.py", "--toy"]
    assert " 570 " in subprocess.check_output(script, text=True)  # 0.3 of a random player's
    assert Path("reports/teacher/teacher.png").exists()
