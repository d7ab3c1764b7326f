import csv
import html
import json

from hypothesis import given
from hypothesis import strategies as st

from detoxy.detection.display import clock
from detoxy.detection.formats import FORMATS, View
from detoxy.detection.results import Failure, Moment, Result, Segment, Unchecked

SEGMENTS = [
    Segment(0.5, 2.0, 0.01, False, "Hello."),
    Segment(3599.9996, 3725.25, 0.987, True, "You <b> & fool", 2),
]
RESULT = Result("a call.wav", 0.75, True, 4000.0, SEGMENTS)


def lines(name, result=RESULT, everything=False):
    return list(
        FORMATS[name].lines(result, View(everything, list(getattr(result, "categories", None) or ())))
    )


def test_json_has_the_public_keys_and_omits_what_does_not_apply():
    line = json.loads(*lines("jsonl"))
    assert list(line) == ["file", "score", "toxic", "duration", "segments", "unchecked", "verdict"]
    assert line["segments"][0] == {"start": 0.5, "end": 2.0, "score": 0.01, "toxic": False, "text": "Hello."}
    assert lines("jsonl", Failure("a", "why")) == ['{"file": "a", "error": "why"}']


def test_csv_has_a_row_for_each_segment_and_for_a_file_with_none():
    others = (Result("quiet.wav", 0.0, False, 1.0, []), Failure("bad.wav", "bad.wav is empty"))
    assert [
        FORMATS["csv"].header(View()),
        *(line for each in (RESULT, *others) for line in lines("csv", each)),
    ] == [
        "file,file_score,file_toxic,channel,start,end,score,toxic,text,error,verdict,unchecked,track",
        "a call.wav,0.75,1,,0.5,2.0,0.01,0,Hello.,,toxic,,",
        "a call.wav,0.75,1,2,3599.9996,3725.25,0.987,1,You <b> & fool,,toxic,,",
        "quiet.wav,0.0,0,,,,,,,,ok,,",
        "bad.wav,,,,,,,,,bad.wav is empty,,,",
    ]


def test_labels_and_cues():
    assert lines("audacity") == ["3599.999600\t3725.250000\ttoxic 0.99 channel 2: You <b> & fool"]
    assert lines("vtt", everything=True) == [
        "WEBVTT",
        "",
        "00:00:00.500 --> 00:00:02.000",
        "ok 0.01 Hello.",
        "",
        "01:00:00.000 --> 01:02:05.250",
        "toxic 0.99 channel 2: You &lt;b&gt; &amp; fool",
    ]


def test_the_table_and_labels_say_when_a_listener_found_a_segment_toxic():
    segment = Segment(60.0, 65.0, 0.9, True, moments=[Moment(61.04, 61.6), Moment(64.0, 64.48)])
    result, said = Result("a.wav", 0.9, True, 70.0, [segment]), "(heard at 1:01.0-1:01.6, 1:04.0-1:04.5)"
    assert lines("table", result)[1].endswith(f"1:00.0-1:05.0    {said}")
    assert lines("audacity", result) == [f"60.000000\t65.000000\ttoxic 0.90 {said}"]


def test_the_table_explains_flags_in_a_harmless_file():
    head, row = lines("table", Result("a.wav", 0.2, False, 4000.0, SEGMENTS))
    assert head.split(maxsplit=4) == [
        "review",
        "0.20",
        "1:06:40.0",
        "a.wav",
        "(1 of 2 segments flagged, too little for its length)",
    ]
    assert row.split()[:3] == ["toxic", "0.99", "1:00:00.0-1:02:05.2"]


def test_every_format_shows_what_is_unchecked_and_that_it_is_for_review():
    result = Result(
        "a.mkv", 0.01, False, 9.0, SEGMENTS[:1], unchecked=[Unchecked(3.0, 4.5, "language", track=2)]
    )
    line = json.loads(*lines("jsonl", result))
    assert (line["verdict"], line["toxic"]) == ("review", False)
    assert line["unchecked"] == [{"start": 3.0, "end": 4.5, "reason": "language", "track": 2}]
    assert lines("table", result) == [
        "review    0.01             0:09.0  a.mkv  (not all checked: language)",
        "  unchecked         0:03.0-0:04.5    track 2: speech in another language",
    ]
    assert lines("csv", result)[1] == "a.mkv,0.01,0,,3.0,4.5,,,,,review,language,2"
    label = "unchecked track 2: speech in another language (review)"
    assert lines("audacity", result) == [f"3.000000\t4.500000\t{label}"]
    assert lines("vtt", result)[2:] == ["00:00:03.000 --> 00:00:04.500", label]


def test_a_rounded_time_carries():
    assert [clock(59.96), clock(59.4, 0), clock(3599.7, 0)] == ["1:00.0", "0:59", "1:00:00"]


@given(st.lists(st.sampled_from([*'=+-@\t\r\n\x1b\u2028\u202e\udcff",<& a', "-->"]), min_size=1).map("".join))
def test_names_and_words_stay_text(text):
    result = Result(text, 0.9, True, 1.0, [Segment(0.0, 1.0, 0.9, True, text)])
    assert all(
        line.isprintable() for name in ("table", "csv", "vtt", "scores") for line in lines(name, result)
    )
    assert json.loads(*lines("jsonl", result))["file"] == text
    (row,) = csv.reader(lines("csv", result))
    assert len(row) == 13 and not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
    (label,) = lines("audacity", result)
    assert [field.isprintable() for field in label.split("\t")] == [True] * 3
    cue = lines("vtt", result)[-1]
    assert "-->" not in cue and "<" not in cue and html.unescape(cue) == label.split("\t")[2]


def test_every_format_shows_categories_and_which_are_detected():
    def scores(neither, text, swearing):
        return {
            "kind:hate": round(1 - neither, 2),
            "kind:neither": neither,
            "text": text,
            "swearing": swearing,
        }

    segments = [
        Segment(0.0, 1.0, 0.1, False, "Hello.", categories=scores(0.9, 0, 0), detected=["kind:neither"]),
        Segment(2.0, 3.0, 0.2, False, "Damn.", categories=scores(0.6, 0.5, 0.3), detected=["swearing"]),
    ]
    result = Result("a", 0.15, False, 4.0, segments, categories=scores(0.6, 0.4, 0.25), detected=["swearing"])
    view, listed = (
        View(categories=list(result.categories)),
        "swearing 0.30*, kind:neither 0.60, text 0.50, kind:hate 0.40",
    )
    line = json.loads(*lines("jsonl", result))
    assert (line["verdict"], line["categories"]["text"], line["detected"]) == ("ok", 0.4, ["swearing"])
    assert (line["segments"][1]["categories"]["text"], line["segments"][1]["detected"]) == (0.5, ["swearing"])
    assert lines("table", result) == [
        "ok        0.15             0:04.0  a  (detected: swearing)",
        "  ok      0.20      0:02.0-0:03.0    Damn.",
        f"                                     {listed}",
    ]
    assert "* is above its own threshold" in FORMATS["table"].header(view)
    assert lines("audacity", result) == [f"2.000000\t3.000000\tok 0.20 Damn. [{listed}]"]
    assert lines("vtt", result)[3:] == [f"ok 0.20 Damn. [{listed}]"]
    assert lines("scores", result) == ["a 0.150000 kind:hate=0.4 kind:neither=0.6 text=0.4 swearing=0.25"]
    form = FORMATS["csv"]
    table = [form.header(view), *form.lines(result, view), *form.lines(Failure("b", "why"), view)]
    _, row, failed = csv.DictReader(table)
    wanted = ("text", "category_text", "file_category_text", "detected", "file_detected")
    assert [row[name] for name in wanted] == ["Damn.", "0.5", "0.4", "swearing", "swearing"]
    assert [failed[name] for name in wanted] == [""] * 5
