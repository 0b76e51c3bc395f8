"""Baselines: their format, their files, and the pure rules that judge and refresh them."""
