"""Which columns of a table hold the label, the categories and the attributes."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from detoxy.config.schema import Labels
from detoxy.config.typed import nearest
from detoxy.datadir.classes import category_name, is_harmful
from detoxy.errors import UserError
from detoxy.text.table import plain_heading

CATEGORY, ATTRIBUTE = "category:", "attribute:"
# What an annotator is called in a heading such as `Rater 2`.
ROLES = {
    *("annotator", "annotation", "ann", "rater", "coder", "judge", "worker"),
    *("labeler", "labeller", "vote", "voter"),
}
# A heading with one of these words sums the votes up or keeps the books, so it is nobody's name.
NOT_NAMES = {
    *("majority", "final", "gold", "consensus", "adjudicated", "agree", "agreed", "agreement", "unanimous"),
    *("votes", "sum", "total", "count", "mean", "average", "avg", "share", "score", "truth"),
    *("model", "pred", "predicted", "prediction", "flagged"),
    *("checked", "done", "reviewed", "skip", "note", "notes", "comment", "comments", "channel", "index"),
    # What is left of non_toxic and severe_toxicity.
    *("non", "not", "severe"),
}


@dataclass(frozen=True)
class LabelColumns:
    """What the user says of a table's columns. Each item may be several, with commas between them."""

    # The column of the label, or one for each annotator.
    label: list[str] = field(default_factory=list)
    # Each a name, or NAME=COLUMN, or NAME=COLUMN+COLUMN for annotators.
    categories: list[str] = field(default_factory=list)
    # By default, the other columns that put the rows into groups.
    attributes: list[str] = field(default_factory=list)
    # The exclusive classes that are not toxic.
    harmless: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, labels: Labels) -> "LabelColumns":
        return cls(labels.label, labels.categories, labels.attributes, labels.harmless)


def in_profile_terms(message: str) -> str:
    """A message that names an option of `detoxy import`, with that key of a profile in its place."""
    message = message.replace("--skip-unreadable", "labels.skip_unreadable: true")
    return re.sub(r"--(label|categories|attributes|harmless)\b", r"labels.\1", message)


def items(listed: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (word.strip() for each in listed for word in each.split(",")))))


@dataclass(frozen=True)
class Question:
    """The label or a category, with the position of its column or of each annotator's."""

    name: str
    places: list[int]
    # Whether the columns were taken for annotators' by their headings alone.
    guessed: bool = False


class Headings:
    """A header, from which columns are taken until only those of no known use are left."""

    def __init__(self, headings: Sequence[str], taken: Iterable[int]) -> None:
        self.all = headings
        self.free = {at: heading for at, heading in enumerate(headings) if heading.strip()}
        self.take(taken)

    def take(self, places: Iterable[int]) -> None:
        for at in places:
            self.free.pop(at, None)

    def declared(self, prefix: str) -> list[str]:
        """NAME=COLUMN for each heading such as `category:insult`, which needs no option to name it."""
        found = (heading.strip() for heading in self.free.values())
        return [f"{each[len(prefix) :]}={each}" for each in found if each.lower().startswith(prefix)]

    def exactly(self, name: str) -> list[int]:
        """The one column of that name, or none. Punctuation counts only where it tells two apart."""
        places = [at for at, heading in enumerate(self.all) if plain_heading(heading) == plain_heading(name)]
        if len(places) > 1 and len(places := [at for at in places if self.all[at].strip() == name]) != 1:
            raise ValueError(f"there are two columns for {name}; remove one")
        return places

    def named(self, name: str, option: str) -> int:
        if not (places := self.exactly(name)):
            raise ValueError(self.absent(name, option))
        return places[0]

    def absent(self, name: str, option: str) -> str:
        return f"there is no column '{name}', which {option} names; {nearest(name, self.free.values())}"

    def of_annotators(self, name: str) -> list[int]:
        """Columns such as insult_1 and insult_2, or `Ann: insult` and `Bo: insult`."""
        stem, places = heading_words(name), []
        for at, heading in self.free.items():
            words = heading_words(heading)
            rest = words.removeprefix(f"{stem} ").removesuffix(f" {stem}")
            if rest != words and _may_be_annotator(rest):
                places.append(at)
        return places if len(places) > 1 else []

    def of_roles(self) -> list[int]:
        """Columns such as annotator1 and annotator2."""
        split = {at: heading_words(heading).split() for at, heading in self.free.items()}
        return [
            at
            for at, words in split.items()
            if len(words) == 2 and words[0] in ROLES and _may_be_annotator(words[1])
        ]


def _may_be_annotator(words: str) -> bool:
    """label_insult and label_threat are two questions, not two people, and label_final is nobody's vote."""
    return NOT_NAMES.isdisjoint(words.split()) and not is_harmful(words.replace(" ", "_"))


def heading_words(heading: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", heading.casefold()))


def _category(written: str) -> str:
    return ":".join(map(category_name, written.split(":", 1)))


def find_categories(headings: Headings, listed: Sequence[str]) -> list[Question]:
    """A question for each category, with no places if the table lacks it."""
    given: dict[str, tuple[str, str]] = {}
    for item in items(listed) or headings.declared(CATEGORY):
        written, _, columns = (part.strip() for part in item.partition("="))
        name = _category(written)
        if not all(name.split(":")) or name in given:
            raise ValueError(f"--categories has {item!r}; expected a name of its own for each category")
        given[name] = written, columns
    found: dict[str, Question] = {}
    for name, (written, columns) in given.items():
        if columns:
            parts = [columns] if columns in headings.all else columns.split("+")
            places = [headings.named(column.strip(), "--categories") for column in parts]
        else:
            # The class kind:hate may be in the column hate.
            spellings = (written, CATEGORY + written, written.partition(":")[2] or written)
            places = next(filter(None, map(headings.exactly, spellings)), [])
        found[name] = Question(name, places)
        headings.take(places)
    # Longer names first, since the columns of sexual_explicit would pass for those of sexual.
    for name in sorted(given, key=len, reverse=True):
        if not found[name].places:
            found[name] = Question(name, headings.of_annotators(given[name][0]), guessed=True)
            headings.take(found[name].places)
    return list(found.values())


def find_label(headings: Headings, listed: Sequence[str], usual: Sequence[Sequence[str]]) -> Question:
    """The label, with no places if the table has none. `usual` has groups of its headings, the best first."""
    name = usual[0][0]
    label = Question(name, [headings.named(column, "--label") for column in items(listed)])
    for rank, group in enumerate(usual):
        # The lesser headings may well be those of a category or an attribute.
        places = [at for each in group for at in headings.exactly(each) if rank < 2 or at in headings.free]
        if not label.places and len(places) > 1:
            raise ValueError(f"there are two columns for {name}; remove one, or choose with --label")
        label = label if label.places else Question(name, places)
    if not label.places:
        choices = (*(headings.of_annotators(each) for group in usual for each in group), headings.of_roles())
        label = Question(name, next((places for places in choices if len(places) > 1), []), guessed=True)
    headings.take(label.places)
    return label


def attribute_name(heading: str) -> str:
    """What follows utt2 in the name of its table."""
    letters = (letter if f"_{letter}".isidentifier() else " " for letter in category_name(heading))
    return "_".join("".join(letters).replace("_", " ").split())[:100]


def check_found(columns: LabelColumns, categories: Collection[str], attributes: Collection[str]) -> None:
    """Of several tables, each may lack a category or an attribute that was named, but not all."""
    labels = {*categories, *(name.partition(":")[0] for name in categories)}
    for option, listed, name_of, found in (
        ("--categories", columns.categories, _category, labels),
        ("--attributes", columns.attributes, attribute_name, attributes),
    ):
        for item in items(listed):
            if name_of(item.partition("=")[0]) not in found:
                raise UserError(f"{option} has '{item}', and no table has a value in such a column")


def shown(headings: Sequence[str], places: Iterable[int]) -> str:
    return ", ".join(repr(headings[at]) for at in places)
