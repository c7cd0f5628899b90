"""`python -m benchmarks [NAME ...]`. Exits with 1 on a wrong result, and never on a slow one."""

import os
import sys
import traceback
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
    "solve": "solver:api_against_the_oracle",
    "step": "rivals:stepping",
    "q": "rivals:q_learning",
    "mlp": "nets:perfect_mlp",
    "lightning": "nets:lightning_step",
    "evaluation": "nets:evaluation",
    "throughput": "nets:throughput",
    "memory": "commands:stage_memory",
    "files": "commands:long_files",
    "log": "commands:training_on_a_log",
    "disk": "solver:on_disk",
}
ONLY_BY_NAME = ("disk",)  # it needs 21 GB of disk


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        print(
            f"No benchmark {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}.", file=sys.stderr
        )
        return 2
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `ttt` does
    is_wrong = False
    for name in names or [name for name in BENCHMARKS if name not in ONLY_BY_NAME]:
        module, function = BENCHMARKS[name].split(":")
        try:
            for finding in getattr(import_module(f"benchmarks.{module}"), function)():
                print(finding, flush=True)
        except AssertionError:
            print(f"{name} gave a WRONG RESULT.\n{traceback.format_exc()}", file=sys.stderr)
            is_wrong = True
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
