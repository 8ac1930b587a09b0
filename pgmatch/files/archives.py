"""Takes a table's file out of gzip, bzip2, xz or zip."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from pathlib import PurePosixPath
from typing import IO

from pgmatch.errors import PgmatchError
from pgmatch.files import limits

ZIP = b"PK\x03\x04", b"PK\x05\x06"
STREAMS = {rb"\x1f\x8b": gzip.open, rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open, rb"\xfd7zXZ\x00": lzma.open}
LAYERS = 3  # as in a zip that holds a gzip
TABLE_SUFFIXES = {
    ".csv",
    ".tsv",
    ".json",
    ".jsonl",
    ".ndjson",
    ".xlsx",
    ".xlsm",
    ".xlsb",
    ".xls",
    ".ods",
    ".parquet",
    ".gz",
}
# A workbook or a document is a zip too, and has one of these parts.
WORKBOOKS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
DOCUMENTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers or Pages document",
}
CHUNK_BYTES = 1 << 24


def unpacked(data: bytes, file: str) -> bytes:
    """The innermost file. What is not packed comes back as it is."""
    packed = len(data)
    for _ in range(LAYERS):
        if opener := next((opener for start, opener in STREAMS.items() if re.match(start, data)), None):
            stream: IO[bytes] = opener(io.BytesIO(data))  # type: ignore[operator]
        elif data.startswith(ZIP):
            archive = zipfile.ZipFile(io.BytesIO(data))
            if workbook_format(data):
                limits.check_unpacked(sum(part.file_size for part in archive.infolist()), packed, file)
                break
            stream = archive.open(_only_table(archive, file))
        else:
            break
        contents = io.BytesIO()
        while contents.write(stream.read(CHUNK_BYTES)):
            limits.check_unpacked(contents.tell(), packed, file)
        data = contents.getvalue()
    return data


def workbook_format(data: bytes) -> str | None:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        return "xls"
    parts = zipfile.ZipFile(io.BytesIO(data)).namelist() if data.startswith(ZIP) else []
    return next((WORKBOOKS[part] for part in parts if part in WORKBOOKS), None)


def _only_table(archive: zipfile.ZipFile, file: str) -> zipfile.ZipInfo:
    """Folders, hidden files and a note beside the table do not count."""
    if document := next((DOCUMENTS[part] for part in archive.namelist() if part in DOCUMENTS), None):
        raise not_a_table(file, document)
    members = [m for m in archive.infolist() if not (m.is_dir() or PurePosixPath(m.filename).name.startswith("."))]
    tables = [m for m in members if PurePosixPath(m.filename).suffix.lower() in TABLE_SUFFIXES] or members
    if len(tables) != 1:
        held = f"{len(tables)} files, such as {tables[0].filename} and {tables[1].filename}" if tables else "no file"
        raise PgmatchError(f"{file} is a zip of {held}. It must hold one table: unzip it, and name the one to read.")
    if tables[0].flag_bits & 1:
        raise PgmatchError(f"{file} is a zip with a password. Unzip it first.")
    return tables[0]


def not_a_table(file: str, what: str) -> PgmatchError:
    return PgmatchError(f"{file} is {what}, which pgmatch does not read. Save the table as CSV, xlsx, JSON or Parquet.")
