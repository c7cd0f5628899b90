"""Teaching by counterexample: grow a set from the net's mistakes, then shrink it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, exp

import numpy as np
from numpy.typing import NDArray

from pipeline.teaching.config import TeachConfig
from pipeline.training.classroom import Classroom, Lesson

_STREAM = 3  # keeps these draws apart from others that use the same seed
_LENIENCE = 1.0  # a swap that adds this many wrong classes is kept about one time in three
_KEPT = 2 / 3  # of a perfect set, when the search for a smaller one begins
_SWAPS = 14  # at one size, before the set may grow


@dataclass(frozen=True)
class Round:
    number: int
    phase: str
    classes: int
    wrong_classes: int


class Teacher:
    """Every round trains from fresh weights, so the last lesson is the final net as it stands."""

    def __init__(
        self, classroom: Classroom, teach_config: TeachConfig, on_round: Callable[[Round], None]
    ) -> None:
        self.classroom, self.teach_config, self.on_round = classroom, teach_config, on_round
        self.rng = np.random.default_rng([classroom.seed, _STREAM])
        self.rounds: list[Round] = []
        self.last_round = teach_config.rounds

    def search(self) -> Lesson:
        """The smallest perfect lesson found or, if the budget ran out, the least wrong one."""
        best = self._grow()
        self.last_round = len(self.rounds) + self.teach_config.prune_rounds
        while self._may_go_on() and not len(best.wrong) and len(best.classes) > 1:
            smaller = self._shrink(best)
            if len(smaller.wrong):
                break
            best = smaller
        return best

    def teach(self, phase: str, classes: NDArray[np.int64]) -> Lesson:
        lesson = self.classroom.teach(classes)
        done = Round(len(self.rounds) + 1, phase, len(lesson.classes), len(lesson.wrong))
        self.rounds.append(done)
        self.on_round(done)
        return lesson

    def _may_go_on(self) -> bool:
        return len(self.rounds) < self.last_round

    def _grow(self) -> Lesson:
        teach_config, pool = self.teach_config, self.classroom.decisive
        if not len(pool):  # no move is wrong in this game, so any class will do
            return self.teach("grow", np.zeros(1, dtype=np.int64))
        room = min(teach_config.max_classes or len(pool), len(pool))
        best = lesson = self.teach("grow", self.rng.permutation(pool)[: teach_config.start])
        while len(lesson.wrong) and len(lesson.classes) < len(pool) and self._may_go_on():
            size = len(lesson.classes)
            count = min(
                max(teach_config.add, ceil(teach_config.growth * size)), len(pool) - size, room
            )
            # A full set makes room by letting go of the classes that the net finds easiest.
            by_margin = lesson.classes[np.argsort(lesson.margins[lesson.classes], kind="stable")]
            classes = np.append(by_margin[: room - count], self._hardest(lesson, count))
            lesson = self.teach("grow", classes)
            best = min(best, lesson, key=lambda each: len(each.wrong))
        return best

    def _hardest(self, lesson: Lesson, count: int) -> NDArray[np.int64]:
        """New classes: mistakes at random, then the narrowest escapes if mistakes run short."""
        urgency = np.maximum(lesson.margins, 0)
        urgency[lesson.wrong] = -self.rng.random(len(lesson.wrong))
        urgency[lesson.classes] = np.inf
        return np.argsort(urgency, kind="stable")[:count]

    def _shrink(self, perfect: Lesson) -> Lesson:
        """A smaller perfect lesson, unless the rounds run out. It is sought from below: dropping
        one class at a time keeps whichever sets are lucky, which get no better, and so stalls."""
        most = len(perfect.classes) - 1
        kept = self.rng.permutation(perfect.classes)[: int(_KEPT * len(perfect.classes))]
        lesson = self._swap(self.teach("drop", kept))
        while len(lesson.wrong) and self._may_go_on():
            size = len(lesson.classes)
            if count := min(max(size // 10, 1), most - size):
                lesson = self.teach("add", np.append(lesson.classes, self._hardest(lesson, count)))
            lesson = self._swap(lesson)
        return lesson

    def _swap(self, lesson: Lesson) -> Lesson:
        """Exchange a few members for counterexamples, one at a time, until the net is perfect."""
        for _ in range(_SWAPS):
            if not len(lesson.wrong) or not self._may_go_on():
                break
            kept = np.delete(lesson.classes, self.rng.integers(len(lesson.classes)))
            trial = self.teach("swap", np.append(kept, self._hardest(lesson, 1)))
            worsening = max(len(trial.wrong) - len(lesson.wrong), 0)
            if self.rng.random() < exp(-worsening / _LENIENCE):
                lesson = trial
        return lesson
