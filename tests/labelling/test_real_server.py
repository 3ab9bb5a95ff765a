"""`ske label --llm` against llama.cpp. The model is tiny, so this tests only the protocol."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import gguf
import httpx2
import pytest
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from ske import read_sentences

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = ["Ann was born in Rome.", "Bob was born in Oslo.", "Tom was born in Lima."]


def install_llama_server(prefix):
    if executable := shutil.which("llama-server") or shutil.which(prefix / "bin/llama-server"):
        return executable
    if not shutil.which("micromamba"):
        pytest.skip("neither llama-server nor micromamba is on PATH")
    command = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "llama.cpp=*=cpu*"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        pytest.skip(f"micromamba cannot install llama.cpp: {result.stderr[-300:]}")
    return prefix / "bin/llama-server"


def convert_to_gguf(directory, path):
    """conda-forge's llama.cpp has no conversion script."""
    config, tokenizer, tokenizer_config = (
        json.loads((directory / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary = tokenizer["model"]["vocab"]
    special_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if token in special_tokens else "NORMAL"] for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(tokenizer_config["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_width = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(directory / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp interleaves the rotary halves
            tensor = tensor.unflatten(0, (-1, 2, head_width // 2)).transpose(1, 2).flatten(0, 2)
        array = (tensor.half() if tensor.ndim == 2 else tensor.float()).numpy()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def wait_until_healthy(process, url):
    while process.poll() is None:
        try:
            if httpx2.get(f"{url}/health", trust_env=False).is_success:
                return
        except httpx2.TransportError:
            pass
        time.sleep(0.1)
    pytest.fail(f"llama-server exited with code {process.returncode}")


@pytest.fixture
def server_url(pytestconfig, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    executable = install_llama_server(pytestconfig.cache.mkdir("llama") / "env")
    try:
        directory = snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    except (OSError, httpx2.HTTPError) as error:
        pytest.skip(f"cannot download {MODEL}: {error}")
    model_path = tmp_path / "model.gguf"
    convert_to_gguf(Path(directory), model_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --api-key test-key --threads 1 --parallel 1"
    options += " --ctx-size 1024 --n-predict 48 --temp 0"
    with subprocess.Popen([executable, "--model", model_path, *options.split()]) as process:
        try:
            wait_until_healthy(process, f"http://127.0.0.1:{port}")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
            model_path.unlink()


def test_llama_cpp_accepts_the_request_and_its_replies_become_labels(ske, server_url, monkeypatch):
    Path("texts.txt").write_text("\n".join(TEXTS))
    Path("schema.json").write_text('{"predicate": "born in"}')
    Path("examples.csv").write_text(
        "text,subject,predicate,object\n"
        "Eve was born in Paris.,Eve,born in,Paris\nMax was born in Cairo.,Max,born in,Cairo\n"
    )
    command = ["label", "texts.txt", "-o", "out.json", "--llm", server_url, "--model", MODEL]
    command += ["--schema", "schema.json"]
    log = ske(*command, "--examples", "examples.csv").stderr
    assert "HTTP" not in log
    assert "malformed" not in log
    labels = [str(triple) for row in read_sentences("out.json") for triple in row.triples]
    assert "(Ann, born in, Rome)" in labels

    monkeypatch.setenv("OPENAI_API_KEY", "wrong-key")
    assert "HTTP 401" in ske(*command, fails=True).stderr
