"""The commit of each hub model that the project names, so that a change upstream changes nothing here."""

import logging
from collections.abc import Callable
from pathlib import Path

log = logging.getLogger(__name__)

LATEST = "main"
REVISIONS = {
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "cardiffnlp/twitter-roberta-base-sentiment-latest": "3216a57f2a0d9c45a2e6c20157c20c49fb4bf9c7",
    "facebook/wav2vec2-base": "0b5b8e868dd84f03fd87d01f9c4ff0f080fecfe8",
    "facebook/wav2vec2-base-960h": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
    "facebook/wav2vec2-large-960h": "bdeaacdf88f7a155f50a2704bc967aa81fbbb2ab",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "jonatasgrosman/wav2vec2-large-xlsr-53-english": "569a6236e92bd5f7652a0420bfe9bb94c5664080",
    "nvidia/parakeet-ctc-0.6b": "ad09ba1cc62743fbc9814de5d2016fca9096485a",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-base.en": "911407f4214e0e1d82085af863093ec0b66f9cd6",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "rhasspy/piper-voices": "787e2bde51f316fdd6727dbe37b765f37c766413",
    "unitary/toxic-bert": "4d6c22e74ba2fdd26bc4f7238f50766b045a0d94",
    "unitary/unbiased-toxic-roberta": "36295dd80b422dc49f40052021430dae76241adc",
}


def fetch_pinned(
    name: str, cached: Callable[[str, str], Path | None], download: Callable[[str, str], Path]
) -> Path:
    """The snapshot for `repository` or `repository@revision`. Both functions take those two parts."""
    repository, _, chosen = name.partition("@")
    revision = chosen or REVISIONS.get(repository, LATEST)
    try:
        return cached(repository, revision) or download(repository, revision)
    # The hub's client lets through the errors of whichever HTTP library it uses.
    except Exception:
        # A machine with no network goes on with the copy that it has, unless the user asked for another.
        if chosen or not (other := cached(repository, LATEST)):
            raise
        log.warning("%s@%s could not be fetched; using the cached commit %s", name, revision, other.name)
        return other
