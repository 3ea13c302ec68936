"""Reads what the engineer types: history, completion, and pastes that stay one question."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession, print_formatted_text
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.history import FileHistory
from prompt_toolkit.output import create_output

from copilot.redaction import Redactor
from copilot.terminal.text import one_line


class Prompt:
    def __init__(
        self,
        history: Path,
        redactor: Redactor,
        commands: Mapping[str, str],
        words: Callable[[], Sequence[str]],
    ) -> None:
        self._session: PromptSession[str] = PromptSession(
            FormattedText([("ansicyan bold", "copilot> ")]),
            history=_History(history, redactor),
            completer=_Completer(commands, words),
            output=create_output(always_prefer_tty=True),
            complete_while_typing=False,
            reserve_space_for_menu=4,
        )
        self._session.app.renderer.cpr_not_supported_callback = None

    async def read(self, when_shown: Callable[[], Any] | None = None) -> str | None:
        """None is Ctrl-D. Ctrl-C drops the line."""
        try:
            if when_shown:
                self._session.app.pre_run_callables.append(when_shown)
            return (await self._session.prompt_async()).strip()
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None


def banner(facts: Mapping[str, str], examples: Sequence[str]) -> None:
    """Drawn without Rich, which the first prompt need not wait for."""
    lines = [("bold", "Incident copilot\n")]
    for name, value in facts.items():
        lines += [("dim", f"{name:<9}"), ("", f"{one_line(value)}\n")]
    for number, example in enumerate(examples):
        lines += [("dim", f"{'' if number else 'Try':<9}"), ("ansicyan", f"{one_line(example)}\n")]
    lines += [("dim", "/help lists the commands. Ctrl-C ends a turn; Ctrl-D leaves.\n")]
    print_formatted_text(FormattedText(lines), output=create_output(always_prefer_tty=True))


class _History(FileHistory):
    """Private, free of secrets, and never the reason that a question fails."""

    def __init__(self, path: Path, redactor: Redactor) -> None:
        super().__init__(path)
        self._path, self._redactor = path, redactor

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            super().store_string(self._redactor.text(string))


class _Completer(Completer):
    def __init__(self, commands: Mapping[str, str], words: Callable[[], Sequence[str]]) -> None:
        self._commands, self._words = commands, words

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if re.fullmatch(r"/\w*", typed):
            for name, meaning in self._commands.items():
                if name.startswith(typed):
                    yield Completion(name, -len(typed), display_meta=meaning)
            return
        word = document.get_word_before_cursor(WORD=True)
        for name in self._words():
            if name.casefold().startswith(word.casefold()):
                yield Completion(one_line(name), -len(word))
