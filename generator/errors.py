"""The one error that users see: where, why, and what to do about it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class SymactError(Exception):
    """A mistake in a definition or a command. The command line prints it without a traceback."""

    def __init__(self, cause: str, fix: str = "", location: Location | None = None) -> None:
        super().__init__(cause, fix, location)
        self.cause, self.fix, self.location = cause, fix, location

    def __str__(self) -> str:
        where = f"{self.location}: " if self.location else ""
        return where + self.cause + (f"\n  fix: {self.fix}" if self.fix else "")
