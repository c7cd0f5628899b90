"""Speed and memory, as ratios measured side by side on equal work in one run."""
