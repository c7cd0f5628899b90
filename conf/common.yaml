root: .         # holds data/, checkpoints/, reports/ and the MLflow store
name: null      # a subfolder of those three, to keep a run apart from the others
seed: 0
game: 3x3k3     # or 4x4k4, connect4, 3x3k3-torus, 3x3x3k3, hex4, or a .yaml file
device: cpu     # or cuda: where nets play in evaluation and teaching; see also train.accelerator
tracking: true  # log to MLflow
