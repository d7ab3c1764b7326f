import json

from detoxy.detection.calibration import Calibration
from detoxy.detection.exported import Export, read_export


def test_an_export_keeps_its_language(tmp_path):
    Export(tmp_path, "whisper_db", "cascade", Calibration(), 0.4, language="de").write()
    assert read_export(tmp_path).language == "de"


def test_an_export_of_format_1_is_english(tmp_path):
    calibration = {"slope": 2.0, "offset": 0.5}
    fields = {"name": "w2v", "kind": "end_to_end", "calibration": calibration, "threshold": 0.4, "notes": []}
    (tmp_path / "export.json").write_text(json.dumps({"format": 1, **fields}))
    assert read_export(tmp_path) == Export(
        tmp_path, "w2v", "end_to_end", Calibration(2.0, 0.5), 0.4, [], "en"
    )
