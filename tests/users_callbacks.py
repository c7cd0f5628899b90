"""Lightning callbacks as a researcher writes them."""

from collections import Counter

from lightning.pytorch import Callback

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
