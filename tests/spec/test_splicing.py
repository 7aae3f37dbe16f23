import random

import yaml

from runner.spec import splicing
from runner.spec.catalog import Ref

FORMS = (
    "---\n# above NAME\napiVersion: runner/v1\nkind: Query\n"
    "metadata: {name: NAME}\nspec: {sql: SQL}\n\n# below NAME\n",
    "--- # on NAME\nkind: Query\napiVersion: runner/v1\nmetadata:\n  name: NAME\n"
    "spec:\n  sql: |\n    SQL\n    ---\n    # text\n...\n",
    "--- {apiVersion: runner/v1, kind: Query, metadata: {name: NAME}, spec: {sql: SQL}}\n",
)


def test_one_document_changes_and_every_other_byte_stays():
    for chance in map(random.Random, range(40)):
        ending, at = chance.choice(["\n", "\r\n"]), chance.randrange(3)
        parts = [
            chance.choice(FORMS).replace("NAME", f"q{n}").replace("\n", ending).encode() for n in range(3)
        ]
        [new] = splicing.pieces(chance.choice(FORMS).replace("NAME", f"q{at}").replace("SQL", "NEW").encode())
        content, old = b"".join(parts), list(yaml.safe_load_all(b"".join(parts)))
        for piece, wanted in (new, [yaml.safe_load(bytes(new))]), (splicing.NOTHING, []):
            changed = splicing.replaced(content, Ref("Query", f"q{at}"), piece)
            assert changed.startswith(b"".join(parts[:at])) and changed.endswith(b"".join(parts[at + 1 :]))
            assert [each for each in yaml.safe_load_all(changed) if each] == old[:at] + wanted + old[at + 1 :]
            comments = [line for line in (parts[at] + bytes(piece)).splitlines() if line.startswith(b"#")]
            assert all(changed.count(line) == 1 for line in comments)


def test_a_file_whose_documents_cannot_be_told_apart_is_left_alone():
    content = (FORMS[0].replace("NAME", "one") + FORMS[0].replace("NAME", "two")).replace("\n", "\r").encode()
    assert splicing.text_of(content, Ref("Query", "one")) is None
