from detoxy.config.schema import Augment
from detoxy.datadir.archive import read_index
from detoxy.datadir.copies import AUGMENTED, KINDS, by_kind, original_id
from detoxy.datadir.directory import read_labels
from detoxy.files import Shard, gather_parts
from detoxy.preparation.augment import augment, under_conditions
from tests.report import folders


def copies(out):
    gather_parts(out / "parts", out / "index")
    return {clip.id: clip.checksum for clip in read_index(out)}


def test_copies_differ_from_each_other_and_do_not_depend_on_the_number_of_jobs(tmp_path):
    folders.write_sets(tmp_path)
    folders.write_clips(tmp_path, seconds=0.1)
    dump, config = tmp_path / "dump/test", Augment(["noise"], copies=2)
    for jobs in (1, 3):
        for job in range(jobs):
            augment(config, dump, tmp_path / str(jobs), 1, Shard(job + 1, jobs))
    made = copies(tmp_path / "1")
    assert made == copies(tmp_path / "3")
    assert list(made) == sorted(made)
    assert len(set(made.values())) == 120
    assert [original_id(AUGMENTED, key) for key in made] == [clip.id for clip in read_index(dump)] * 2


def test_each_condition_has_the_same_stratified_rows(tmp_path):
    folders.write_sets(tmp_path)
    folders.write_clips(tmp_path, seconds=0.1)
    data = tmp_path / "data/text/test"
    under_conditions(data, tmp_path / "dump/test", tmp_path / "out", 12, 1, Shard())
    kinds = by_kind(copies(tmp_path / "out"))
    assert kinds.keys() == set(KINDS)
    (rows,) = {tuple(each) for each in kinds.values()}
    assert sorted(read_labels(data)[key] for key in rows) == [0] * 8 + [1] * 4
    assert len({each[rows[0]] for each in kinds.values()}) == len(KINDS)
