"""The papers' results, reproduced on the product's own learners. See docs/results.md.

An experiment is a module or package in this folder with a function `run(settings: Settings) -> Result`.
"""
