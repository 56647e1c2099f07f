"""Reproduce the papers' results. Fails on a number that is not finite, or on an exact claim that breaks."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from experiments.framework import MissingData, Settings
from experiments.framework.reports import with_section
from experiments.framework.running import find_experiments, run_experiment


def parse(arguments: list[str], known: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default, all of: {', '.join(known)}")
    parser.add_argument("--out", type=Path, default=Path("results"), metavar="DIR", help="by default, results")
    parser.add_argument("--data", type=Path, metavar="DIR", help="holds the authors' features for collision")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="experiments to run at once")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--quick", action="store_true", help="a few seconds each: too few runs to judge most claims")
    modes.add_argument("--page", type=Path, metavar="FILE", help="also rewrite their claims in this Markdown page")
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no experiment is named {unknown[0]}; expected one of: {', '.join(known)}")
    if options.jobs < 1:
        parser.error(f"--jobs is {options.jobs}; expected 1 or more")
    if options.data and not options.data.is_dir():
        parser.error(f"--data is {options.data}; expected a folder")
    if options.page and not options.page.is_file():
        parser.error(f"--page is {options.page}; expected a file that exists")
    return options


def main(arguments: list[str]) -> int:
    known = find_experiments()
    options = parse(arguments, list(known))
    settings, faults = Settings(options.quick, options.data), []
    with ProcessPoolExecutor(options.jobs) as pool:
        names = dict.fromkeys(options.names or known)
        jobs = {name: pool.submit(run_experiment, name, known[name], settings, options.out) for name in names}
        for name, job in jobs.items():
            try:
                outcome = job.result()
            except MissingData as missing:
                faults.append(f"{name}: {missing}")
                continue
            print(f"## {outcome.title} ({name}, {outcome.seconds:.0f} s)\n\n{outcome.summary}\n", flush=True)
            faults += [f"{name}: {fault}" for fault in outcome.faults]
            if options.page and not outcome.faults:
                page = with_section(options.page.read_text("utf-8"), name, outcome.title, outcome.summary)
                options.page.write_text(page, "utf-8")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
