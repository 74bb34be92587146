"""Run the named benchmarks, or all of them, and print their rows as a Markdown table."""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row

MODULES = sorted(Path(__file__).parent.glob("*.py"))
NAMES = [path.stem for path in MODULES if "\ndef run(" in path.read_text("utf-8")]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {min(unknown)}; there are {', '.join(NAMES)}.")
    print(f"| benchmark | {' | '.join(Row._fields)} |\n|---|{'---|' * len(Row._fields)}")
    for name in sys.argv[1:] or NAMES:
        for row in import_module(f"benchmarks.{name}").run():
            print(f"| {' | '.join([name, *row])} |", flush=True)
