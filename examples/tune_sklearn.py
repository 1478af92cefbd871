"""A function with no loop of epochs, which just returns its score.

python examples/tune_sklearn.py
"""

from adult import X_TRAIN, X_VALID, Y_TRAIN, Y_VALID
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import keirin


def train(run):
    model = HistGradientBoostingClassifier(**run.params).fit(X_TRAIN, Y_TRAIN)
    return roc_auc_score(Y_VALID, model.predict_proba(X_VALID)[:, 1])


if __name__ == "__main__":
    space = {"learning_rate": {"float": [0.02, 0.5], "log": True}, "max_leaf_nodes": [4, 16, 64]}
    result = keirin.tune(train, space, maximize="auc", spec={"search": {"count": 12}})
    print(result.params, result.score)
