"""Reading and writing a struct in Thrift's compact protocol, which is how Parquet stores its footer.

No schema is needed, since each field carries its number and type. Fields that we do not know are kept.
"""

from typing import Any, TypeAlias

# A struct maps each field's number to its type and value. A list's value is its items' type and its items.
Struct: TypeAlias = dict[int, tuple[int, Any]]

_TRUE, _FALSE, _BYTE, _I16, _I32, I64, _DOUBLE, _BINARY, LIST, _SET, _MAP, STRUCT = range(1, 13)
# A boolean has a byte of its own only in a list. In a struct, its type is its value.
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}
_LONG_LIST = 15


def read_struct(data: bytes) -> Struct:
    return _read_struct(data, 0)[0]


def write_struct(struct: Struct) -> bytes:
    _write_value(out := bytearray(), STRUCT, struct)
    return bytes(out)


def _read_struct(data: bytes, at: int) -> tuple[Struct, int]:
    struct: Struct = {}
    number = 0
    while header := data[at]:
        step, kind, at = header >> 4, header & 15, at + 1
        number, at = (number + step, at) if step else _read_value(data, at, _I16)
        value, at = (None, at) if kind <= _FALSE else _read_value(data, at, kind)
        struct[number] = kind, value
    return struct, at + 1


def _read_value(data: bytes, at: int, kind: int) -> tuple[Any, int]:
    if _I16 <= kind <= I64:
        zigzag, at = _read_varint(data, at)
        return (zigzag >> 1) ^ -(zigzag & 1), at
    if kind == STRUCT:
        return _read_struct(data, at)
    if kind in (LIST, _SET):
        size, of_items, at = data[at] >> 4, data[at] & 15, at + 1
        size, at = _read_varint(data, at) if size == _LONG_LIST else (size, at)
        items = []
        for _ in range(size):
            item, at = _read_value(data, at, of_items)
            items.append(item)
        return (of_items, items), at
    size, at = _read_varint(data, at) if kind == _BINARY else (_FIXED_SIZES[kind], at)
    return data[at : at + size], at + size


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := data[at]) & 128:
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1


def _write_value(out: bytearray, kind: int, value: Any) -> None:
    if _I16 <= kind <= I64:
        _write_varint(out, (value << 1) ^ (value >> 63))
    elif kind == STRUCT:
        last = 0
        for number, (its_kind, its_value) in value.items():
            if 0 < number - last < 16:
                out.append((number - last) << 4 | its_kind)
            else:
                out.append(its_kind)
                _write_value(out, _I16, number)
            if its_kind > _FALSE:
                _write_value(out, its_kind, its_value)
            last = number
        out.append(0)
    elif kind in (LIST, _SET):
        of_items, items = value
        out.append(min(len(items), _LONG_LIST) << 4 | of_items)
        if len(items) >= _LONG_LIST:
            _write_varint(out, len(items))
        for item in items:
            _write_value(out, of_items, item)
    else:
        if kind == _BINARY:
            _write_varint(out, len(value))
        out += value


def _write_varint(out: bytearray, value: int) -> None:
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)
