"""Which shortcuts are known to leave a network's tokens as they are."""

import inspect
from typing import Any

# Each is tested against plain `generate`. Others may hold state outside keys and values.
TEXT_TYPES = {
    *("llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "gemma2", "gemma3_text"),
    *("qwen2_vl_text", "qwen2_5_vl_text", "qwen3_vl_text"),
}
VISION_TYPES = {
    "idefics3",
    "smolvlm",
    "gemma3",
    "llava_onevision",
    "qwen2_vl",
    "qwen2_5_vl",
    "qwen3_vl",
}
# Their recurrences read the padding.
UNMASKED_TYPES = {"recurrent_gemma", "rwkv", "xlstm"}


def bare(network: Any) -> Any:
    """The transformers model inside any adapter's wrapper."""
    return network.get_base_model() if hasattr(network, "peft_config") else network


def keeps_plain_cache(network: Any) -> bool:
    """Whether a token's keys and values follow from the tokens and pictures up to it alone."""
    config = network.config
    text = config.get_text_config()
    return (
        config.model_type in TEXT_TYPES | VISION_TYPES
        and text.model_type in TEXT_TYPES
        and type(bare(network)).__module__.startswith("transformers.")
        and not getattr(text, "use_bidirectional_attention", False)
        and ignores_padding(network)
    )


def ignores_padding(network: Any) -> bool:
    """Whether a row is unchanged by the padding that a longer neighbour brings."""
    text = network.config.get_text_config()
    adapters = getattr(network, "peft_config", {}).values()
    # LongRoPE picks its frequencies by the longest row.
    return (
        "position_ids" in inspect.signature(bare(network).forward).parameters
        and text.model_type not in UNMASKED_TYPES
        and "longrope" not in str(getattr(text, "rope_parameters", ""))
        and all(
            each.peft_type == "LORA" and not getattr(each, "alora_invocation_tokens", None)
            for each in adapters
        )
    )
