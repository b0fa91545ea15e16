"""Coverage-guided fuzzing: `pip install atheris`, then `python -m tests.fuzz SECONDS [TARGET...]`."""

import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gitloop"]):
    from tests.fuzz.targets import NAMES, Targets

seconds, *names = sys.argv[1:]
failed = []
with tempfile.TemporaryDirectory() as folder:
    targets = Targets(folder)
    for name in names or NAMES:
        corpus = Path(folder, name)
        corpus.mkdir()
        for number, seed in enumerate(targets.seeds(name)[:300]):
            (corpus / str(number)).write_bytes(seed)
        print(f"== {name}", flush=True)
        # libFuzzer ends the process that it runs in.
        if (child := os.fork()) == 0:
            options = [f"-max_total_time={seconds}", "-timeout=10", "-verbosity=0", "-print_final_stats=1"]
            options.append(f"-artifact_prefix={tempfile.gettempdir()}/git-loop-fuzz-{name}-")
            with targets.inside(), atheris.instrument_imports(include=["gitloop"]):
                atheris.Setup(["fuzz", str(corpus), *options], getattr(targets, name))
                atheris.Fuzz()
        failed += [name] * bool(os.waitpid(child, 0)[1])
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
