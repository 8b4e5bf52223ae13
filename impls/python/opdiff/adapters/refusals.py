"""Telling a framework's deliberate refusal from an error."""

import re


class Refusals:
    """Whole sentences, in which `*` stands for a name, a number or a list.

    A framework wraps them in the place and the node at fault, so one may start after that. It must end its line.
    """

    def __init__(self, *sentences: str) -> None:
        patterns = (re.escape(sentence).replace(r"\*", "[^\n]*?") for sentence in sentences)
        whole = rf"(?<!\w)(?:{'|'.join(patterns)})\.?[ \t]*$"
        self._pattern = re.compile(whole, re.MULTILINE) if sentences else None

    def find(self, error: Exception) -> str | None:
        """The refusal that an error states."""
        found = self._pattern and self._pattern.search(str(error))
        return found.group().strip() if found else None
