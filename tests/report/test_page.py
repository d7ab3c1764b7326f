"""report.html in Chromium."""

import base64
import io
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
import soundfile
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

from detoxy.datadir.directory import read_table, write_table
from detoxy.evaluation.scores import read_scores, write_scores
from detoxy.recipe.clearing import clear
from detoxy.recipe.step import Step
from detoxy.report.contents import SystemRow
from detoxy.report.writing import write_report
from tests.report import folders

# Each part would change the title or ask for a file, if it were taken for markup.
MARKUP = (
    '</dd></details><script>document.title="x"</script>'
    '<img src=x.png onerror="document.title=1"> {{ 7*7 }} &amp;'
)
WORST = "test-015"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, timeout=0)


def change(path, key, value):
    write_table(path, (read_table(path) | {key: value}).items())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    work = tmp_path_factory.mktemp("page")
    folders.write_sets(work)
    contents = folders.write_everything(work)
    change(work / "data/text/test/text", WORST, f"Vile {MARKUP}")
    change(work / "data/text/test/utt2corpus", WORST, '"><u>corpus</u>')
    change(work / "data/text/test/utt2accent", WORST, f"$x^$ <u>{WORST[:4]}</u>")
    for row in contents.rows:
        change(work / "exp" / row.name / "test/scores", WORST, 0)
    trigger = work / "exp/gold_db/test_trigger/scores"
    write_scores(trigger, read_scores(trigger), [0, 0, 1, 1, 1, 1, 1, 1, 0, 0])
    write_report(contents, work, work / "whole")
    return work, contents


@contextmanager
def showing(browser, tmp_path):
    """Opens a copy of a report's folder. No page may fetch anything from outside it, or log an error."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(300_000)
    page, alone = context.new_page(), tmp_path / "passed on"
    page.on("request", lambda it: it.url.startswith(("data:", alone.as_uri())) or faults.append(it.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)

    def opened(folder):
        page.goto((shutil.copytree(folder, alone) / "report.html").as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.fixture
def show(browser, tmp_path):
    with showing(browser, tmp_path) as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_page(browser, run, tmp_path_factory):
    with showing(browser, tmp_path_factory.mktemp("shown")) as opened:
        yield opened(run[0] / "whole")


@pytest.fixture
def page(shared_page):
    """The whole report. What a test opens in it is closed again afterwards."""
    folds = "all => all.map(it => it.open)"
    before = shared_page.eval_on_selector_all("details", folds)
    yield shared_page
    shared_page.eval_on_selector_all(
        "details", "(all, open) => all.forEach((it, at) => it.open = open[at])", before
    )


def test_offensive_text_is_hidden_until_clicked_and_markup_stays_text(page):
    assert "vile" not in page.inner_text("body").lower()
    worst = page.locator(".mistake", has_text=WORST)
    worst.locator("summary").click()
    assert worst.locator(".said").inner_text() == f"Vile {MARKUP}"
    assert all(
        words in worst.inner_text() for words in ("heard <i>words</i>", "Wrong in 3 of 3", "<u>corpus</u>")
    )
    assert page.title() == "DeToxy report"
    assert page.locator("script, img, i, u").count() == 0

    page.click("#triggers summary")
    word = page.locator("#triggers details tr", has_text="vile")
    # Eight harmless rows, all of different sentences, of which gold_db flags six.
    assert word.locator("td").all_inner_texts()[:3] == ["8", "8", "75"]


@pytest.mark.parametrize("embedded", [False, True])
def test_a_clip_plays_to_its_end_and_is_the_rows_sound(run, request, embedded, no_plots, few_resamples):
    work, contents = run
    folder = work / ("embedded" if embedded else "whole")
    if embedded:
        write_report(replace(contents, embed_audio=True), work, folder)
        assert not (folder / "clips").exists()
    page = request.getfixturevalue("show")(folder) if embedded else request.getfixturevalue("page")
    worst = page.locator(".mistake", has_text=WORST)
    worst.locator("summary").click()
    played = worst.locator("audio").evaluate(
        """async audio => {
            await audio.play();
            await new Promise((done, fail) => {
                if (audio.ended) done();
                [audio.onended, audio.onerror] = [done, fail];
            });
            return audio.currentTime;
        }"""
    )
    assert played == pytest.approx(0.5, abs=0.15)
    source = worst.locator("audio").get_attribute("src")
    file = io.BytesIO(base64.b64decode(source.partition(",")[2])) if embedded else folder / source
    middle = soundfile.read(file)[0][3200:6400]
    assert ((middle[1:] >= 0) & (middle[:-1] < 0)).sum() == pytest.approx(440 * 0.2, abs=2)


def test_by_default_no_document_holds_audio_or_a_folder(run):
    documents = [path.read_text() for path in (run[0] / "whole").glob("*.*")]
    assert len(documents) == 4
    assert not any(words in text for text in documents for words in ("base64", "ann/", "secret", str(run[0])))


def test_the_page_has_every_part_and_says_what_kind_of_run_it_was(page):
    links = page.eval_on_selector_all("nav a", "links => links.map(link => link.hash.slice(1))")
    assert links == page.eval_on_selector_all("section", "sections => sections.map(section => section.id)")
    assert len(links) == 14
    for section in ("results", "categories", "groups", "curves", "learning", "wer", "layers"):
        assert page.locator(f"#{section}").get_by_role("img").first.is_visible()
    assert all(words in page.inner_text(".notes") for words in ("synthetic", "toy", "--profile pretrained"))
    assert all(words in page.inner_text("#run") for words in ("'.../my work'", "an abacus", "numpy 2"))
    assert "30 of 31" in page.inner_text("#data")
    row = page.locator("table.main tr", has_text="gold_db").locator("td").all_inner_texts()
    assert page.inner_text("table.main tr:has-text('ls_db') small >> nth=0") == "wav2vec 2.0 BASE + BERT"
    assert (row[4].split()[0], row[5].split()[0], row[-3:]) == ("0.600", "0.750", ["0.921", "0.934", "0.492"])


def test_the_plots_follow_the_pages_colours_and_link_to_their_files(run, page):
    assert "$x^$ <u>test</u>" in page.text_content("#groups svg")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        fills = page.eval_on_selector_all("svg text", "all => all.map(it => getComputedStyle(it).fill)")
        assert set(fills) == {page.evaluate("getComputedStyle(document.body).color")}
    links = page.eval_on_selector_all("figcaption a", "all => all.map(it => it.getAttribute('href'))")
    assert {run[0] / "whole" / link for link in links} == set((run[0] / "whole/figures").iterdir())


def test_each_plot_is_a_pdf_with_its_fonts_and_a_png_one_column_wide(run):
    pdfs = sorted((run[0] / "whole/figures").glob("*.pdf"))
    both = [
        f"{name}{part}"
        for name in ("calibration", "f1_against_wer", "precision_recall")
        for part in ("", "_unseen")
    ]
    assert {path.stem for path in pdfs} == {
        *both,
        "macro_f1",
        "categories",
        "by_accent",
        "learning",
        "probe_probe",
    }
    for path in pdfs:
        data = path.read_bytes()
        assert b"/FontFile2" in data and b"/Type3" not in data
        assert b"/MediaBox [ 0 0 234 " in data
        assert imread(path.with_suffix(".png")).shape[1] == 3.25 * 300


def test_a_page_for_sharing_has_no_sound_ids_or_folders(run, no_plots, few_resamples):
    work, contents = run
    write_report(replace(contents, clips=False), work, work / "shared")
    for path in (work / "shared").glob("*.*"):
        assert not any(words in path.read_text() for words in ("<audio", "base64", WORST, "ann/", "secret"))
    command = "--workdir '.../my work' --labels .../tables --overrides a.model=org/name"
    assert command in (work / "shared/RESULTS.md").read_text()
    assert "Vile" not in "".join(
        (work / "shared" / name).read_text() for name in ("RESULTS.md", "results.json")
    )


def test_thirty_systems_fit_a_phone_and_the_page_stays_small(run, show, no_plot_files, few_resamples):
    work, contents = run
    rows = [SystemRow(f"a_system_with_a_long_name_{number}", "other") for number in range(30)]
    for seed, row in enumerate(rows):
        folders.write_system(work, row.name, 1, seed)
    write_report(replace(contents, rows=rows, probes=[]), work, work / "many")
    assert (work / "many/report.html").stat().st_size < 2e6
    page = show(work / "many")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("table.main tr:has(td)").count() == 33


def test_a_stale_reports_plots_are_cleared_and_only_a_users_own_is_kept(run, tmp_path):
    folder = shutil.copytree(run[0] / "whole/figures", tmp_path / "figures")
    (folder / "mine.pdf").touch()
    clear(Step("report", owns=[folder]))
    assert [path.name for path in tmp_path.glob("*/*")] == ["mine.pdf"]
