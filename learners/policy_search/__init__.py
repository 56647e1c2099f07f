"""Reward-weighted regression with sample reuse (R³), for Gaussian policies.

Equation numbers are those of Hachiya, Peters and Sugiyama, "Reward Weighted Regression with Sample Reuse for Direct
Policy Search in Reinforcement Learning". T counts steps, B basis features, D action dimensions and C candidates.
"""
