"""`beamtrack serve`: a session behind a ZeroMQ socket."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import fields
from threading import Event
from typing import Any

import numpy as np

from beamtrack.live.access import Keys, checked_address
from beamtrack.live.beams import describe_beams
from beamtrack.live.options import BEAM_OPTIONS, ServerOptions, SessionOptions
from beamtrack.live.service import Service, max_request_bytes
from beamtrack.live.session import Session
from beamtrack.protocol.interface import Tracker
from beamtrack.protocol.layouts import caution_of
from beamtrack.radio.codebook import Codebook
from beamtrack.support.errors import InputError, import_extra, unknown_name
from beamtrack.support.settings import build, split_settings
from beamtrack.trackers.registry import DEFAULT_TRACKER, make_tracker

MAX_BATCH = 256
MAX_QUEUED_REQUESTS = 64
MAX_UNREAD_REPLIES = 1000
# The sender's identity, a request's number, those that proxies add, and the empty part that ends them.
MAX_ENVELOPE_PARTS = 8
STATUS_EVERY_S = 0.5
_MAX_IDENTITY_BYTES = 255
_WAKE_MS = 100

OnStatus = Callable[[dict[str, Any]], object]


def serve(
    tracker: Tracker | str = DEFAULT_TRACKER,
    *,
    on_ready: Callable[[str], object] | None = None,
    on_status: OnStatus | None = None,
    stop: Event | None = None,
    **settings: Any,
) -> None:
    """Answer JSON requests until interrupted.

    Args:
        on_ready: Called with the address once requests are being answered.
        on_status: Called twice a second with what a status request would return. Users wait for it.
        stop: Ends the server when set from another thread.
        settings: The fields of `SessionOptions` and `ServerOptions`, and the options that describe the
            beams. `codebook` may be a `Codebook`; `beams` alone are a line in order, with no known array.
    """
    known = [*BEAM_OPTIONS, *(field.name for cls in (SessionOptions, ServerOptions) for field in fields(cls))]
    for name in sorted(settings.keys() - known):
        raise InputError(f"serve: {unknown_name('setting', name, known)}")
    of_beams = {name: settings.pop(name) for name in BEAM_OPTIONS if name in settings}
    of_session, of_server = split_settings(settings, "serve", SessionOptions, ServerOptions)
    options = build(ServerOptions, of_server, "serve")
    keys = Keys.read(options.secret_key, options.client_keys)
    address = checked_address(options.bind, keys is not None)
    zmq = import_extra("zmq", "serve")
    notes: list[str] = []
    codebook = describe_beams(of_beams, options, notes)
    tracker = make_tracker(tracker) if isinstance(tracker, str) else tracker
    probing = build(SessionOptions, of_session, "serve")
    for note in filter(None, [*notes, caution_of(tracker, codebook, probing, probing.frame_period_s)]):
        logging.getLogger(__name__).warning("Note: %s", note)
    _warm_up(tracker, codebook, of_session)
    with ExitStack() as stack:
        # ZeroMQ hangs up on a larger part without a word, so one a little too large still earns an error.
        socket = _listen(zmq, stack, address, keys, 2 * max_request_bytes(codebook))
        address = socket.last_endpoint.decode()
        session = stack.enter_context(Session(tracker, codebook, about={"address": address}, **of_session))
        service = Service(session, options.idle_s)
        if on_ready is not None:
            on_ready(address)
        _answer_until(stop or Event(), zmq, socket, service, on_status)


def _warm_up(tracker: Tracker, codebook: Codebook, settings: dict[str, Any]) -> None:
    """Compile, and meet unsuitable settings or models, before any radio is waiting or any log is begun."""
    unlogged: dict[str, Any] = {"log": None, "full_sweeps": 0, "full_sweeps_every_s": None}
    spare = Session(tracker, codebook, **settings | unlogged)
    reply = spare.step("")
    for _ in range(4):
        slots = np.arange(len(reply.probe))
        above_noise_db = np.maximum(30 - 3 * np.abs(slots - len(slots) // 2), 0)
        reply = spare.step("", reply.probe, (spare.options.noise_db or 0) + above_noise_db)


def _listen(zmq: Any, stack: ExitStack, address: str, keys: Keys | None, max_part_bytes: int) -> Any:
    context = stack.enter_context(zmq.Context())
    # To a client this is a REP socket, but it can gather the requests of many before it answers.
    socket = stack.enter_context(context.socket(zmq.ROUTER))
    socket.linger = socket.rcvtimeo = _WAKE_MS
    socket.maxmsgsize, socket.rcvhwm, socket.sndhwm = max_part_bytes, MAX_QUEUED_REQUESTS, MAX_UNREAD_REPLIES
    socket.ipv6 = "[" in address
    if keys is not None:
        # Without a running authenticator, CURVE admits every client that knows the server's public key.
        authenticator = import_extra("zmq.auth.thread", "serve").ThreadAuthenticator(context)
        authenticator.configure_curve_callback("*", keys)
        authenticator.start()
        stack.callback(authenticator.stop)
        stack.callback(socket.close)
        socket.curve_secretkey, socket.curve_server = keys.secret, True
    try:
        socket.bind(address)
    except zmq.ZMQError as error:
        raise InputError(f"cannot bind {address}: {zmq.strerror(error.errno)}") from None
    return socket


def _answer_until(stop: Event, zmq: Any, socket: Any, service: Service, on_status: OnStatus | None) -> None:
    # Plain integers and single frames: PyZMQ's enums and multipart helpers cost as much as the session does.
    events, readable, more = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.SNDMORE)
    status_due_s = 0.0
    while not stop.is_set():
        messages = []
        with suppress(zmq.Again):
            messages.append(_receive(socket))
            while len(messages) < MAX_BATCH and socket.get(events) & readable:
                messages.append(_receive(socket))
        now_s = time.monotonic()
        service.expire(now_s)
        replies = service.answer([body for _, body in messages], now_s)
        for (envelope, _), reply in zip(messages, replies, strict=True):
            for part in envelope:
                socket.send(part, more)
            socket.send(reply)
        if on_status is not None and now_s >= status_due_s:
            on_status(service.status())
            status_due_s = now_s + STATUS_EVERY_S


def _receive(socket: Any) -> tuple[list[bytes], bytes | None]:
    """The parts that route a reply back, and the request: None unless it is one part. Others are not kept."""
    parts = [part := socket.recv(copy=False)]
    while part.more:
        part = socket.recv(copy=False)
        if len(parts) < MAX_ENVELOPE_PARTS + 2:
            parts.append(part)
    # An empty part ends the envelope; a DEALER may leave it out.
    split = 1
    for place, part in enumerate(parts[:-1][:MAX_ENVELOPE_PARTS]):
        if not 0 < len(part) <= _MAX_IDENTITY_BYTES:
            split = 1 if len(part) else place + 1
            break
    return [part.bytes for part in parts[:split]], parts[-1].bytes if len(parts) == split + 1 else None
