"""scikit-learn's names for the built-in metrics, as its scorers and its functions spell them."""

from keirin import registry

_OURS = {
    "average_precision": "pr_auc",
    "f1_micro": "micro_f1",
    "matthews_corrcoef": "mcc",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "root_mean_squared_error": "rmse",
    "root_mean_squared_log_error": "rmsle",
}
_MACRO = {f"{name}_macro": name for name in ("f1", "precision", "recall")}


def own_name(name: str) -> str:
    """An unknown name comes back as it is."""
    known, plain = registry.metrics.names(), name.removeprefix("neg_").removesuffix("_score")
    ours = (_OURS | _MACRO).get(plain, plain)
    return ours if name not in known and ours in known else name


def is_macro_average(name: str) -> bool:
    """Keirin's metric is that only for more than two classes."""
    return name in _MACRO and own_name(name) != name
