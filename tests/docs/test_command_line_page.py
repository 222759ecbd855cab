"""The examples in docs/command-line.md run, and its synopses name real commands and options."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import typer

import mediatable
from tests.docs.markdown import extract_code_blocks, read_page
from tests.support import SAMPLE_COUNT, SAMPLES

PAGE = read_page("command-line.md")
# A synopsis ends at two spaces, where its description starts.
SYNOPSES = [
    line.partition("  ")[0]
    for block in extract_code_blocks(PAGE, "")
    for line in block.splitlines()
    if line.startswith("mediatable ")
]


def get_root_command():
    from mediatable.cli.main import app

    return typer.main.get_group(app)


def get_option_names(command):
    return {name for parameter in command.params for name in parameter.opts}


def get_synopsis_commands(synopsis):
    """Return the commands that `synopsis` names; `bucket add|remove` names two."""
    commands = [get_root_command()]
    for word in re.match(r"mediatable((?: [a-z|-]+(?= |$))+)", synopsis)[1].split():
        (group,) = commands
        assert set(word.split("|")) <= group.commands.keys()
        commands = [group.commands[name] for name in word.split("|")]
    return commands


@pytest.mark.parametrize("synopsis", SYNOPSES)
def test_synopsis_names_existing_commands_and_options(synopsis):
    documented_options = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", synopsis))
    for command in get_synopsis_commands(synopsis):
        assert documented_options <= get_option_names(command)


def test_every_command_has_a_synopsis():
    root_commands = get_root_command().commands
    documented_callbacks = {
        command.callback.__wrapped__
        for synopsis in SYNOPSES
        for command in get_synopsis_commands(synopsis)
    }
    undocumented_names = [
        command.name
        for entry in root_commands.values()
        for command in getattr(entry, "commands", {"": entry}).values()
        if command.callback.__wrapped__ not in documented_callbacks
    ]
    assert undocumented_names == ["open"]  # The default command, which docs/window.md covers.


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_examples_add_categorize_and_export_the_pictures(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "Pictures")
    script = "\n".join(
        ['mediatable() { "$PYTHON" -m mediatable "$@"; }', *extract_code_blocks(PAGE, "sh")]
    )
    process = subprocess.run(
        ["sh", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"HOME": str(tmp_path), "PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr

    with mediatable.Library(tmp_path / "photos.mtlib", create=False) as library:
        pictures = list(library.find())
    assert len(pictures) == SAMPLE_COUNT
    expected_names = [
        picture.path.name
        for picture in pictures
        if max(picture.scores["cat"], picture.scores["dog"]) > 0.6
    ]
    assert expected_names
    assert [
        picture.path.name for picture in pictures if "pets" in picture.buckets
    ] == expected_names
    assert sorted(os.listdir(tmp_path / "dataset" / "pets")) == expected_names
