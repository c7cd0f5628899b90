"""A long walk's progress on disk, from which the same certification goes on after a kill."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.evaluation.certify.plan import Plan
from pipeline.game.boards import Boards, completing_moves, lengths, play, position_keys
from pipeline.game.identity import cache_key
from pipeline.game.player import PolicyPlayer
from pipeline.runtime.caches import cache_folder, load_arrays, store_arrays
from pipeline.runtime.files import remove
from pipeline.runtime.inputs import Reuse, code_digest, files_digest, files_of, fingerprint
from pipeline.runtime.progress import note
from pipeline.search.walk import Trail, Walk, advance

_SECONDS_BETWEEN_SAVES = 2
_ASKED_AGAIN = 500  # stored positions of each length


class WalkCheckpoint:
    def __init__(self, spec: str, options: dict[str, Any], plan: Plan, resume: bool) -> None:
        """A user's player takes up a stored walk only with `resume`."""
        files, reuse = files_of(spec), Reuse(resume=resume)
        player = [spec, repr(options), [str(path.resolve()) for path in files], files_digest(files)]
        work = [cache_key(plan.game), plan.start, plan.seed, code_digest()]
        self.identity = fingerprint(*player, *work)
        self.reuse, self.saved_at = reuse, time.monotonic()

    def _path(self, seat: int) -> Path:
        return cache_folder() / "walks" / f"{self.identity}-{seat}.npz"

    def load(self, player: PolicyPlayer, root: Boards, seat: int) -> Walk | None:
        if not (stored := load_arrays(self._path(seat))):
            return None
        if player.policy.traits.is_external and not self.reuse.resume:
            self.reuse.explain(has_discarded=True)
            return None
        steps = range(int(stored["steps"]))
        trail = [(stored[f"parents{step}"], stored[f"cells{step}"]) for step in steps]
        if not _still_follows(player, root, seat, trail):
            note("Starting afresh, since the player no longer makes the stored moves.")
            return None
        note(f"Resuming the walk after {len(trail)} moves.")
        queries, margin = int(stored["queries"]), float(stored["margin"])
        return Walk(seat, queries=queries, is_resumed=True, margin=margin, trail=trail)

    def save(self, walk: Walk) -> None:
        if time.monotonic() < self.saved_at + _SECONDS_BETWEEN_SAVES:
            return
        arrays = {"steps": len(walk.trail), "queries": walk.queries, "margin": walk.margin}
        stored = {name: np.array(value) for name, value in arrays.items()}
        for step, (parents, cells) in enumerate(walk.trail):
            stored |= {f"parents{step}": parents, f"cells{step}": cells}
        store_arrays(self._path(walk.seat), stored)
        self.saved_at, width = time.monotonic(), len(walk.trail[-1][0])
        note(f"Move {len(walk.trail)}: {walk.queries:,} positions walked, and {width:,} are next.")

    def remove(self) -> None:
        remove(self._path(0), self._path(1))


def _still_follows(player: PolicyPlayer, boards: Boards, seat: int, trail: Trail) -> bool:
    """In a sample of its stored positions, each move must win or lead to another stored one."""
    game, symmetric = player.policy.game, player.policy.traits.symmetric
    rng = np.random.default_rng(0)
    for length, step in enumerate(trail, int(lengths(boards)[0])):
        asked = boards[rng.permutation(len(boards))[:_ASKED_AGAIN]]
        boards = advance(boards, *step)
        if length % 2 == seat:
            wins = completing_moves(game, asked) & (game.line_result > 0)
            rows, cells = np.nonzero(player.possible_moves(asked) & ~wins)
            reached = position_keys(game, play(asked[rows], cells), symmetric)
            if not np.isin(reached, position_keys(game, boards, symmetric)).all():
                return False
    return True
