"""The params that every boosting family takes."""

from keirin.checks import StrictSchema, number, whole

_MOST_FEATURES = 256  # of each kind


class BoostingSchema(StrictSchema):
    rounds_per_epoch = whole(1, 10_000, load_default=20, doc="The boosting rounds in an epoch.")
    learning_rate = number(above=0, most=1, load_default=0.1, doc="How much of each new tree is added.")
    column_share = number(
        above=0, most=1, load_default=1.0, doc="The share of the columns that a tree sees, drawn anew for each."
    )
    target_encoding_from = whole(
        2,
        load_default=None,
        allow_none=True,
        doc="A column with this many categories or more also gets the mean label of each. That suits "
        "columns such as postal codes.",
    )
    category_pairs = whole(
        0,
        _MOST_FEATURES,
        load_default=0,
        doc="The most pairs of columns to target-encode. It helps where categories interact, and tends to "
        "harm on small, noisy tables.",
    )
    arithmetic_features = whole(
        0,
        _MOST_FEATURES,
        load_default=0,
        doc="The most sums, differences, products and ratios of two numeric columns to add. It helps where "
        "the label is a smooth function of measurements.",
    )
    tweedie_power = number(
        above=1,
        below=2,
        load_default=None,
        allow_none=True,
        doc="Boosts the log of the mean, which suits skewed amounts. Near 1 the label is taken for a count, "
        "and near 2 for an amount whose spread grows with it. The labels must not change sign, and the "
        "loss must be `mse`.",
    )
