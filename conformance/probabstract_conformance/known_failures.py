"""A plugin author's list of the cases that are known to fail."""

from collections.abc import Collection, Iterable
from fnmatch import filter as matching
from pathlib import Path


class KnownFailures:
    """Each line names cases, with `*` for any text, and may give a reason after `#`."""

    def __init__(self, path: str | None, names: Iterable[str]) -> None:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines() if path else []
        entries = {pattern.strip(): reason.strip() for pattern, _, reason in (line.partition("#") for line in lines)}
        every_name = list(names)
        self.matches = {pattern: matching(every_name, pattern) for pattern in entries if pattern}
        self.reasons = {name: entries[pattern] or pattern for pattern, found in self.matches.items() for name in found}

    def stale(self, not_failing: Collection[str]) -> dict[str, str]:
        """The entries that excuse nothing, and why. One whose cases were not all run gets the benefit of the doubt."""
        return {
            pattern: "it no longer fails" if found else "it names no case"
            for pattern, found in self.matches.items()
            if all(name in not_failing for name in found)
        }
