"""llama.cpp as a peer, through llama-cpp-python, for models of the Llama architecture."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Importance = dict[str, NDArray[np.float32]]

_LAYER_TENSORS = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def _library() -> Any:  # noqa: ANN401
    import llama_cpp  # Slow to import, and few benchmarks need it.

    llama_cpp.llama_backend_init()
    llama_cpp._logger.set_verbose(False)
    return llama_cpp


def _modules(model: Any) -> dict[str, Any]:  # noqa: ANN401
    """By the names of their weights in a GGUF file."""
    found = {"token_embd.weight": model.model.embed_tokens, "output_norm.weight": model.model.norm}
    if not model.config.tie_word_embeddings:
        found["output.weight"] = model.lm_head
    for number, layer in enumerate(model.model.layers):
        found |= {
            f"blk.{number}.{ours}.weight": layer.get_submodule(its) for its, ours in _LAYER_TENSORS.items()
        }
    return found


def write_float(source: str, target: Path) -> None:
    """Without a tokenizer, as it is fed token ids."""
    import gguf
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(source)
    config = model.config
    head = config.hidden_size // config.num_attention_heads
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(head)
    writer.add_rope_freq_base(config.rope_theta)
    for name, module in _modules(model).items():
        weight = module.weight.detach().numpy()
        if ".attn_q." in name or ".attn_k." in name:  # It rotates neighbours, not the two halves of a head.
            weight = weight.reshape(-1, 2, head // 2, config.hidden_size).swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(name, weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def importance_on(source: str, windows: NDArray[np.int64]) -> Importance:
    """The mean square of each input of each layer, which llama.cpp calls the importance matrix."""
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(source)
    found: Importance = {}
    for name, module in _modules(model).items():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(
                lambda _, x, name=name: found.__setitem__(name, x[0].square().mean((0, 1)).numpy())
            )
    with torch.no_grad():
        model.model(torch.from_numpy(windows))
    return found


def quantize(source: Path, target: Path, kind: str, importance: Importance | None = None) -> None:
    llama = _library()
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
    settings.nthread = 1
    if importance:
        entries = (llama.llama_model_imatrix_data * (len(importance) + 1))()  # The last has no name.
        for entry, (name, values) in zip(entries, importance.items(), strict=False):
            entry.name, entry.size = name.encode(), values.size
            entry.data = values.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
        settings.imatrix = entries
    if llama.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)) != 0:
        raise RuntimeError(f"llama.cpp could not quantize to {kind}")


class Session:
    def __init__(self, path: Path, threads: int = 1, longest: int = 1024) -> None:
        self.llama = _library()
        self.model = self.llama.llama_model_load_from_file(
            bytes(path), self.llama.llama_model_default_params()
        )
        settings = self.llama.llama_context_default_params()
        settings.n_ctx = settings.n_batch = longest
        settings.n_threads = settings.n_threads_batch = threads
        self.context = self.llama.llama_init_from_model(self.model, settings)
        self.batch = self.llama.llama_batch_init(longest, 0, 1)
        self.vocabulary = self.llama.llama_vocab_n_tokens(self.llama.llama_model_get_vocab(self.model))

    def feed(self, tokens: NDArray[np.int64], past: int, kept: int) -> NDArray[np.float32]:
        """The logits of the last `kept` tokens. They follow the first `past` that are in the cache."""
        self.llama.llama_memory_seq_rm(self.llama.llama_get_memory(self.context), 0, past, -1)
        self.batch.n_tokens = len(tokens)
        for i, token in enumerate(tokens):
            self.batch.token[i], self.batch.pos[i], self.batch.logits[i] = (
                token,
                past + i,
                i >= len(tokens) - kept,
            )
            self.batch.n_seq_id[i], self.batch.seq_id[i][0] = 1, 0
        if self.llama.llama_decode(self.context, self.batch) != 0:
            raise RuntimeError("llama.cpp could not decode")
        return np.ctypeslib.as_array(
            self.llama.llama_get_logits(self.context), (kept, self.vocabulary)
        ).copy()

    def close(self) -> None:
        self.llama.llama_batch_free(self.batch)
        self.llama.llama_free(self.context)
        self.llama.llama_model_free(self.model)
