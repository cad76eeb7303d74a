"""Searches for a counterexample to a claim about a function that can only be evaluated."""
