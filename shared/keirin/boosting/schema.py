"""The params that every boosting family takes."""

from keirin.checks import StrictSchema, number, whole

_MOST_FEATURES = 256  # of each kind


class BoostingSchema(StrictSchema):
    rounds_per_epoch = whole(1, 10_000, load_default=20)
    learning_rate = number(above=0, most=1, load_default=0.1)
    column_share = number(above=0, most=1, load_default=1.0)
    target_encoding_from = whole(2, load_default=None, allow_none=True)
    category_pairs = whole(0, _MOST_FEATURES, load_default=0)
    arithmetic_features = whole(0, _MOST_FEATURES, load_default=0)
    tweedie_power = number(above=1, below=2, load_default=None, allow_none=True)
