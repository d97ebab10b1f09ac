"""Which files a report may replace: those in the ledger, and those that caplib wrote in some other way."""

import re
import shutil
import subprocess
from pathlib import Path

from caplib import store
from caplib.plots import style
from caplib.store import legacy
from caplib.store.staging import Destination

_TABLE_STARTS = {
    ".tex": rb"\\begingroup\\scriptsize\\setlength\{\\tabcolsep\}",
    ".csv": rb"\xef\xbb\xbf.*,Notes\r?\n",
    ".md": rb"\| .* \|\r?\n\| (:--|--:) \|",
}


def destination(out: Path) -> Destination:
    if out.resolve().is_relative_to((store.home() / "runs").resolve()):  # lessons draw figures of the same names
        return Destination(out, vouch=_looks_ours, exempt=style.looks_saved)
    committed = _committed(out)
    return Destination(out, vouch=lambda file: _built_without_ledger(file, out), exempt=committed.__contains__)


def _committed(out: Path) -> set[Path]:
    """In a checkout of caplib, the project's own report as git last left it."""
    if not ((out / "caplib" / "report" / "main.typ").exists() and (out / ".git").exists() and shutil.which("git")):
        return set()

    def listed(which: str) -> set[Path]:
        command = ["git", "ls-files", which, "-z", "figures", "report"]
        names = subprocess.run(command, cwd=out, capture_output=True, encoding="utf-8", check=False).stdout
        return {out / name for name in names.split("\0") if name}

    return listed("--cached") - listed("--modified")


def _built_without_ledger(file: Path, out: Path) -> bool:
    pdf = out / "report" / "report.pdf"
    return legacy.is_unedited_since_report(file, pdf) and _looks_ours(pdf) and _looks_ours(file)


def _looks_ours(file: Path) -> bool:
    if file.suffix in _TABLE_STARTS:
        return bool(re.match(_TABLE_STARTS[file.suffix], file.read_bytes()))
    return _is_paper(file.read_bytes()) if file.name == "report.pdf" else style.looks_saved(file)


def _is_paper(pdf: bytes) -> bool:
    """Whether Typst made it, without a date and with caplib's sections, and no viewer has added notes to it."""
    sections = all(re.search(rb"/Title ?\(\d %s\)" % name, pdf) for name in (b"Results", b"Limits"))
    return sections and b"Typst" in pdf and b"/CreationDate" not in pdf and pdf.count(b"%%EOF") == 1
