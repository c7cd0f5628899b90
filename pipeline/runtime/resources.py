"""How much memory a command may plan on."""

import psutil


def memory_limit() -> int:
    """Half of the machine's. Other work gets the rest."""
    return int(psutil.virtual_memory().total) // 2


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size < 1e15 else f"{size / 1e9:.1e} GB"
