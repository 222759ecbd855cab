import os
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote_to_bytes

import pytest

from mediatable.errors import MediaTableError
from mediatable.utils import desktop
from tests.support.launchers import install_launchers

NAME = os.fsdecode(b"-R a,b; $(c) `d` 'e' %41 \xe9.jpg")


@pytest.fixture
def set_platform(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda name: monkeypatch.setattr(desktop, "sys", SimpleNamespace(platform=name))


@pytest.mark.parametrize(("platform", "program"), [("linux", "xdg-open"), ("darwin", "open")])
def test_open_passes_one_absolute_path(set_platform, tmp_path, monkeypatch, platform, program):
    set_platform(platform)
    get_calls = install_launchers(tmp_path, monkeypatch, {program: 0})
    desktop.open_file(Path(NAME))
    assert get_calls() == [[program, str(tmp_path / NAME)]]


def test_reveal_on_linux_sends_one_uri(set_platform, tmp_path, monkeypatch):
    set_platform("linux")
    get_calls = install_launchers(tmp_path, monkeypatch, {"dbus-send": 0})
    assert desktop.reveal_file(Path(NAME))
    ((*_, method, uris, startup_id),) = get_calls()
    assert (method, startup_id) == ("org.freedesktop.FileManager1.ShowItems", "string:")
    (uri,) = uris.removeprefix("array:string:").split(",")
    assert unquote_to_bytes(uri) == b"file://" + bytes(tmp_path / NAME)


def test_reveal_without_the_interface_opens_the_directory(set_platform, tmp_path, monkeypatch):
    set_platform("linux")
    get_calls = install_launchers(tmp_path, monkeypatch, {"dbus-send": 1, "xdg-open": 0})
    assert not desktop.reveal_file(Path(NAME))
    assert get_calls()[1] == ["xdg-open", str(tmp_path)]


def test_reveal_on_macos(set_platform, tmp_path, monkeypatch):
    set_platform("darwin")
    get_calls = install_launchers(tmp_path, monkeypatch, {"open": 0})
    assert desktop.reveal_file(Path(NAME))
    assert get_calls() == [["open", "-R", str(tmp_path / NAME)]]


def test_open_and_reveal_on_windows(set_platform, tmp_path, monkeypatch):
    set_platform("win32")
    calls, path = [], tmp_path / "a, b & %c%.jpg"
    monkeypatch.setenv("SYSTEMROOT", "/Windows")
    monkeypatch.setattr(os, "startfile", calls.append, raising=False)
    monkeypatch.setattr(desktop, "subprocess", SimpleNamespace(Popen=calls.append))
    desktop.open_file(path)
    assert desktop.reveal_file(path)
    assert calls == [path, f'"/Windows/explorer.exe" /select,"{path}"']


@pytest.mark.parametrize(
    ("exit_codes", "expected_message"),
    [({}, "xdg-open could not start"), ({"xdg-open": 4}, "exited with code 4: fake output")],
)
def test_failure_gives_the_reason(
    set_platform, tmp_path, monkeypatch, exit_codes, expected_message
):
    set_platform("linux")
    install_launchers(tmp_path, monkeypatch, exit_codes)
    for launch in (desktop.open_file, desktop.reveal_file):
        with pytest.raises(MediaTableError, match=expected_message):
            launch(Path(NAME))
