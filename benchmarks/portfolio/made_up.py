"""Made-up tables of the kinds that the tables for tuning lack."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.quality.tables import Table


def _long_tailed(random: np.random.RandomState, n_values: int, n_rows: int) -> np.ndarray:
    shares = 1 / np.arange(2, n_values + 2)
    return random.choice(n_values, n_rows, p=shares / shares.sum())


def _codes(prefix: str, values: np.ndarray) -> np.ndarray:
    return np.char.add(prefix, values.astype(str))


def orders(random: np.random.RandomState, n_rows: int = 15_000) -> pd.DataFrame:
    """Whether an order comes back depends on its seller, its product and some pairs of categories."""
    seller, product, country = (_long_tailed(random, n_values, n_rows) for n_values in (1500, 400, 25))
    channel, price = random.randint(4, size=n_rows), random.lognormal(3, 1, n_rows)
    logit = random.normal(size=1500)[seller] + random.normal(size=400)[product] + 0.4 * np.log(price) - 2
    logit += random.normal(size=(25, 4))[country, channel] + random.logistic(size=n_rows)
    named = {"seller": seller, "product": product, "country": country, "channel": channel}
    return pd.DataFrame({name: _codes(name, codes) for name, codes in named.items()}).assign(
        price=price.round(2), returned=logit > 0
    )


def rents(random: np.random.RandomState, n_rows: int = 6000) -> pd.DataFrame:
    """A skewed quantity, which is a product of its causes."""
    district, agent = _long_tailed(random, 300, n_rows), _long_tailed(random, 600, n_rows)
    area, age, floor = random.lognormal(4, 0.5, n_rows), random.gamma(2, 15, n_rows), random.poisson(2, n_rows)
    factor = random.normal(0, 0.4, 300)[district] + 0.3 * (age < 8) + 0.1 * (floor > 0) + random.normal(0, 0.15, n_rows)
    named = {"district": _codes("d", district), "agent": _codes("a", agent)}
    return pd.DataFrame(named).assign(area=area, age=age, floor=floor, rent=20 * area**0.8 * np.exp(factor)).round(1)


def claims(random: np.random.RandomState, n_rows: int = 8000) -> pd.DataFrame:
    """Mostly zeros, and otherwise a long tail."""
    causes, region = random.normal(size=(n_rows, 8)), random.randint(12, size=n_rows)
    rate = np.exp(causes[:, :3] @ [0.7, -0.5, 0.3] + (causes[:, 3] > 1) + random.normal(0, 0.4, 12)[region] - 1)
    paid = random.gamma(2 * random.poisson(rate), 500)
    return pd.DataFrame(causes).add_prefix("x").assign(region=_codes("r", region), paid=paid).round(2)


def parts(random: np.random.RandomState, n_rows: int = 900) -> pd.DataFrame:
    """Many classes, with few rows of each."""
    kind = np.arange(n_rows) % 90
    sizes = random.normal(size=(90, 8))[kind] + random.normal(0, 0.45, (n_rows, 8))
    return pd.DataFrame(sizes).add_prefix("x").assign(kind=_codes("k", kind)).round(3)


MADE_UP: dict[Table, Callable[[np.random.RandomState], pd.DataFrame]] = {
    Table("orders.csv", "binary"): orders,
    Table("rents.csv", "regression"): rents,
    Table("claims.csv", "regression"): claims,
    Table("parts.csv", "multiclass"): parts,
}
