"""Running out of memory, and getting it back."""

import gc

import torch


def is_out_of_memory(error: BaseException) -> bool:
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    )


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
