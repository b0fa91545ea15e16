import json

import click

from gitloop.cli import options
from gitloop.cli.base import Reply, define, opened
from gitloop.reports.attestation import attest


@define("attest")
@click.argument("revision", metavar="REV")
@click.option("--since", metavar="REV", help="The release before. By default, all history since init is judged.")
@options.no_sandbox
def command(revision: str, since: str | None, no_sandbox: bool) -> Reply:
    """Print signed in-toto statements about a release, one DSSE envelope a line: a SLSA summary, and test results.

    It runs any check that this tree has not had, and prints nothing unless the gate passes.
    """
    envelopes = attest(opened(no_sandbox), revision, since)
    return Reply({"envelopes": envelopes}, map(json.dumps, envelopes))
