"""Stands in for `git loop`: runs the pickled job on stdin, as a process that a test can kill or demote."""

import fcntl
import os
import pickle
import struct
import sys
import termios

from gitloop.sandbox import linux, supervise


def forbid_namespaces() -> None:
    """As a container's default filter does."""
    unshare = {"x86_64": 272, "aarch64": 97}[os.uname().machine]
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, unshare), (0x06, 0, 0, 0x50001), (0x06, 0, 0, 0x7FFF0000)]
    program = b"".join(struct.pack("HBBI", *step) for step in steps)
    linux.prctl(linux.SET_NO_NEW_PRIVS, 1)
    linux.prctl(linux.SET_SECCOMP, 2, struct.pack("HP", len(steps), linux.address(program)))


if __name__ == "__main__":
    job, namespaces, terminal = pickle.load(sys.stdin.buffer)
    if terminal:
        fcntl.ioctl(os.open(terminal, os.O_RDWR), termios.TIOCSCTTY, 0)
    if not namespaces:
        forbid_namespaces()
    outcome = supervise.run(job._replace(env={**job.env, "DRIVER": str(os.getpid())}))
    pickle.dump(outcome, sys.stdout.buffer)
