"""A job's events in words."""

from keirin.errors import printable
from keirin.formatting import counted, figure
from keirin.sdk.client import Record


def event_line(item: Record, metric: str | None) -> str | None:
    """One line for an event, or for each line that was printed; None for a kind that this release does not know."""
    data = item["data"]
    match item["event"]:
        case "definition.epoch":
            score = f", {metric} {figure(data['validation'].get(metric))}" if data["validation"] else ""
            loss = "" if data["train_loss"] is None else f", loss {figure(data['train_loss'])}"
            line = f"{data['name']}: epoch {data['epoch']}{loss}{score}"
        case "definition.output":
            return "\n".join(printable(f"{data['name']} | {line.expandtabs()}") for line in data["text"].split("\n"))
        case "definition.status":
            line = f"{data['name']}: {data['status']}" + (f", {data['reason']}" if data["reason"] else "")
        case "job.status":
            line = f"Job {data['status']}." + (f" {data['error']}" if data["error"] else "")
        case "job.warning":
            line = f"Warning: {data['message']}"
        case "job.refit":
            line = f"The model is scored, and trains again on all {counted(data['rows'], 'row')}."
        case _:
            return None
    return printable(line)
