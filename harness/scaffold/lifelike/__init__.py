"""The synthetic sentences, speech and pictures on which `harness compare` runs a model that is given no data.

The random tokens and smooth noise of `data.Synthetic` are far from what a model has learned, and make a sound one look
poor. These inputs are closer. No baseline depends on them, so they may change in any release.
"""
