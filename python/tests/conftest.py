import json
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = Path(sys.executable).with_name("labloop")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def start():
    """Starts a program, which is killed when the test ends."""
    started = []

    def start(*argv):
        started.append(subprocess.Popen(argv, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def command(*words):
    """The envelope of the command that the wheel brings."""
    return json.loads(subprocess.run([COMMAND, *words], capture_output=True, check=False, timeout=120).stdout)
