"""The categories that annotators are asked for, as questions with numbered answers."""

from collections.abc import Iterable
from dataclasses import dataclass

from detoxy.datadir.classes import category_name
from detoxy.errors import UserError
from detoxy.text.table import parse_label, plain_heading

# The label or column in which an annotator lists the categories that apply, as with check boxes.
CHECKLIST = "categories"
# Sheets and Label Studio's tasks have these already.
_TAKEN = {
    "file",
    "id",
    "audio",
    "annotator",
    "text",
    "transcript",
    "label",
    "toxicity",
    "sentiment",
    CHECKLIST,
}
_MARKS = {**dict.fromkeys(("x", "y", "\u00d7", "\u2713", "\u2714"), 1), "n": 0}
# An answer is kept in a byte.
_MOST_CLASSES = 100


@dataclass(frozen=True)
class CategoryQuestion:
    """Whether a category applies (0 or 1), or which of a label's exclusive `classes` does (its index)."""

    name: str
    classes: tuple[str, ...] = ()

    @property
    def answers(self) -> int:
        return len(self.classes) or 2

    @property
    def categories(self) -> dict[str, int]:
        """Their names in utt2categories, and the answer that is a vote for each."""
        return {f"{self.name}:{each}": at for at, each in enumerate(self.classes)} or {self.name: 1}

    def answer(self, value: str) -> int:
        """Raises ValueError."""
        word = category_name(value)
        if self.classes:
            if word not in self.classes:
                raise ValueError(f"{value!r} is not {' or '.join(self.classes)}, the classes of {self.name}")
            return self.classes.index(word)
        if word == self.name or word in _MARKS:
            return _MARKS.get(word, 1)
        try:
            return parse_label(value)
        except ValueError:
            raise ValueError(
                f"{value!r} is not yes or no; if {self.name} has exclusive classes, name each in "
                f"--categories, as in {self.name}:first,{self.name}:second"
            ) from None


def category_questions(names: Iterable[str]) -> tuple[CategoryQuestion, ...]:
    """From names such as `insult`, and `kind:hate` and `kind:neither` for exclusive classes."""
    classes: dict[str, list[str]] = {}
    for written in names:
        name, *own = parts = list(map(category_name, written.split(":", 1)))
        if not all(part and f"_{part}".isidentifier() for part in parts) or plain_heading(name) in _TAKEN:
            raise UserError(
                f"a category cannot be called {written!r}; expected letters and digits, "
                f"and none of {', '.join(sorted(_TAKEN))}"
            )
        if name in classes and not (own and classes[name] and own[0] not in classes[name]):
            raise UserError(f"--categories has {name if not own else written} twice")
        classes.setdefault(name, []).extend(own)
    for name, own in classes.items():
        if len(own) == 1 or len(own) > _MOST_CLASSES:
            raise UserError(
                f"{name} needs 2 to {_MOST_CLASSES} exclusive classes, as in {name}:{own[0]},{name}:neither"
            )
    return tuple(CategoryQuestion(name, tuple(own)) for name, own in classes.items())
