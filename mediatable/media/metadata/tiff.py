"""TIFF's image file directories (IFDs), the structure of EXIF and of most RAW files."""

import math
import struct
from collections.abc import Container, Mapping
from typing import NamedTuple, Self

from mediatable.media.metadata.file_bytes import MAX_BLOCK_BYTES, Bytes
from mediatable.media.metadata.text import decode_text

TYPE_CODES = {
    **dict(enumerate(["B", "B", "H", "I", "II", "b", "B", "h", "i", "ii", "f", "d", "I"], 1)),
    16: "Q",
    17: "q",
    18: "Q",
    129: "B",
}
"""The `struct` code of each field type. A rational has two, and 129 is EXIF 3's UTF-8."""
TYPE_SIZES = {field_type: struct.calcsize(f"<{code}") for field_type, code in TYPE_CODES.items()}
ASCII = 2
BYTE_ORDERS = {b"II": "<", b"MM": ">"}
BIG_TIFF_VERSION = 43
MAX_ENTRIES = 1000
MAX_NUMBERS = 8

type Entry = tuple[int, int, int]
"""The field type, the number of values and their offset in the data."""


class Directory(NamedTuple):
    """The `entries` of an IFD in `data`, by tag. A missing or invalid value is empty or None."""

    data: Bytes
    byte_order: str
    entries: Mapping[int, Entry]

    def get_bytes(self, tag: int) -> bytes:
        """Return the undecoded value of `tag`."""
        if tag not in self.entries:
            return b""
        field_type, count, offset = self.entries[tag]
        size = count * TYPE_SIZES[field_type]
        return self.data[offset : offset + size] if size <= MAX_BLOCK_BYTES else b""

    def get_text(self, tag: int) -> str | None:
        """Return the string value of `tag`."""
        return decode_text(self.get_bytes(tag)) if tag in self.entries else None

    def get_numbers(self, tag: int) -> tuple[float, ...]:
        """Return the first `MAX_NUMBERS` values of `tag`. A rational over 0 is NaN."""
        if tag not in self.entries or self.entries[tag][0] == ASCII:
            return ()
        field_type, count, offset = self.entries[tag]
        code, count = TYPE_CODES[field_type], min(count, MAX_NUMBERS)
        size = count * TYPE_SIZES[field_type]
        if len(raw_value := self.data[offset : offset + size]) < size:
            return ()
        numbers = struct.unpack(self.byte_order + code * count, raw_value)
        if len(code) == 1:
            return numbers
        return tuple(
            numbers[index] / numbers[index + 1] if numbers[index + 1] else math.nan
            for index in range(0, 2 * count, 2)
        )

    def get_number(self, tag: int) -> float | None:
        """Return the first value of `tag`."""
        return numbers[0] if (numbers := self.get_numbers(tag)) else None


class Tiff(NamedTuple):
    """A TIFF structure in `data`, whose offsets are relative to `base`."""

    data: Bytes
    base: int
    byte_order: str
    first_offset: int = 0
    is_big_tiff: bool = False

    @classmethod
    def parse(cls, data: Bytes, base: int = 0) -> Self:
        """Parse the header at `base`. Any version is accepted, as RAW formats have their own."""
        header = data[base : base + 16]
        byte_order = BYTE_ORDERS[header[:2]]
        version, offset = struct.unpack_from(byte_order + "HI", header, 2)
        if version == BIG_TIFF_VERSION:
            (offset,) = struct.unpack_from(byte_order + "Q", header, 8)
        return cls(data, base, byte_order, offset, version == BIG_TIFF_VERSION)

    def read_directory(self, offset: int, tags: Container[int]) -> Directory:
        """Read the entries for `tags` of the IFD at `offset`, which may be truncated."""
        count_size, word_size, layout = (8, 8, "HHQQ") if self.is_big_tiff else (2, 4, "HHII")
        entry_size, start = 4 + 2 * word_size, self.base + offset + count_size
        entry_count = int.from_bytes(
            self.data[start - count_size : start], "little" if self.byte_order == "<" else "big"
        )
        table = self.data[start : start + entry_size * min(entry_count, MAX_ENTRIES)]
        rows = struct.iter_unpack(
            self.byte_order + layout, table[: len(table) - len(table) % entry_size]
        )
        entries: dict[int, Entry] = {}
        for index, (tag, field_type, count, value) in enumerate(rows, 1):
            if tag in tags and field_type in TYPE_SIZES and tag not in entries:
                is_inline = count * TYPE_SIZES[field_type] <= word_size
                value_offset = start + index * entry_size - word_size
                entries[tag] = field_type, count, value_offset if is_inline else self.base + value
        return Directory(self.data, self.byte_order, entries)

    def read_subdirectory(self, parent: Directory, tag: int, tags: Container[int]) -> Directory:
        """Read the entries for `tags` of the IFD to which `tag` of `parent` points."""
        if isinstance(offset := parent.get_number(tag), int) and offset > 0:
            return self.read_directory(offset, tags)
        return Directory(self.data, self.byte_order, {})
