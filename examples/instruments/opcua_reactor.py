"""Makes a reactor with an OPC UA server an instrument. Usage: opcua_reactor.py LAB opc.tcp://HOST:PORT"""

import sys

from asyncua.sync import Client
from asyncua.ua.uaerrors import UaError

import labloop

lab, address = sys.argv[1:]


def react(trial: labloop.Trial) -> dict[str, float]:
    try:
        with Client(address, timeout=3600) as client:
            reactor = client.nodes.objects.get_child("2:Reactor")
            reactor.get_child("2:Setpoint").write_value(float(trial["temperature_C"]))
            yield_pct = reactor.call_method("2:React", float(trial["residence_min"]))
            trial.achieved["temperature_C"] = reactor.get_child("2:Temperature").read_value()
    except (OSError, UaError) as error:
        raise labloop.InstrumentFault(f"the reactor did not answer: {error!r}") from error
    return {"yield_pct": yield_pct}


labloop.serve(react, lab=lab, name="opcua-reactor")
