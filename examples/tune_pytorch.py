"""A plain PyTorch loop.

keirin tune examples/tune_pytorch.py:train --spec examples/tune_pytorch.yaml --maximize accuracy
"""

import torch
from adult import X_TRAIN, X_VALID, Y_TRAIN, Y_VALID
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

TRAIN = TensorDataset(torch.from_numpy(X_TRAIN), torch.from_numpy(Y_TRAIN))


def train(run):
    width, dropout = run.params["width"], run.params["dropout"]
    net = nn.Sequential(
        nn.Linear(X_TRAIN.shape[1], width),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, 2),
    ).to(run.device)
    optimizer = torch.optim.AdamW(net.parameters(), run.params["lr"])
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, run.max_epochs)
    loader = DataLoader(TRAIN, batch_size=256, shuffle=True)

    for _ in run.epochs(net=net, optimizer=optimizer, scheduler=scheduler):
        net.train()
        for x, y in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(x.to(run.device)), y.to(run.device)).backward()
            optimizer.step()
        scheduler.step()

        net.eval()
        with torch.no_grad():
            logits, y = net(torch.from_numpy(X_VALID).to(run.device)).cpu(), torch.from_numpy(Y_VALID)
        run.report(accuracy=(logits.argmax(1) == y).float().mean(), loss=nn.functional.cross_entropy(logits, y))


if __name__ == "__main__":  # the same function with no race, as for a debugger
    import keirin

    run = keirin.Run({"width": 64, "dropout": 0.1, "lr": 0.003}, max_epochs=3)
    train(run)
    print(run.reports)
