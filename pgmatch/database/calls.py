"""Calling pgmatch's SQL functions, with NumPy arrays for their long arguments and results."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg import abc, postgres, pq, sql
from psycopg.adapt import Dumper, Loader, PyFormat

from pgmatch.database.session import Connection

_ELEMENTS = {"i": ("int8", ">i8"), "f": ("float4", ">f4"), "b": ("bool", "?")}
_HEADER = struct.Struct(">iiIii")  # dimensions, has nulls, element type, length, lower bound
_DTYPES = {postgres.types[name].array_oid: np.dtype(dtype) for name, dtype in _ELEMENTS.values()}


def call(connection: Connection, function: str, *arguments: object) -> list[tuple[Any, ...]]:
    """The rows of `pgmatch.<function>(...)`. Arrays of bigint, real or boolean come as NumPy arrays, never None."""
    query = sql.SQL("SELECT * FROM {}({})").format(
        sql.Identifier("pgmatch", function), sql.SQL(", ").join(map(_placeholder, arguments))
    )
    with connection.cursor(binary=True) as cursor:
        cursor.adapters.register_dumper(np.ndarray, _ArrayDumper)
        for oid in _DTYPES:
            cursor.adapters.register_loader(oid, _ArrayLoader)
        rows = cursor.execute(query, arguments).fetchall()
        empty = [_empty(column.type_code) for column in cursor.description or []]
    return [tuple(default if value is None else value for value, default in zip(r, empty, strict=True)) for r in rows]


def value(connection: Connection, function: str, *arguments: object) -> Any:
    """The result of a function that returns one value."""
    return call(connection, function, *arguments)[0][0]


def _placeholder(argument: object) -> sql.Placeholder:
    """psycopg would send a list of bytes as text, which takes ten times as long."""
    is_bytes = isinstance(argument, list) and argument and isinstance(argument[0], bytes)
    return sql.Placeholder(format=PyFormat.BINARY if is_bytes else PyFormat.AUTO)


def _empty(oid: int) -> NDArray[Any] | None:
    return np.empty(0, _DTYPES[oid].newbyteorder("=")) if oid in _DTYPES else None


def _cells(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype([("length", ">i4"), ("value", dtype)])


class _ArrayDumper(Dumper):
    format = pq.Format.BINARY

    def get_key(self, obj: NDArray[Any], format: PyFormat) -> Any:
        return (self.cls, obj.dtype.kind)

    def upgrade(self, obj: NDArray[Any], format: PyFormat) -> "_ArrayDumper":
        dumper = _ArrayDumper(self.cls)
        dumper.oid = postgres.types[_ELEMENTS[obj.dtype.kind][0]].array_oid
        return dumper

    def dump(self, obj: NDArray[Any]) -> bytes:
        cells = np.empty(len(obj), _cells(_DTYPES[self.oid]))
        cells["length"], cells["value"] = _DTYPES[self.oid].itemsize, obj
        return _HEADER.pack(1, 0, postgres.types[self.oid].oid, len(obj), 1) + cells.tobytes()


class _ArrayLoader(Loader):
    format = pq.Format.BINARY

    def load(self, data: abc.Buffer) -> NDArray[Any]:
        dtype = _DTYPES[self.oid]
        return np.frombuffer(data[_HEADER.size :], _cells(dtype))["value"].astype(dtype.newbyteorder("="))
