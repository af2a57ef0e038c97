"""Print each benchmark as a Markdown table. Name some to run only those."""

import importlib
import logging
import sys
import warnings

BENCHMARKS = [
    "gradient",
    "end_to_end",
    "samplers",
    "pack",
    "scale",
    "forms",
    "new_process",
    "answers",
    "reading",
]

if __name__ == "__main__":
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or BENCHMARKS:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}\n\n{module.__doc__}\n")
        for number, row in enumerate(module.rows()):
            if number == 0:
                print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
            print("|", " | ".join(map(str, row.values())), "|", flush=True)
