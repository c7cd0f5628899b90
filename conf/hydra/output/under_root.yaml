# @package hydra
# A separate file, since `dvc exp run -S` cannot resolve `now` in a file that it edits.
output_subdir: null
run:
  dir: ${root}
sweep:
  dir: ${root}/multirun/${now:%Y-%m-%d_%H-%M-%S}
  subdir: ${hydra.job.num}
