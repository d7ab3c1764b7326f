"""Giving a transcript to each utterance that has none."""

from pathlib import Path

from detoxy.curation.folder import Summary, claim, finish, read_speakers, stamped
from detoxy.curation.model_runs import ModelOptions, run_model
from detoxy.datadir.directory import read_directory
from detoxy.datadir.subset import write_subset
from detoxy.errors import UserError


def transcribe(data: Path, out: Path, model: str, options: ModelOptions) -> Summary:
    read_speakers(data)
    rows = read_directory(data)
    claim(out, "transcribe", [data])
    texts = {row.id: row.text for row in rows if row.text}
    sources = {row.id: stamped(row.source) for row in rows if row.source and not row.text}
    left_out = {row.id: "it has neither text nor audio" for row in rows if not (row.text or row.source)}
    given = len(texts)
    del rows
    for key, result in zip(
        sources, run_model("transcribe", model, list(sources.values()), out, options), strict=True
    ):
        if "error" in result:
            left_out[key] = result["error"]
        else:
            texts[key] = " ".join(result["text"].split())
    if not texts:
        raise UserError(f"nothing could be transcribed: {next(iter(left_out.values()))}")
    write_subset([data], out, texts.keys(), {"text": texts})
    summary = {
        "had_text": given,
        "transcribed": len(texts) - given,
        "no_words_heard": sum(not text for text in texts.values()),
        "model": model if sources else None,
    }
    return finish(out, "transcribe", summary, left_out)
