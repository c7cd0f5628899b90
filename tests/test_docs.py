"""The manual's examples run, and its links lead somewhere."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline import cli
from pipeline.stages.compose import Request
from tests.support import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
NEEDS_THE_READERS_BOT = "py:mybot"


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    return [
        line for block in blocks for line in block.splitlines() if NEEDS_THE_READERS_BOT not in line
    ]


def test_the_python_examples():
    result = doctest.testfile(str(REPO / "docs/python.md"), module_relative=False)
    assert result.attempted > 10 and not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tool_examples_run_and_pipeline_examples_compose(page, ttt):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for line in commands(page):
        program, command, *rest = [*shlex.split(line, comments=True), ""]
        if program in ("echo", "printf"):
            subprocess.run(line, shell=True, check=True, env=environment, capture_output=True)
        elif program == "make":
            assert re.search(rf"^{command}:", (REPO / "Makefile").read_text(), re.MULTILINE)
        elif program == "ttt" and command in cli.STAGES:
            overrides = [word for word in rest if "=" in word]
            assert Request(overrides, "teaching" if command == "teach" else "config").as_yaml()
        elif program == "ttt" and command not in ("play", "serve") and "--game 4x" not in line:
            ttt(command, *(REPO / w if w.startswith("pipeline/") else w for w in rest[:-1]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_classics_script_runs_at_toy_size():
    script = [sys.executable, REPO / "experiments/classics.py", "--toy"]
    assert "semi-random" in subprocess.check_output(script, text=True)
    assert len(list(Path("reports/classics").glob("*.png"))) == 2
