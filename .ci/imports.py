"""Fails if sibling modules import each other in a cycle, or if one imports a name from the crate root."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

ROOT = Path(__file__).parent.parent
# Each crate's folder, and the folder in it that is another crate's.
CRATES = [(ROOT / "src", ROOT / "src/bin")]
PATH = re.compile(r"\b(crate|super)((?:::\w+)*)(?:::\{((?:[^{}]|\{[^{}]*\})*)\})?")


def module_of(file: Path, crate: Path) -> Module:
    parts = file.relative_to(crate).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts


def code_of(file: Path) -> str:
    """The file without its comments and its tests."""
    code = re.split(r"#\[cfg\((?:all\()?test\b.*\]\nmod \w+ \{", file.read_text())[0]
    code = re.sub(r"pub\((?:in [\w:]+|crate|super)\)", "pub", code)
    return re.sub(r"^\s*//.*$", "", code, flags=re.MULTILINE)


def paths_in(code: str, module: Module) -> Iterator[Module]:
    """Each path that starts with `crate` or `super`, from the crate root."""
    for start, segments, group in PATH.findall(code):
        path = list(module[:-1] if start == "super" else ())
        for segment in segments.split("::")[1:]:
            path = path[:-1] if segment == "super" else [*path, segment]
        members = re.sub(r"\{[^{}]*\}", "", group).split(",") if group else [""]
        for member in members:
            yield (*path, *re.findall(r"\w+", member)[:1])


def faults(crate: Path, other: Path | None) -> Iterator[str]:
    files = [file for file in crate.rglob("*.rs") if other not in file.parents]
    modules = {module_of(file, crate): file for file in files}
    imports: defaultdict[Module, set[Module]] = defaultdict(set)
    for module, file in modules.items():
        for path in paths_in(code_of(file), module):
            if module and path and path[0][0].isupper():
                yield f"{file.relative_to(ROOT)} imports `{path[0]}` from the crate root"
            # The import counts between the two siblings under which the paths part.
            for depth, (ours, theirs) in enumerate(zip(module, path), start=1):
                if ours != theirs:
                    if path[:depth] in modules:
                        imports[module[:depth]].add(path[:depth])
                    break
    if not imports:
        yield f"{crate.relative_to(ROOT)} seems to have no imports"
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as cycle:
        yield "a cycle: " + " <- ".join("::".join(module) for module in cycle.args[1])


if __name__ == "__main__":
    found = [fault for crate, other in CRATES for fault in faults(crate, other)]
    print("\n".join(found) or "no import cycle")
    sys.exit(bool(found))
