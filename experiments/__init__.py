"""The papers' results, reproduced on the product's own learners. See docs/results.md.

An experiment is a module or package in this folder with a function `run(settings: Settings) -> Result`.
It sizes itself with `settings.pick(full, quick)`, and makes each claim with a method of `Claim`. `grid` lists the
learners of a parameter sweep, which learn side by side in a `gvf.Horde` or, more cheaply, in a `Sweep`. For action
values, or a λ or an interest that varies by state, see `mdp_sweeps.py`.
"""
