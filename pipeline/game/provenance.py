"""What a net's file says of its training, as far as that decides whether a test is held out."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

# The metrics of the whole game. A net that they choose has been chosen by its test positions too.
OF_THE_GAME = ("mistakes", "unbeatable")


@dataclass(frozen=True)
class Provenance:
    data_hash: str | None = None  # of the dataset that it trained on
    split_hash: str | None = None  # of that dataset's positions and their parts
    init: str | None = None  # the net that it started from
    init_held_out: bool = True  # no ancestor trained on this split's test, or was chosen by it
    monitored: tuple[str, ...] = ()  # the metrics that chose it, stopped it or set its rate
    epoch: int | None = None  # whose weights it has, if something chose that

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> "Provenance":
        epoch = metadata.get("epoch", "")
        return cls(
            metadata.get("data_hash"),
            metadata.get("split_hash"),
            metadata.get("init"),
            metadata.get("init_held_out", "true") == "true",
            tuple(filter(None, metadata.get("monitored", "").split(","))),
            int(epoch) if epoch.isdecimal() else None,
        )

    def as_metadata(self) -> dict[str, str]:
        entries = {
            "data_hash": self.data_hash,
            "split_hash": self.split_hash,
            "init": self.init,
            "init_held_out": self.init and json.dumps(self.init_held_out),
            "monitored": ",".join(self.monitored),
            "epoch": self.epoch,
        }
        return {key: str(value) for key, value in entries.items() if value}

    @property
    def is_chosen_by_test(self) -> bool:
        return any(name in OF_THE_GAME for name in self.monitored)

    def holds_out(self, data_hash: str, split_hash: str) -> bool | None:
        """Whether that dataset's test is known to be unseen. None if nothing is known."""
        if self.data_hash is None:
            return None
        same_test = self.data_hash == data_hash or self.split_hash == split_hash
        return same_test and self.init_held_out and not self.is_chosen_by_test
