import json
from pkgutil import resolve_name

import click

from gitloop.cli.base import Reply, define

# Each file format, and the model that reads it, as MODULE:CLASS.
SCHEMAS = {
    "graph": "gitloop.steps.graph_form:GraphForm",
    "plan": "gitloop.steps.plan_file:PlanForm",
    "policy": "gitloop.core.policy:Policy",
    "acceptance": "gitloop.features.packet:AcceptanceFile",
    "task-graph": "gitloop.features.packet:GraphFile",
    "task": "gitloop.features.packet:TaskFile",
}


@define("schema")
@click.argument("name", type=click.Choice(list(SCHEMAS)))
def command(name: str) -> Reply:
    """Print the JSON schema of a file format, for an editor."""
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **resolve_name(SCHEMAS[name]).model_json_schema(),
    }
    return Reply(schema, [json.dumps(schema, indent=2)])
