# shellcheck shell=bash
# Where your corpora are: a folder at or above the files, or `download` for those marked free.
# docs/corpora.md says where to get each. Set only those that you have.
#
# The environment overrides this file. To keep the checkout clean, put lines such as VCTK=/data/vctk
# in db.local.sh beside it, which git ignores.

if [ -f "$(dirname "${BASH_SOURCE[0]}")/db.local.sh" ]; then
    # The environment is put back afterwards, so that it overrides that file too.
    environment=$(export -p)
    # shellcheck source=/dev/null
    . "$(dirname "${BASH_SOURCE[0]}")/db.local.sh"
    eval "$environment" 2>/dev/null || true  # read-only variables refuse
    unset environment
fi

# The audio of DeToxy-B. The first three also serve pre-training and CTC.
: "${COMMONVOICE=}"       # Scripted Speech, English, from the Mozilla Data Collective; release 6.1 or later
: "${SWBD=}"              # LDC97S62
: "${LJSPEECH=}"          # free, 2.75 GB
: "${VCTK=}"              # free, 11.7 GB; version 0.92
: "${MELD=}"              # free, 10.9 GB
: "${IEMOCAP=}"
: "${CMU_MOSEI=}"
: "${CMU_MOSI=}"
: "${SOCIAL_IQ=}"         # version 1.0
: "${MSP_IMPROV=}"        # these two only with further label tables
: "${MSP_PODCAST=}"

# Pre-training and CTC.
: "${LIBRISPEECH=}"       # free, 59 GB for the three training parts
: "${LIBRILIGHT=}"        # free: small 35 GB, medium 321 GB, large 3,050 GB
: "${SWBD_TRANSCRIPTS=}"  # free, 0.05 GB
: "${FISHER=}"            # audio and transcripts below one folder

# Text: a folder, or one CSV, parquet or JSON Lines file.
: "${CIVIL_COMMENTS=}"    # free, 0.4 GB

# Small text corpora, which are downloaded when a profile needs them unless you name a folder.
: "${CONVABUSE=}"
: "${TOXIC_SPANS=}"
: "${DAVIDSON=}"

# A folder of tables like those in egs/detoxy/contrasts, which are used unless you name one.
: "${CONTRASTS=}"

# For the profile `corrected`: a table of sentences, with the labels that the default model should give them.
: "${CORRECTIONS=}"
