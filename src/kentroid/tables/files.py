"""Where results go, and how they get there without harming what is already on disk."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kentroid.engine.errors import InputError
from kentroid.tables.table import free_name


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary file to write, which takes the place of `path` only if nothing goes wrong."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write to {target}: it is not an ordinary file.")
    new_folders = [folder for folder in target.parents if not folder.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".kentroid-{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        # A file that was private stays so.
        temporary.touch(target.stat().st_mode & 0o777 | 0o600 if target.exists() else 0o666)
        yield temporary
        temporary.replace(target)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror or str(error), str(target)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)
        with suppress(OSError):  # they are empty only if the write failed
            for folder in new_folders:
                folder.rmdir()


def refuse_overwrite(path: Path, inputs: Sequence[Path | None], force: bool) -> None:
    """An input is never overwritten, and any other file only by force."""
    if not path.exists():
        return
    if any(source and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input, which is never overwritten. Write somewhere else.")
    if path.is_dir():
        raise InputError(f"{path} is a folder, where a file was to be written.")
    if not force:
        raise InputError(f"{path} already exists. Use --force to replace it, or another --out.")


def results_folder(
    out: Path | None, source: Path | None, suffix: str, holds: Sequence[str], force: bool
) -> Path:
    """The folder for the files in `holds`: `out` if that is safe, or a new one if there is none."""
    if out is None:
        return new_path(source, suffix)
    if out.exists() and not out.is_dir():
        raise InputError(f"--out must be a folder, and {out} is a file.")
    for name in holds:
        refuse_overwrite(out / name, [source], force)
    return out


def new_path(source: Path | None, suffix: str, extension: str = "") -> Path:
    """An unused name in the current folder, after the input's."""
    stem = f"{Path(source.name.removesuffix('.gz')).stem if source else 'stdin'}-{suffix}"
    return Path(free_name(stem, lambda name: os.path.lexists(name + extension), "-") + extension)
