"""Links resolve in the pages outside docs/; tests/gui/test_help.py follows those inside it."""

import re

import pytest

from mediatable.gui.widgets.markdown_browser import make_heading_anchor
from tests.support import ROOT


def extract_local_links(page_path):
    return re.findall(r"]\((?!https?:)([^) ]+)\)", page_path.read_text("utf-8"))


@pytest.mark.parametrize("page_name", ["README.md", "CHANGELOG.md", "models/README.md"])
def test_every_local_link_and_anchor_resolves(page_name):
    page_path = ROOT / page_name
    links = extract_local_links(page_path)
    assert links
    for link in links:
        relative_path, _, anchor = link.partition("#")
        target_path = page_path.parent / (relative_path or page_path.name)
        assert target_path.is_file(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target_path.read_text("utf-8"), re.MULTILINE)
            assert anchor in map(make_heading_anchor, headings), link


def test_readme_links_to_every_page():
    page_names = {f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md")}
    assert page_names <= set(extract_local_links(ROOT / "README.md"))
