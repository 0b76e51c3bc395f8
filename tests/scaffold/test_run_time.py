"""What `harness init` says about a suite that takes long."""

from harness.scaffold.run_time import describe_long_run


def test_a_run_of_minutes_is_announced():
    assert describe_long_run(0.15, 2000).startswith("Its 2,000 samples take about 5 minutes")


def test_a_short_run_is_not():
    assert describe_long_run(0.05, 2000) is None
