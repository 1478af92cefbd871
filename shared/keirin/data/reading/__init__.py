"""Turning files, DataFrames and JSON rows into tables of text cells."""

from keirin.data.reading.formats import read_table
from keirin.data.reading.frame_file import write_frame
from keirin.data.reading.in_memory import table_from_records

__all__ = ["read_table", "table_from_records", "write_frame"]
