kind: file
# Set this to the article's pickled list of (board, probabilities). Until then it names this file,
# since dvc.yaml tracks the path and needs one that exists.
path: conf/labels/file.yaml
