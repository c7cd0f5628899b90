"""A Lightning callback that certifies a net while it trains."""

from math import nan

from lightning.pytorch import Callback, LightningModule, Trainer
from torch import nn

from pipeline.errors import require_range
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.plan import make_plan
from pipeline.game.identity import standard_game
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import NotFiniteError, Policy
from pipeline.game.rules import Game
from pipeline.nets.modules import ModulePolicy, game_of
from pipeline.runtime.rng import seeded
from pipeline.search.oracle import oracle


class CertifyCallback(Callback):
    """A Lightning callback that logs the exact `mistakes`, and `unbeatable` as 1 or 0.

    It does so at an epoch's end and at each validation in it, and changes neither the weights, nor
    the modes, nor any RNG state. `certificate` is the latest, or None while scores are not finite.

    Args:
        net: Maps float boards (n, cells) to scores (n, cells), or to (scores, values). By default
            the LightningModule itself.
        game: A `Game` or its name. By default the net's `game`, or else 3x3k3.
        every: Certify once in so many epochs.
        sample: Count mistakes in this many positions of each length only.

    Raises:
        InputError: If the game is too large for the solver's table, or a number is below 1.
    """

    def __init__(
        self,
        net: nn.Module | None = None,
        *,
        game: str | Game | None = None,
        every: int = 1,
        sample: int | None = None,
    ) -> None:
        require_range("every", every, 1, 1_000_000)
        require_range("sample", 1 if sample is None else sample, 1, 10_000_000)
        self.net, self.every, self.sample = net, every, sample
        self.game = None if game is None else standard_game(game)
        if self.game:
            oracle(self.game).require_table()
        self.certificate: Certificate | None = None
        self.certified_at: tuple[int, int] | None = None

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Lightning may save or stop right after a validation, so the metrics must be fresh."""
        if not trainer.sanity_checking:
            self._certify(trainer, pl_module)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Unless a validation just has: under weight averaging, that one sees the averaged net."""
        if self.certified_at != (trainer.current_epoch, trainer.global_step):
            self._certify(trainer, pl_module)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.certified_at = None

    def _certify(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (trainer.current_epoch + 1) % self.every:
            return
        self.certified_at = trainer.current_epoch, trainer.global_step
        try:
            with seeded(0):
                policy = self.policy(pl_module)
                plan = make_plan(policy.game, sample=self.sample, quick=True)
                self.certificate = certify(PolicyPlayer(policy), plan).certificate
        except NotFiniteError:  # a diverged net is its trainer's business
            self.certificate = None
        if not trainer.barebones:
            pl_module.log_dict(self.metrics(), prog_bar=True, sync_dist=True)

    def policy(self, pl_module: LightningModule) -> Policy:
        net = pl_module if self.net is None else self.net
        return ModulePolicy(net, game_of(net, self.game))

    def metrics(self) -> dict[str, float]:
        found = self.certificate
        return {
            "mistakes": float(found.mistakes) if found else nan,
            "unbeatable": float(bool(found and found.unbeatable)),
        }
