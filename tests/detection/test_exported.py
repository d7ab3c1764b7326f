import json

import pytest

from detoxy.detection.calibration import Calibration
from detoxy.detection.exported import Decision, Export, read_export


def test_an_export_keeps_its_language(tmp_path):
    Export(tmp_path, "whisper_db", "cascade", Calibration(), 0.4, language="de").write()
    assert read_export(tmp_path).language == "de"


def test_each_category_keeps_its_place_its_calibration_and_its_threshold(tmp_path):
    categories = {"threat": Decision(Calibration(2.0, 0.0), 0.2), "insult": Decision()}
    Export(tmp_path, "w2v", "end_to_end", Calibration(), 0.4, categories=categories).write()
    export = read_export(tmp_path)
    assert export.categories == categories
    assert export.calibrate([[0.3, 0.75, 0.6]])[0] == pytest.approx([0.3, 0.9, 0.6])


def test_an_export_of_format_1_is_english(tmp_path):
    calibration = {"slope": 2.0, "offset": 0.5}
    fields = {"name": "w2v", "kind": "end_to_end", "calibration": calibration, "threshold": 0.4, "notes": []}
    (tmp_path / "export.json").write_text(json.dumps({"format": 1, **fields}))
    assert read_export(tmp_path) == Export(
        tmp_path, "w2v", "end_to_end", Calibration(2.0, 0.5), 0.4, [], "en"
    )
