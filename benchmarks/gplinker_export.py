"""Prepare the peer's int8 graph with onnxruntime's dynamic quantizer.

The model is that of `gplinker.py`, written so that it exports well: bert4torch's heads become a
hundred slices. They have no rotary positions or masks here, which only makes the peer faster.
onnxruntime's offline transformer optimizer is not used, since its fused graph is slower on a CPU.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModel

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from onnxruntime.quantization import quantize_dynamic

HEAD_COUNTS, HEAD_WIDTH = (2, 49, 49), 64  # entities; pairs of starts; pairs of ends


class ExportableGPLinker(torch.nn.Module):
    def __init__(self, model_directory):
        super().__init__()
        self.bert = AutoModel.from_pretrained(model_directory, attn_implementation="eager")
        self.pointers = torch.nn.ModuleList(
            torch.nn.Linear(768, 2 * count * HEAD_WIDTH) for count in HEAD_COUNTS
        )

    def forward(self, ids, mask):
        states = self.bert(ids, mask).last_hidden_state
        scores = []
        for pointer, count in zip(self.pointers, HEAD_COUNTS, strict=True):
            vectors = pointer(states).view(ids.shape[0], -1, 2 * count, HEAD_WIDTH)
            queries, keys = vectors.transpose(1, 2).chunk(2, dim=1)
            scores.append(queries @ keys.transpose(2, 3))
        return scores


def export_peer(model_directory, graph_path):
    ids = torch.ones(2, 7, dtype=torch.int64)
    with TemporaryDirectory() as directory:
        fp32_path = str(Path(directory, "fp32.onnx"))
        torch.onnx.export(
            ExportableGPLinker(model_directory).eval(),
            (ids, ids.clone()),
            fp32_path,
            input_names=["ids", "mask"],
            dynamic_axes={name: {0: "rows", 1: "tokens"} for name in ("ids", "mask")},
            opset_version=20,
            dynamo=False,
        )
        # Without VNNI, full-range weights overflow.
        quantize_dynamic(fp32_path, graph_path, per_channel=True, reduce_range=True)
