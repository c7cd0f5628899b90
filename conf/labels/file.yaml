kind: file
path: null  # the article's pickled list of (board, probabilities)
