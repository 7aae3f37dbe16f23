"""Remakes docs/console.png: `python -m tests.docs.console_picture`. It needs Chromium and Pillow."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.browsing import Person, chromium
from tests.support.model_server import ModelServer, call
from tests.support.models import team
from tests.support.project import crew, mission, new_project
from tests.support.serving import Gateway, gateway_specs

GOAL = "Let customers export their invoices as CSV."
SUBTASK = {
    "id": "export",
    "role": "implementer",
    "goal": "Add GET /invoices.csv, with one row for each invoice and amounts in cents.",
    "doneWhen": "A test reads the file back, also with commas in a customer's name.",
}


def main():
    lead = call("submit_plan", subtasks=[SUBTASK]).with_usage(14_200)
    with tempfile.TemporaryDirectory() as folder, ModelServer(team(lead)) as server:
        project, job = new_project(Path(folder)), mission("invoices", team="dev", goal=GOAL)
        project.commit({"specs/crew.yaml": crew(server, planMode="manual")} | job | gateway_specs())
        project.runner("init")
        project.runner("reconcile")
        with Gateway(project) as gateway, chromium() as browser:
            person = Person(browser, gateway, viewport={"width": 1000, "height": 720})
            person.sign_in("ana", f"/approvals/{project.json('approvals')[0]['id']}")
            picture = Image.open(io.BytesIO(person.page.screenshot())).convert("RGB")
    small = picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=1)
    small.save(Path(__file__).parents[2] / "docs/console.png", optimize=True)


if __name__ == "__main__":
    main()
