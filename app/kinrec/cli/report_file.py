"""Where `--html` goes."""

from pathlib import Path

from kinrec.cli.console import note
from kinrec.errors import InvalidInput


def check_report_path(path: Path | None) -> None:
    """Before the long work."""
    if path and not path.parent.is_dir():
        raise InvalidInput(f"--html: there is no folder {path.parent}")


def write_report(path: Path, report: str) -> None:
    try:
        path.write_text(report, encoding="utf-8")
    except OSError as error:
        raise InvalidInput(f"--html: cannot write {path}: {error.strerror}") from None
    note(f"Wrote {path}")
