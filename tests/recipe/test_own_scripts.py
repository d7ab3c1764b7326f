"""A user's own lines and scripts, in a recipe from `detoxy new` whose further stages need none of ours."""

import json
import os
import re
import signal
import subprocess
from dataclasses import replace

import pytest

from detoxy.config.profile import ROOT
from detoxy.errors import UserError
from detoxy.recipe.lines import read_lines
from detoxy.recipe.new import new_recipe
from detoxy.recipe.request import Request
from detoxy.recipe.run import Run
from detoxy.recipe.status import status
from tests.launch.clusters import wait_for
from tests.launch.support import program
from tests.recipe.shell import environment, started

COUNT = """\
#!/bin/sh
# detoxy inputs: words/*.txt
# detoxy outputs: exp/count/lines
cat "$1"/words/*.txt | wc -l >"$1/exp/count/lines"
"""
SQUARES = """\
from pathlib import Path
from detoxy.cli.script import script
from detoxy.files import Shard, pending_parts, write_lines
from detoxy.recipe.step import Step

def declare(context):
    lines, out = context.layout.exp("count") / "lines", context.layout.exp("squares")
    gather = {out / "all": out / "parts"}
    yield Step("squares", [lines, *gather.values()], inputs=[lines], outputs=[*gather],
               owns=[out], gather=gather)

def main(lines: Path, parts: Path, *, shard: Shard):
    for part, numbers in pending_parts(range(50 * int(lines.read_text())), parts, shard):
        write_lines(part, (str(number**2) for number in numbers))

if __name__ == "__main__":
    script(main)
"""
# It has a function of the hook's name by chance, and does its work on being imported.
UNDECLARED = """\
import os, sys
def declare(): pass
with open(os.path.join(sys.argv[1], "calls"), "a") as stream:
    print(*sys.argv[2:], os.environ.get("MOOD"), file=stream)
"""
STAGES = """
if stage 9 "Words"; then
    $train_cmd JOB=1:2 "$workdir/log/words.JOB.log" bash local/words.sh "$workdir" JOB &
    wait
    export MOOD=calm
    steps "$train_cmd" local/undeclared.py
    steps "$train_cmd" local/count.sh  # a comment
fi
if stage 20 "Numbers"; then
    steps "$train_cmd" \\
        local/squares.py
    for name in undeclared; do steps run.pl "local/$name.py" "two words"; done
fi
"""


class Recipe:
    def __init__(self, folder, stages, **scripts):
        self.folder, self.work = folder / "my recipe", folder / "my work"
        new_recipe(self.folder)
        (self.folder / "profiles" / "own.yaml").write_text("{}")
        with (self.folder / "run.sh").open("a") as stream:
            stream.write(stages)
        for name, text in scripts.items():
            (self.folder / "local" / ".".join(name.rsplit("_", 1))).write_text(text)

    def start(self, *words, **how):
        command = ["my recipe/run.sh", "--workdir", "my work", "--nj", "2", *words]
        return subprocess.Popen(command, cwd=self.folder.parent, env=environment(), text=True, **how)

    def run(self, *words, status=0):
        process = self.start(*words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        result = subprocess.CompletedProcess(words, 0, *process.communicate())
        assert process.returncode == status, result.stderr
        return result

    def planned(self, **options):
        request = Request("./run.sh", self.folder, self.folder, "own", self.work, **options)
        return Run(replace(request, shell_files=[ROOT / "run.sh", self.folder / "run.sh"]))

    def by_hand(self, log, old="", new=""):
        line = (self.work / "log" / log).read_text().splitlines()[0].removeprefix("# ").replace(old, new)
        return subprocess.run(
            ["bash", "-c", line], cwd="/", env={"PATH": os.defpath}, capture_output=True, text=True
        )


@pytest.fixture
def recipe(tmp_path):
    words = 'mkdir -p "$1/words"; echo word >"$1/words/$2.txt"'
    return Recipe(
        tmp_path, STAGES, count_sh=COUNT, squares_py=SQUARES, undeclared_py=UNDECLARED, words_sh=words
    )


def test_each_kind_of_line_runs_when_it_should_and_never_in_planning(recipe):
    preview = recipe.run("--dry-run", "true").stdout
    assert [line.split()[:2] for line in preview.splitlines()[1:4]] == [
        ["9", "undeclared"],
        ["9", "count"],
        ["20", "squares"],
    ]
    assert "Stage 9 would also run: $train_cmd JOB=1:2" in preview and "Missing" not in preview
    assert not recipe.work.exists()

    assert started(recipe.run()) == {"undeclared", "count", "squares", "undeclared_2"}
    assert (recipe.work / "exp/squares/all").read_text().split() == [str(n * n) for n in range(100)]
    found = {step.name: (step.stage, step.state) for step in status(recipe.work).steps}
    assert [found[name] for name in ("undeclared", "count", "squares")] == [
        (9, "done"),
        (9, "done"),
        (20, "done"),
    ]
    assert (recipe.work / "calls").read_text() == "calm\ntwo words calm\n"

    assert started(recipe.run("--stop-stage", "9")) == {"undeclared"}
    assert started(recipe.run("--stage", "10", "--redo", "squares")) == {"squares", "undeclared_2"}
    # The script is part of its step. It writes what it wrote before, so the next step stays as it is.
    (recipe.folder / "local/count.sh").write_text(COUNT + "# edited\n")
    assert "local/count.sh changed" in recipe.planned().reasons["count"]
    assert started(recipe.run()) == {"undeclared", "count", "undeclared_2"}
    (recipe.folder / "local/squares.py").write_text(SQUARES.replace("**2", "**3"))
    assert recipe.planned().reasons.keys() & {"count", "squares"} == {"squares"}


def test_the_first_line_of_a_log_finishes_its_step_or_says_why_not(recipe):
    recipe.run()
    expected, record = (recipe.work / "exp/squares/all").read_text(), recipe.work / "steps/squares.json"
    assert (
        "squares is finished. To run it again, give run.sh --redo squares"
        in recipe.by_hand("squares.2.log").stderr
    )

    subprocess.run(["rm", "-r", recipe.work / "exp/squares"], check=True)
    record.write_text(record.read_text().replace('"done"', '"failed"'))
    assert recipe.by_hand("squares.2.log").returncode == 0
    assert (recipe.work / "exp/squares/all").read_text() == expected
    assert json.loads(record.read_text())["state"] == "done"

    assert "not recorded" in recipe.by_hand("squares.1.log", "squares/parts", "squares/mine").stderr
    assert (recipe.work / "exp/squares/mine/000000.part").exists()
    (recipe.work / "exp/count/lines").write_text("3")
    refused = recipe.by_hand("squares.1.log")
    assert refused.returncode and "nothing was run: exp/count/lines has changed" in refused.stderr


@pytest.mark.parametrize(
    ("script", "text", "message"),
    [
        ("gone.sh", None, "gone.sh, which does not exist"),
        ("tool.pl", "", "is not executable"),
        ("a.sh", "# detoxy inputs: exp/nothing\n# detoxy outputs: out", "which no step writes"),
        ("a.sh", "# detoxy input: x", "expected 'inputs' or 'outputs'"),
        ("a.sh", "# detoxy inputs: x", "needs a line '# detoxy outputs"),
        ("a.sh", "# detoxy outputs: data/coverage.tsv", "prepare_audio and a both write"),
        ("a.sh", "# detoxy outputs: data", "would clear .*data, which has the work of"),
        (
            "a.py",
            "import detoxy.recipe\ndef declare(context):\n    context.oops",
            r"a\.py, line 3: AttributeError",
        ),
        ("a.py", "import detoxy.recipe\ndef declare(context):\n    yield 'x'", "expected a Step"),
        ("a.py", "import detoxy.recipe\ndef declare(:", "SyntaxError"),
    ],
)
def test_a_fault_in_a_script_is_named_before_any_work(tmp_path, script, text, message):
    recipe = Recipe(tmp_path, f'if stage 9 x; then\n steps "$train_cmd" local/{script}\nfi\n')
    if text is not None:
        (recipe.folder / "local" / script).write_text(text)
    with pytest.raises(UserError, match=message):
        raise UserError(*recipe.planned(stage=9).problems())


def test_a_step_may_not_come_before_one_that_it_needs(tmp_path):
    stages = "if stage 9 x; then\nsteps run.pl local/squares.py\nsteps run.pl local/count.sh\nfi\n"
    recipe = Recipe(tmp_path, stages, count_sh=COUNT, squares_py=SQUARES)
    assert "squares needs count, which run.sh has only later" in recipe.planned().problems()[0]


def test_stages_are_read_in_kaldis_style_and_on_one_line_too(tmp_path):
    (tmp_path / "run.sh").write_text(
        'echo "steps before stages"\n'
        "if [ ${stage} -le 3 ] && [ ${stop_stage} -ge 3 ]; then\n"
        "  # steps run.pl off.sh\n"
        "  A=1 steps \"slurm.pl --time 5\" 'my tools/a.sh' more\n"
        "fi\n"
        'if stage 12 "Of steps and more"; then steps $cmd "$here/b.py"; fi\n'
        "  sort x >y\n"
    )
    lines = [(line.stage, line.script or line.text) for line in read_lines([tmp_path / "run.sh"])]
    assert lines == [(3, tmp_path / "my tools/a.sh"), (12, tmp_path / "b.py"), (12, "sort x >y")]


def test_a_recipes_lines_run_in_their_stages_place(tmp_path):
    recipe = Recipe(
        tmp_path,
        'if stage 9 x; then echo 9 >>"$workdir/order"; fi',
        report_py='import sys; print(sys.argv[2], file=open(sys.argv[1] + "/order", "a"))',
    )
    (recipe.folder / "after_stage_5.sh").write_text('name=report\nsteps run.pl "local/$name.py" 5\n')
    (recipe.folder / "after_stage_7.sh").write_text("steps run.pl local/report.py 7\n")
    assert [(step.stage, step.name) for step, _ in recipe.planned(stage=3).due()] == [(7, "report_2")]
    printed = recipe.run("--stage", "3").stderr
    assert re.findall(r"Stage (\d)|report_\d: started", printed) == [*"345", "", *"67", "", *"89"]
    assert (recipe.work / "order").read_text().split() == ["5", "7", "9"]
    (recipe.folder / "after_stage_3.sh").write_text("false\ntrue\n")
    assert "Stage 4" not in recipe.run("--stage", "3", status=1).stderr


def test_lines_that_would_run_too_late_or_never_are_refused(tmp_path):
    recipe = Recipe(tmp_path, "if stage 2 x; then\nsort a\nsort b\nfi\nif stage 8 y; then\nsort c\nfi\n")
    (recipe.folder / "after_stage_9.sh").touch()
    late, never = recipe.planned().problems()
    assert "would run after stage 8" in late and late.endswith("my recipe/after_stage_2.sh")
    assert "after_stage_9.sh would never run" in never


def test_a_step_follows_its_arguments_modules_and_folders(tmp_path):
    stages = """
if stage 9 x; then
    steps run.pl local/a.py "two words"; echo
    steps run.pl local/b.sh "$(cat local/value)"
    steps run.pl local/squares.py
fi
"""
    recipe = Recipe(
        tmp_path,
        stages,
        a_py="# detoxy inputs: words\n# detoxy outputs: exp/count\nimport sys, local.shared, first\n"
        "def show(path): path.mkdir(); (path / 'lines').write_text('1')\n"
        "show(first.Path(sys.argv[1], 'exp/count'))",
        first_py="from second import Path",
        second_py="from pathlib import Path",
        b_sh='# detoxy outputs: b\necho "$2" >"$1/b"',
        squares_py="REVISION = 1\n" + SQUARES,
    )
    for path in (recipe.folder / "local/value", recipe.work / "words/deep/down"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("1")
    assert started(recipe.run("--stage", "9")) == {"a", "b", "squares"}
    assert recipe.planned(stage=9).due() == []
    (recipe.folder / "local/value").write_text("2")
    assert started(recipe.run("--stage", "9")) == {"b"}
    for path, old, new, due in [
        (recipe.folder / "local/squares.py", "**2", "**3", ["squares"]),
        (recipe.folder / "local/second.py", "Path", "Path, PurePath", ["a", "squares"]),
        (recipe.folder / "run.sh", "two words", "three", ["a", "squares"]),
        (recipe.work / "words/deep/down", "1", "2", ["a", "squares"]),
    ]:
        path.write_text((before := path.read_text()).replace(old, new))
        assert [step.name for step, _ in recipe.planned(stage=9).due()] == due, path
        path.write_text(before)


def test_stages_that_follow_an_exec_are_not_passed_over_in_silence(recipe):
    assert recipe.planned().warnings() == []
    (warning,) = Run(Request("./run.sh", ROOT, recipe.folder, "own", recipe.work)).warnings()
    assert "my recipe/run.sh do not run" in warning


def test_a_launcher_that_drops_the_environment_still_runs_the_job(tmp_path):
    program(tmp_path, "site.pl", f'exec env -i PATH="$PATH" {ROOT}/utils/run.pl "$@"')
    recipe = Recipe(
        tmp_path, 'if stage 9 x; then steps "$train_cmd" local/a.sh; fi', a_sh='pwd -P >"$1/where"'
    )
    recipe.run("--cmd", "./site.pl")
    assert (recipe.work / "where").read_text() == f"{recipe.folder}\n"


def test_a_failed_script_stops_the_run(tmp_path):
    stages = 'if stage 9 x; then\nsteps run.pl local/a.sh\ntouch "$workdir/later"\nfi\n'
    recipe = Recipe(tmp_path, stages, a_sh="echo the cause; exit 3")
    assert "the cause" in recipe.run(status=1).stderr
    assert not (recipe.work / "later").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_interrupted_ends_its_job_first(tmp_path, number):
    job = 'echo $$ >"$1/p" && mv "$1/p" "$1/pid"; exec sleep 600'
    recipe = Recipe(tmp_path, "if stage 9 x; then steps run.pl local/a.sh; fi", a_sh=job)
    run = recipe.start(
        start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_for((recipe.work / "pid").exists)
    os.killpg(run.pid, number)
    assert run.wait(60) == -number
    with pytest.raises(ProcessLookupError):
        os.kill(int((recipe.work / "pid").read_text()), 0)
