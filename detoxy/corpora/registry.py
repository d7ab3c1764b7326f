"""Every speech corpus. To add one, write its module, list it here and give it a variable in db.sh."""

from detoxy.corpora import (
    civil_comments,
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
    vctk,
)
from detoxy.corpora.corpus import Corpus, Root

CORPORA: dict[str, Corpus] = {
    module.CORPUS.name: module.CORPUS
    for module in (
        *(cmu_mosei, cmu_mosi, commonvoice, fisher, iemocap, librilight, librispeech, ljspeech),
        *(meld, msp_improv, msp_podcast, social_iq, switchboard, vctk),
    )
}
# By their variable in db.sh.
ROOTS: dict[str, Root] = {root.variable: root for corpus in CORPORA.values() for root in corpus.roots}
ROOTS[civil_comments.ROOT.variable] = civil_comments.ROOT
