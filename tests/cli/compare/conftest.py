import json

import pytest


@pytest.fixture
def compare(command):
    def compare(*arguments):
        status, out, errors = command("compare", *arguments, "--json")
        document = json.loads(out)
        assert document["exit_status"] == status, errors
        return document

    return compare
