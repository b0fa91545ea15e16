import click

from gitloop.cli.base import Reply, define, opened
from gitloop.ledger import index
from gitloop.reports import metrics
from gitloop.reports.figures import Month


@define("metrics")
@click.argument("month", required=False, metavar="[YYYY-MM]")
@click.option("--markdown", is_flag=True, expose_value=False, help="Print Markdown, as it does anyway.")
def command(month: str | None) -> Reply:
    """A month's outcomes, and each agent's rounds and cost, as Markdown. This month by default, in UTC."""
    project = opened()
    figures = metrics.monthly(project, Month.named(month), index.summaries(project))
    return Reply(figures, [metrics.markdown(figures)])
