import json
import subprocess
import sys
import unittest
from pathlib import Path


def intercept(event, payload):
    """Runs the extension as a host would, for one call."""
    frames = [
        {"id": 1, "method": "extension/initialize", "params": {}},
        {"method": "extension/initialized", "params": {}},
        {"id": 2, "method": "extension/intercept", "params": {"event": event, "payload": payload}},
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0", **frame}) + "\n" for frame in frames)
    command = [sys.executable, str(Path(__file__).with_name("main.py"))]
    done = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, timeout=30, check=True)
    return json.loads(done.stdout.splitlines()[-1])["result"]


class ExtensionTest(unittest.TestCase):
    def test_trims_the_input(self):
        answer = intercept("input.receive", {"text": "  hello  "})
        self.assertEqual(answer["replacement"], {"text": "hello"})

    def test_blocks_rm_rf_and_nothing_else(self):
        for command, decision in [("rm -rf /", "block"), ("ls", "continue")]:
            call = {"name": "bash", "arguments": json.dumps({"command": command})}
            self.assertEqual(intercept("tool.before", call)["decision"], decision)
