import pytest

KEY = "_tests/test_gate/test_text"


def write(project, *calls, after="pass"):
    body = "".join(f"    model_baseline.check({call})\n" for call in calls)
    project.write(f"def test_text(model_baseline):\n{body}    {after}\n")


@pytest.mark.parametrize(
    ("better", "value", "said"),
    [
        ("'higher'", 0.307, None),
        ("'higher'", 0.4, None),
        ("'higher'", 0.3069, "regressed"),
        ("'lower'", 0.4, "regressed"),
        (None, 0.4, "changed"),
        (None, 0.2, "changed"),
        (None, "np.nan", "bleu is NaN"),
    ],
)
def test_the_same_verdicts_as_a_suite(project, better, value, said):
    write(project, f"{{'bleu': 0.312}}, tolerance=0.005, better={better}")
    assert "no baseline yet" in project.gate().only_failure()
    project.record()
    assert project.baseline(KEY)["metrics"] == {"bleu": 0.312}
    write(project, f"{{'bleu': {value}}}, tolerance=0.005, better={better}")
    run = project.gate()
    assert said in run.only_failure() if said else run.status == 0


def test_several_calls_share_a_file_and_none_can_be_dropped(project):
    write(project, "{'bleu': np.float32(0.5)}, better='higher'", "{'words': np.int64(2**60 + 1)}")
    project.record()
    assert project.baseline(KEY)["metrics"] == {"bleu": 0.5, "words": 2**60 + 1}
    for calls in (["{'bleu': 0.5}, better='higher'"], []):
        write(project, *calls)
        assert "words is in the baseline, but is no longer checked" in project.gate().only_failure()


def test_a_whole_number_is_compared_exactly(project):
    write(project, "{'words': 2**60}")
    project.record()
    write(project, "{'words': 2**60 + 1}")
    assert "changed" in project.gate().only_failure()


def test_a_test_that_fails_by_itself_records_nothing(project):
    write(project, "{'bleu': 0.3}", after="assert 1 == 2")
    assert "assert 1 == 2" in project.refresh().only_failure()
    assert not project.files()


@pytest.mark.parametrize(
    ("calls", "said"),
    [
        (["{}"], "at least one"),
        (["{'a': '0.3'}"], "'a' is a str"),
        (["{'a': np.ones(2)}"], "'a' is a ndarray"),
        (["{'a': 1}, tolerance=-1"], "tolerance is -1"),
        (["{'a': 1}, tolerance=np.inf"], "tolerance is inf"),
        (["{'a': 1}, better='high'"], "Did you mean 'higher'"),
        (["{'a': 1}", "{'a': 2}"], "checked twice"),
    ],
)
def test_a_wrong_call_fails_where_it_is_made(project, calls, said):
    write(project, *calls)
    message = project.refresh().only_failure()
    assert said in message
    assert "harness/" not in message


def test_each_parameter_class_and_file_has_its_own_baseline(project):
    source = """
        @pytest.mark.parametrize("pair", ["en-de", "EN-DE", "../a/b", "a@b"])
        def test_text(model_baseline, pair):
            model_baseline.check({"code": sum(pair.encode()) + len(__file__)})

        class TestGroup:
            def test_text(self, model_baseline):
                model_baseline.check({"code": 0})
    """
    project.write(source)
    project.write(source, "sub/test_more.py")
    project.record()
    assert len({name.casefold() for name in project.files()}) == 10
    assert {f"{KEY}[en-de].json", "_tests/sub/test_more/TestGroup.test_text.json"} < set(project.files())
    assert project.gate().status == 0


def test_a_refresh_runs_only_the_gate(project):
    write(project, "{'bleu': 0.3}", after="pass\ndef test_unrelated():\n    assert False")
    assert project.record().passed == {"test_text"}


@pytest.mark.parametrize("leave", ["pytest.skip()", "pytest.xfail()"])
def test_leaving_early_hides_no_regression_and_records_nothing(project, leave):
    write(project, "{'a': 1}, better='higher'", "{'b': 1}")
    project.record()
    before = project.files()
    write(project, "{'a': 2}, better='higher'", after=leave)
    assert (project.refresh(accept="why").skipped, project.files()) == ({"test_text"}, before)
    write(project, "{'a': 0}, better='higher'", after=leave)
    assert "regressed" in project.gate().only_failure()


def test_a_test_that_checks_nothing_fails(project):
    write(project)
    assert "checked nothing" in project.gate().only_failure()
    write(project, "{'a': 1}")
    project.record()
    project.write("def test_text(): pass")
    assert "a is in the baseline, but is no longer checked" in project.gate().only_failure()


def test_a_test_whose_teardown_fails_records_nothing(project):
    project.write("""
        def test_text(model_baseline, request):
            request.addfinalizer(lambda: 1 / 0)
            model_baseline.check({"a": 1})
    """)
    assert (project.refresh().status, project.files()) == (1, {})


def test_a_test_that_asks_for_the_fixture_as_it_runs(project):
    project.write('def test_text(request):\n    request.getfixturevalue("model_baseline").check({"a": 1})')
    project.record("test_gate.py::test_text")
    assert project.gate("--harness-check").passed == {"test_text"}
