"""How soon the dashboard of 10,000 trials is usable, and what an update costs: python benches/page.py BINARY."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

BINARY, NAMES = os.path.abspath(sys.argv[1]), [f"x{axis}" for axis in range(10)]
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def call(*words: str) -> None:
    subprocess.run([BINARY, *words], check=True, capture_output=True)


with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    random.seed(1)
    os.environ["LABLOOP_STATE"], table = f"{scratch}/study", Path(scratch, "in.csv")
    points = [[round(random.random(), 6) for _ in NAMES] for _ in range(10_000)]
    table.write_text("\n".join([",".join([*NAMES, "y"]), *(",".join(map(str, [*x, sum(x)])) for x in points)]))
    space = {name: {"kind": "range", "lower": 0, "upper": 1} for name in NAMES}
    call("create", "--space", json.dumps(space), "--objectives", '{"y":"min"}')
    call("import", "--csv", str(table))
    with subprocess.Popen([BINARY, "serve", "--listen", "0"], stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
            received: list[int] = []
            network = page.context.new_cdp_session(page)
            network.send("Network.enable")
            network.on("Network.dataReceived", lambda chunk: received.append(chunk["dataLength"]))
            url, began = re.findall(r"http\S+", server.stderr.readline())[0], time.perf_counter()
            page.goto(url)
            page.wait_for_selector("#trials tbody tr")
            print(f"usable after {time.perf_counter() - began:.2f} s")
            page.wait_for_timeout(5000)
            loaded, began = sum(received), time.perf_counter()
            call("submit", "--config", json.dumps(dict.fromkeys(NAMES, 0)), "--metrics", '{"y":-777}')
            page.wait_for_selector("#summary :text('-777')")
            print(f"a result shows after {time.perf_counter() - began:.2f} s")
            page.wait_for_timeout(5000)
            print(f"{loaded // 1000} kB at first, and {(sum(received) - loaded) // 1000} kB for the update")
        finally:
            server.terminate()
