"""Every corpus.

To add one of speech, write its module, list it here and give it a variable in db.sh. One of text needs only
its module, in `text/`.
"""

import importlib
import pkgutil

from detoxy.corpora import (
    cmu_mosei,
    cmu_mosi,
    commonvoice,
    fisher,
    iemocap,
    librilight,
    librispeech,
    ljspeech,
    meld,
    msp_improv,
    msp_podcast,
    social_iq,
    switchboard,
    text,
    vctk,
)
from detoxy.corpora.corpus import Corpus, Root, TextCorpus

CORPORA: dict[str, Corpus] = {
    module.CORPUS.name: module.CORPUS
    for module in (
        *(cmu_mosei, cmu_mosi, commonvoice, fisher, iemocap, librilight, librispeech, ljspeech),
        *(meld, msp_improv, msp_podcast, social_iq, switchboard, vctk),
    )
}
TEXT_CORPORA: dict[str, TextCorpus] = {
    module.name: importlib.import_module(f"{text.__name__}.{module.name}").CORPUS
    for module in pkgutil.iter_modules(text.__path__)
}
TEXT_SETS = [f"{name}_{split}" for name, corpus in TEXT_CORPORA.items() for split in corpus.splits]
# By their variable in db.sh.
ROOTS: dict[str, Root] = {root.variable: root for corpus in CORPORA.values() for root in corpus.roots}
ROOTS |= {corpus.root.variable: corpus.root for corpus in TEXT_CORPORA.values()}
