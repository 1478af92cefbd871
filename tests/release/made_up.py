"""The made-up data and backbones from which a release's fixtures are trained."""

import csv
import io
import json
import tarfile
import zipfile
from datetime import date, timedelta

import numpy as np
from PIL import Image

_WORDS = {
    "no": ["late", "broken", "refund", "never", "slow", "the", "parcel", "was"],
    "yes": ["great", "quick", "thanks", "again", "crème", "the", "parcel", "was"],
}


def write_data(folder):
    folder.mkdir()
    random = np.random.default_rng(0)
    for name, n_rows in {"shop": 600, "shop-new": 24}.items():
        rows = [_customer(random) for _ in range(n_rows)]
        if name == "shop-new":
            rows[0] |= {"colour": "unseen", "street": "unseen", "age": 1000}
        (folder / f"{name}.csv").write_text(_csv(rows), "utf-8", newline="")
    for name, n_rows in {"legacy": 120, "legacy-new": 24}.items():
        (folder / f"{name}.csv").write_text(_csv([_order(random) for _ in range(n_rows)], ";"), "cp1252", newline="")
    (folder / "fields.libsvm").write_text("".join(_fields(random) for _ in range(120)))
    colours = {"red": (170, 110, 110), "green": (110, 170, 110), "blue": (110, 110, 170)}
    _zip(folder / "colour.zip", {f"{c}/{n}.png": _png(random, colours[c]) for c in colours for n in range(22)})
    _zip(folder / "colour-more.zip", {f"grey/{n}.png": _png(random, (130, 130, 130)) for n in range(12)})
    greys = {"dark": (110,), "light": (140,)}
    _tar(folder / "grey.tar.gz", {f"{c}/{n}.png": _png(random, greys[c]) for c in greys for n in range(32)})
    _zip(folder / "notes.zip", {f"{c}/{n}.txt": _note(random, c).encode() for c in _WORDS for n in range(24)})


def write_backbones(folder):
    import torch
    import transformers

    transformer = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_ratio": 2}
    configs = {
        "dinov2": transformers.Dinov2Config(**transformer, image_size=16, patch_size=8),
        "resnet": transformers.ResNetConfig(hidden_sizes=[8, 16], depths=[1, 1], embedding_size=4),
    }
    preprocessor = {"do_normalize": True, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    for name, config in configs.items():
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
        (folder / name / "preprocessor_config.json").write_text(json.dumps(preprocessor))


def _customer(random):
    age, income, colour = random.integers(18, 80), random.lognormal(3, 0.5), random.integers(3)
    town, trade, is_member = random.integers(40), random.integers(40), random.random() < 0.4
    signal = (age - 48) / 18 + 2 * np.log(income / 20) + (colour - 1) + is_member + town % 2 + random.normal(0, 0.7)
    bought = "yes" if signal > 1.6 else "no"
    return {
        "age": age,
        "income": "" if random.random() < 0.1 else f"{income:.2f}",
        "colour": "" if random.random() < 0.05 else ["red", "green", "blue"][colour],
        "town": f"town {town}",
        "trade": f"trade {trade}",
        "street": f"street {random.integers(75)}",
        "member": str(is_member).lower(),
        "joined": date(2020, 1, 1) + timedelta(int(random.integers(1400))),
        "discount": f"{random.integers(30)}%",
        "note": _note(random, bought),
        "weight": random.integers(1, 4),
        "bought": bought,
        "tier": int(np.digitize(signal, [0, 1.8])) + 1,
        "spend": f"{100 + 20 * signal:.1f}",
    }


def _order(random):
    price, dish = random.uniform(1, 30), random.integers(4)
    return {
        "prix payé": f"{price:.2f}".replace(".", ","),
        "entrée": ["crème brûlée", "pâté de forêt", "bœuf à la française", "crêpe sucrée"][dish],
        "jour": f"{date(2021, 1, 1) + timedelta(int(random.integers(300))):%d/%m/%Y}",
        "goût": "apprécié" if price / 10 + dish + random.normal(0, 0.5) > 3 else "détesté",
    }


def _fields(random):
    first, second, value = random.integers(1, 5), random.integers(5, 9), random.uniform(0.1, 1)
    return f"{int(first + 3 * value + random.normal(0, 0.5) > 4)} {first}:1 {second}:1 9:{value:.2f}\n"


def _note(random, label):
    return " ".join(random.choice(_WORDS[label] * 2 + _WORDS["no"] + _WORDS["yes"], random.integers(4, 10)))


def _png(random, colour):
    """Blocks of noise, which compress well."""
    noise = random.normal(0, 25, (4, 4, len(colour))).repeat(3, axis=0).repeat(3, axis=1)
    file = io.BytesIO()
    Image.fromarray((noise + colour).clip(0, 255).astype(np.uint8).squeeze()).save(file, "png")
    return file.getvalue()


def _csv(rows, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def _tar(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
