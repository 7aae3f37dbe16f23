"""Secrets in files and in the repository, with the real sops and age, and who may use them."""

import json
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tests.e2e.test_signing import Key
from tests.support.deploying import DEPLOYS, WITH_DEPLOY, only_request, policy
from tests.support.jobs import FILES, SOURCE
from tests.support.model_server import call, say
from tests.support.models import Gate, in_order
from tests.support.needs import find, need
from tests.support.project import crew, mission, spec, until
from tests.support.relaying import relay_settings, relaying
from tests.support.terminal import on_terminal

PAGE = (Path(__file__).parents[2] / "docs/secrets.md").read_text()
OLD, NEW, MODEL_KEY, FILED = "old-token-0123", "new-token-4567", "sk-made-up-89ab", "filed-cdef-0123"

NO_CURSOR_QUERY = {"PROMPT_TOOLKIT_NO_CPR": "1"}  # which only a real terminal answers


class Sops:
    """The real programs, behind a script that notes each command line."""

    def __init__(self, folder, path):
        need("sops", "age-keygen")
        folder.mkdir()
        self.log, self.env = folder / "log", {"PATH": f"{folder}:{path}", "SOPS_AGE_KEY": ""}
        self.log.touch()
        (folder / "sops").write_text(f'#!/bin/sh\necho "$@" >>{self.log}\nexec {find("sops")} "$@"\n')
        (folder / "sops").chmod(0o755)
        (folder / "age-keygen").symlink_to(find("age-keygen"))
        made = subprocess.run([find("age-keygen")], capture_output=True, text=True).stdout
        self.recipient, self.identity = re.search(r"(age1\w+)\n(.*)", made).groups()

    def encrypted(self, name, text, *options):
        command = [find("sops"), "encrypt", "--age", self.recipient, *options, "--filename-override", name]
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout

    def stored(self, **values):
        return {
            f"specs/secrets/{name}.json": self.encrypted("a.json", json.dumps({"data": value}))
            for name, value in values.items()
        }

    def decryptions(self):
        """Since the last time."""
        text = self.log.read_text()
        assert not re.search(f"{OLD}|{NEW}|{MODEL_KEY}|AGE-SECRET", text)
        self.log.write_text("")
        return text.count(" decrypt ")


@pytest.fixture
def sops(tmp_path, project):
    return Sops(tmp_path / "bin", project.env["PATH"])


def secrets(machine, sops, *args, typed="", exits=0):
    with machine.start("secrets", *args, env=sops.env, stdin=subprocess.PIPE) as process:
        said = "".join(process.communicate(typed))
    assert process.returncode == exits and not re.search(f"Traceback|{OLD}|{NEW}|AGE-SECRET", said), said
    return said


def tool(name="deploy", **env):
    return spec("Tool", name, description="Deploy.", command=["true"], env=env)


def test_a_new_user_stores_a_secret_and_anyone_can_replace_it(project, sops):
    [set_, check] = [shlex.split(line)[1:] for line in re.findall(r"(?m)^runner .*", PAGE)]
    shown = on_terminal(project, *set_, replies=[("Value of deploy", OLD)], env=sops.env | NO_CURSOR_QUERY)
    assert OLD not in shown and "Made an age identity" in shown and "Write {sops: deploy}" in shown
    project.commit({"specs/page.yaml": "---\n".join(re.findall(r"(?s)```yaml\n(.*?)```", PAGE))})
    assert project.json("secrets", "list") == [
        {
            "name": "deploy",
            "source": "sops",
            "used_by": ["Tool deploy"],
            "scopes": ["team release, agent shipper"],
        }
    ]

    stranger = project.another()
    secrets(stranger, sops, *set_[1:], typed=f"\ufeff{NEW}\r\n")
    assert not list(stranger.home.rglob("keys.txt"))
    stranger.write({"notes.txt": f"It is {NEW}."})
    stranger.commit()
    project.git("pull", "origin", "main")
    found = project.runner(*check, env=sops.env, exits=1).stdout
    assert "plain text in notes.txt" in found and NEW not in found

    for words in (["deploy", OLD], [f"deploy={OLD}"], [f"--value={OLD}"], ["../up.yaml"]):
        assert OLD not in project.runner("secrets", "set", *words, exits=2).stderr
    assert "Tool deploy" in project.runner("secrets", "delete", "deploy").stderr
    assert project.git("status", "--porcelain") == " D specs/secrets/deploy.json"


def test_one_key_of_a_shared_file_changes_and_never_to_plain_text(project, sops):
    before = sops.encrypted("a.yaml", f"db: {{user: ana, password: {OLD}}}", "--encrypted-regex", "password")
    project.write({"prod.yaml": before})
    sops.env["SOPS_AGE_KEY"] = sops.identity

    assert "in plain text" in secrets(project, sops, "set", "prod.yaml#db.token", typed=NEW, exits=2)
    assert [file.read_text() for file in project.path.glob("*prod*")] == [before]
    secrets(project, sops, "set", "prod.yaml#db.password", typed=NEW)

    after = subprocess.check_output([find("sops"), "decrypt", "prod.yaml"], cwd=project.path, env=sops.env)
    assert yaml.safe_load(after) == {"db": {"user": "ana", "password": NEW}}


def test_a_run_gets_todays_values_and_they_go_nowhere_else(tmp_path, project, serve, sops, outside):
    key, given = Key(tmp_path / "key"), tmp_path / "given"
    (project.home / "token").write_bytes(f"{FILED}\r\n".encode("utf-16"))
    (project.home / "identity").write_text(sops.identity)
    server = serve(in_order(call("run", command="env"), call("deploy", version="1")))
    env = {"A": {"sops": "deploy"}, "B": {"file": "~/token"}, "C": {"sops": "a.env", "key": "MODEL"}}
    signing = {"key": {"sops": "signing"}, "publicKeys": [key.public]}
    project.commit(
        {"specs/crew.yaml": crew(server, provider={"apiKey": env["C"]}, agent=WITH_DEPLOY)}
        | {"a.env": sops.encrypted("a.env", f"MODEL={MODEL_KEY}\n").replace("\n", "\r\n")}
        | {"specs/other.yaml": [tool("other", A={"sops": "other"}), spec("Settings", "a", signing=signing)]}
        | sops.stored(deploy=OLD, other=OLD, signing=key.private)
        | outside.tool(f'echo "$A $B $C $SOPS_AGE_KEY" >{given}; env; cat ~/identity', env=env)
        | mission()
    )
    able = sops.env | {"SOPS_AGE_KEY": sops.identity}
    project.runner("init", env=able)
    sops.decryptions()

    left = project.another().runner("reconcile", env=sops.env, exits=3).stderr
    assert "job-1 is left to a runner that has a.env#MODEL, deploy, ~/token." in left
    assert "deploy cannot be read: this machine has no age identity." in left
    assert "~/token cannot be read: there is no such file here." in left and not server.requests
    sops.decryptions()
    project.runner("reconcile", env=able)
    assert sops.decryptions() == 3
    for command in ("reconcile", "plan"):
        project.runner(command, env=able)
    assert sops.decryptions() == 0
    project.commit(sops.stored(deploy=NEW))
    project.runner("approve", only_request(project)["id"])
    project.write(sops.stored(deploy="not-merged"))

    done = project.runner("reconcile", env=able)

    assert given.read_text() == f"{NEW} {FILED} {MODEL_KEY} \n"
    assert server.requests[-1].headers["authorization"] == f"Bearer {MODEL_KEY}"
    sandboxed, printed = server.requests[-1].results
    assert "redacted" not in sandboxed and printed.count("[redacted by runner]") == 4
    kept = [done.stderr, printed, project.on_remote("log", "-p", "runner/state")]
    kept += (file.read_text(errors="replace") for file in project.cache.rglob("*") if file.is_file())
    assert not re.search("|".join([OLD, NEW, FILED, MODEL_KEY, sops.identity]), "".join(kept))


def test_a_rotated_key_reaches_a_run_that_starts_during_a_long_pass(project, ready, sops):
    gate = Gate(lambda request: say("Done."), step=0)
    server = ready(gate, mission() | sops.stored(model=OLD), provider={"apiKey": {"sops": "model"}})
    env = sops.env | {"SOPS_AGE_KEY": sops.identity}
    with project.start("reconcile", "--watch", "--poll", "1s", env=env) as watching:
        try:
            gate.reached()
            project.commit(mission("later") | sops.stored(model=NEW))
            until(lambda: len(server.requests) == 2)
        finally:
            gate.open()
            watching.terminate()
            watching.communicate()

    assert [each.headers["authorization"] for each in server.requests] == [f"Bearer {OLD}", f"Bearer {NEW}"]


def test_the_relays_secret_is_decrypted_only_to_write(project, ready, sops):
    settings, variables = relay_settings()
    settings["spec"]["relay"]["secret"] = {"sops": "relay"}
    project.env |= sops.env | {"SOPS_AGE_KEY": sops.identity}
    stored = sops.stored(relay=variables["RUNNER_RELAY_SECRET"])
    ready(in_order(), {"specs/settings.yaml": settings} | stored | mission())
    with relaying(project):
        assert "does without" not in project.runner("reconcile").stderr
    assert sops.decryptions() == 2
    project.runner("reconcile")
    assert sops.decryptions() == 0


def test_wrong_references_and_plain_text_are_spec_errors(project, sops):
    wrong = {
        "is not stored yet": {"sops": "absent"},
        "plain.yaml is not a file that sops has encrypted": {"sops": "plain.yaml", "key": "a"},
        "Did you mean 'db.password'?": {"sops": "prod.yaml", "key": "db.pasword"},
        "'db.user' is not encrypted": {"sops": "prod.yaml", "key": "db.user"},
        "must be a file on the runner's machine": {"file": OLD},
        "must name a secret or a file in the repository": {"sops": "../up.yaml"},
        "goes by its name": {"sops": "specs/secrets/./a.json"},
        "a secret has one source": {"env": "A", "sops": "a"},
        "opens every encrypted secret": {"env": "SOPS_AGE_KEY"},
        "signs the state": {"file": "~/keys/../signing"},
        "writes the state": {"file": "~/relay"},
    }
    signing = {"key": {"file": "~/signing"}, "publicKeys": ["ssh-ed25519 AAAAC3"]}
    relay = {"address": "127.0.0.1:8421", "secret": {"file": "~/relay"}}
    project.write(
        {f"specs/{index:02}.yaml": tool(f"t{index}", A=each) for index, each in enumerate(wrong.values())}
        | {
            "prod.yaml": sops.encrypted(
                "a.yaml", "db: {user: a, password: b}", "--encrypted-regex", "password"
            )
        }
        | {"plain.yaml": f"a: {OLD}", "specs/secrets/token.txt": OLD, "specs/secrets/README.md": "Hello."}
        | {"specs/settings.yaml": spec("Settings", "default", signing=signing, relay=relay)}
    )

    problems = project.json("validate", exits=1)["problems"]

    expected = [*wrong, "this file holds plain text"]
    for words, problem in zip(expected, problems, strict=True):
        assert words in f"{problem['cause']} {problem['suggestion']}" and OLD not in str(problem)


def test_a_mission_may_reach_only_the_secrets_in_its_scope(project):
    key, plain = {"env": "PROD_KEY"}, {"model": "openai/m"}
    agents = {
        "Tool deploy": plain | {"tools": ["deploy"]},
        "McpServer db": plain | {"mcpServers": ["db"]},
        "Provider dear": plain | {"fallback": ["dear/m"]},
        "Agent a3": {"a2a": {"url": "http://127.0.0.1:1", "headers": {"X-Key": key}}},
        "Workspace of m4": plain,
    }
    specs = [
        tool(A=key),
        spec("McpServer", "db", command="db", env={"A": key}),
        spec("Provider", "dear", type="openai", apiKey=key),
        *(spec("Agent", f"a{index}", **fields) for index, fields in enumerate(agents.values())),
        spec("Team", "release", lead="a4", members=[{"agent": "a0", "role": "worker"}]),
        spec("Team", "web", lead="a4", members=[{"agent": "a0", "role": "worker"}]),
        *(spec("Mission", f"m{index}", goal="Go.", agent=f"a{index}") for index in range(4)),
        spec("Mission", "m4", goal="Go.", agent="a4", workspace={"setupEnv": {"A": key}}),
        *(spec("Mission", name, goal="Go.", team=name) for name in ("web", "release")),
    ]
    scopes = [
        {"names": ["PROD_*", "PROD_KYE"], "teams": "release"},
        {"names": "*", "teams": "*", "agents": "*"},
    ]
    project.write({"specs/all.yaml": specs} | policy(secrets=scopes))

    found = project.json("validate", exits=1)

    reaches = [*((f"agent a{index}", way) for index, way in enumerate(agents)), ("team web", "Tool deploy")]
    assert [problem["cause"] for problem in found["problems"]] == [
        f"the {who} reaches the secret PROD_KEY through {way}, and Policy house gives that only to "
        "team release"
        for who, way in reaches
    ]
    assert "names 'PROD_KYE', which no spec uses. Did you mean 'PROD_KEY'?" in found["notices"][0]


def test_a_narrower_scope_stops_a_run_whose_own_specs_still_reach_the_secret(project, ready, outside):
    (project.home / "token").write_text(FILED)
    gate, keyed = Gate(DEPLOYS, step=0), outside.tool(approval="never", env={"A": {"file": "~/token"}})
    ready(gate, mission() | keyed, agent=WITH_DEPLOY)
    with ThreadPoolExecutor() as pool:
        passing = pool.submit(project.runner, "reconcile", exits=3)
        gate.reached()
        project.commit(outside.tool(approval="never") | policy(secrets=[{"names": "~/token"}]))
        gate.open()

    assert "in the specs that it began with, the agent coder reaches" in passing.result().stderr
    assert outside.versions == []
    project.commit(policy(secrets=[{"names": "~/token", "agents": "coder"}]))
    project.runner("reconcile")
    assert outside.versions == ["1.4"]


@pytest.mark.parametrize(
    ("place", "complaint"),
    [
        ("sdk", "sandbox can read it"),
        ("data", "lies in a mission's workspace"),
        ("clone", "does not ignore it"),
    ],
)
def test_no_run_starts_beside_a_secret_file_that_is_exposed(project, ready, place, complaint):
    folder = project.path.parent
    for name in ("sdk", "data"):
        (folder / name).mkdir()
    (folder / place / "token").write_text(FILED)
    (project.home / "link").symlink_to(folder / place / "token")
    specs = [tool(A={"file": "~/link"}), spec("Settings", "default", toolchains=[str(folder / "sdk")])]
    server = ready(DEPLOYS, mission(workspace={"folder": str(folder / "data")}) | {"specs/more.yaml": specs})

    assert complaint in project.runner("reconcile", exits=3).stderr and not server.requests


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_the_job_that_reconciles_gets_sops_and_the_identity(project, sops, forge):
    def init():
        advice = project.runner("init", f"--{forge}", "--install", SOURCE)
        return advice.stdout + advice.stderr, (project.path / FILES[forge][0]).read_text()

    project.commit({"specs/tool.yaml": tool(A={"file": "/run/secrets/a"})})
    assert "sops-v" not in init()[1]
    project.write({"specs/other.yaml": tool("other", A={"sops": "a"})} | sops.stored(a=OLD))
    doubts = json.dumps(project.json("doctor"))
    assert "does not pass SOPS_AGE_KEY" in doubts and "does not install sops" in doubts

    advice, workflow = init()

    assert "SOPS_AGE_KEY: the private age key" in advice and "A job has no file /run/secrets/a" in advice
    assert workflow.count("/usr/local/bin/sops") == 1 and "SOPS_AGE_KEY" in workflow
    assert yaml.safe_load(workflow)
