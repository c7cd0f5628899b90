"""The pipeline: enumerate, label, split, train and evaluate; and teach."""
