"""Fakes of the programs that open files and file managers."""

import json
import sys

SCRIPT = """#!{python}
import json, sys
with open({log_path!r}, "a") as log:
    print(json.dumps([{name!r}, *sys.argv[1:]]), file=log)
print("fake output", file=sys.stderr)
sys.exit({exit_code})
"""


def install_launchers(directory, monkeypatch, exit_codes):
    """Make fakes named as the keys of `exit_codes` the only programs on `PATH`.

    Return a function that lists the argument vectors of their calls.
    """
    (bin_directory := directory / "bin").mkdir()
    (log_path := bin_directory / "calls.jsonl").touch()
    for name, exit_code in exit_codes.items():
        values = {"log_path": str(log_path), "name": name, "exit_code": exit_code}
        (bin_directory / name).write_text(SCRIPT.format(python=sys.executable, **values))
        (bin_directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(bin_directory))
    return lambda: [json.loads(line) for line in log_path.read_text().splitlines()]
