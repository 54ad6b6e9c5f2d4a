"""What the extension does. Each hook point here is also listed in pillion.json."""

from sidecar import serve


def trim(payload):
    text = payload.get("text", "").strip()
    if text:
        return {"decision": "replace", "replacement": {"text": text}}


def guard(payload):
    if "rm -rf" in payload.get("arguments", ""):
        return {"decision": "block", "reason": "That would delete files for good."}


if __name__ == "__main__":
    # A handler that returns None lets the call go on unchanged.
    serve("my-extension", "0.1.0", {"input.receive": trim, "tool.before": guard})
