"""Trainers, one to a module, and the loop that runs them."""
