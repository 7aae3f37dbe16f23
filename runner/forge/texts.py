"""What the runner writes in pull requests and their comments."""

from runner.forge.defusing import without_closing


def text_of(template: str, /, **facts: object) -> str:
    from runner.core.templates import environment

    return without_closing(environment().get_template(f"pulls/{template}.md.j2").render(facts))
