"""Print each benchmark as a Markdown table. Name some to run only those."""

import importlib
import logging
import sys
import warnings

BENCHMARKS = ["gradient", "end_to_end", "samplers", "pack", "scale", "calls", "processes"]

if __name__ == "__main__":
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or BENCHMARKS:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}\n\n{module.__doc__}\n")
        for number, row in enumerate(module.rows()):
            if number == 0:
                print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
            cells = (
                f"{v:,.0f}"
                if isinstance(v, float) and v >= 100
                else f"{v:.3g}"
                if isinstance(v, float)
                else str(v)
                for v in row.values()
            )
            print("|", " | ".join(cells), "|", flush=True)
