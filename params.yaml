# Group choices only. The values are in conf/, and each stage tracks the files that it reads.
labels: minimax
split: holdout
