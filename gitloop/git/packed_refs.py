"""Making thousands of refs at once. git and libgit2 would write, and flush, a file for each."""

import os
from collections.abc import Mapping
from contextlib import suppress

from gitloop.git.store import Store

# Fewer refs than this are simply made one by one.
WORTH_PACKING = 600


def create(store: Store, refs: Mapping[str, str]) -> bool:
    """Add refs to commits, all or none. Return False if one of them exists, or another program is packing refs."""
    path, lock = store.path / "packed-refs", store.path / "packed-refs.lock"
    try:
        lock.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        if not store.names("refs/").isdisjoint(refs):
            return False
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        header = lines.pop(0) if lines and lines[0].startswith(b"#") else b""
        rows = {os.fsencode(f"{name}\n"): os.fsencode(f"{oid} {name}\n") for name, oid in refs.items()}
        last = b""
        for line in lines:
            if not line.startswith(b"^"):  # Such a line gives the commit of the tag before it.
                last = line[41:]
            rows[last] = rows.get(last, b"") + line
        draft = path.with_name("packed-refs.new")  # git's own name for it, which the lock covers.
        try:
            with draft.open("wb") as file:
                file.write(header + b"".join(rows[name] for name in sorted(rows)))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return True
    finally:
        with suppress(FileNotFoundError):
            lock.unlink()
