"""Where the shipped nets lie."""

from pathlib import Path

PRETRAINED = Path(__file__).parent / "pretrained"
