"""`python -m benchmarks [NAME ...]`. Exits with 1 if a goal is missed."""

import os
import sys
from importlib import import_module

BENCHMARKS = {
    "compile": "solver:compiling",
    "solver": "solver:against_c",
    "scaling": "solver:scaling",
    "gravity": "solver:largest_under_gravity",
    "mcts": "rivals:mcts",
    "connect4": "rivals:connect_four",
    "bitbully": "connect4:against_bitbully",
    "pons": "connect4:all_of_pons",
    "q": "rivals:q_learning",
    "mlp": "nets:perfect_mlp",
    "lightning": "nets:lightning_step",
    "evaluation": "nets:evaluation",
    "memory": "commands:stage_memory",
    "files": "commands:long_files",
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        print(
            f"No benchmark {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}.", file=sys.stderr
        )
        return 2
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `ttt` does
    missed = False
    for name in names or BENCHMARKS:
        module, function = BENCHMARKS[name].split(":")
        for finding in getattr(import_module(f"benchmarks.{module}"), function)():
            print(finding, flush=True)
            missed |= finding.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
