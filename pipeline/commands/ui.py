"""`ttt ui`"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pipeline.commands.flags import LOOPBACK, Parser, at_least, listen
from pipeline.errors import RunError
from pipeline.runtime.process import NO_CALLS_HOME
from pipeline.tracking.store import open_store

_VIEW = "headline"
_COLUMNS = ["attributes.`Version`", "attributes.`Models`", "tags.`verdict`"]
_COLUMNS += ["metrics.`_headline/test_optimal`", "metrics.`_headline/mistakes`"]


def main(arguments: Sequence[str]) -> int:
    parser = Parser("ui", f"Show the runs in MLflow, on {LOOPBACK}.", game=False, json=False)
    parser.add_argument("--root", type=Path, default=Path(), help="holds the MLflow store")
    parser.add_argument("--port", type=at_least(0), default=5000, help="0 picks a free one")
    flags = parser.read(arguments)
    store, experiment = open_store(flags.root)
    with store.client() as client:  # the pages take their columns from a view that is stored here
        view = json.dumps({"selectedColumns": _COLUMNS})
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{_VIEW}", view)
    table = f"/#/experiments/{experiment}/runs?viewStateShareKey={_VIEW}"
    if store.uri.startswith(("http:", "https:")):
        print(f"The runs are at {str(store).rstrip('/')}{table}")
        return 0
    with listen(flags.port) as probe:
        port = probe.getsockname()[1]
    print(f"In a few seconds the runs are at http://{LOOPBACK}:{port}{table}", flush=True)
    server = [sys.executable, "-m", "mlflow", "server", "--host", LOOPBACK, "--port", str(port)]
    server += ["--workers", "1", "--backend-store-uri", store.uri]
    if os.name == "posix":  # gunicorn leaves out the routes of its assistant, which print errors
        server += ["--gunicorn-opts", "--log-level warning --threads 4"]
    quietly = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"}
    # Not waited for on an interruption: `ttt` then ends all that it started.
    if subprocess.Popen(server, env=NO_CALLS_HOME | quietly | os.environ, stdout=sys.stderr).wait():
        raise RunError("MLflow's server stopped. Its own message is above.")
    return 0
