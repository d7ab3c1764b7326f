"""The value of --sweep: a key of the profile, and the values to try."""

import hashlib
import re
from dataclasses import dataclass

from detoxy.errors import UserError

MOST_VALUES = 100
# What the value that the profile has is called, if --sweep does not list it.
OWN_VALUE = "the profile's"


@dataclass(frozen=True)
class Sweep:
    key: str
    # As they were written, in YAML.
    values: list[str]

    @classmethod
    def parse(cls, text: str) -> "Sweep":
        key, _, written = text.partition("=")
        # A value may be a list or a mapping, with commas of its own.
        values, depth = [""], 0
        for character in written:
            depth += (character in "[{") - (character in "]}")
            if character == "," and not depth:
                values.append("")
            else:
                values[-1] += character
        values = list(dict.fromkeys(filter(None, map(str.strip, values))))
        if not (key.strip() and 0 < len(values) <= MOST_VALUES) or "=" in written:
            raise UserError(
                f"--sweep is '{text}'; expected one key and up to {MOST_VALUES} values, "
                "such as e2e.w2v.training.learning_rate=1e-5,1e-4"
            )
        return cls(key.strip(), values)

    def tag(self, value: str) -> str:
        """Such as learning_rate_1e-5. A value that cannot be part of a name is told apart by a hash."""
        name = "_".join(re.findall(r"[A-Za-z0-9.-]+", value))[-24:]
        if name != value.removeprefix("[").removesuffix("]"):
            name += f"_{hashlib.sha256(ascii(value).encode()).hexdigest()[:6]}"
        return f"{self.key.rpartition('.')[2][:30]}_{name}"
