"""Stands in for a coding agent. Its first fix is off by one; it mends that once the prompt shows the failure."""

import json
import sys
from pathlib import Path

comparison = "<" if "FAIL" in sys.stdin.read() else "<="
signature = Path("tokens.py").read_text().splitlines()[0]
Path("tokens.py").write_text(f'{signature}\n    return "user" in token and now {comparison} token["expires"]\n')
print(json.dumps({"status": "done", "summary": "Expired tokens are now refused. All tests pass."}))
