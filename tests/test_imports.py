from detoxy.imports import imported_beside


def test_modules_beside_a_file_are_followed_but_not_the_library(tmp_path):
    files = {
        "main.py": "import os, detoxy.files\ndef later():\n    from tools.text import clean",
        "tools/__init__.py": "",
        "tools/text.py": "from . import words\nfrom ..broken import *\nimport main",
        "tools/words.py": "",
        "broken.py": "def (",
        "unused.py": "",
        "detoxy/files.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    found = [str(path.relative_to(tmp_path)) for path in imported_beside(tmp_path / "main.py")]
    assert found == ["broken.py", "tools/__init__.py", "tools/text.py", "tools/words.py"]
