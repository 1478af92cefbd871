"""The keys of a job spec, from its schemas, and the metrics and losses that are built in."""

import inspect
from collections.abc import Iterator
from typing import Any

from docs.generate.keys import keys_table
from docs.generate.markdown import listed, table
from keirin import registry
from keirin.plugins.definition import TrainingSpec
from keirin.portfolios import DEFAULT_FAMILY
from keirin.spec.code_schema import CodeSpecSchema
from keirin.spec.definition_schema import DefinitionSchema
from keirin.spec.records import Evaluator, FromReport, JobSpec, Race, Search
from keirin.spec.schemas import JobSpecSchema, RaceSchema
from keirin.spec.search_schemas import EvaluatorSchema, FromReportSchema, LimitsSchema, SearchSchema
from keirin.spec.training_schema import TrainingSchema
from keirin.targets import TASKS

_OF_A_JOB = vars(JobSpec(dataset=None)) | {"race": None}
_SECTIONS = {
    "The job": (JobSpecSchema, _OF_A_JOB),
    "race": (RaceSchema, vars(Race())),
    "definitions": (DefinitionSchema, {"family": DEFAULT_FAMILY["table"]}),
    "training": (TrainingSchema, vars(TrainingSpec())),
    "search": (SearchSchema, vars(Search())),
    "limits": (LimitsSchema, {}),
    "from_report": (FromReportSchema, vars(FromReport())),
    "evaluators": (EvaluatorSchema, vars(Evaluator())),
    "The spec of a tune": (CodeSpecSchema, _OF_A_JOB),
}


def blocks() -> Iterator[str]:
    yield "# The job spec"
    yield (
        "`keirin fit --spec FILE` takes a spec as YAML or JSON, and `POST /v1/jobs` as JSON. An unknown key or a\n"
        "value out of range is refused before any training. [Steering a race](../guide/races.md) has examples, and\n"
        "[Families](families.md) has the `params` of each kind of model."
    )
    for heading, (schema, defaults) in _SECTIONS.items():
        yield from (f"## {heading}", inspect.getdoc(schema), keys_table(schema(), defaults))
    yield "## Metrics"
    yield (
        "The default is `auc` for two classes, `accuracy` for more, `micro_f1` for several labels to a row and `rmse`\n"
        "for a regression. scikit-learn's names work too. Over more than two classes, `auc`, `pr_auc`, `precision`,\n"
        "`recall` and `f1` are macro averages. `rmsle` refuses negative labels, and `mape` zeros. If all validation\n"
        "rows have one label, `auc`, `pr_auc` and `r2` are refused, and a binary task's default is `log_loss`."
    )
    metrics = _built_in(registry.metrics)
    better = {name: "higher" if metric.maximize else "lower" for name, metric in metrics.items()}
    yield table(["metric", "better", "tasks"], ([f"`{n}`", better[n], _tasks(one)] for n, one in metrics.items()))
    yield "## Losses"
    yield "The usual ones are `cross_entropy` for classes, `binary_cross_entropy` for several labels, and else `mse`."
    yield table(["loss", "tasks"], ([f"`{name}`", _tasks(loss)] for name, loss in _built_in(registry.losses).items()))


def _built_in(plugins: registry.Registry[Any]) -> dict[str, Any]:
    return {name: plugins.create(name) for name in plugins.names() if plugins.is_built_in(name)}


def _tasks(plugin: Any) -> str:
    return listed(task for task in TASKS if task in plugin.tasks)
