"""A sheet's typed cells as text. Run as a program, it turns a workbook into JSON, within so many bytes of memory."""

import json
import sys
from datetime import datetime, time
from decimal import Decimal

SPARE_BYTES = 256 << 20
TOO_LARGE = 3  # the exit status


def of(value: object, digits: int = 1) -> str:
    """A whole number is padded with zeros to `digits`."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return f"{Decimal(str(value)).to_integral():0{digits}f}"
    return str(value)


def _sheets() -> list[tuple[str, bool, list[list[str]]]]:
    """Each sheet's title, whether it is visible, and its rows. An empty row has no cells."""
    import io

    from python_calamine import CellError, SheetTypeEnum, SheetVisibleEnum, load_workbook

    book, sheets = load_workbook(io.BytesIO(sys.stdin.buffer.read())), []
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            margin = [""] * sheet.start[1] if sheet.start else []  # a column with no name is called by its number
            rows = [
                margin + [cell.value if isinstance(cell, CellError) else of(cell) for cell in row]
                if row.count("") < len(row)
                else []
                for row in (sheet.iter_rows(preserve_errors=True) if sheet.height else [])
            ]
            sheets.append((about.name, about.visible == SheetVisibleEnum.Visible, rows))
    return sheets


def _main(most_bytes: int) -> None:
    if sys.platform == "linux":
        import resource

        inherited = resource.getrlimit(resource.RLIMIT_DATA)[0]
        most_bytes = most_bytes if inherited == resource.RLIM_INFINITY else min(most_bytes, inherited)
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    try:
        print(json.dumps(_sheets()))
    except MemoryError:
        sys.exit(TOO_LARGE)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
