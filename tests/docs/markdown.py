"""Extraction of code blocks and tables from the pages in docs/."""

import re

from tests.support import ROOT


def read_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def extract_code_blocks(page, language):
    """Return the fenced blocks of `page` that are tagged `language`; "" selects untagged ones."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    return [code for tag, code in blocks if tag == language]


def extract_table_rows(page, first_header):
    """Return the cells of each body row of the table whose first column is `first_header`."""
    (body,) = re.findall(rf"^\| {re.escape(first_header)} \|.*\n.*\n((?:\|.*\n)+)", page, re.M)
    return [line.strip("|").split("|") for line in body.splitlines()]


def extract_code_spans(text):
    return re.findall(r"`([^`]+)`", text)
