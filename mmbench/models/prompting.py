"""Turning messages into a local model's input tensors, and its tokens back into text."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import transformers
from PIL import Image

from mmbench.errors import InputError, suggestion
from mmbench.models.base import Message, ModelUnavailableError, Picture, without_system_message
from mmbench.models.reasoning import is_marker, opens_reasoning
from mmbench.models.settings import ModelSettings


class Prompter:
    def __init__(self, settings: ModelSettings, folder: Path, sees: bool) -> None:
        self._settings, self._sees = settings, sees
        kind: Any = transformers.AutoProcessor if sees else transformers.AutoTokenizer
        self._processor = kind.from_pretrained(folder, trust_remote_code=settings.trust_remote_code)
        self.tokenizer = self._processor.tokenizer if sees else self._processor
        self._processor.chat_template = (
            self._processor.chat_template or self.tokenizer.chat_template
        )
        if not self._processor.chat_template:
            raise InputError(f"{settings.model} has no chat template; use an instruction model")
        self._check_options()
        self._hidden = {
            number
            for number, token in self.tokenizer.added_tokens_decoder.items()
            if token.special and not is_marker(token.content)
        }
        self._control = self._control_pattern()
        self.system_messages = settings.system_messages and self._keeps_system_message()
        self.opens_reasoning = opens_reasoning(self._render([Message("user", "Hello")]))
        # A wrong option should fail the load, not every call.
        self.encode([Message("user", "Hi", Picture(Image.new("RGB", (64, 64))) if sees else None)])

    def encode(self, messages: Sequence[Message]) -> Any:
        if not self._sees and any(message.picture for message in messages):
            raise ModelUnavailableError(
                f"{self._settings.model} takes no images; "
                "choose a vision model, or --variant dialogue"
            )
        # Options given at load time lose against some processors' own defaults.
        options = {"images_kwargs": dict(self._settings.processor)}
        return self._render(
            messages if self.system_messages else without_system_message(messages),
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **({"processor_kwargs": options} if self._sees else {}),
        )

    def decode(self, tokens: Sequence[int]) -> str:
        """Without special tokens, except those that mark reasoning."""
        kept = [token for token in tokens if token not in self._hidden]
        return str(self.tokenizer.decode(kept, clean_up_tokenization_spaces=False))

    def _render(self, messages: Sequence[Message], tokenize: bool = False, **options: Any) -> Any:
        return self._processor.apply_chat_template(
            [{"role": message.role, "content": self._content(message)} for message in messages],
            add_generation_prompt=True,
            tokenize=tokenize,
            **options,
            **self._settings.chat_template,
        )

    def _content(self, message: Message) -> Any:
        # An invisible space keeps a typed "<image>" text. transformers' sanitize_control_tokens
        # would be exact, but breaks Idefics3's processor.
        text = self._control.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", message.text)
        if not self._sees:
            return text
        parts: list[dict[str, Any]] = [{"type": "text", "text": text}]
        if message.picture:
            picture = message.picture.within(self._settings.image_size, self._settings.image_width)
            parts.insert(0, {"type": "image", "image": picture.pixels})
        return parts

    def _control_pattern(self) -> re.Pattern[str]:
        template = str(self._processor.chat_template)
        tokens = {
            token.content
            for token in self.tokenizer.added_tokens_decoder.values()
            if token.special or (token.content.startswith(("<", "[")) and token.content in template)
        }
        tokens.add(str(getattr(self._processor, "image_token", "")))
        return re.compile("|".join(re.escape(t) for t in sorted(tokens) if len(t) > 1) or "(?!)")

    def _keeps_system_message(self) -> bool:
        """Some templates refuse the role, some drop it, and some print its list of parts."""
        turns = [Message("user", "a"), Message("assistant", "b"), Message("user", "c")]
        try:
            prompt = self._render([Message("system", "7f3a9c"), *turns])
        except (jinja2.TemplateError, TypeError):
            return False
        return "7f3a9c" in prompt and "'7f3a9c'" not in prompt

    def _check_options(self) -> None:
        """The libraries ignore an option that they do not know."""
        name = self._settings.model
        known = self._processor.image_processor.valid_kwargs.__annotations__ if self._sees else {}
        for key in self._settings.processor:
            if key not in known:
                raise InputError(f"{name} has no processor option '{key}'{suggestion(key, known)}")
        for key in self._settings.chat_template:
            if not re.search(rf"\b{re.escape(key)}\b", str(self._processor.chat_template)):
                raise InputError(f"{name}: its template does not read chat_template.{key}")
