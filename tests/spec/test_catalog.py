import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.spec import layout
from runner.spec.catalog import Ref, load
from runner.spec.problems import Problem
from tests.spec.samples import CODER, DEV, load_texts, mission, spec

FIX = Ref("Mission", "fix")
TEAM_MISSION = spec("Mission", "fix", "team: dev\ngoal: x")
HELM = "{{- if .Values.on }}\napiVersion: apps/v1\nkind: Deployment\n{{- end }}\n"


def test_a_spec_replaces_the_built_in_provider(monkeypatch):
    monkeypatch.setattr("os.environ", {})
    catalog = load_texts(p=spec("Provider", "openai", "type: openai\nbaseUrl: http://127.0.0.1:1/v1"))
    keys = {name: [secret.env for secret in each.secrets()] for name, each in catalog.providers.items()}
    assert keys == {"openai": [], "anthropic": ["ANTHROPIC_API_KEY"], "google": ["GEMINI_API_KEY"]}


@pytest.mark.parametrize(
    "broken",
    [
        spec("Provider", "openai", "type: opnai"),
        spec("Provider", "openai", "type: ["),
        spec("Provider", "OpenAI", "type: openai"),
        spec("Provder", "openai", "type: openai"),
    ],
)
def test_a_broken_provider_stalls_its_dependents_and_has_no_fallback(broken):
    other = spec("Agent", "other", "model: google/x")
    catalog = load_texts(a=TEAM_MISSION, b=DEV, c=CODER, other=other, provider=broken)
    [root] = catalog.problems
    stalled = [Ref("Provider", "openai"), Ref("Agent", "coder"), Ref("Team", "dev"), FIX]
    assert catalog.stalled == dict.fromkeys(stalled, root)
    assert "openai" not in catalog.providers
    assert catalog.file_of(stalled[0]) == "specs/provider.yaml"
    assert not catalog.halted


def test_a_dangling_reference_stalls_what_depends_on_it():
    catalog = load_texts(a=TEAM_MISSION, b=DEV)
    assert set(catalog.stalled) == {Ref("Team", "dev"), FIX}
    assert catalog.stalled[FIX].file == "specs/b.yaml"


def test_an_invalid_document_leaves_its_neighbours_alone():
    catalog = load_texts(all="---\n".join([CODER, mission("foo: 1"), mission(name="good")]))
    assert (list(catalog.stalled), list(catalog.missions)) == ([FIX], ["good"])


def test_neither_of_two_namesakes_is_used():
    catalog = load_texts(a=CODER, b=CODER, m=mission())
    assert (set(catalog.stalled), catalog.agents) == ({Ref("Agent", "coder"), FIX}, {})


def test_refusing_a_spec_stalls_its_dependents():
    catalog = load_texts(a=TEAM_MISSION, b=DEV, c=CODER)
    problem = Problem("specs/b.yaml", 1, "no", "Change it.")
    catalog.refuse(Ref("Team", "dev"), problem)
    assert (catalog.problems, catalog.stalled) == ([problem], {Ref("Team", "dev"): problem, FIX: problem})


def test_the_agents_of_a_team_include_its_lead():
    team = spec("Team", "dev", "lead: boss\nmembers: [{agent: coder}]")
    catalog = load_texts(a=TEAM_MISSION, b=team, c=CODER, d=spec("Agent", "boss", "model: google/x"))
    assert [seat.name for seat in catalog.seats_of(catalog.missions["fix"])] == ["boss", "coder"]


TYPOS = [
    *(mission().replace("runner/v1", version) for version in ("runner/v2", "runner/V1", "runer/v1", "v1")),
    mission().replace("runner/v1", "runner.dev/v1"),
    mission().replace("runner/v1", "[runner/v1]"),
    mission().replace("apiVersion", "apiversion"),
    mission().replace("apiVersion: runner/v1\n", ""),
    mission().replace("apiVersion: runner/v1\nkind: Mission\n", ""),
    mission().replace("kind", "Kind"),
    mission().replace("Mission", "Job"),
    mission().replace("name: fix", "nmae: fix"),
    mission(name="fix it"),
    mission(name="other, name: fix"),
    mission(name="other") + mission(),
    "apiVersion: v1\nkind: Service\n" + mission(),
    "- " + mission().replace("\n", "\n  "),
    f"<<<<<<< HEAD\n{mission()}=======\n{mission('cancel: true')}>>>>>>> theirs\n",
    mission('rerun: "').rstrip() + '\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n"',
]


@pytest.mark.parametrize("text", TYPOS)
def test_a_mistyped_spec_is_an_error_even_when_new(text):
    catalog = load_texts(coder=CODER, m=text)
    assert catalog.problems
    assert catalog.notices == []


@pytest.mark.parametrize("text", [*TYPOS, "", "# all commented out\n", "goal: x", "{{ x", "\0\0\0"])
def test_damage_is_never_taken_for_a_deletion(text):
    catalog = load_texts(last=[FIX], coder=CODER, m=text)
    assert catalog.stalled[FIX] in catalog.problems
    assert catalog.file_of(FIX) == "specs/m.yaml"


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.integers(0, len(mission())), st.integers(0, 30), st.text(":-#&*!|>'\"[]{},? \t\n\r\0aé", max_size=3)
)
def test_no_small_edit_makes_a_mission_vanish_silently(start, length, inserted):
    text = mission()[:start] + inserted + mission()[start + length :]
    catalog = load_texts(last=[FIX], coder=CODER, m=text)
    assert catalog.missions or catalog.stalled
    assert all(problem.line >= 1 and problem.suggestion for problem in catalog.problems)


def test_a_spec_may_move_out_of_a_file_that_stays_empty():
    catalog = load_texts(last=[FIX], coder=CODER, old="", new=mission())
    assert (catalog.problems, catalog.stalled) == ([], {})


def test_history_is_not_asked_about_readable_files():
    files = {
        "specs/a.yaml": CODER,
        "specs/b.yaml": mission("foo: 1"),
        "specs/c.yaml": "apiVersion: v1\nkind: Pod",
    }
    asked = []
    load({path: text.encode() for path, text in files.items()}, lambda file: asked.append(file) or [])
    assert asked == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("templates/deployment.yaml", HELM),
        (".runner/templates/broken.yaml", "a: ["),
        ("specs/chart.yaml", HELM),
        ("specs/agent.yaml", "apiVersion: kagent.dev/v1alpha1\nkind: Agent"),
        ("specs/policy.yaml", "apiVersion: kyverno.io/v1\nkind: Policy\nname: {{ .x }} y"),
        ("specs/api.yaml", "openapi: 3.1.0\n" + "#" * layout.MAX_FILE_BYTES),
        ("templates/stack.yaml", "Resources: {a: !Ref b, a: 1}"),
        ("teams/people.yaml", "- ana\n- bo"),
        ("specs/empty.yaml", ""),
    ],
    ids=lambda value: value[:30],
)
def test_other_tools_files_are_skipped_with_a_notice(path, text):
    catalog = load({path: text.encode()})
    assert (catalog.problems, catalog.halted) == ([], False)
    assert [notice.partition(":")[0] for notice in catalog.notices] == [path]


def test_a_broken_spec_among_templates_is_still_an_error():
    assert FIX in load({"templates/m.yaml": mission("rerun: {{ x }} y").encode()}).stalled


def test_a_script_gets_no_notice():
    provider = spec("Provider", "demo", "type: scripted\nscript: specs/replies.yaml")
    catalog = load_texts(p=provider, replies="coder: [done]")
    assert (catalog.problems, catalog.notices) == ([], [])


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (spec("Settings", "default", "lease: soon"), []),
        (spec("Settings", "Not A Name", ""), []),
        (spec("Setings", "default", ""), []),
        (spec("Settings", "a", "") + "---\n" + spec("Settings", "b", ""), []),
        (spec("Policy", "strict", "approvals: all"), []),
        ("kind: Policy\nspec: [", []),
        ("spec: [", [Ref("Settings", "default")]),
        ("", [Ref("Settings", "default")]),
    ],
)
def test_broken_settings_or_policy_halt_everything(text, last):
    assert load_texts(last=last, s=text).halted


def test_layout():
    assert (layout.spec_root(["specs"]), layout.spec_root(["specs", ".runner"])) == ("", ".runner/")
    path = layout.approval_path(".runner/", "fix-1")
    assert path == ".runner/specs/approvals/fix-1.yaml"
    assert (layout.is_approval_file(".runner/", path), layout.is_approval_file("", path)) == (True, False)


def test_two_revisions_share_no_secret():
    """Or to check an unmerged one would bind the merged specs to its encrypted files."""
    provider = spec("Provider", "p", "type: openai\napiKey: {sops: key}")
    merged, draft = load_texts(p=provider), load_texts(p=provider)
    assert merged.providers["p"].api_key is not draft.providers["p"].api_key
