import json
from pkgutil import resolve_name

import click

from gitloop.cli.base import Reply, define

# Each file format, and the model that reads it, as MODULE:CLASS. `plan` and `graph` belong here too.
SCHEMAS = {
    "policy": "gitloop.model.policy:Policy",
}


@define("schema", "Set up")
@click.argument("name", type=click.Choice(list(SCHEMAS)))
def command(name: str) -> Reply:
    """Print the JSON schema of a file format, for an editor."""
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **resolve_name(SCHEMAS[name]).model_json_schema(),
    }
    return Reply(schema, [json.dumps(schema, indent=2)])
