import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import CONVERTER_CLASSES

from detoxy.text.normalise import normalise, tokens


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("  You’re SO stupid—really!\n", "you're so stupid really"),
        ("'Quoted', the boys' café", "quoted the boys cafe"),
        ("[LAUGHTER] um [vocalized-noise] i._b._m. ab-", "um i b m ab"),
        ("he is (an idiot) and [a moron]", "he is an idiot and a moron"),
        ("Mr. & Mrs. Day", "mister and missus day"),
        ("$1,250 or 3.5%", "one thousand two hundred and fifty dollars or three point five percent"),
        ("the 21st of May 1984", "the twenty first of may nineteen eighty four"),
        ("agent 007", "agent zero zero seven"),
        ("9" * 5000, " ".join(["nine"] * 5000)),
        ("[noise] ...", ""),
    ],
    ids=lambda text: text[:20],
)
def test_examples(written, spoken):
    assert normalise(written) == spoken


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_recognised_text_passes_through_unchanged(text):
    assert normalise(normalise(text)) == normalise(text)


@given(st.lists(st.sampled_from(["Mr", "dr", "a", "It", " ", ",", ".", "?", "!"])).map("".join))
def test_plain_text_comes_out_as_it_would_among_other_marks(text):
    assert normalise(text) == normalise(f"({text})")


WHOLE = {
    "hi": "चुप कर मेरे पास 25 या २५ हैं",
    "ta": "வாயை மூடு",
    "ml": "അവന്\u200d വന്നു",
    "fa": "نمی\u200cخواهم",
    "ar": "اُسْكُتْ يا أحمق",
    "he": "ג׳ורג׳ שָׁלוֹם צה״ל",
    "th": "น้ำ ทำไม",
    "ja": "ばかげたゲーム",
    "zh": "我有3个iphone",
    "ko": "닥쳐 ㅅㅂ ㅋㅋ",
    "ru": "мой ёж",
    "uk": "її п'ять",
    "el": "είσαι ηλίθιος",
    "my": "ပါးစပ်ပိတ်",
}


@pytest.mark.parametrize("language", WHOLE)
def test_other_scripts_stay_whole_under_their_own_language_and_the_default(language):
    text = WHOLE[language]
    for written in (text, f"“{text.upper()}!”", unicodedata.normalize("NFD", text)):
        assert normalise(written, language) == normalise(written) == text


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("de", "Schön, Dr. Weiß & 21 Söhne! [noise]", "schön dr weiß einundzwanzig söhne"),
        (
            "de",
            "1.000 oder 3,5 seit 1984",
            "eintausend oder drei komma fünf seit neunzehnhundertvierundachtzig",
        ),
        ("es", "¿2 AÑOS?", "dos años"),
        ("fr", "l’été, 10\u202f000", "l'été dix mille"),
        ("tr", "SIKICI İş", "sıkıcı iş"),
        ("vi", "Đồ ngốc", "đồ ngốc"),
        ("ru", "У меня 5 книг", "у меня пять книг"),
        ("ja", "1,000円と３個", "千円と三個"),
        ("fa", "۳ کتاب", "سه کتاب"),
        ("sw", "watu 25", "watu 25"),
        ("am", "1234567", "1234567"),
        ("en", "У меня 5 & 6", "у меня 5 6"),
        ("en", "मेरा iPhone 12 Pro", "मेरा iphone 12 pro"),
        ("en", "5 μg", "five μg"),
        ("en", "1\ufe0f\u20e3 naïve a\u200db", "one naive a b"),
        (
            "en",
            "On 2 days the sign at the door of the station said мне 5 лет",
            "on two days the sign at the door of the station said мне 5 лет",
        ),
    ],
)
def test_numbers_and_accents_follow_the_language(language, written, spoken):
    assert normalise(written, language) == spoken


@given(
    st.sampled_from(sorted(CONVERTER_CLASSES)), st.from_regex(r"[0-9]{1,14}([.,][0-9]{1,4})?", fullmatch=True)
)
def test_no_number_is_lost_or_fails_in_any_language(language, number):
    assert normalise(number, language)


def test_tokens_are_letters_only_where_there_are_no_spaces():
    assert tokens("我有iphone 12 चुप कर น้ำ") == ["我", "有", "iphone", "12", "चुप", "कर", "น้", "ำ"]
