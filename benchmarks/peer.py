"""Install the peer and check its BERT against transformers. As a script, time its epoch.

python benchmarks/peer.py TRAINING_FILE
"""

import argparse
import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from harness import WORK_DIRECTORY, describe_machine, write_texts

import ske

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
PYTHON, BERT_DIRECTORY = WORK_DIRECTORY / "peer/bin/python", WORK_DIRECTORY / "bert"
MODEL_NAME = "google-bert/bert-base-chinese"


def build_command(mode, texts_path):
    return [PYTHON, SCRIPT_DIRECTORY / "gplinker.py", mode, BERT_DIRECTORY, texts_path]


def prepare_int8_command(texts_path):
    """Export and quantize the peer once, so that the command's time excludes both."""
    if not (graph_path := BERT_DIRECTORY / "int8.onnx").exists():
        from gplinker_export import export_peer  # imports torch

        export_peer(BERT_DIRECTORY, graph_path)
    return [sys.executable, SCRIPT_DIRECTORY / "gplinker_int8.py", BERT_DIRECTORY, texts_path]


def read_peer_output(mode, texts_path):
    output = subprocess.run(
        build_command(mode, texts_path), check=True, stdout=subprocess.PIPE
    ).stdout
    return json.loads(output.splitlines()[-1])


def prepare_peer():
    if (BERT_DIRECTORY / "checked").exists():
        return
    import safetensors.torch
    import torch
    from huggingface_hub import hf_hub_download
    from transformers import AutoModel

    subprocess.run([sys.executable, "-m", "venv", WORK_DIRECTORY / "peer"], check=True)
    install = [PYTHON, "-m", "pip", "install", "--quiet"]
    requirements = "numpy safetensors requests pillow six tqdm packaging"
    if build := version("torch").partition("+")[2]:  # the same build as ours, which PyPI lacks
        requirements += f" --extra-index-url https://download.pytorch.org/whl/{build}"
    subprocess.run([*install, f"torch=={version('torch')}", *requirements.split()], check=True)
    subprocess.run([*install, "--no-deps", "bert4torch==0.6.0", "torch4keras==0.3.2"], check=True)

    BERT_DIRECTORY.mkdir(exist_ok=True)
    for name in ("config.json", "vocab.txt", "tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(hf_hub_download(MODEL_NAME, name), BERT_DIRECTORY / name)
    # Without `bias`, bert4torch silently drops the feed-forward biases.
    config = json.loads((BERT_DIRECTORY / "config.json").read_text()) | {
        "model": "bert",
        "bias": True,
    }
    (BERT_DIRECTORY / "bert4torch_config.json").write_text(json.dumps(config))
    weights = safetensors.torch.load_file(hf_hub_download(MODEL_NAME, "model.safetensors"))
    renamed = {
        key.replace("gamma", "weight").replace("beta", "bias"): value
        for key, value in weights.items()
    }
    safetensors.torch.save_file(renamed, BERT_DIRECTORY / "model.safetensors", {"format": "pt"})

    peer_output = read_peer_output(
        "states", write_texts("check", ["《青瓷记》是林小舟创作的长篇小说"])
    )
    expected_states = AutoModel.from_pretrained(MODEL_NAME)(
        torch.tensor(peer_output["ids"])
    ).last_hidden_state
    torch.testing.assert_close(
        torch.tensor(peer_output["states"]), expected_states, atol=1e-4, rtol=0
    )
    (BERT_DIRECTORY / "checked").touch()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training_file")
    arguments = parser.parse_args()
    prepare_peer()
    texts = [sentence.text for sentence in ske.read_sentences(arguments.training_file)]
    rate = read_peer_output("train", write_texts("train", texts))
    print(
        f"{describe_machine()}: {rate:.2f} sentences/s, "
        f"an epoch in {len(texts) / rate / 60:.0f} minutes"
    )


if __name__ == "__main__":
    main()
