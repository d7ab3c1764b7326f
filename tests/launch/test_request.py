import pytest

from detoxy.launch.request import LaunchError, parse


def test_options_stand_on_either_side_of_the_range_and_the_last_wins() -> None:
    line = "--mem 1G -V -pe smp 4 N=2:4 --max-jobs-run 2 --mem 2G -q all.q log.N echo aNb --gpu 1"
    request = parse(line.split())
    assert request.options == {"mem": "2G", "max_jobs_run": "2"}
    assert request.flags == [("-V",), ("-pe", "smp", "4"), ("-q", "all.q")]
    assert list(request.tasks) == [2, 3, 4]
    assert (request.threads, request.gpus, request.max_running) == (4, None, 2)
    assert (request.log(3), request.command(3)) == ("log.3", "echo a3b --gpu 1")


def test_a_single_task_needs_no_name_in_its_log() -> None:
    request = parse(["JOB=7", "log", "echo", "JOB"])
    assert (list(request.tasks), request.command(7)) == ([7], "echo 7")


def test_without_a_range_nothing_is_replaced() -> None:
    assert parse(["JOB.log", "echo", "JOB"]).command(1) == "echo JOB"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("log", "expected"),
        ("JOB=0:2 log.JOB true", "invalid range JOB=0:2"),
        ("JOB=3:2 log.JOB true", "invalid range JOB=3:2"),
        ("JOB=1:0 log.JOB true", "invalid range JOB=1:0"),
        ("JOB=1:2 log true", "put JOB in its name"),
        ("--mem --gpu 1 log true", "--mem needs a value"),
        ("--num-threads 0 log true", "--num-threads needs a whole number from 1 up, got '0'"),
        ("--gpu one log true", "--gpu needs a whole number from 0 up, got 'one'"),
    ],
)
def test_mistakes_are_named(line: str, message: str) -> None:
    with pytest.raises(LaunchError, match=message):
        parse(line.split()).environment()
