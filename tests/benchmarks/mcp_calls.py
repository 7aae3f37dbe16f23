"""Tool calls against the same requests over REST: `python -m tests.benchmarks.mcp_calls`."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.gateway import cpu_of, started
from tests.support.model_server import ModelServer
from tests.support.models import writes
from tests.support.project import crew, mission, new_project
from tests.support.serving import gateway_specs

NEW, OLD = "2026-07-28", "2025-11-25"


def call_tool(client, version, name, arguments):
    """By hand, so that both sides have the same HTTP client."""
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": version}
    params = {"name": name, "arguments": arguments}
    if version == NEW:
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": name}
        meta = {"protocolVersion": NEW, "clientCapabilities": {}}
        params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    reply = client.post("/mcp", json=body, headers=headers)
    assert not reply.json()["result"].get("isError"), reply.text


def timed(gateway, times, do, *arguments):
    do(*arguments)
    spans, before = [], cpu_of(gateway.process.pid)
    for _ in range(times):
        start = time.perf_counter()
        do(*arguments)
        spans.append(time.perf_counter() - start)
    return f"{median(spans) * 1000:.1f} ({(cpu_of(gateway.process.pid) - before) / times * 1000:.1f})"


def compare(gateway, times):
    ana = gateway.as_("ana")

    def rest(method, path, body=None):
        ana.request(method, path, json=body).raise_for_status()

    run, *_ = [ana.post("/v1/runs", json={"mission": "job"}).json()["run"] for _ in range(20)]
    gateway.project.runner("reconcile")
    start = time.perf_counter()
    call_tool(ana, NEW, "list_missions", {})
    print(f"The first call, which imports the SDK: {time.perf_counter() - start:.2f} s")
    print(f"Median ms (the server's processor ms)\n| Tool | REST | {NEW} | {OLD} |\n|---|---|---|---|")
    sql, job = {"sql": "SELECT count(*) FROM runs"}, {"mission": "job"}
    for count, name, arguments, *route in [
        (times, "get_run", {"run": run}, "GET", f"/v1/runs/{run}"),
        (times, "list_runs", {}, "GET", "/v1/runs?limit=20"),
        (times, "list_missions", {}, "GET", "/v1/missions"),
        (times // 50, "query", sql, "POST", "/v1/sql", sql),
        (times // 20, "submit_run", job, "POST", "/v1/runs", job),
    ]:
        cells = [timed(gateway, count, rest, *route)]
        cells += [timed(gateway, count, call_tool, ana, each, name, arguments) for each in (NEW, OLD)]
        print(f"| `{name}` | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=300)
    with tempfile.TemporaryDirectory() as folder, ModelServer(writes()) as models:
        project = new_project(Path(folder))
        project.commit({"specs/crew.yaml": crew(models)} | gateway_specs() | mission(start="onDemand"))
        project.runner("init")
        with started(project) as gateway:
            compare(gateway, parser.parse_args().times)


if __name__ == "__main__":
    main()
