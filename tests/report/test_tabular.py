from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from detoxy.report.tabular import STAR, Cell, Table, TableLine, as_latex, as_markdown

PIECES = [*"a_*|<>[]()!&#;`\\~: ", "b>", "amp;", "](x)"]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip))
def test_a_name_stays_text_in_markdown(name):
    table = Table(
        "System", [name], [TableLine(name, [Cell("0.500", [0.4, 0.6], short=True)])], ["Note: " + name]
    )
    parser = MarkdownIt().enable(["table", "strikethrough"])
    spans = [token.children for token in parser.parse("\n".join(as_markdown(table))) if token.children]
    assert {child.type for span in spans for child in span} == {"text"}
    shown, plain = ["".join(child.content for child in span) for span in spans], " ".join(name.split())
    assert shown == ["System", plain, plain, "0.500* [.40, .60]", f"Note: {plain}", STAR]


def test_a_name_stays_text_in_latex():
    lines = [
        TableLine(r"[a]_b & 5% \input{x}", [Cell("0.500", [0.4, 1.0], short=True), Cell("0.7", spread=0.01)])
    ]
    written = list(as_latex(Table("System", ["F1", "#2"], lines, ["--max-utts"]), "Results.", "tab:x"))
    assert r"System & F1 & \#2 \\" in written
    assert "-{}-max-utts" in written
    assert (
        r"{[}a{]}\_b \& 5\% \textbackslash{}input\{x\} & 0.500$^*$ {\scriptsize {[}.40, 1.0{]}}"
        r" & 0.7 {\scriptsize $\pm$ 0.010} \\"
    ) in written
