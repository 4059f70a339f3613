"""Trained weights from which a later run can warm-start, even if its intents or phonemes differ.

The keys of a checkpoint are `state_dict` keys, which are the attribute names of the modules and buffers in
`slu.models`. Renaming one of those attributes makes existing checkpoints unreadable.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

OUTPUT_HEAD_PREFIXES = ("head.", "prediction_head.", "auxiliary_head.")
ENVIRONMENT_HEAD_PREFIX = "environment_head."


@dataclass(frozen=True)
class Checkpoint:
    """`weights` holds a state dict for each network. `outputs` and `environments` label the rows of the heads."""

    weights: Mapping[str, Mapping[str, Tensor]]
    outputs: Sequence[str]
    environments: Sequence[str]

    def save(self, path: Path) -> None:
        tensors = {
            f"{network_name}/{key}": tensor.contiguous()
            for network_name, state in self.weights.items()
            for key, tensor in state.items()
        }
        metadata = {"outputs": json.dumps(self.outputs), "environments": json.dumps(self.environments)}
        path.write_bytes(save(tensors, metadata))

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        weights: dict[str, dict[str, Tensor]] = {}
        with safe_open(path, "pt") as file:
            for tensor_name in list(file.keys()):
                network_name, key = tensor_name.split("/")
                weights.setdefault(network_name, {})[key] = file.get_tensor(tensor_name)
            metadata = file.metadata()
        return cls(weights, json.loads(metadata["outputs"]), json.loads(metadata["environments"]))

    def restore(self, networks: Mapping[str, nn.Module], outputs: Sequence[str], environments: Sequence[str]) -> None:
        """Load the saved weights into each of `networks`, whose heads' rows are labeled `outputs` and `environments`.

        The rows of a head are matched by label. A row with a new label keeps its initial values.
        """
        for network_name, network in networks.items():
            for key, tensor in network.state_dict().items():
                saved_tensor = self.weights[network_name][key]
                if key.startswith(OUTPUT_HEAD_PREFIXES):
                    _copy_rows(saved_tensor, self.outputs, tensor, outputs)
                elif key.startswith(ENVIRONMENT_HEAD_PREFIX):
                    _copy_rows(saved_tensor, self.environments, tensor, environments)
                else:
                    tensor.copy_(saved_tensor)


def _copy_rows(source: Tensor, source_labels: Sequence[str], target: Tensor, target_labels: Sequence[str]) -> None:
    source_rows = dict(zip(source_labels, source, strict=True))
    for row, label in zip(target, target_labels, strict=True):
        row.copy_(source_rows.get(label, row))
