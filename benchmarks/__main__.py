"""`python -m benchmarks [NAME]...` prints the tables of docs/speed.md. Use an idle machine."""

import importlib
import sys

NAMES = ("receiving", "turnaround", "measuring", "throughput", "queries", "memory")

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"The benchmarks are {', '.join(NAMES)}.")
    print(f"## {name}\n\n{importlib.import_module(f'benchmarks.{name}').report()}\n", flush=True)
