"""A Lightning module. The callback reports whatever it logs.

keirin tune examples/tune_lightning.py:train --spec examples/tune_pytorch.yaml --maximize accuracy
"""

import lightning
import torch
from adult import X_TRAIN, X_VALID, Y_TRAIN, Y_VALID
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from keirin.callbacks import LightningCallback

TRAIN = TensorDataset(torch.from_numpy(X_TRAIN), torch.from_numpy(Y_TRAIN))
VALID = TensorDataset(torch.from_numpy(X_VALID), torch.from_numpy(Y_VALID))


class Classifier(lightning.LightningModule):
    def __init__(self, width, dropout, lr):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(X_TRAIN.shape[1], width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, 2)
        )
        self.lr = lr

    def training_step(self, batch):
        x, y = batch
        return nn.functional.cross_entropy(self.net(x), y)

    def validation_step(self, batch):
        x, y = batch
        self.log("accuracy", (self.net(x).argmax(1) == y).float().mean())

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), self.lr)
        n_steps = self.trainer.estimated_stepping_batches
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, self.lr, total_steps=n_steps)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]


def train(run):
    trainer = lightning.Trainer(
        max_epochs=run.max_epochs,
        callbacks=[LightningCallback(run)],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Classifier(**run.params), DataLoader(TRAIN, 256, shuffle=True), DataLoader(VALID, 4096))
