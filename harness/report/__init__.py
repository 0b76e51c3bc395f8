"""Everything that the harness writes about its results, for people and for other programs.

- `result`, `run_records` and `results_file` define what is kept of a run. Every report is made from that.
- `failure` writes the message of one failed test.
- `summary` writes the lines at the end of a run, around the table of recipes from `overview`.
- `formats` writes the HTML, Markdown, CSV and JUnit reports.
- `commands` writes the output of `harness blame`, `diff`, `fp8`, `memory`, `tune` and `weights`.
- `figures` and `table` write the numbers and the aligned columns that the others share.
"""
