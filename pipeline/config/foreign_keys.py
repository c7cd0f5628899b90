"""Keys that other Lightning projects have. Here they would be logged and change nothing."""

from collections.abc import Mapping
from typing import Any

from pipeline.errors import InputError
from pipeline.runtime.validation import flatten

_OURS = {
    "trainer.max_epochs": "train.epochs",
    "trainer.min_epochs": "train.epochs",
    "trainer.max_steps": "train.epochs and train.steps_per_epoch",
    "trainer.limit_train_batches": "train.steps_per_epoch",
    "trainer.fast_dev_run": "train.epochs=1 train.steps_per_epoch=1",
    "trainer.accelerator": "train.accelerator",
    "trainer.devices": "train.devices",
    "trainer.strategy": "train.devices, above 1 for DDP",
    "trainer.precision": "train.precision",
    "trainer.gradient_clip_val": "train.clip",
    "trainer.accumulate_grad_batches": "train.batch_size",
    "trainer.deterministic": "seed; a run always repeats",
    "trainer.default_root_dir": "root and name",
    "trainer.max_time": "callbacks.timer._target_=lightning.pytorch.callbacks.Timer",
    "trainer.enable_checkpointing": "callbacks=model_checkpoint, or train.save_every",
    "trainer.callbacks": "callbacks.NAME._target_",
    "trainer.logger": "logger.NAME._target_",
    "trainer": "the group `train`, whose keys --help lists",
    "ckpt_path": "train.init to start from a net; the same command resumes an interrupted run",
    "optimizer._target_": "train.optimizer._target_",
    "scheduler._target_": "train.schedule._target_",
    "loss._target_": "train.loss._target_",
    "train.scheduler": "train.schedule",
}


def refuse_foreign_keys(values: Mapping[str, Any]) -> None:
    for key, value in flatten(values).items():
        known = (name for name in _OURS if f"{key}.".startswith(f"{name}."))
        if value is not None and (name := next(known, None)):
            raise InputError(f"{key} is no setting here. Use {_OURS[name]}.")
