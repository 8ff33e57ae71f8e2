"""Tells our own earlier pages, films, bags and figures from a user's files, so that no slip of a name costs one."""

import mmap
import re
from pathlib import Path

from volery.support.errors import InputError

MAKER = "Volery"
_SIGNS = {
    ".html": rf"<!doctype html>.{{0,2000}} · {MAKER}</title>".encode(),
    # 480 by 320 pixels, with white for the first colour.
    ".gif": rb"GIF89a\xe0\x01\x40\x01...\xff\xff\xff",
    ".svg": rf".{{0,2000}}<dc:title>{MAKER}</dc:title>".encode(),
    ".png": rf".{{0,200}}tEXtSoftware\x00{MAKER}".encode(),
    ".mcap": rb"\x89MCAP0\r\n.{0,40}rosbags.*/volery/drone0/pose",
    # Matplotlib's own first lines, since a paper that includes a figure may include its maker's name too.
    ".pdf": rf"%PDF-1\.4\n%\xac\xdc \xab\xba\n.*/Creator \({MAKER}\)".encode(),
}


def check_replaces_our_own(path: Path) -> None:
    """Refuse to write over a file that we did not make."""
    try:
        if not path.exists() or not path.stat().st_size:
            return
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            ours = re.match(_SIGNS[path.suffix.lower()], content, re.DOTALL) is not None
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from None
    if not ours:
        raise InputError(f"{path}: already holds something else; choose another file, or delete this one")
