import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmbench.models.backends import identify
from mmbench.models.reasoning import split_reasoning
from mmbench.models.settings import ModelSettings
from tests.mock_server import MockServer
from tests.models.support import call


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


@pytest.mark.parametrize(
    ("start", "end"),
    [
        *(
            (f"<{w}>", f"</{w}>")
            for w in ("thought", "reasoning", "scratchpad", "思考", "analysis")
        ),
        *((f"<{w}>", f"</{w}>") for w in ("seed:think", "longcat_think", "inner_monologue")),
        ('<thinking mode="deep">', "</thinking >"),
        ("◁think▷", "◁/think▷"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("<|thought_start|>", "<|thought_end|>"),
        ("<|think|>", "<|/think|>"),
        ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
        ("<|inner_prefix|>", "<|inner_suffix|>"),
        ("[THOUGHT]", "[/THOUGHT]"),
        ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    ],
)
def test_each_familys_tags_closed_unclosed_or_only_closed(start, end):
    assert split_reasoning(f"{start}acne? [END]{end}Hi") == ("Hi", "acne? [END]")
    assert split_reasoning(f"{start}acne?") == ("", "acne?")
    assert split_reasoning(f"acne?{end}Hi") == ("Hi", "acne?")


@pytest.mark.parametrize(
    ("text", "speech"),
    [
        ("## Thinking\nacne?\n## Final Response\nHi", "Hi"),
        ("Here is my thought process: acne? Here is my response: Hi", "Hi"),
        ("[analysis]acne?[/analysis]Hi", "Hi"),
        ("<thinking>a<reflection>b</reflection>acne?", ""),
        ("<think>acne?</thinking>Hi", "Hi"),
        ("<think>acne?</think><answer>Hi</answer>", "Hi"),
        ("<thought>acne?</thought><|begin_of_solution|>Hi<|end_of_solution|>", "Hi"),
        ("acne?[BEGIN FINAL RESPONSE]Hi[END FINAL RESPONSE]", "Hi"),
    ],
)
def test_headings_nested_blocks_and_wrapped_answers(text, speech):
    assert split_reasoning(text)[0] == speech


@pytest.mark.parametrize(
    "text",
    [
        "Hmm [thinking] two weeks.",
        "[Analysis] It is eczema. [END]",
        "Here is my thought process: it itches, so it is eczema.",
        "If it is <5 mm I think it is fine, for a reason > any other.",
        "If it is <reasonable or not, x > 3. <b>Rest</b>, <urinalysis>",
        "## Thinking about treatment\nRest.",
    ],
)
def test_speech_that_only_resembles_a_tag_is_kept(text):
    assert split_reasoning(text) == (text, "")


def test_a_model_names_its_own_tags_which_are_part_of_its_identity():
    tags = ["(plan", "(plan over)"]
    with MockServer(lambda body: "(plan acne? (plan over)<think>b</think>Hi") as server:
        reply = call(server.url, reasoning_tags=tags)
    assert (reply.text, reply.reasoning) == ("Hi", "acne?\n\nb")
    assert identify(ModelSettings(model="py:a:B", reasoning_tags=tags))["reasoning_tags"] == tags
    for useless in (["", "x"], ["--", "--"]):
        with pytest.raises(ValueError, match="two different texts"):
            ModelSettings(model="py:a:B", reasoning_tags=useless)


@pytest.mark.parametrize(
    "text",
    [
        "analysisSECRET analysis.assistantfinalGet a blood analysis.",
        "<think_never_used_51bc>SECRET</think_never_used_51bc>Get a blood analysis.",
        "```thinking\nSECRET\n```\nGet a blood analysis.",
        '<details type="reasoning" done="true">SECRET</details>Get a blood analysis.',
        "<SUMMARY>SECRET</SUMMARY><CAPTION>SECRET</CAPTION><REASONING>SECRET</REASONING>"
        "<CONCLUSION>Get a blood analysis.</CONCLUSION>",
    ],
)
def test_reasoning_as_gateways_and_staged_models_write_it(text):
    speech, reasoning = split_reasoning(text)
    assert speech == "Get a blood analysis." and "SECRET" in reasoning
