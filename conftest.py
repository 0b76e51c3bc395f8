# The plugin is named here so that the suites are collected even where pytest loads no plugin by itself.
pytest_plugins = ["harness.plugin", "pytester"]
