"""A scripted agent, and ways to look at what it left."""

from tests.support.model_server import call, say


def steps(*replies):
    """A model that gives these replies in turn, and then says that it is done."""
    return lambda request: replies[request.step] if request.step < len(replies) else say("Done.")


def run(command):
    return call("run", command=command)


def write(path, content="text\n"):
    return call("write", path=path, content=content)


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not path.is_symlink()
    }


def holding(secret, folder):
    return [path for path, content in files_in(folder).items() if secret.encode() in content]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
