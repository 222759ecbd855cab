import configparser
import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import mediatable
from mediatable.gui.app.desktop_entry import install_launcher

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has a shortcut instead")


@pytest.fixture
def stub_interpreter(tmp_path, monkeypatch, qapp):
    """Replace `sys.executable` with a script that prints its arguments and needs quoting."""
    (script_path := tmp_path / "my pictures" / "it's python").parent.mkdir()
    script_path.write_text('#!/bin/sh\necho "$@"\n')
    script_path.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(script_path))
    monkeypatch.setenv("HOME", str(tmp_path))


def get_output(*command):
    return subprocess.check_output(command, text=True).strip()


def test_the_desktop_entry_starts_this_installation(stub_interpreter, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    (parser := configparser.RawConfigParser()).read(install_launcher())
    entry = parser["Desktop Entry"]
    assert get_output(*shlex.split(entry["Exec"])) == "-P -m mediatable open %F"
    assert b"<svg" in Path(entry["Icon"]).read_bytes()


def test_the_mac_bundle_starts_this_installation(stub_interpreter, monkeypatch):
    with monkeypatch.context() as macos_patch:
        macos_patch.setattr(sys, "platform", "darwin")
        contents = install_launcher() / "Contents"
    properties = plistlib.loads((contents / "Info.plist").read_bytes())
    assert (
        get_output(contents / "MacOS" / properties["CFBundleExecutable"]) == "-P -m mediatable open"
    )
    assert (
        (contents / "Resources" / properties["CFBundleIconFile"]).read_bytes().startswith(b"icns")
    )


def test_dropped_library_is_opened_not_imported(driver, tmp_path):
    mediatable.Library(other_library := tmp_path / "other.mtlib").close()
    driver.drop_paths(other_library)
    driver.wait_until_idle()
    assert driver.session.service.path == other_library and driver.get_names() == []
