"""The sidecar's end of the protocol, for intercepts, with the standard library only."""

import json
import os
import sys
import traceback


def serve(name, version, handlers):
    # stdout carries the protocol, so print() goes to stderr, which the host shows as a log.
    wire, sys.stdout = sys.stdout.buffer, sys.stderr

    def send(frame):
        wire.write(json.dumps({"jsonrpc": "2.0", **frame}).encode() + b"\n")
        wire.flush()

    def initialize(_):
        result = {
            "protocolVersion": "2",
            "name": name,
            "version": version,
            "stateSchemaVersion": 0,
            "subscriptions": list(handlers),
        }
        if "inline" in os.environ.pop("PILLION_FEATURES", "").split(","):
            # Large payloads then arrive whole, and not as references to be read in pages.
            result["pillion"] = {"features": ["inline"]}
        return result

    def intercept(params):
        if params.get("externalized"):
            raise ValueError("the payload is too large for this extension")
        handler = handlers.get(params["event"])
        answer = handler(params["payload"]) if handler else None
        # Only None lets the call go on. The host refuses whatever else is no decision, such as False.
        return {"decision": "continue"} if answer is None else answer

    methods = {
        "extension/initialize": initialize,
        "extension/intercept": intercept,
        "extension/shutdown": lambda _: {"accepted": True},
    }

    # It ends when the host closes stdin.
    for line in sys.stdin.buffer:
        frame = json.loads(line) if line.strip() else {}
        if "id" not in frame or "method" not in frame:
            continue
        method = methods.get(frame["method"])
        if method is None:
            send({"id": frame["id"], "error": {"code": -32601, "message": "unknown method"}})
            continue
        try:
            send({"id": frame["id"], "result": method(frame.get("params", {}))})
        except Exception as error:
            traceback.print_exc()
            send({"id": frame["id"], "error": {"code": -32603, "message": repr(error)}})
