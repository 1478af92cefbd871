"""The datasets and jobs that a release is recorded with. Tests read them from its record, so these may change."""

from tests.release.using import BACKBONES

_LABELS = {"bought", "tier", "spend"}


def _shop(label, *, drop=(), **options):
    return {"data": "shop.csv", "label": label, "drop": sorted({*_LABELS - {label}, *drop}), "folds": 1, **options}


_PLAIN = ("town", "trade", "street", "joined", "note", "weight")
DATASETS = {
    "binary": _shop("bought", drop=["note"], weight="weight"),
    "multiclass": _shop("tier", drop=_PLAIN),
    "regression": _shop("spend", drop=_PLAIN),
    "folds": _shop("bought", drop=_PLAIN, folds=2),
    "text": _shop("bought", drop=["town", "trade", "street", "joined", "weight"], kinds={"note": "text"}),
    "legacy": {"data": "legacy.csv", "folds": 1},
    "libsvm": {"data": "fields.libsvm", "folds": 1},
    "colour": {"data": "colour.zip", "folds": 1},
    "grey": {"data": "grey.tar.gz", "folds": 1},
    "notes": {"data": "notes.zip", "folds": 1},
}
NEW_ROWS = {"shop.csv": "shop-new.csv", "legacy.csv": "legacy-new.csv"}


def _net(family, training=None, **params):
    return {"family": family, "params": params, "training": {"lr": 0.02, "batch_size": 32, **(training or {})}}


def _mlp(width=8, **training):
    return _net("mlp", training, widths=[width])


def _trees(training=None, **params):
    params = {"rounds_per_epoch": 3, "leaves": 4, "min_rows_per_leaf": 5, "learning_rate": 0.3, **params}
    return {"family": "trees", "params": params, "training": training or {}}


def _job(dataset, *definitions, epochs=3, race=None, **keys):
    """In fp32, since only some CPUs have bf16; and by a smooth metric, which a last digit cannot tip."""
    spec = {"dataset": dataset, "metric": "rmse" if dataset == "regression" else "log_loss", "precision": "fp32"}
    spec["race"] = ({"max_epochs": epochs} if epochs else {}) | (race or {})
    return spec | ({"definitions": list(definitions)} if definitions else {}) | keys


_SMALL = {"batch_size": 16}
_PATCHES = {"max_bytes": 48, "embedding": 4, "buckets": 64, "width": 8}
_CONVNET = _net("convnet", _SMALL, widths=[4, 8], mirror_average=True)
_BYTE_CONVNET = _net("byte_convnet", _SMALL, **_PATCHES)
_FROZEN = _net("pretrained", _SMALL, backbone=BACKBONES[0], resolution=16, widths=[8])
_FINE_TUNED = _net("pretrained", _SMALL, backbone=BACKBONES[0], resolution=16, frozen=False)
_LAYERS = [
    *({"type": "conv", "channels": 4}, "batch_norm", "relu", "max_pool"),
    *({"type": "conv", "channels": 4, "kernel": 1}, "gelu", "max_pool"),
    *({"type": "residual", "channels": 8, "stride": 2}, {"type": "group_norm", "groups": 2}, "global_average_pool"),
    *({"type": "dense", "width": 4}, "layer_norm", {"type": "dropout", "rate": 0.1}),
]
_UNPRUNED = {"policy": "none"}

MODELS = {
    "mlp": _job("multiclass", _net("mlp", widths=[8, 8], batch_norm=True, numeric_encoding="piecewise_linear")),
    "mlp-many-codes": _job("binary", _mlp(24)),
    "mlp-regression": _job("regression", _net("mlp", widths=[8], activation="tanh", numeric_encoding="tree_bins")),
    "mlp-threshold": _job("multiclass", _mlp(class_weights="balanced"), metric="f1", tune_threshold=True),
    "mlp-cp1252": _job("legacy", _mlp()),
    "mlp-text": _job("text", _mlp(4)),
    "tabm": _job("multiclass", _net("tabm", widths=[8], members=2, numeric_encoding="periodic")),
    "resnet_mlp": _job("regression", _net("resnet_mlp", width=4, hidden_width=8, blocks=1, numeric_encoding="robust")),
    "field_mlp": _job("binary", _net("field_mlp", embedding=2, widths=[8])),
    "field_mlp-libsvm": _job("libsvm", _net("field_mlp", embedding=2, widths=[8])),
    "trees-binary": _job("binary", _trees(), metric="f1", tune_threshold=True),
    "trees-multiclass": _job("multiclass", _trees()),
    "trees-regression": _job("regression", _trees()),
    "trees-text": _job("text", _trees()),
    "ensemble": _job("folds", _trees(leaves=6), _mlp(4), race=_UNPRUNED, ensemble=True),
    "convnet": _job("colour", _CONVNET),
    "resnet": _job("colour", _net("resnet", _SMALL, widths=[4], resolution=8)),
    "layers-grey": _job("grey", _net("layers", _SMALL, layers=_LAYERS), epochs=6),
    "pretrained-frozen": _job("colour", _FROZEN),
    "pretrained-fine-tuned": _job("colour", _FINE_TUNED),
    "byte_convnet": _job("notes", _BYTE_CONVNET),
    "perceiver": _job("notes", _net("perceiver", _SMALL, **_PATCHES, latents=2, heads=2)),
    "perceiver-column": _job("text", _net("perceiver", **_PATCHES, latents=2, heads=2)),
}
PICKLED = ("ensemble", "mlp-threshold", "convnet")
STARTS = {  # the data of a job that starts from this model
    "convnet": "colour",
    "pretrained-frozen": "colour",
    "pretrained-fine-tuned": "colour",
    "byte_convnet": "notes",
}

_GATED = [_net("gated", {"loss": "smoothed"}, width=4), _net("gated", {"lr": 1e-6}, width=4)]
_AUDITION = {"metric": "brier", "race": {"policy": "audition", "min_epochs": 2}}
_SPACE = {"widths": [[2], [4], [6]], "lr": {"float": [0.002, 0.05], "log": True}, "batch_size": 64}
PLUGINS = {
    "table": _job("multiclass", *_GATED, epochs=4, **_AUDITION),
    "images": _job("colour", {"family": "pooled"}),
    "images-searched": _job("colour", search={"family": "pooled", "algorithm": "grid"}),
    "bytes": _job("notes", _net("counted", _SMALL)),
    "sampler": _job("regression", search={"algorithm": "nearby", "space": _SPACE, "count": 6, "batch": 2}),
    "score": _job(
        "regression",
        search={"algorithm": "random", "filter": "steepness", "space": _SPACE, "candidates": 8, "count": 2},
    ),
}

FINISHED = {
    "table": _job("binary", _trees(), _mlp(2), _mlp(2, lr=1e-5), objectives=["parameters"]),
    "debugged": _job("regression", _mlp(2), epochs=2, debug=True),
    "images": _job("colour", _CONVNET),
    "files": _job("notes", _BYTE_CONVNET),
}
LATER = {  # to be submitted by a later release, on this one's datasets
    "table": _job("binary", _trees(), _mlp(4), race=_UNPRUNED),
    "cp1252": _job("legacy", _mlp(4)),
    "zip": _job("colour", _CONVNET, epochs=2),
    "tar": _job("grey", _net("convnet", _SMALL, widths=[4]), epochs=2),
    "files": _job("notes", _BYTE_CONVNET, epochs=2),
}

_STEPWISE = {"epochs_per_chunk": 1}
_EACH = _UNPRUNED | _STEPWISE
_TPE = {"algorithm": "tpe", "space": _SPACE, "count": 15, "batch": 3}
_LARGE = {"backbone": BACKBONES[1], "resolution": 518}  # so that few images make several pieces of features
# Each has the number of chunks after which it is paused, at least and at most.
PAUSED = {
    "ensemble": (
        _job(
            "folds",
            _trees(row_share=0.8, column_share=0.8),
            _net("mlp", widths=[6], batch_norm=True, dropout=0.1),
            _net("tabm", widths=[4], members=2),
            _mlp(4, lr=1e-4),
            epochs=5,
            race={"eta": 2, "min_epochs": 2} | _STEPWISE,
            ensemble=True,
        ),
        (8, 10),
    ),
    "optimisers": (
        _job(
            "multiclass",
            *(_net("mlp", {"optimizer": name}, widths=[4, 4]) for name in ("adam", "muon", "rmsprop")),
            _mlp(4, optimizer="sgd", momentum=0.9, schedule="step", step_size=2),
            race=_EACH,
        ),
        (5, 7),
    ),
    "own-epochs": (
        _job(
            "regression",
            _mlp(4, epochs=3),
            _mlp(4, epochs=12, warmup=0.2),  # its schedule spans more than the race
            _trees({"epochs": 4}),
            _mlp(4, patience=2, steps_per_epoch=5),
            epochs=6,
            race=_EACH,
        ),
        (6, 9),
    ),
    "long-chunks": (_job("regression", _mlp(4), _trees(), _mlp(6), _mlp(2), epochs=9, race=_UNPRUNED), (3, 5)),
    "portfolio": (_job("regression", epochs=None), (2, 4)),  # before its nets, whose checkpoints are large
    "tpe": (_job("regression", search=_TPE), (10, 16)),
    "pbt": (
        _job(
            "regression",
            epochs=6,
            race=_STEPWISE,
            search={"algorithm": "pbt", "space": _SPACE, "batch": 4, "interval": 2},
        ),
        (10, 14),
    ),
    "shards": (_job("regression", _mlp(4, shards=3), epochs=4), (5, 6)),
    "stages": (
        _job(
            "regression",
            race=_EACH,
            stages=[{"definitions": [_mlp(4), _trees(), _mlp(2)]}, {"from_report": {"top": 1}}],
        ),
        (3, 6),
    ),
    "images-and-augmentation": (_job("colour", _CONVNET, epochs=4, race=_EACH), (1, 3)),
    "bytes": (_job("notes", _BYTE_CONVNET, epochs=None, race=_EACH), (1, 4)),  # for its family's own epochs
    "features-owed": (_job("colour", *[_net("pretrained", _SMALL, **_LARGE)] * 2, race=_UNPRUNED), (1, 2)),
    "features-computed": (_job("colour", _FROZEN, _FROZEN, epochs=6, race=_EACH), (3, 7)),
    "fine-tuning": (_job("colour", _FINE_TUNED, epochs=4, race=_EACH), (1, 3)),
    "plugins": (_job("multiclass", *_GATED, epochs=6, metric="brier", race=_AUDITION["race"] | _STEPWISE), (3, 6)),
    "deadline": (_job("regression", _mlp(4), _trees(), epochs=6, race=_EACH, time=3600), (3, 7)),
    "budget": (_job("regression", search={"space": _SPACE, "batch": 3}, time=8), (2, 4)),
}

UNDER_WAY = _job("regression", _mlp(4), _trees(), epochs=20, race=_EACH)

_SHOP = "data/shop.csv --label bought"
FITS = {  # commands whose run folder's name is recorded
    "plain": {"arguments": "data/shop.csv", "spec": None},
    "flags": {
        "arguments": f"{_SHOP} --test data/shop-new.csv --drop note --kind town=categorical --weight weight --folds 2 "
        "--time 5m --stop-at 0.99 --metric f1 --ensemble --family mlp --seed 4",
        "spec": None,
    },
    "start-from": {
        "arguments": "data/colour.zip --image-size 16 --start-from models/convnet.zip",
        "spec": {"definitions": [_CONVNET, _net("layers", layers=_LAYERS), _FROZEN]},
    },
    "stages": {
        "arguments": _SHOP,
        "spec": {
            "limits": {"parameters": 10_000},
            "stages": [
                {"definitions": [_mlp(4, shards=2), _trees(), _net("tabm"), _net("resnet_mlp"), _net("field_mlp")]},
                {"search": _TPE, "objectives": ["size"]},
                {"from_report": {"top": 1, "training": {"lr": 0.01}}},
                {"evaluators": [{"runtime": "torch"}]},
            ],
        },
    },
}
