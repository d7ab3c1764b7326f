"""The names that a profile gives its sets and systems, which become folders."""

from detoxy.config.profile import SECTIONS
from detoxy.config.schema import Profile
from detoxy.datadir.copies import AUGMENTED, CONDITIONS
from detoxy.errors import UserError
from detoxy.recipe.request import NAME
from detoxy.workdir import TAUGHT

# What --systems calls the tests on degraded audio.
ROBUSTNESS = "robustness"
_RESERVED = {"train", "dev", "test", "test_trigger", "text", "gold", "report", "references"}
_RESERVED |= {AUGMENTED, CONDITIONS, TAUGHT, ROBUSTNESS}


def check_names(profile: Profile) -> None:
    for section in SECTIONS:
        for name in getattr(profile, section):
            if not NAME.fullmatch(name) or name in _RESERVED:
                raise UserError(
                    f"{section}.{name}: a name is letters, digits, '_', '.' or '-', "
                    f"and none of {', '.join(sorted(_RESERVED))}"
                )
