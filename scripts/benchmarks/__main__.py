"""Runs benchmarks one after another, and prints and saves their figures."""

import argparse
import json
import os
import platform
import time
from importlib import import_module
from pathlib import Path

from scripts.benchmarks.datasets import SHAPES

# Each names a function here that takes the chosen shapes of data and yields rows of figures.
BENCHMARKS = {
    "neighbours": "neighbours.run",
    "requests": "throughput.reads",
    "writes": "throughput.writes",
    "features": "features.run",
    "commands": "commands.run",
    "settling": "freshness.settling",
    "load": "freshness.load",
    "memory": "freshness.memory",
    "scaling": "scaling.run",
    "dask": "scaling.dask",
    "paper": "evaluation.table",
    "dashboard": "dashboard.run",
    "text": "text.run",
    "relatedness": "relatedness.best_neighbours",
    "cold-start": "relatedness.cold_start",
    "tune": "evaluation.tune",
}


def main():
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*BENCHMARKS, "all"])
    parser.add_argument("--data", action="append", choices=SHAPES, help="default: ml-1m")
    arguments = parser.parse_args()
    figures = {}
    for name in BENCHMARKS if "all" in arguments.names else arguments.names:
        module, function = BENCHMARKS[name].split(".")
        run = getattr(import_module(f"scripts.benchmarks.{module}"), function)
        for row in run(arguments.data or ["ml-1m"]):
            print(name, *(f"{key}={_shown(value)}" for key, value in row.items()), flush=True)
            figures.setdefault(name, []).append(row)
    machine = {"cores": os.cpu_count(), "system": platform.platform()}
    file = Path("benchmark-results", time.strftime("%Y%m%d-%H%M%S.json"))
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"machine": machine, **figures}, indent=2))
    print("Saved", file)


def _shown(value):
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(value)


main()
