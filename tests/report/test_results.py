from detoxy.files import write_lines
from detoxy.report.contents import Contents, Row
from detoxy.report.results import collect
from detoxy.report.tables import markdown


def test_a_set_that_is_short_of_rows_says_so_beside_the_papers_figures(tmp_path):
    files = {
        "data/text/rows.tsv": ["set\trows\tkept", "test\t9\t4"],
        "data/text/test/utt2label": ["a 0", "b 0", "c 1", "d 1"],
        "data/text/test/utt2spk": ["a a", "b b", "c c", "d d"],
        "exp/gold_db/test/scores": ["a 0.1", "b 0.2", "c 0.9", "d 0.8"],
        "exp/ls_db_x/test/scores": ["a 0.1", "b 0.7", "c 0.9"],
        "exp/asr_ls/wer.tsv": ["set\twords\terrors\twer", "test\t8\t2\t0.25"],
    }
    for name, lines in files.items():
        write_lines(tmp_path / name, lines)
    rows = [Row("ls_db_x", "ls_db", "asr_ls"), Row("gold_db", "gold_db")]
    lines = list(markdown(collect(Contents(rows, ["test"], True, []), tmp_path)))
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:4]] == [
        ["gold_db", "1.000", "0.000", "", "0.921 0.934 0.492"],
        ["ls_db_x", "0.667*", "0.500*", "0.250", "0.742 0.744 0.484"],
    ]
    assert all(words in "".join(lines) for words in ("Test 3 of 4", "test 4 of 9", "synthetic"))
