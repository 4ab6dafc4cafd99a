"""A made-up reactor behind a real server on this machine. Usage: simulated.py opcua|sila PORT"""

import math
import sys
import threading
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
# The heater never quite gets there.
DROOP_C = 0.5


def yield_pct(temperature: float, minutes: float) -> float:
    """The product forms, and decomposes when it is too hot."""
    forming = minutes * math.exp((temperature - 100) / 25) / 2
    decomposing = minutes * math.exp((temperature - 170) / 12)
    return 100 * (1 - math.exp(-forming)) * math.exp(-decomposing)


def start_opcua(port: int) -> None:
    from asyncua import ua
    from asyncua.sync import Server

    server = Server()
    server.set_endpoint(f"opc.tcp://{HOST}:{port}")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    namespace = server.register_namespace("urn:example:reactor")
    reactor = server.nodes.objects.add_object(namespace, "Reactor")
    setpoint = reactor.add_variable(namespace, "Setpoint", 20.0)
    setpoint.set_writable()
    temperature = reactor.add_variable(namespace, "Temperature", 20.0)

    def react(_: ua.NodeId, minutes: ua.Variant) -> list[ua.Variant]:
        temperature.write_value(setpoint.read_value() - DROOP_C)
        return [ua.Variant(yield_pct(temperature.read_value(), minutes.Value))]

    reactor.add_method(namespace, "React", react, [ua.VariantType.Double], [ua.VariantType.Double])
    server.start()


def start_sila(port: int) -> Any:
    """It leaves its certificate in `reactor.pem`."""
    from sila2.framework import Feature
    from sila2.server import FeatureImplementationBase, SilaServer
    from sila2.server.encryption import generate_self_signed_certificate

    class Reactor(FeatureImplementationBase):
        def React(self, temperature: float, minutes: float, **_: Any) -> float:
            return yield_pct(temperature, minutes)

    server = SilaServer("Reactor", "SimulatedReactor", "A made-up reactor", "0.1", "https://example.org")
    feature = Feature(Path(__file__).with_name("Reactor.sila.xml").read_text())
    server.set_feature_implementation(feature, Reactor(server))
    key, certificate = generate_self_signed_certificate(server.server_uuid, HOST)
    server.start(HOST, port, private_key=key, cert_chain=certificate, enable_discovery=False)
    Path("reactor.pem").write_bytes(certificate)
    return server


running = {"opcua": start_opcua, "sila": start_sila}[sys.argv[1]](int(sys.argv[2]))
print("listening", file=sys.stderr)
threading.Event().wait()
