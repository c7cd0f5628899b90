"""Lightning callbacks as a researcher writes them."""

from collections import Counter
from copy import deepcopy

from lightning.pytorch import Callback
from torch.optim.lr_scheduler import LambdaLR

SEEN = Counter()
RATES = []


class Counting(Callback):
    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        SEEN["batches"] += 1
        SEEN["rows"] += len(batch.boards)
        SEEN["global_step"] = trainer.global_step

    def on_before_optimizer_step(self, trainer, module, optimizer):
        SEEN["gradients"] += any(each.grad is not None for each in module.parameters())
        RATES.append(optimizer.param_groups[0]["lr"])

    def on_validation_epoch_end(self, trainer, module):
        SEEN["validations"] += 1

    def on_train_epoch_start(self, trainer, module):
        SEEN["epochs"] += 1


class Stopping(Callback):
    def on_train_epoch_end(self, trainer, module):
        module.log("own metric", 7.0)
        trainer.should_stop = trainer.current_epoch == 1


class Failing(Callback):
    def on_train_epoch_end(self, trainer, module):
        raise KeyError("late")


class StopsOnMistakes(Callback):
    def on_train_epoch_end(self, trainer, module):
        trainer.should_stop = bool(trainer.callback_metrics["mistakes"] < 4000)


class KeepsMostMistakes(Callback):
    most = 0

    def on_train_epoch_end(self, trainer, module):
        if (mistakes := trainer.callback_metrics["mistakes"]) > self.most:
            self.most, self.weights = mistakes, deepcopy(module.state_dict())

    def on_train_end(self, trainer, module):
        module.load_state_dict(self.weights)


class PerRank(Callback):
    def on_train_epoch_end(self, trainer, module):
        rate = trainer.optimizers[0].param_groups[0]["lr"]
        with open(f"rank{trainer.global_rank}.txt", "a") as file:
            print(trainer.callback_metrics["val_loss"].item(), rate, file=file)


def linear_decay(optimizer, total_steps):
    return LambdaLR(optimizer, lambda step: 1 - step / total_steps)
