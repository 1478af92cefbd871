"""Options that several commands share."""

from typing import Any

import click

server = click.option(
    "--server",
    metavar="URL",
    envvar="KEIRIN_URL",
    show_envvar=True,
    help="The server to use. Its token is read from KEIRIN_TOKEN.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
label = click.option("--label", "--target", metavar="COL", help="The column to predict.  [default: the last]")
task = click.option(
    "--task",
    type=click.Choice(["binary", "multiclass", "multilabel", "classification", "regression"]),
    help="What to predict, where the label does not make it plain.",
)
drop = click.option("--drop", metavar="COL", multiple=True, help="A column to leave out. May be repeated.")
kind = click.option(
    "--kind",
    "kinds",
    metavar="COL=KIND",
    multiple=True,
    help="Read a column as numeric, categorical, boolean, date, duration, text, image, audio, identifier or constant. "
    "May be repeated.",
)
weight = click.option("--weight", metavar="COL", help="The column that says how much each row counts.")
group = click.option("--group", metavar="COL", help="Keep rows with the same COL together, in training or in testing.")
order_by = click.option("--order-by", metavar="COL", help="Split by time: hold back the latest rows by this column.")
encoding = click.option(
    "--encoding", metavar="NAME", help="A table's text encoding, such as cp1250.  [default: detected]"
)
read_as = click.option(
    "--read-as",
    type=click.Choice(["images", "audio", "text", "files"]),
    help="What the files are. `files` is raw bytes.",
)
image_size = click.option(
    "--image-size", metavar="N|WxH", help="What images are scaled to.  [default: their size, up to 224]"
)
channels = click.option("--channels", type=int, metavar="1|3", help="Read images as grey or as colour.")
out = click.option("--out", metavar="DIR", default="model", show_default=True, help="The model's folder.")
fresh = click.option("--fresh", is_flag=True, help="Start over, even if an interrupted run could go on.")
workers = click.option(
    "--workers",
    type=click.IntRange(1, 256),
    metavar="N",
    help="The processes that train.  [default: one for each GPU, or else one for each core, up to 8]",
)
name = click.option("--name", metavar="TEXT", help="What to call it in a server's lists.")
tag = click.option("--tag", "tags", metavar="TEXT", multiple=True, help="A tag to find the job by. May be repeated.")
priority = click.option(
    "--priority", type=int, metavar="N", help="Of your own jobs, that with the highest N goes first."
)
webhook = click.option("--webhook", metavar="URL", help="A URL that the server posts to when the job has ended.")


def port(default: int, flag: str = "--port") -> Any:
    ports = click.IntRange(0, 65535)
    return click.option(flag, type=ports, metavar="N", default=default, show_default=True, help="0 picks a free one.")


def processes(flag: str) -> Any:
    counts = click.IntRange(1, 256)
    return click.option(flag, type=counts, metavar="N", default=1, show_default=True, help="The processes that answer.")
