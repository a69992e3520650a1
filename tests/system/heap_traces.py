"""Invented heaps, as the trace of a runtime's walk."""

from struct import pack

OBJECT_BYTES = 32
GC_START, GC_END, TYPES, NODES, EDGES, STATICS = 1, 2, 15, 18, 19, 38


def utf16(text):
    return (text + "\0").encode("utf-16-le")


def opening(name, version):
    return b"\5\5\1" + pack("<III", version, version, len(name)) + name + b"\6"


def nettrace(events):
    """A file of version 4 with the runtime's events, each an id and a payload."""
    file = b"Nettrace" + pack("<I", 20) + b"!FastSerialization.1" + opening(b"Trace", 4)
    file += pack("<8H2q4I", 2026, 3, 0, 1, 0, 0, 0, 0, 0, 1000, 8, 42, 2, 0) + b"\6"
    provider = utf16("Microsoft-Windows-DotNETRuntime")
    kinds = [(0, pack("<I", id) + provider + pack("<I", id) + bytes(22)) for id in dict(events)]
    for name, rows in (b"MetadataBlock", kinds), (b"EventBlock", events):
        block = pack("<HH2q", 20, 0, 0, 0)
        for number, (id, payload) in enumerate(rows, 1):
            row = pack("<II2QIIq32xI", id, number, 1, 1, 0, 0, number, len(payload)) + payload
            row += bytes(-len(row) % 4)
            block += pack("<I", len(row)) + row
        file += opening(name, 2) + pack("<I", len(block))
        file += bytes(-len(file) % 4) + block + b"\6"
    return file + b"\1"


def heap_trace(counts, more_events=()):
    """`counts` has the objects of each type. They form a list that the static field `s_N` holds.

    In place of a type, a pair gives the type of the list's head and that of the rest.
    """
    types, statics, nodes, edges = b"", b"", [], []
    for number, (name, count) in enumerate(counts.items(), 1):
        for part, text in enumerate(name if isinstance(name, tuple) else (name, name)):
            types += pack("<QQ9x", 2 * number + part, 0) + utf16(text) + bytes(4)
        first = 0x10000 + OBJECT_BYTES * len(nodes)
        statics += pack("<3QI", 0, first, number, 0) + utf16(f"s_{number}")
        for index in range(count):
            address = first + OBJECT_BYTES * index
            kind = 2 * number + (index > 0)
            nodes.append(pack("<4Q", address, OBJECT_BYTES, kind, index < count - 1))
            edges += [pack("<QI", address + OBJECT_BYTES, 0)] * (index < count - 1)
    return nettrace(
        [
            (GC_START, pack("<4I", 1, 2, 1, 0)),
            (TYPES, pack("<IH", 2 * len(counts), 0) + types),
            (STATICS, pack("<I10x", len(counts)) + statics),
            (NODES, pack("<IIH", 0, len(nodes), 0) + b"".join(nodes)),
            (EDGES, pack("<IIH", 0, len(edges), 0) + b"".join(edges)),
            *more_events,
            (GC_END, pack("<II", 1, 2)),
        ]
    )
