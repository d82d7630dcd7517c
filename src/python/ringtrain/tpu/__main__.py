"""python -m ringtrain.tpu DESCRIPTOR, where the descriptor is a socket to the trainer."""

from __future__ import annotations

import os
import socket
import sys
import traceback

import jax

from ringtrain.tpu._channel import Channel, Message
from ringtrain.tpu._hosts import Hosts, RefusalError
from ringtrain.tpu._worker import LOCAL_COMMANDS, Worker


def serve(channel: Channel) -> None:
    hosts = Hosts()
    worker = Worker()
    channel.send(Message(hosts.describe()))
    while True:
        command = channel.receive() if hosts.is_first else None
        if command is None or command.fields["command"] not in LOCAL_COMMANDS:
            command = hosts.relay(command)
        if command.fields["command"] == "leave":
            hosts.leave()
            channel.send(Message({"code": command.fields["code"], "signal": 0}))
            return
        reply = getattr(worker, command.fields["command"])(command)
        if hosts.is_first:
            channel.send(Message({**reply.fields, "signal": hosts.stop_signal}, reply.data))


def explain(error: Exception) -> Message:
    if isinstance(error, RefusalError):
        return Message({"error": str(error), "is_refusal": True})
    if not isinstance(error, jax.errors.JaxRuntimeError):
        traceback.print_exc()
    fix = (
        "Lower batch_size and raise gradient_accumulation_steps, or add --recompute."
        if "RESOURCE_EXHAUSTED" in str(error)
        else "Read the other hosts' logs too, if there are any. The same command resumes the run."
    )
    text = f"the JAX worker on {socket.gethostname()} failed: {error}\n{fix}"
    return Message({"error": text, "is_refusal": False})


def main() -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Standard output is for the run's result.
    channel = Channel(int(sys.argv[1]))
    try:
        serve(channel)
    except Exception as error:
        channel.send(explain(error))
        os._exit(1)  # An ordinary exit would wait for the other hosts.


main()
