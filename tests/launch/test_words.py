import os
import re
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from detoxy.launch.words import join, protect

WORDS = st.lists(
    st.text(
        st.sampled_from(" \t\n'\"`$\\|&;<>(){}[]*?~#!=a0é\xa0")
        | st.characters(min_codepoint=1, codec="utf-8")
    ),
    min_size=1,
    max_size=6,
)


def received(line: str) -> list[str]:
    result = subprocess.run(["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True)
    return [os.fsdecode(word) for word in result.stdout.split(b"\0")[:-1]]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(WORDS)
@example(["", "~", "{a,b}", "$(echo x) y", "\\", "a\nb", "\x01\x7f", os.fsdecode(b"\xff")])
def test_protected_words_arrive_unchanged(words: list[str]) -> None:
    protected = [protect(word) for word in words]
    assert received(join(protected)) == words
    # Kaldi's launchers hand exactly such words to bash untouched.
    assert all(re.fullmatch(rb"\S+", os.fsencode(word)) for word in protected)


def test_protected_words_run_nothing_in_the_here_document_of_kaldis_job_script() -> None:
    line = " ".join(protect(word) for word in ["$(echo ran)", "`echo ran`", "\\$(echo ran)"])
    printed = subprocess.run(
        ["bash", "-c", f"cat <<EOF\n{line}\nEOF"], capture_output=True, text=True, check=True
    )
    assert printed.stdout.count("echo") == 3


def test_the_range_name_may_become_a_variable_as_in_kaldis_job_script() -> None:
    assert received(protect("my dir/$JOB.ark").replace("JOB", "${TASK:-7}")) == ["my dir/$7.ark"]


def test_plain_words_stay_readable() -> None:
    assert protect("--out=exp/a_b/feats.JOB.ark") == "--out=exp/a_b/feats.JOB.ark"


def test_nul_is_refused() -> None:
    with pytest.raises(ValueError, match="NUL"):
        protect("a\0b")


def test_only_words_with_white_space_are_quoted() -> None:
    assert join(["cat", "a $b", "|", "wc", ""]) == "cat 'a $b' | wc ''"
