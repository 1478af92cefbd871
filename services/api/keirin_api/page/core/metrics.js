// Each built-in metric: its name, whether more of it is better, and what it means.

const METRICS = new Map(
  Object.entries({
    accuracy: ["Accuracy", true, "the share of rows that it gets right"],
    auc: ["AUC", true, "how often a row of a class outranks a row of another: 0.5 by chance, and 1 at best"],
    balanced_accuracy: ["Balanced accuracy", true, "the share that it gets right, with each class counting the same"],
    f1: ["F1", true, "a mean of precision and recall, from 0 to 1"],
    log_loss: ["Log loss", false, "how far its probabilities are from the truth"],
    mae: ["MAE", false, "its mean error, in the label's units"],
    mape: ["MAPE", false, "its mean error, as a share of the truth"],
    mcc: ["MCC", true, "how well its choices and the truth agree: 0 by chance, and 1 at best"],
    micro_f1: ["Micro F1", true, "a mean of precision and recall over all labels together, from 0 to 1"],
    pr_auc: ["PR AUC", true, "its mean precision over all thresholds, which suits a rare class"],
    precision: ["Precision", true, "the share of the rows that it picks for a class that are of it"],
    r2: ["R²", true, "the share of the label's variation that it explains"],
    recall: ["Recall", true, "the share of a class's rows that it finds"],
    rmse: ["RMSE", false, "its typical error in the label's units, with large ones counting more"],
    rmsle: ["RMSLE", false, "its typical error on a log scale, which is roughly a share of the truth"],
  }),
);

// A job has no metric until it is planned.
export const metricName = (metric) => METRICS.get(metric)?.[0] ?? metric ?? "Score";
export const metricInProse = (metric) => metricName(metric).replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase());

// Of a plugin's metric, only `maximize` tells anything.
export function metricExplained(metric, maximize) {
  const [name, isHigherBetter = maximize, meaning] = METRICS.get(metric) ?? [];
  const direction = isHigherBetter != null && `${isHigherBetter ? "Higher" : "Lower"} is better.`;
  return [meaning && `${name} is ${meaning}.`, direction].filter(Boolean).join(" ");
}
