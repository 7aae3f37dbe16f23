"""Imports the runner once, and forks a process for each command it is sent. See tests/support/warm.py."""

import atexit
import ctypes
import fcntl
import functools
import gc
import importlib
import json
import os
import pkgutil
import platform
import select
import socket
import sys
import tempfile
import termios
import threading
import time
import typing
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pydantic
import typer

import runner
from runner.cli import load, main

# What the package, or a library under it, imports on first use.
LAZY = (
    *("git", "genai_prices.data", "jsonschema_rs", "re2", "rich.markdown", "rich.table"),
    *("anyio._backends._asyncio", "httpcore2", "openai._vendor.httpx_aiohttp.transport", "truststore"),
    *("encodings.utf_8_sig", "typer._adapters", "typer._click.decorators"),
)
NEVER = ("runner.__main__", "runner.sandbox.launcher", "runner.fleet.temporal")
# Libraries that make up most of a server's memory, and so of what it costs to fork it.
HEAVY = ("a2a", "anthropic", "fastapi", "google", "mcp", "openai", "opentelemetry", "starlette", "uvicorn")
HUGE_PAGE, MADV_COLLAPSE = 2**21, 25


def preload(without):
    sys.modules.update(dict.fromkeys(without := {*without} - sys.modules.keys()))  # which makes them fail
    own = [module.name for module in pkgutil.walk_packages(runner.__path__, "runner.")]
    for name in (*own, *LAZY):
        if not name.startswith(NEVER):
            with suppress(Exception):  # a command that needs the module imports it by itself
                importlib.import_module(name)
    for name in without:
        del sys.modules[name]


def compile_early():
    """What every pass compiles on first use, from the package's own files alone."""
    from runner.mission import report
    from runner.reconcile import dashboard, status
    from runner.run import events, inbox, spending, summary
    from runner.spec import documents, kinds, reading
    from runner.state import records
    from runner.tools.tool import Tool

    for name in kinds.KINDS:
        documents.envelope(name)
    for model in subclasses(pydantic.BaseModel):
        if model.__module__.startswith("runner."):
            model.model_rebuild()
    stored = (summary.Summary, status.Status, inbox.Letter, spending.Share, list[dashboard.Ended])
    for kind in (*stored, *events.KINDS.values()):
        records.adapter(kind)
    for kind in (*kinds.KINDS.values(), *map(documents.envelope, kinds.KINDS)):
        reading._adapter(kind).rebuild()
        unfold(reading.shape_of(kind), set())
    for tool in [each for each in gc.get_objects() if type(each) is Tool]:
        assert tool.schema
    keep_compiled_templates()
    report._template()
    dashboard._template()
    typer.main.get_command_from_info = functools.cache(typer.main.get_command_from_info)
    prepare_options(typer.main.get_command(load()))
    platform.platform()  # for the SDKs' headers, and it starts a process
    # The first such question about a type is put to each of the many subclasses.
    for kind in (str, int, float, bool, list, tuple, type(None)):
        issubclass(kind, Mapping | pydantic.BaseModel)


def unfold(shape, seen):
    if id(shape) not in seen:
        seen.add(id(shape))
        for step in (*shape.fields, 0):
            unfold(shape.child(step), seen)


def prepare_options(command):
    for option in command.params:
        option.get_runtime_param()
    for each in getattr(command, "commands", {}).values():
        prepare_options(each)


def keep_compiled_templates():
    import jinja2

    from runner.core import templates
    from runner.history.report import page
    from runner.history.report.detail import Detail

    jinja2.Environment.compile = functools.partialmethod(compile_once, jinja2.Environment.compile, {})
    templates.Bytecode = lambda settings: None  # what is in memory is faster
    environments = {"": templates.environment(), "page/": page.environment(Detail(1))}
    for start, environment in environments.items():
        for name in environment.list_templates(["j2"]):
            if name.startswith(start):
                with suppress(jinja2.TemplateSyntaxError):  # it needs other delimiters or filters
                    environment.get_template(name)


def compile_once(environment, compile, known, source, *more, **options):
    settings = environment.variable_start_string, environment.autoescape, environment.keep_trailing_newline
    key = (source, *settings, *more, *options.items())
    if key not in known:
        known[key] = compile(environment, source, *more, **options)
    return known[key]


def subclasses(parent):
    return [each for child in parent.__subclasses__() for each in (child, *subclasses(child))]


def use_huge_pages():
    """A fork copies, and its end frees, one entry for each page. Linux before 6.1 declines."""
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, access, _, _, _, *name = line.split()
        if access == "rw-p" and name in ([], ["[heap]"]):
            start, end = (int(each, 16) for each in span.split("-"))
            for page in range(start + -start % HUGE_PAGE, end - HUGE_PAGE + 1, HUGE_PAGE):
                madvise(page, HUGE_PAGE, MADV_COLLAPSE)


def serve():
    """Forks and gives the process id, or reaps a fork and gives its exit code. Returns only in a fork."""
    listener = socket.socket(fileno=os.dup(0))
    os.dup2(null := os.open(os.devnull, os.O_RDWR), 0)
    os.close(null)
    events = select.poll()
    events.register(listener, select.POLLIN)
    events.register(1, select.POLLERR)  # whoever started it has gone
    while 1 not in dict(events.poll()):
        line, _ = listener.accept()
        message, files, *_ = socket.recv_fds(line, 32, 4)
        if files and not os.fork():
            listener.close()
            return line, *files
        with line, suppress(ConnectionError):
            if message and not files:
                line.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(int(message), 0)[1]))
        for file in files:
            os.close(file)
    os._exit(0)


def become(line, request, *streams):
    with line, os.fdopen(request) as source:
        sys.argv, folder, env, start_new_session, takes_terminal = json.load(source)
        if start_new_session:
            os.setsid()
        line.sendall(b"%d" % os.getpid())
    for place, file in enumerate(streams):
        os.dup2(file, place)
        os.close(file)
    if takes_terminal:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    sys.stdout.reconfigure(line_buffering=sys.stdout.isatty())
    os.chdir(folder)
    os.environ.update(env)
    tempfile.tempdir = None
    time.tzset()
    if clock := env.get("PYTHONPATH"):
        sys.path.insert(0, clock)
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")


def run():
    """As the interpreter does, but for taking every module apart, which costs more than most commands."""
    code = 0
    try:
        main()
    except SystemExit as exit:
        code = exit.code or 0
    threading._shutdown()
    typing._cleanups.clear()  # nanobind would run them, to look for leaks
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    gc.disable()
    preload(without=HEAVY if sys.argv[1] == "light" else ())
    compile_early()
    gc.freeze()  # or a child's collector would copy every page
    gc.enable()
    use_huge_pages()
    become(*serve())
    run()
