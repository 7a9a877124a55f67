import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmbench.models.reasoning import split_reasoning


@pytest.mark.parametrize(
    ("text", "speech", "reasoning"),
    [
        (" Does it itch?\n\nI think so. ", "Does it itch?\n\nI think so.", ""),
        ("<think>\neczema?\n</think>\n\nDoes it itch?", "Does it itch?", "eczema?"),
        ("<Thinking>eczema?</Thinking>Hi", "Hi", "eczema?"),
        ("Hi <think>it may be", "Hi", "it may be"),
        ("eczema?</think>Hi", "Hi", "eczema?"),
        ("<think>a</think>One.<think>b</think>Two.", "One. Two.", "a\n\nb"),
        ("<think>a</think>b</think>Hi", "Hi", "a\n\nb"),
        ("<unused94>thought\neczema?<unused95>Hi", "Hi", "eczema?"),
        ("<unused94>thought\neczema", "", "eczema"),
        ("[THINK]a[/THINK]Hi", "Hi", "a"),
        ("<|channel>thought\na<channel|>Hi", "Hi", "a"),
        (
            "<|channel|>analysis<|message|>a<|end|>"
            "<|start|>assistant<|channel|>final<|message|>Hi<|return|>",
            "Hi",
            "a",
        ),
    ],
)
def test_reasoning_is_kept_out_of_speech(text, speech, reasoning):
    assert split_reasoning(text) == (speech, reasoning)


PIECES = "<think>|</think>|<th|ink>|<unused94>|<unused95>|a| |final".split("|")  # noqa: SIM905


@given(st.lists(st.sampled_from([*PIECES, "<|channel|>", "<|message|>", "<|end|>"])))
def test_splitting_speech_again_changes_nothing(pieces):
    speech, _ = split_reasoning("".join(pieces))
    assert split_reasoning(speech) == (speech, "")
