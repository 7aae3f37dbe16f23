"""What can be checked of the profile without a Mac."""

import re

from runner.sandbox.seatbelt import sandbox_exec
from runner.sandbox.view import View


def test_paths_are_parameters_and_never_part_of_the_profile(tmp_path):
    folder = tmp_path / 'odd ") (allow default) {0} \\ =\n'
    _, _, profile, *parameters, _ = sandbox_exec(View(), [folder], network=False)
    assert parameters == [f"-DPATH_0={folder}"]
    assert "odd" not in profile and '(param "PATH_0")' in profile


def test_nearer_rules_come_later(tmp_path):
    tools = tmp_path.resolve()
    shared = tools / "cache/shared"
    shared.mkdir(parents=True)
    view = View().showing([shared, tools]).hiding([shared.parent])
    _, _, profile, *parameters, _ = sandbox_exec(view, [], network=False)
    paths = dict(parameter.removeprefix("-D").split("=", 1) for parameter in parameters)
    rules = [(verb, paths[name]) for verb, name in re.findall(r'\((allow|deny) .*param "(\w+)"', profile)]
    assert rules == [("allow", str(tools)), ("deny", str(shared.parent)), ("allow", str(shared))]


def test_addresses_are_allowed_only_with_the_network(tmp_path):
    for network in False, True:
        profile = sandbox_exec(View(), [tmp_path], network)[2]
        assert ("remote ip" in profile) == network
        assert profile.startswith("(version 1)\n(deny default)") and profile.count("(") == profile.count(")")
