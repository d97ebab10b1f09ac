"""Links that download what a run saved, which lies outside the folder that JupyterLab shows."""

import html
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from caplib.errors import CaplibError
from caplib.lab import server
from caplib.util.progress import kernel_is_attended


def downloads(*paths: str | os.PathLike[str]) -> None:
    """Show a download link for each file that a run saved. A folder stands for all the files in it.

    The links need JupyterLab, and a file under `$CAPLIB_HOME/runs`. Otherwise the path is printed. A notebook that a
    program such as papermill runs gets neither, because both are useless on another computer.

    >>> from caplib.data.samples import sample_photos
    >>> downloads(sample_photos()["cat"])  # doctest: +ELLIPSIS
    Saved at ...chelsea.png
    """
    wanted = [Path(path).expanduser().absolute() for path in paths]
    if missing := [path for path in wanted if not path.exists()]:
        raise CaplibError(f"There is nothing to download at {missing[0]}. Run the cell that saves it.")
    if kernel_is_attended() is False:
        return
    for path in wanted:
        files = _files_in(path) if path.is_dir() else [path]
        names = [file.relative_to(path).as_posix() if path.is_dir() else file.name for file in files]
        if not _show_links(files, names):
            print(f"Saved at {path}")


def offer_figure(stem: Path) -> None:
    """Under a figure that a person sees in a notebook, say how to get the files that `style.save` wrote."""
    png, pdf = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "pdf"))
    if kernel_is_attended() and not _show_links([png, pdf], ["PNG", "PDF"]):
        print(f"Saved at {png}, and as a PDF beside it.")


def _files_in(folder: Path) -> list[Path]:
    """Without caplib's own hidden notes and locks."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if not any(part.startswith(".") for part in file.relative_to(folder).parts)]


def _show_links(files: Sequence[Path], names: Sequence[str]) -> bool:
    """Gives False, and shows nothing, unless this kernel's server can send all the files."""
    addresses = [address for file in files if (address := _address(file))]
    if not kernel_is_attended() or not files or len(addresses) < len(files):
        return False
    from IPython.display import display

    links = [
        f'<a href="{html.escape(address)}" download="{html.escape(file.name)}">{html.escape(name)}</a>'
        for file, address, name in zip(files, addresses, names, strict=True)
    ]
    as_text = "\n".join(f"Saved at {file}" for file in files)
    display({"text/html": f"<small>Download: {', '.join(links)}</small>", "text/plain": as_text}, raw=True)
    return True


def _address(file: Path) -> str | None:
    url, folder = os.environ.get(server.RUNS_URL), os.environ.get(server.RUNS_FOLDER)
    if not url or not folder or not file.resolve().is_relative_to(folder):
        return None
    return url + quote(file.resolve().relative_to(folder).as_posix())
