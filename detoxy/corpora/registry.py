"""Every speech corpus. To add one, write its module, list it here and give it a variable in db.sh."""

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
CIVIL_COMMENTS = Root("CIVIL_COMMENTS", "https://huggingface.co/datasets/google/civil_comments")
# By their variable in db.sh.
ROOTS = {
    root.variable: root
    for root in (*(root for corpus in CORPORA.values() for root in corpus.roots), CIVIL_COMMENTS)
}
