"""Runs clang-tidy on C++ files, several at a time.

Nearly all of clang-tidy's time on a file goes into LibTorch's headers. So files with the same flags
and checks are joined into one, where none uses another's private names. If a joined file fails, its
halves are checked in turn, down to single files, and only their findings count.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

MOST_JOINED = 12
# pip builds the binding, with compile commands of its own.
BUILDS = [Path("build"), Path("build/python/binding")]
UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
DECLARED = re.compile(
    r"^(?:(?:class|struct|enum class|using|namespace) (\w+)|(?!TEST)\w[^(={\n]*?(\w+)(?:\(| =|\{))",
    re.MULTILINE,
)


class Source(NamedTuple):
    path: Path
    directory: str
    flags: str
    checks: Path
    text: str
    private: set[str]
    words: set[str]

    def can_follow(self, other: "Source") -> bool:
        # Highway compiles a kernel's file again by its name, and a program has its own main.
        alone = any(
            re.search(r"HWY_TARGET_INCLUDE|\bmain\(|fuzz\.hpp", s.text) for s in (self, other)
        )
        same = (self.flags, self.checks.read_text()) == (other.flags, other.checks.read_text())
        return not (alone or other.private & self.words or self.private & other.private) and same


def read_sources(paths: Iterable[Path]) -> list[Source]:
    commands = {
        entry["file"]: entry
        for build in BUILDS
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    sources = []
    for path in paths:
        entry, text = commands[str(path)], path.read_text()
        checks = next(f / ".clang-tidy" for f in path.parents if (f / ".clang-tidy").exists())
        private = DECLARED.findall("".join(UNNAMED_NAMESPACE.findall(text)))
        used = re.findall(r"\w+", re.sub(r'//.*|"(?:\\.|[^"\\\n])*"', "", text))
        flags = entry["command"].rpartition(" -o ")[0]
        names = {kind or other for kind, other in private}
        sources.append(Source(path, entry["directory"], flags, checks, text, names, set(used)))
    return sources


def in_groups(sources: list[Source]) -> list[list[Source]]:
    groups: list[list[Source]] = []
    for source in sources:
        for group in groups:
            if len(group) < MOST_JOINED and all(map(source.can_follow, group)):
                group.append(source)
                break
        else:
            groups.append([source])
    return sorted(groups, key=lambda group: -sum(len(source.text) for source in group))


def joined(group: list[Source]) -> str:
    included: set[str] = set()
    lines = []
    for source in group:
        own = source.text.splitlines()
        lines += [line for line in own if line not in included]
        included |= {line for line in own if re.match(r'#include (?!".*\.inc")', line)}
    return "\n".join(lines) + "\n"


def tidy(group: list[Source]) -> subprocess.CompletedProcess[str]:
    first = group[0]
    with tempfile.TemporaryDirectory() as folder:
        path, command = first.path, ["clang-tidy", "--quiet"]
        if len(group) > 1:
            # Joined text lies where its checks apply, as far as clang-tidy can tell.
            real, path = Path(folder, "joined.cpp"), first.path.with_name("joined.cpp")
            real.write_text(joined(group))
            root = {"type": "file", "name": str(path), "external-contents": str(real)}
            overlay = {"version": 0, "use-external-names": False, "roots": [root]}
            Path(folder, "overlay.json").write_text(json.dumps(overlay))
            command.append(f"--vfsoverlay={folder}/overlay.json")
        compiling = f"{first.flags} -c {shlex.quote(str(path))}"
        entry = {"directory": first.directory, "file": str(path), "command": compiling}
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        return subprocess.run([*command, f"-p={folder}", path], capture_output=True, text=True)


def findings(group: list[Source]) -> str:
    result = tidy(group)
    if result.returncode == 0:
        return ""
    if len(group) == 1:
        return f"{result.stdout}{result.stderr}{group[0].path}: status {result.returncode}\n"
    middle = len(group) // 2
    return findings(group[:middle]) + findings(group[middle:])


if __name__ == "__main__":
    groups = in_groups(read_sources(Path(name).resolve() for name in sys.argv[1:]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit("".join(pool.map(findings, groups)) or None)
