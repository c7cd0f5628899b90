"""What a net's file says of its training, as far as that decides whether a test is held out."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from typing import Any

UNKNOWN_METRIC = "callback"  # stands for whatever a callback that names no `monitor` went by


@dataclass(frozen=True)
class Provenance:
    data_hash: str | None = None  # of the dataset that it trained on
    split_hash: str | None = None  # of that dataset's positions and their parts
    init: str | None = None  # the net that it started from
    init_held_out: bool = True  # no ancestor trained on this split's test, or was chosen by it
    monitored: tuple[str, ...] = ()  # the metrics that chose it, stopped it or set its rate
    epoch: int | None = None  # whose weights it has, if something chose that
    game: str | None = None  # that it trained on
    split: str | None = None  # the settings and the seed of its split, as JSON
    games: str | None = None  # the keys of the family that it trained on instead, as JSON

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> "Provenance":
        keys: dict[str, Any] = {each.name: metadata.get(each.name, "") for each in fields(cls)}
        keys["monitored"] = tuple(filter(None, keys["monitored"].split(",")))
        keys["epoch"] = int(keys["epoch"]) if keys["epoch"].isdecimal() else None
        is_held_out = keys.pop("init_held_out") in ("", "true")
        return cls(**{key: v for key, v in keys.items() if v}, init_held_out=is_held_out)

    def as_metadata(self) -> dict[str, str]:
        entries = asdict(self) | {"monitored": ",".join(self.monitored), "game": None}
        entries["init_held_out"] = self.init and json.dumps(self.init_held_out)
        return {key: str(value) for key, value in entries.items() if value}

    @property
    def unseen_positions(self) -> list[str]:
        """The games of which no position was in its family's rows."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return list(json.loads(self.games or "")["unseen_positions"])
        return []

    @property
    def is_chosen_by_test(self) -> bool:
        """Any metric but those of training and validation may count the test positions."""
        return not all(re.match(r"(train|val)(_|/)|(epoch|step)$", name) for name in self.monitored)
