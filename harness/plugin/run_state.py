"""The state of one pytest run, and the hooks that select the gate's tests and attach their results to reports.

The gate's tests are the cases of suites, and the tests that use the fixture `model_gate` or `model_baseline`.

Under pytest-xdist, the process that started the run is the *controller*, and *workers* collect and run the tests. Each
process has a `RunState` of its own, and only plain data can pass between them:

- To a worker, in `workerinput`: the run's token and, if the worker is remote, the baselines.
- From a worker, as attributes of a test's report: `harness_results`, `harness_plan`, `harness_parts`,
  `harness_node_id`, `harness_marks` and `harness_failed_by_results`.
- From a worker at its end, in `workeroutput`: the plan, whether any shard has tests, and the inventory.

Without pytest-xdist, one process plays both parts.
"""

import hashlib
import os
from collections.abc import Callable, Generator
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.baselines import store
from harness.core.errors import HarnessError
from harness.core.progress import StatusLine
from harness.gate.machine import MachineResources, make_run_token
from harness.plugin.baseline_folders import OtherFolderSearch
from harness.plugin.closing import RunCloser
from harness.plugin.controller import Controller
from harness.plugin.inventory import IN_OTHER_SHARD, Inventory, InventoryTaker
from harness.plugin.options import PluginOptions
from harness.plugin.progress import draw_status_line
from harness.plugin.recording import ResultsRecorder
from harness.plugin.shards import select_shard
from harness.report.result import Result, RunPlan

if TYPE_CHECKING:
    from harness.gate.run import GateRun
    from harness.suite import SuiteDeclaration

# In the stash of pytest's configuration: the state of the run.
RUN_STATE = pytest.StashKey["RunState"]()
# In the stash of a suite's test, and of no other: the key of its baseline in the store.
BASELINE_KEY = pytest.StashKey[str]()
# In the stash of a test that has been judged: its results, until they are moved onto the test's report.
RESULTS = pytest.StashKey[list[Result]]()
# Beside them: the exception with which they failed the test, if they did.
GATE_FAILURE = pytest.StashKey[BaseException]()
# In the stash of any test: whether its body is running, and not its fixtures.
IS_IN_TEST_BODY = pytest.StashKey[bool]()

_FIXTURES = {"model_baseline", "model_gate"}
_PLAN_DIGEST_LENGTH = 16


class RunState:
    """What one process knows about the run. It is registered as a pytest plugin, so pytest calls its hooks.

    Attributes:
        options: The flags of the run.
        store: The project's baselines.
        other_folders: The search for baselines that lie in another folder than the store's.
        results: The results of the tests that have run. It is filled only in the controller.
        suites: Each suite that has been collected so far, by its name in lower case.
        progress: The status line, which shows what a long test is doing.
        take_declaration: The function that gets the suites of `model_gate` in place of their being run, if any.
    """

    def __init__(self, config: pytest.Config, options: PluginOptions) -> None:
        worker_input = getattr(config, "workerinput", {})
        sent_baselines = worker_input.get("harness_baselines")
        self.options = options
        self.store = store.BaselineStore(config.rootpath / "baselines", options.variant, sent_baselines)
        self.other_folders = OtherFolderSearch(self.store)
        self.results: list[Result] = []
        self.suites: dict[str, SuiteDeclaration] = {}
        self.progress = StatusLine(partial(draw_status_line, config))
        self.take_declaration: Callable[[pytest.Item, SuiteDeclaration], None] | None = None

        self._config = config
        self._is_worker = bool(worker_input)
        # All processes of the run have the same token, by which they find the same scratch folder.
        self._run_token: str = worker_input.get("harness_token") or make_run_token()
        self._machine = MachineResources(self._run_token)
        self._run: GateRun | None = None
        self._plan: RunPlan | None = None
        self._some_shard_has_tests = False
        self._has_shared_cores = False
        self._inventory = Inventory()
        self._inventory_taker = InventoryTaker(config, self._inventory)
        self._closer: RunCloser | None = None

        config.pluginmanager.register(self._inventory_taker, "harness-inventory")
        if not self._is_worker and not config.option.collectonly:
            controller = Controller(config.rootpath, options, self.results)
            self._closer = RunCloser(
                options, self.store, controller, self.results, self._inventory, self._is_empty_shard
            )
            recorder = ResultsRecorder(config, options, self.results, lambda: self._plan, self._closer.list_not_run)
            config.pluginmanager.register(controller, "harness-controller")
            config.pluginmanager.register(recorder, "harness-recording")
            config.pluginmanager.register(self._closer, "harness-closing")

    def get_run(self) -> "GateRun":
        """Return this process's part in the run of the gate, which is created at the first call."""
        # As a property, this would import the engine in every run, because pytest 8 reads all attributes of a plugin.
        from harness.baselines.refresh import RefreshPolicy
        from harness.gate.run import GateRun, RunSettings

        if self._run is None:
            options = self.options
            policy = RefreshPolicy(options.reason, options.allow_worse) if options.refresh else None
            settings = RunSettings(
                self.store, options.cache_settings, policy, options.dask_address, options.keeps_samples
            )
            self._run = GateRun(settings, self._machine.scratch_folder, self.progress.show)
        return self._run

    def get_baseline_key(self, item: pytest.Item) -> str:
        """Return the key of a test's baseline in the store. Any test has a key, even if it has no baseline."""
        if BASELINE_KEY in item.stash:
            return item.stash[BASELINE_KEY]
        file = _format_relative_path(item.path, self._config.rootpath)
        return store.make_hand_written_key(file, format_name_in_file(item))

    def has_baseline(self, item: pytest.Item) -> bool:
        """Return whether a test that does not belong to a suite has a baseline."""
        return self._has_hand_written_baselines and self.store.find(self.get_baseline_key(item)) is not None

    @cached_property
    def _has_hand_written_baselines(self) -> bool:
        """Whether the project has any. Where it has none, this saves a look at the disk for each test."""
        return bool(self.store.list_files_by_key(store.HAND_WRITTEN))

    def list_gate_folders(self, item: pytest.Item) -> list[str]:
        """Return the folders in which a test has baselines of `model_gate`, as they were when the run began."""
        if not self._gate_folders_by_test:
            return []
        return list(self._gate_folders_by_test.get(self.get_baseline_key(item), ()))

    @cached_property
    def _gate_folders_by_test(self) -> dict[str, dict[str, None]]:
        """Those folders by the key of their test, each as the keys of a dict, which keeps their order."""
        folders_by_test: dict[str, dict[str, None]] = {}
        for key in self.store.list_files_by_key(store.GATES):
            folder = store.get_gate_folder(key)
            if folder is not None:
                folders_by_test.setdefault(store.get_test_key(key), {})[folder] = None
        return folders_by_test

    def _is_declared_case(self, item: pytest.Item) -> bool:
        if BASELINE_KEY in item.stash or not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ())):
            return True
        # A test that asks for the fixture only while it runs is known by its baseline.
        return self.has_baseline(item) or bool(self.list_gate_folders(item))

    def _is_gate_test(self, item: pytest.Item) -> bool:
        if self._is_declared_case(item):
            return True
        # Until such a test has a baseline, it is known only by being named by the user.
        id_ending = f"::{format_name_in_file(item)}"
        return any(argument.endswith(id_ending) for argument in self._config.args)

    def _is_empty_shard(self) -> bool:
        return self._some_shard_has_tests and self._plan is not None and self._plan.tests == 0

    # This goes last, so that the results of earlier runs have been withdrawn before it can end the run.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self) -> None:
        """Connect to the cluster, if the run has one, so that a wrong address is one error of the whole run."""
        if self.options.dask_address is None or self._is_worker or self._config.option.collectonly:
            return
        try:
            self.get_run().start()
        except HarnessError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Give a new worker the run's token, and the baselines too unless it runs in this very folder."""
        node.workerinput["harness_token"] = self._run_token
        shares_our_folder = node.gateway.spec.popen and not node.gateway.spec.chdir
        if not shares_our_folder:
            node.workerinput["harness_baselines"] = self.store.read_all_files()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Put each of the gate's tests in the inventory, before any is deselected."""
        if not self._is_declared_case(item):
            return
        key = self.get_baseline_key(item)
        is_orphan = hasattr(item, "files")
        if is_orphan and self.store.find(key) is None:  # It stands only for files of other variants.
            return
        self._inventory_taker.add_case(item, format_item_argument(item), key)

    # This goes last, so that it sees only the tests that `-k`, marks and other plugins have left.
    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Deselect the tests that the flags leave out, and make the plan.

        The plan is the number of the gate's tests in this shard, and a digest of those in all shards. With it,
        `harness report` can tell that no test is missing and that the shards belong together.
        """
        if self.options.gate_only:
            self._keep_only(items, [self._is_gate_test(item) for item in items])
        keys_in_all_shards = sorted(self.get_baseline_key(item) for item in items if self._is_gate_test(item))
        if self.options.shard:
            other_shards_items = self._keep_only(items, select_shard(items, self.options.shard))
            self._inventory_taker.set_state(other_shards_items, IN_OTHER_SHARD)
            self._some_shard_has_tests = bool(keys_in_all_shards)

        test_count = sum(self._is_gate_test(item) for item in items)
        digest = hashlib.sha256(repr(keys_in_all_shards).encode()).hexdigest()
        self._plan = RunPlan(test_count, digest[:_PLAN_DIGEST_LENGTH])
        has_models = bool(self.suites) or any("model_gate" in getattr(item, "fixturenames", ()) for item in items)
        if has_models and items and not self._config.option.collectonly:
            self._machine.join()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Take this process's share of the cores, once the first test that has a model is about to run."""
        has_model = BASELINE_KEY in item.stash or "model_gate" in getattr(item, "fixturenames", ())
        if has_model and not self._has_shared_cores:
            self._has_shared_cores = True
            self._machine.share_cores()

    def _keep_only(self, items: list[pytest.Item], keep_flags: list[bool]) -> list[pytest.Item]:
        """Deselect each test whose flag is false, which removes it from `items` in place, and return those tests."""
        selected = []
        deselected = []
        for item, keep in zip(items, keep_flags, strict=True):
            if keep:
                selected.append(item)
            else:
                deselected.append(item)
        self._config.hook.pytest_deselected(items=deselected)
        items[:] = selected
        return deselected

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Attach the plan and the test's result to the report of one of the gate's tests, for the controller."""
        report = yield
        has_result = RESULTS in item.stash
        if self._plan and (has_result or self._is_gate_test(item)):
            vars(report)["harness_plan"] = list(self._plan)
            # These are the names of the test's suite, recipe, check and runtime. A hand-written test has none.
            vars(report)["harness_parts"] = dict(getattr(item, "parts", {}))
            file = _format_relative_path(item.path, self._config.rootpath)
            vars(report)["harness_node_id"] = f"{file}::{format_name_in_file(item)}"
            vars(report)["harness_marks"] = sorted({mark.name for mark in item.iter_markers()})
        if call.excinfo is not None and call.excinfo.value is item.stash.get(GATE_FAILURE, None):
            vars(report)["harness_failed_by_results"] = True
            _shorten_crash_message(report, str(call.excinfo.value))
        # A report that is made while the body runs is that of a subtest.
        if has_result and call.when == "call" and not item.stash.get(IS_IN_TEST_BODY, False):
            vars(report)["harness_results"] = [result.to_json() for result in item.stash[RESULTS]]
            del item.stash[RESULTS]
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Take in what a worker sent at its end. The controller collects no tests, so it cannot make the plan."""
        worker_output = getattr(node, "workeroutput", {})
        if "harness_inventory" in worker_output:
            self._inventory.merge_json(worker_output["harness_inventory"])
        output = worker_output.get("harness")
        if output:
            some_shard_has_tests, *plan_fields = output
            self._some_shard_has_tests = some_shard_has_tests
            self._plan = RunPlan(*plan_fields)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Send a worker's findings to the controller, let an empty shard pass, and account for what was left out."""
        self._inventory_taker.finish(self.suites.values())
        if self._is_worker and self._plan:
            worker_output = getattr(self._config, "workeroutput", {})
            worker_output["harness"] = [self._some_shard_has_tests, *self._plan]
            worker_output["harness_inventory"] = self._inventory.to_json()
        # A CI matrix may have more jobs than there are recipes.
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self._some_shard_has_tests:
            session.exitstatus = pytest.ExitCode.OK
        if self._closer:
            self._closer.account_for_omissions(session)

    def pytest_unconfigure(self) -> None:
        """End the child processes, and leave the scratch folder. The controller ends last, and removes it."""
        if self._run is not None:
            self._run.close()
        self._machine.leave(is_last=not self._is_worker)


def format_item_argument(item: pytest.Item) -> str:
    """Write a test's id so that it works as an argument in the folder where pytest was started."""
    file = _format_relative_path(item.path, item.config.invocation_params.dir)
    return f"{file}::{format_name_in_file(item)}"


def format_name_in_file(item: pytest.Item) -> str:
    """Write the part of a test's id after its file, as in "TestBleu::test_score[de]"."""
    # It is not cut from the id, because pytest-xdist may add the name of a group to that.
    names: list[str] = []
    for node in reversed(item.listchain()):
        if isinstance(node, pytest.File):
            break
        names.insert(0, node.name)
    return "::".join(names)


@cache  # A file may have thousands of tests.
def _format_relative_path(path: Path, start: Path) -> str:
    if path.anchor != start.anchor:  # On Windows, no relative path leads to another drive.
        return path.as_posix()
    return Path(os.path.relpath(path, start)).as_posix()


def _shorten_crash_message(report: pytest.TestReport, message: str) -> None:
    """Let pytest's short summary show only a failure's headline. Where CI is set, it would repeat the whole message."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        headline, _, _ = message.partition("\n")
        crash.message = headline
