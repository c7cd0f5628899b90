csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  save_dir: ${root}/reports
