"""Rewrites the generated parts of the manual from the code. `make docs` runs this."""

import dataclasses
import json
import re
from itertools import groupby
from pathlib import Path

from typer.main import get_command

from runner.channels.payloads import SHAPES, OfRun
from runner.cli import load
from runner.history.views import views
from runner.run.events import KINDS as EVENTS
from runner.spec.schema import json_schema
from runner.tools.parameters import parameters_of
from runner.versioning.protocol import REQUESTS
from tests.docs import routes

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
GENERATED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def fields(kind):
    definitions = json_schema(kind)["$defs"]
    return table(["Field", "Values", "Default", "Meaning"], field_rows(definitions[kind], definitions))


def field_rows(model, definitions, prefix=""):
    for name, field in model["properties"].items():
        encoded = json.dumps(field)
        inner = re.findall(r'"#/\$defs/(?!Secret|Mission"|OwnWorkspace|Role"|Conduct")(\w+)"', encoded)
        default = field.get("default")
        if name in model.get("required", ()):
            shown = "required"
        else:
            shown = (
                "" if inner or default in (None, "", [], {}) else f"`{json.dumps(default).strip(chr(34))}`"
            )
        yield f"`{prefix}{name}`", values(field), shown, field["description"]
        for nested in dict.fromkeys(inner):
            step = "[]." if '"items"' in encoded else ".*." if '"additionalProperties"' in encoded else "."
            yield from field_rows(definitions[nested], definitions, f"{prefix}{name}{step}")


def values(field):
    match field:
        case {"enum": choices}:
            return ", ".join(f"`{each}`" for each in choices)
        case {"anyOf": choices}:
            return " or ".join(values(each) for each in choices if each.get("type") != "null")
        case {"$ref": name}:
            return "secret" if name.endswith("Secret") else "fields"
        case {"items": item}:
            return f"list of {values(item)}"
        case {"type": "object"}:
            inner = field.get("additionalProperties")
            return f"map of {values(inner)}" if isinstance(inner, dict) and inner else "map"
        case {"type": "integer" | "number" | "boolean" as type}:
            return type
    return "duration" if "ms" in field.get("pattern", "") else "text"


def commands():
    root = get_command(load())
    top = root.context_class(root, info_name="runner", terminal_width=100, **root.context_settings)
    sections = [f"```\n{root.get_help(top)}\n```\n"]
    for name, command in root.commands.items():
        context = command.context_class(command, info_name=name, parent=top)
        sections.append(f"## {name}\n\n```\n{command.get_help(context)}\n```\n")
    return "\n".join(sections)


def sql_views():
    def section(view):
        rows = ((f"`{column.name}`", column.type, column.description) for column in view.columns)
        return f"## {view.name}\n\n{view.description}\n\n{table(['Column', 'Type', 'Meaning'], rows)}"

    return "\n".join(map(section, views()))


def events():
    def row(name, kind):
        return f"`{name}`", ", ".join(f"`{field.name}`" for field in dataclasses.fields(kind))

    return table(["`type`", "Fields of `data`"], (row(*each) for each in EVENTS.items()))


def payloads():
    def row(shape, types):
        own = dataclasses.fields(shape)[len(dataclasses.fields(OfRun)) if issubclass(shape, OfRun) else 0 :]
        return ticked(types), ticked(name for each in own for name in names(each))

    def names(field):
        inner = dataclasses.fields(field.type) if dataclasses.is_dataclass(field.type) else ()
        return [f"{field.name}.{each.name}" for each in inner] or [field.name]

    return table(["`type`", "Fields of `data`"], (row(*each) for each in groupby(SHAPES, SHAPES.get)))


def git_operations():
    def row(kind, names):
        required = [name for name, field in kind.model_fields.items() if field.is_required()]
        return ticked(names), ticked(required[1:]), ticked(n for n in kind.model_fields if n not in required)

    return table(
        ["`operation`", "Needs", "May have"], (row(*each) for each in groupby(REQUESTS, REQUESTS.get))
    )


def git_fields():
    """Those whose values are a choice or have bounds."""
    rows = {}
    for kind in REQUESTS.values():
        for name, field in parameters_of(kind)["properties"].items():
            if name != "operation" and (allowed := git_values(field)):
                default = kind.model_fields[name].default
                shown = json.dumps(default).strip('"') if isinstance(default, str | int) else ""
                rows[f"`{name}`", allowed, shown and f"`{shown}`"] = None
    return table(["Field", "Values", "Default"], rows)


def git_values(field):
    match field:
        case {"minimum": least, "maximum": most}:
            return f"{least} to {most:,}"
        case {"maxItems": most}:
            return f"a list of up to {most}"
        case {"enum": _} | {"type": "boolean"}:
            return values(field)


def rest_routes():
    def row(route):
        query = [f"`{n}`" + "*" * each["required"] for n, each in route.parameters("query").items()]
        body = route.body and f"body: `{route.body.replace('dict[str, Any]', 'object')}`"
        takes = "; ".join(filter(None, [", ".join(query), body, route.takes_key and "a key"]))
        named = f"`{route.method} {route.path}`<br>`{route.name}`"
        return named, route.scope or "any", takes, f"{route.status} `{route.reply}`", route.meaning

    def section(area):
        rows = (row(each) for each in routes.routes().values() if each.area == area)
        return f"## {area.capitalize()}\n\n{table(['Route', 'Scope', 'Takes', 'Gives', 'Meaning'], rows)}"

    return "\n".join(map(section, dict.fromkeys(each.area for each in routes.routes().values())))


def ticked(names):
    return ", ".join(f"`{name}`" for name in names)


GENERATORS = {"fields": fields, "commands": commands, "views": sql_views, "events": events}
GENERATORS |= {"git-operations": git_operations, "git-fields": git_fields, "routes": rest_routes}
GENERATORS |= {"payloads": payloads}


def fresh(text):
    def regenerate(block):
        name, *arguments = block[2].split()
        return block[1] + GENERATORS[name](*arguments) + block[3]

    return GENERATED.sub(regenerate, text)


if __name__ == "__main__":
    routes.METHODS.write_text(routes.methods())
    for page in PAGES:
        page.write_text(fresh(page.read_text()))
