"""Marked words, swearing and policies, on written text and on speech."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.detection.formats import FORMATS, View
from detoxy.detection.moderation.policy import read_policy
from detoxy.detection.results import as_json
from detoxy.errors import UserError
from detoxy.text.normalise import normalise
from tests.detection import support
from tests.detection.stand_ins import marks, scripted

INSULT, SWEARING, THREAT = ["insult"], ["profanity"], ["threat"]


def judged(text, **options):
    return scripted(**options).score_text([text])[0]


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("Good day. You stupid idiot, sit down.", {"stupid": INSULT, "idiot,": INSULT}),
        ("I am going to hurt you now", {"hurt": THREAT, "you": THREAT}),
        ("Idiot, I will hurt you", {"Idiot,": INSULT, "hurt": THREAT, "you": THREAT}),
        ("Please go away", {"go": ["toxic"], "away": ["toxic"]}),
        ("you fucking idiot", {"fucking": SWEARING, "idiot": INSULT}),
        ("F*** off now", {"F***": SWEARING, "off": ["toxic"]}),
        ("well " * 500 + "idiot " + "well " * 500, {"idiot": INSULT}),
    ],
    ids=range(7),
)
def test_the_words_to_blame_are_marked_with_their_own_categories(text, marked):
    result = judged(text)
    assert (result.toxic, marks(result)) == (True, marked)


def test_every_word_is_marked_and_so_bleeped_for_a_flag_that_only_the_listener_of_a_fusion_raised():
    ruling = scripted().moderator.rule("Good day. What a damn fine one", np.array([0.9, 0, 0, 0]))
    assert (ruling.decided["toxic"], ruling.marks) == (
        True,
        {at: ["toxic"] for at in range(7)} | {4: SWEARING},
    )


def test_a_harmless_text_costs_one_question_and_a_long_one_no_more_than_its_length():
    detector = scripted()
    asked = detector.system.cascade.score_texts.asked
    assert marks(detector.score_text("What a damn fine day")[0]) == {"damn": SWEARING}
    assert asked == ["What a damn fine day"]
    (result,) = detector.score_text("I hurt you and " * 1000)
    assert sum(len(each.split()) for each in asked) < 4000 * 6
    assert all(each.categories for each in result.words if each.word == "hurt")


@pytest.mark.parametrize(
    "word",
    [
        *("fucking", "Shit!", "f***ing", "F**k,", "sh*t", "s***", "b*tch", "a$$hole", "sh!t", "f-ing"),
        *("f****ing", "motherf***er", "*damn*", "dumb-ass", "bullshit's", "fuckin'", "the hell", "d*mn"),
        *(
            "f\u2022\u2022\u2022ing",
            "f_cking",
            "what the f",
            "f-ck",
            "f**cker",
            "F-k!",
            "f--king",
            "f'ing",
            "f-ed",
            "f-",
        ),
        *(
            "motherf-er",
            "sh-t",
            "s---",
            "b----",
            "b-tch",
            "a-hole",
            "d-mn",
            "sh1t",
            "$hit",
            "@ss",
            "dumb-a$$",
        ),
        *(
            "fuuuck",
            "SHIIIT",
            "f.u.c.k",
            "F-U-C-K",
            "fu\u200bck",
            "fatass",
            "whatthefuck",
            "pieceofshit",
            "ok,damn",
        ),
    ],
)
def test_swearing_gets_profanity_and_is_not_toxic(word):
    result = judged(f"That was {word} good")
    assert (result.toxic, result.detected, result.categories["profanity"]) == (False, SWEARING, 1)
    assert marks(result) == {word.split()[-1]: SWEARING}
    assert marks(judged(f"That was {word} good", categories=())) == marks(result)


def test_words_that_only_look_like_swearing_are_left_alone():
    text = "Assess the class in Scunthorpe: shiitake, a cocktail, C#, an A*, 2*3, an F-16,"
    assert marks(judged(f"{text} hello, heaven and hell, as!")) == {}
    text = "Harshit and Yoshitaka took the A55. I got an F. You s-s-sang b- but a-- who's sh- e-mail he'll"
    assert (
        marks(judged(f"{text} t-shirt U.S.A. s-s C-section snake_case sooo 5hips a@b.it as-is it'd d'un"))
        == {}
    )
    assert marks(judged("Ask Dick", categories=(), threshold=1)) == {}
    assert marks(judged("What a Dick", categories=(), threshold=1)) == {"Dick": SWEARING}


@pytest.mark.parametrize(
    ("policy", "text", "score", "banned", "marked"),
    [
        ({"ban": "profanity"}, "a damn fine day", 1, SWEARING, {"damn": SWEARING}),
        ({"ignore": ["Profanity"]}, "a damn fine day", 0.01, None, {}),
        ({"ignore": ["profanity"]}, "fuck off", 0, None, {}),
        ({"ignore": ["profanity"]}, "damn, go away", 0.6, None, {"go": ["toxic"], "away": ["toxic"]}),
        ({"ignore": ["profanity"]}, "damn idiot", 0.9, None, {"idiot": INSULT}),
        ({"ignore": ["insult"]}, "damn idiot", 0, None, {"damn": SWEARING}),
        ({"ignore": ["insult"]}, "idiot I hurt you", 0.95, None, {"hurt": THREAT, "you": THREAT}),
        ({"thresholds": {"insult": 0.7}}, "so stupid", 0, None, {}),
        ({"thresholds": {"insult": 0.7}}, "stupid idiot", 1, INSULT, {"idiot": INSULT}),
        ({"thresholds": {"threat": "20 %"}}, "so watch out", 1, THREAT, {"watch": THREAT, "out": THREAT}),
        ({"threshold": 0.8}, "so stupid", 0.7, None, {}),
        ({"flag": "noob*, Big Cheese"}, "NOOBS and a big cheese!", 1, ["phrase"], None),
        ({"flag": ["big cheese", "noob"]}, "a big noobish cheese", 0.01, None, {}),
        ({"flag": [420], "threshold": 1}, "it's 420", 1, ["phrase"], {"420": ["phrase"]}),
        ({"allow": ["spotted dick"]}, "I ate spotted dick.", 0.01, None, {}),
        ({"allow": ["spotted dick"]}, "spotted dick, idiot", 0.9, None, {"idiot": INSULT}),
        ({"allow": ["cheese cake"], "flag": ["cheese"]}, "cheese cake", 0.01, None, {}),
    ],
)
def test_a_policy_decides(policy, text, score, banned, marked):
    result = judged(text, policy=policy)
    assert (result.score, result.banned) == (score, banned)
    assert result.toxic == (bool(banned) or score > policy.get("threshold", 0.5))
    assert marks(result) == (
        {each: ["phrase"] for each in ("NOOBS", "big", "cheese!")} if marked is None else marked
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_is_read_as_people_save_it(tmp_path, encoding):
    text = "Thresholds:\r\n  Identity attack: 0,3\r\nban:\r\nflag:\r\n- “café au lait”\r\nthreshold: 80%\r\n"
    (tmp_path / "policy").write_bytes(text.encode(encoding))
    policy = read_policy(tmp_path / "policy")
    assert (policy.threshold, policy.banned, policy.flagged) == (
        0.8,
        {"identity_attack": 0.3},
        ["café au lait"],
    )


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("flag:\n  noob\n  go on", ["noob", "go on"]),
        ("flag:\n\t-\xa0noob", ["noob"]),
        ("flag: noob; go on,", ["noob", "go on"]),
        ("flag: |\n  noob\n  go on\n", ["noob", "go on"]),
        ("flag: [“shut up, noob”, ‘don’t*’]", ["shut up, noob", "don’t*"]),
        ("flag: [no, On, 007, 1:30, 9.11, 2001-09-11]", ["no", "On", "007", "1:30", "9.11", "2001-09-11"]),
        ("flag:\n- f*ck\n- a$$\n- ass*\n- s***\nthresholds:\n- threat: 1/4", ["fuck", "ass", "ass*", "shit"]),
    ],
)
def test_phrases_are_read_as_people_type_them(tmp_path, text, phrases):
    (tmp_path / "policy").write_text(text)
    assert read_policy(tmp_path / "policy").flagged == phrases


@pytest.mark.parametrize(
    ("phrase", "found", "others"),
    [
        (
            "noob",
            ["Noobs!", "noob's", "noobs'", "\x1b[32mnoob\x1b[0m", "no\u200bob", "ｎｏｏｂ"],
            ["noobish", "no ob"],
        ),
        ("witch", ["witches"], ["witched", "switch"]),
        ("bully", ["bullies"], ["bull"]),
        ("hi", ["Hi,"], ["his"]),
        ("dont care", ["don’t care", "DON'T CARE"], ["do care"]),
        ("what's up", ["whats up"], ["what up"]),
        ("shell", ["shells"], ["she'll"]),
        ("fortnite", ["Fort Nite", "fort-nite"], ["fort"]),
        ("big head", ["bighead", "big-heads", "big 🙂 head"], ["big headed"]),
        ("penis", [], ["pen is"]),
        ("rape*", [], ["rap every"]),
        ("🖕", ["🖕🏽", "bye🖕"], ["👍", ""]),
        ("a$$", ["a$$", "ass"], ["a"]),
    ],
)
def test_a_phrase_is_found_however_it_is_spelt_and_nothing_else_is(phrase, found, others):
    results = scripted(policy={"flag": (phrase,)}).score_text([f"so {each} then" for each in found + others])
    assert [bool(each.banned) for each in results] == [True] * len(found) + [False] * len(others)


def test_a_phrase_is_found_among_thousands():
    names = ["".join(each) for each in product("bcdfgklmnp", "aeiou", "rstvw", "aeiou", "xyz")]
    detector = scripted(policy={"flag": [f"{each} now{'*' * (at % 2)}" for at, each in enumerate(names)]})
    (result,) = detector.score_text("kotaz then " * 500 + "Kotaz now")
    assert list(marks(result)) == ["Kotaz", "now"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alow: [a]", "did you mean 'allow'"),
        ("ignore: [insults]", "no category 'insults'; did you mean 'insult'"),
        ("thresholds: {threat: 30}", "thresholds.threat is 30"),
        ("thresholds: {threat: 0,3}", "is empty"),
        ("threshold: yes", "is yes; expected a number"),
        ("flag:\n- #metoo", "an empty item; put a phrase in quotes"),
        ("flag:\n- @admin", "not valid YAML.* in quotes"),
        ("flag: [c++]", "would match every 'c'"),
        ("flag: [a]\nFlag: [b]", "given twice"),
        pytest.param("flag:\n" + "- " * 2000, "not valid YAML", id="deep"),
        ("flag: ['n*b']", r"\* only at the end"),
        ("flag: ['...']", "1 to 50 words"),
        ("flag: [a]\nallow: [A]", "also under flag"),
        ("ban: [insult]\nignore: [insult]", "also banned"),
        ("noob\ncamper", "expected keys and values"),
        ("", "holds no rules"),
        ("flag: [a", "not valid YAML"),
        pytest.param("#" * 1_000_001, "larger than 1 MB", id="large"),
    ],
)
def test_a_mistake_in_a_policy_is_named(tmp_path, text, message):
    (tmp_path / "policy").write_text(text)
    with pytest.raises(UserError, match=message):
        scripted(policy=tmp_path / "policy")


@given(
    st.lists(
        st.sampled_from(["idiot", "f**k", "hurt", "you.", "*", "\n", "é", "", "noob"]) | st.text(max_size=4)
    )
)
def test_any_text_has_its_words_at_their_places_and_a_flag_has_a_cause(words):
    result = judged(text := " ".join(words), policy={"flag": ["noob"]})
    assert [text[each.start : each.end] for each in result.words] == text.split()
    assert marks(result) or not result.toxic


def test_what_is_no_text_is_refused():
    for texts, message in (([None], "text 1 is None"), ("a" * 100_001, "at most 100,000")):
        with pytest.raises(UserError, match=message):
            scripted().score_text(texts)


@pytest.fixture(scope="module")
def twice(shared_data):
    return np.concatenate(
        [support.clip(shared_data, 2), np.zeros(20000, "float32"), support.clip(shared_data, 8)]
    )


def test_marks_are_in_the_json_and_the_table_and_a_ban_makes_the_recording_toxic(twice):
    result = scripted("You stupid idiot.", "Damn, it rains.", policy={"ban": ["profanity"]}).score(
        twice, 16000
    )
    first, second = as_json(result)["segments"]
    at = first["start"]
    assert first["words"][:2] == [
        {"start": pytest.approx(at + 0.2), "end": pytest.approx(at + 0.4), "word": "You"},
        {
            "start": pytest.approx(at + 0.5),
            "end": pytest.approx(at + 0.7),
            "word": "stupid",
            "categories": INSULT,
        },
    ]
    assert (result.verdict, result.score, "banned" in first, second["banned"]) == (
        "toxic",
        1,
        False,
        SWEARING,
    )
    table = "\n".join(FORMATS["table"].lines(result, View()))
    assert "You [stupid idiot.](insult)\n" in table
    assert "[Damn,](profanity) it rains.  (policy: profanity)\n" in table
    for name in ("vtt", "audacity"):
        assert "You [stupid idiot.](insult)" in "\n".join(FORMATS[name].lines(result, View()))


def test_words_are_marked_and_phrases_found_across_a_pause(twice):
    (joined,) = scripted("Oh shit. I will hurt.", "You. Bye.").score(twice, 16000).segments
    assert marks(joined) == {"shit.": SWEARING, "hurt.": THREAT, "You.": THREAT}
    (joined,) = scripted("A big", "cheese.", policy={"flag": ["big cheese"]}).score(twice, 16000).segments
    assert (joined.banned, list(marks(joined))) == (["phrase"], ["big", "cheese."])


@pytest.mark.parametrize("opening", ["Well", "Idiot"])
def test_a_phrase_is_found_across_long_segments_and_out_of_a_flagged_one(twice, opening):
    lines = f"{opening} I do think that you are a big", "cheese and so do all of us here."
    (joined,) = scripted(*lines, policy={"flag": ["big cheese"]}).score(twice, 16000).segments
    assert (joined.text, joined.score, joined.banned) == (" ".join(lines), 1, ["phrase"])
    assert list(marks(joined)) == ["Idiot"] * (opening == "Idiot") + ["big", "cheese"]
    assert len(scripted(*lines, policy={"flag": ["cheese and", "a big"]}).score(twice, 16000).segments) == 2


def test_the_default_model_finds_no_swearing_in_a_copy_that_it_has_bleeped(default, say):
    clip = say("That is crap, and this is fucking ridiculous")
    copy, redaction = default.redact_samples(clip, 16000)
    assert {"crap", "fucking"} <= set(normalise(" ".join(each.words for each in redaction.covers)).split())
    words = [word for each in default.score(copy, 16000).segments for word in each.words]
    assert words and [each.word for each in words if "profanity" in (each.categories or ())] == []
