import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["command-line.md", "formats.md", "settings.md", "voter.md"])
def test_the_generated_tables_are_current(page):
    text = (DOCS / page).read_text(encoding="utf-8")
    assert "<!-- generated" in text
    assert runpy.run_path(str(DOCS / "tables.py"))["current"](text) == text, "run: python -m docs.tables"
