"""An encoded dataset, held on a slot's device between chunks."""

import torch
from torch import Tensor

from keirin.data.encoded import EncodedDataset, Part


class ResidentDataset:
    def __init__(self, dataset: EncodedDataset, device: torch.device) -> None:
        def inputs(part: Part) -> dict[str, Tensor]:
            # Copied even on the CPU: torch aligns its own memory, and a sum's last bit can follow alignment.
            return {name: torch.tensor(array, device=device) for name, array in part.inputs.items()}

        self.device = device
        self.encoder = dataset.encoder
        self.train_inputs = inputs(dataset.train)
        self.train_targets = torch.tensor(dataset.encoder.targets(dataset.train.labels), device=device)
        self.validation_inputs = inputs(dataset.validation)
        self.validation_labels = dataset.validation.labels
