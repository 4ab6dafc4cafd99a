"""Makes a reactor with a SiLA 2 server an instrument. Usage: sila_reactor.py LAB HOST PORT CERTIFICATE"""

import sys
from pathlib import Path
from typing import Any

from sila2.client import SilaClient
from sila2.framework import SilaConnectionError

import labloop

lab, host, port, certificate = sys.argv[1:]
# Its features come from the server.
client: Any = SilaClient(host, int(port), root_certs=Path(certificate).read_bytes())


def react(trial: labloop.Trial) -> dict[str, float]:
    try:
        response = client.Reactor.React(Temperature=trial["temperature_C"], ResidenceTime=trial["residence_min"])
    except SilaConnectionError as error:
        raise labloop.InstrumentFault(f"the reactor did not answer: {error}") from error
    return {"yield_pct": response.Yield}


labloop.serve(react, lab=lab, name="sila-reactor")
