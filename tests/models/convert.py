"""Writes SmolLM2-135M-Instruct as the GGUF file that llama.cpp and Ollama read. `scripts/test` runs it once.

`whole.gguf` can call a tool. `stump.gguf` has one layer: it writes nonsense, and reads a long request in a moment.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  Importing it teaches numpy the bfloat16 in which the weights are stored.
import numpy
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# It was trained on a quarter of this, but the servers allow no more than the file claims.
CONTEXT = 32768


def read(name):
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_text())


def describe_network(writer, config):
    writer.add_context_length(CONTEXT)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokens(writer, config):
    tokenizer = read("tokenizer.json")
    tokens = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(sorted(tokens), gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens[number] for number in kinds])
    writer.add_token_types(list(kinds.values()))
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def interleaved(matrix, head_size):
    """llama.cpp rotates neighbouring rows of a head together, where the published weights pair its two halves."""
    within_head = numpy.arange(head_size).reshape(2, -1).T.ravel()
    starts = numpy.arange(0, len(matrix), head_size)
    return matrix[numpy.add.outer(starts, within_head).ravel()]


def add_weights(writer, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for published, stored in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        name = names.get_name(published, try_suffixes=[".weight"])
        if name is None:
            continue
        weights = stored.astype(numpy.float32)
        if "attn_q" in name or "attn_k" in name:
            weights = interleaved(weights, head_size)
        if weights.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
        else:
            writer.add_tensor(name, weights)


def write(target, config):
    staged = target.with_suffix(".part")
    writer = gguf.GGUFWriter(staged, "llama")
    describe_network(writer, config)
    describe_tokens(writer, config)
    add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    staged.rename(target)


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
write(folder / "whole.gguf", read("config.json"))
write(folder / "stump.gguf", read("config.json") | {"num_hidden_layers": 1})
