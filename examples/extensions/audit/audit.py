"""A sidecar with no SDK: Reasonix Extension Protocol v2, one JSON-RPC message a line."""

import itertools
import json
import os
import sys
from collections import Counter

seen = Counter()
fence = {}  # The host's session and generation, which every surface must name.
request_ids = itertools.count(1)
# With this feature of Pillion's, a surface names the request that it serves, and so reaches the session that asked.
has_scope = "scope" in os.environ.get("PILLION_FEATURES", "").split(",")


def send(**message):
    # Without the flush, the host would wait for an answer that sits in a buffer.
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def initialize(params, _id):
    session = params["session"]
    fence.update(sessionId=session["sessionId"], generation=session["generation"])
    return {
        "protocolVersion": "2",
        "name": "audit",
        "version": "1.0.0",
        "stateSchemaVersion": 0,
        "subscriptions": params["manifest"]["intercepts"],
        "uiActions": [{"actionId": "report", "label": "Count the hook points so far"}],
        **({"pillion": {"features": ["scope"]}} if has_scope else {}),
    }


def intercept(params, _id):
    # Every other point is counted when its event comes. This one has none.
    if params["event"] == "input.receive":
        seen["input.receive"] += 1
    return {"decision": "continue"}


def report(_params, request_id):
    fields = [{"key": point, "value": str(count)} for point, count in seen.items()]
    card = {"title": "Hook points", "fields": fields}
    surface = {"surfaceId": "report", "kind": "card", "payload": card, **fence}
    if has_scope:
        surface["pillion"] = {"cause": request_id}
    send(id=next(request_ids), method="host/ui/publish", params=surface)
    return {"accepted": True, "message": f"Python has seen {len(seen)} hook points."}


handlers = {
    "extension/initialize": initialize,
    "extension/intercept": intercept,
    "extension/ui/action": report,
    "extension/shutdown": lambda _params, _id: {"accepted": True},
}

# The host closes stdin after the shutdown request, which ends the loop and the process.
for line in sys.stdin.buffer:
    message = json.loads(line)
    method = message.get("method")
    if method == "extension/event":
        seen[message["params"]["event"]] += 1
    elif method in handlers:
        send(id=message["id"], result=handlers[method](message["params"], message["id"]))
    elif method and "id" in message:
        send(id=message["id"], error={"code": -32601, "message": f"Unknown method {method}"})
