"""A Hugging Face Trainer. To need no download, it trains a small BERT from nothing, on rows as lists of tokens.

keirin tune examples/tune_hugging_face.py:train --spec examples/tune_pytorch.yaml --maximize eval_accuracy
"""

import tempfile

import numpy as np
from adult import X_TRAIN, X_VALID, Y_TRAIN, Y_VALID
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

from keirin.callbacks import HuggingFaceCallback


def as_tokens(x, y):
    """A row's tokens are its ten largest features."""
    tokens = np.sort(np.argsort(-x, kind="stable")[:, :10])
    return [{"input_ids": row, "labels": label} for row, label in zip(tokens.tolist(), y.tolist(), strict=True)]


TRAIN, VALID = as_tokens(X_TRAIN[:4000], Y_TRAIN[:4000]), as_tokens(X_VALID[:2000], Y_VALID[:2000])


def accuracy(evaluated):
    return {"accuracy": (evaluated.predictions.argmax(1) == evaluated.label_ids).mean()}


def train(run):
    config = BertConfig(
        vocab_size=X_TRAIN.shape[1],
        pad_token_id=None,
        hidden_size=run.params["width"],
        intermediate_size=run.params["width"],
        hidden_dropout_prob=run.params["dropout"],
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    arguments = TrainingArguments(
        output_dir=tempfile.gettempdir(),
        num_train_epochs=run.max_epochs,
        learning_rate=run.params["lr"],
        warmup_steps=20,
        per_device_train_batch_size=64,
        per_device_eval_batch_size=512,
        save_strategy="no",
        disable_tqdm=True,
    )
    trainer = Trainer(
        BertForSequenceClassification(config),
        arguments,
        train_dataset=TRAIN,
        eval_dataset=VALID,
        compute_metrics=accuracy,
        callbacks=[HuggingFaceCallback(run)],
    )
    trainer.train()
