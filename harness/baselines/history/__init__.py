"""The history of baselines in git, for `harness history` and the HTML report. No suite or model is needed.

`lineage` follows each file back through the commits, `versions` reads what each commit stored, and `reading` puts the
two together.
"""
