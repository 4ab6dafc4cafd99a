"""A labloop worker in plain Python, for any system that pika runs on. docs/amqp.md has the protocol.

Adapt `run_experiment` and `make_safe` to your instrument, and leave the rest. Then:

    pip install -r requirements.txt
    python worker.py --lab flow --name reactor-1 --spool spool    (with LABLOOP_AMQP_URL set)

While `run_experiment` calls `placeholder`, the worker says that it is a simulator, and serves only dry runs.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import threading
import time
import uuid
from pathlib import Path
from typing import Any

import pika
import pika.exceptions
import pika.spec

Json = dict[str, Any]

# A predecessor's connection may linger, so a name counts as in use only after so many tries.
TAKEOVER_TRIES = 3


class InstrumentFault(Exception):
    """Raise this if the instrument is at fault. Any other exception is a failed experiment."""


class NameInUse(Exception):
    """Another worker of this name is connected to the lab."""


def run_experiment(config: Json, stop: threading.Event) -> dict[str, float | None]:
    """Runs one experiment and returns its metrics, with None for any not measured. Returns early once `stop` is set."""
    return placeholder(config, stop)  # In place of: set the pumps, wait for steady state, read the detector.


def make_safe() -> bool:
    """Stops the pumps after an experiment was cut short. Unless this returns True, the slot is held."""
    return False


def placeholder(config: Json, stop: threading.Event) -> dict[str, float | None]:
    """Makes up a yield."""
    if simulator() is None:
        raise InstrumentFault("made-up results would pass for real ones; call `placeholder` only in `run_experiment`")
    stop.wait(1)
    return {"yield_pct": 90 * math.exp(-(((config["temperature_C"] - 80) / 30) ** 2))}


def simulator() -> str | None:
    """The worker's simulator, if it is one. This is read from the code, so that there is no switch to forget."""
    code = getattr(run_experiment, "__code__", None)
    return "placeholder" if code and "placeholder" in code.co_names else None


def save(path: Path, content: Json) -> None:
    """Writes a file that is whole or absent after a power cut."""
    draft = path.with_suffix(".tmp")
    with draft.open("w", encoding="utf-8") as file:
        json.dump(content, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)


def cut_short(outcome: Json) -> Json:
    try:
        is_safe = make_safe()
    except Exception as error:
        return outcome | {"unclean": f"make_safe failed: {error}"}
    return outcome if is_safe else outcome | {"unclean": "the experiment was cut short"}


class Worker:
    """The spool has `held.json` for the assignment, and for each attempt a record that is never removed."""

    def __init__(self, lab: str, name: str, spool: Path, heartbeat: float) -> None:
        self.prefix, self.name, self.spool, self.heartbeat = f"labloop.{lab}", name, spool, heartbeat
        spool.mkdir(parents=True, exist_ok=True)
        self.held: Json | None = None
        self.thread: threading.Thread | None = None
        self.stop = threading.Event()
        self.tokens: dict[str, float] = {}
        self.reported = ""
        self.has_served = False

    def record(self) -> Path:
        assert self.held
        return self.spool / f"attempt-{self.held['attempt']}.json"

    def state(self) -> Json:
        if self.held is None:
            return {"type": "idle"}
        ticket = {key: self.held[key] for key in ("study", "trial", "attempt")}
        if self.thread and self.thread.is_alive():
            return ticket | {"type": "running"}
        record = json.loads(self.record().read_text(encoding="utf-8"))
        if record["stage"] == "offered":
            token = uuid.uuid4().hex
            self.tokens = {old: at for old, at in self.tokens.items() if abs(time.time() - at) < 30}
            self.tokens[token] = time.time()
            return ticket | {"type": "ready", "token": token}
        if record["stage"] == "started":  # By an earlier process, which died.
            record = {"stage": "ended", "outcome": cut_short({"ending": "vanished"})}
            save(self.record(), record)
        return ticket | {"type": "ended", "outcome": record["outcome"]}

    def experiment(self, offer: Json, record: Path) -> None:
        began, limit = time.monotonic(), offer.get("timeout_seconds")
        timer = threading.Timer(limit or 0, self.stop.set)
        if limit:
            timer.start()
        outcome: Json
        try:
            readings = run_experiment(offer["config"], self.stop)
            metrics = {name: float(value) for name, value in readings.items() if value is not None}
            json.dumps(metrics, allow_nan=False)
            outcome = {"ending": "measured", "metrics": metrics}
        except InstrumentFault as error:
            outcome = {"ending": "fault", "reason": str(error)}
        except Exception as error:
            outcome = {"ending": "failed", "reason": repr(error)}
        timer.cancel()
        seconds = time.monotonic() - began
        if self.stop.is_set():
            ending = (
                {"ending": "exceeded", "reason": "timed out"} if limit and seconds >= limit else {"ending": "aborted"}
            )
            outcome = cut_short(ending | {"salvaged": outcome.get("metrics")})
        save(record, {"stage": "ended", "outcome": outcome | {"seconds": seconds}})

    def obey(self, message: Json) -> None:
        if message["v"] != 1 or not str(message["attempt"]).isalnum():
            raise ValueError("an unknown version or a malformed attempt")
        # An offer that waited in the queue may be for another kind of worker of this name.
        if message["type"] == "offer" and self.held is None and message.get("simulator") == simulator():
            self.held = {key: message[key] for key in ("study", "trial", "attempt", "config", "confirmed")} | message
            if not self.record().exists():
                # A confirmed attempt without a record may have run from a spool that was lost.
                save(self.record(), {"stage": "started" if message["confirmed"] else "offered"})
            save(self.spool / "held.json", self.held)
        if self.held is None or message["attempt"] != self.held["attempt"]:
            return
        order = (message["type"], self.state()["type"])
        if order == ("start", "ready") and abs(time.time() - self.tokens.get(message["token"], 0)) < 30:
            save(self.record(), {"stage": "started"})
            self.stop = threading.Event()
            self.thread = threading.Thread(target=self.experiment, args=(self.held, self.record()), daemon=True)
            self.thread.start()
        elif order == ("abort", "ready"):
            save(self.record(), {"stage": "ended", "outcome": {"ending": "withdrawn"}})
        elif order == ("abort", "running"):
            self.stop.set()
        elif order == ("stored", "ended"):
            (self.spool / "held.json").unlink()
            self.held = None

    def report(self, channel: Any, is_due: bool) -> bool:
        """Publishes the state if it is due or has changed."""
        state = self.state()
        summary = f"{state['type']} {state.get('attempt')}"
        if summary == self.reported and not is_due:
            return False
        if state["type"] == "ended" and summary != self.reported:
            queue, properties = "results", pika.BasicProperties(delivery_mode=2)
        else:
            queue, properties = "status", pika.BasicProperties(expiration=str(int(2000 * max(self.heartbeat, 1))))
        sender: Json = {"v": 1, "worker": self.name}
        if simulator():
            sender["simulator"] = simulator()
        body = json.dumps(sender | state)
        channel.basic_publish("", f"{self.prefix}.{queue}", body, properties, mandatory=True)
        self.reported = summary
        return True

    def claim(self, channel: Any, inbox: str) -> None:
        """Takes the name while the connection lasts. An exclusive consumer would not: quorum queues ignore that."""
        try:
            channel.queue_declare(f"{self.prefix}.lock.worker.{self.name}", exclusive=True)
        except pika.exceptions.ChannelClosedByBroker as error:
            if error.reply_code == pika.spec.RESOURCE_LOCKED:
                raise NameInUse from None
            raise
        # A worker that takes no lock still shows as a consumer.
        if channel.queue_declare(inbox, durable=True).method.consumer_count > 0:
            raise NameInUse

    def outwait_alarm(self, connection: Any) -> None:
        """Under a disk or memory alarm the broker misses a predecessor's end, and confirms no message."""
        channel = connection.channel()
        channel.confirm_delivery()
        channel.basic_publish("", f"{self.prefix}.lock.nobody", "")

    def resume(self) -> None:
        """Takes up the assignment that an earlier process held."""
        if not (self.spool / "held.json").exists():
            return
        held = json.loads((self.spool / "held.json").read_text(encoding="utf-8"))
        if held.get("simulator") != simulator():
            raise SystemExit(
                f"the spool {self.spool} holds trial {held['trial']} of another kind of instrument; "
                "give a simulator and a real instrument each a --spool of its own"
            )
        self.held = held

    def serve(self, connection: Any) -> None:
        channel, inbox = connection.channel(), f"{self.prefix}.worker.{self.name}"
        channel.confirm_delivery()
        for queue in (f"{self.prefix}.status", f"{self.prefix}.results"):
            channel.queue_declare(queue, durable=True)
        try:
            self.claim(channel, inbox)
        except NameInUse:
            self.outwait_alarm(connection)
            raise
        self.tokens, self.reported, last = {}, "", 0.0
        # The experiment has its own thread, so this loop keeps the connection alive throughout.
        for method, _, body in channel.consume(inbox, exclusive=True, inactivity_timeout=0.1):
            if not self.has_served:
                self.resume()
            self.has_served = True
            if method:
                try:
                    self.obey(json.loads(body))
                except (ValueError, KeyError, TypeError) as error:
                    print(f"ignored a message: {error!r}", flush=True)
                channel.basic_ack(method.delivery_tag)
            if self.report(channel, time.monotonic() - last > self.heartbeat):
                last = time.monotonic()


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves one instrument to a labloop campaign.")
    for flag in ("--lab", "--name", "--spool"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--heartbeat", type=float, default=5, help="seconds between reports")
    arguments = parser.parse_args()
    if "LABLOOP_AMQP_URL" not in os.environ:
        parser.error("set LABLOOP_AMQP_URL to amqp://USER:PASSWORD@HOST")
    broker = pika.URLParameters(os.environ["LABLOOP_AMQP_URL"])
    broker.heartbeat = 10
    worker = Worker(arguments.lab, arguments.name, Path(arguments.spool), arguments.heartbeat)
    if simulator():
        print("`run_experiment` calls the placeholder, so this worker serves only dry runs", flush=True)
    refusals = 0
    while True:
        try:
            with pika.BlockingConnection(broker) as connection:
                worker.serve(connection)
        except NameInUse:
            taken = f"another worker named `{arguments.name}` is connected to lab `{arguments.lab}`"
            refusals += 1
            if worker.has_served:  # It may be this one's last connection, which the broker has yet to miss.
                print(f"waiting for the broker: {taken}", flush=True)
            elif refusals >= TAKEOVER_TRIES:
                raise SystemExit(f"{taken}; stop it, or choose another --name") from None
        except (pika.exceptions.AMQPError, OSError) as error:
            if "ACCESS_REFUSED" in repr(error) and not worker.has_served:
                raise SystemExit(f"check the user and password of LABLOOP_AMQP_URL: {error!r}") from None
            print(f"waiting for the broker: {error!r}", flush=True)
        time.sleep(2)


if __name__ == "__main__":
    main()
