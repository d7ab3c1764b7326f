from detoxy.datadir.dump import dump_audio
from detoxy.files import Shard, gather_parts


def write_files(folder, **files):
    """Write tables by hand; `wav` stands for wav.scp."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / {"wav": "wav.scp", "feats": "feats.scp"}.get(name, name)).write_text(text, "utf-8")
    return folder


def contents(folder):
    return {path.name: path.read_text("utf-8") for path in folder.iterdir() if path.is_file()}


def dump(data, out, tasks=1, **how):
    for number in range(1, tasks + 1):
        dump_audio(data, out, Shard(number, tasks), **how)
    gather_parts(out / "parts", out / "index")
    gather_parts(out / "missing", out / "missing.tsv")
    return out


def lhotse_import(data, out):
    """The recordings and supervisions that `lhotse kaldi import` makes."""
    from click.testing import CliRunner
    from lhotse import load_manifest
    from lhotse.bin.modes import cli

    CliRunner().invoke(cli, ["kaldi", "import", str(data), "16000", str(out)], catch_exceptions=False)
    return [load_manifest(out / f"{name}.jsonl.gz") for name in ("recordings", "supervisions")]
