"""Drives a study over HTTP. Start a server first:

labloop create --space '{"x":{"kind":"range","lower":-2,"upper":2}}' --objectives '{"loss":"minimize"}'
LABLOOP_TOKEN=… labloop serve
LABLOOP_TOKEN=… python http_client.py http://127.0.0.1:8765
"""

import math
import os
import sys
from typing import Any

import requests


def call(verb: str, **flags: Any) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['LABLOOP_TOKEN']}"}
    envelope = requests.post(f"{sys.argv[1]}/api/{verb}", json=flags, headers=headers, timeout=60).json()
    if not envelope["ok"]:
        sys.exit(envelope["error"])
    return envelope["result"]


for _ in range(15):
    trial = call("ask")
    x = trial["config"]["x"]
    call("observe", trial=trial["trial_id"], metrics={"loss": math.sin(3 * x) + x * x})
print(call("incumbent")["config"])
