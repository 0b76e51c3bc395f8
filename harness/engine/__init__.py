"""Builds models, runs them, and settles each test against its baseline. It knows nothing of pytest."""
