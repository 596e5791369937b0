"""Times the package beside the command, whose time includes starting a process: benchmark.py SHADER..."""

import argparse
import subprocess
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import eggshade


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(work, number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shaders", nargs="+", type=Path)
    print(f"{'bytes':>9} {'Python, ms':>11} {'command, ms':>12}  shader")
    for path in parser.parse_args().shaders:
        shader = path.read_bytes()
        command = partial(subprocess.run, ["eggshade", "opt", "-"], input=shader, capture_output=True, check=True)
        package = partial(eggshade.optimize, shader)
        print(f"{len(shader):9} {milliseconds(package):11.1f} {milliseconds(command):12.1f}  {path}")


if __name__ == "__main__":
    main()
