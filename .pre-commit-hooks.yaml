- id: harness-diff
  name: baselines got no worse without a reason
  entry: harness diff
  args: [--base, origin/main]
  language: python
  pass_filenames: false
  # A deleted baseline is no file that pre-commit would match.
  always_run: true
