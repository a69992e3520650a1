"""Small profiles for the tests of the views."""

import json

APP = """\
app!Main;lib!Sort;lib!Cmp 4
app!Main;lib!Sort;app!Key;lib!Hash 3
app!Main;app!Log;io!Write 2
app!Main 1
"""

HOSTILE_NAMES = [
    "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "]]><!-- &amp; ${alert(3)} %s%n",
    "=cmd|' /C calc'!A0",
    "\x1b[2J\x07line\nbreak\u202e",
    'a,"b"; 名前 🔥 \ufffe',
]


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def write_speedscope(path, threads):
    """`threads` maps a name to its samples, each a list of frames and a length in milliseconds."""
    stacks = [stack for samples in threads.values() for stack, _ in samples]
    names = sorted({name for stack in stacks for name in stack})
    profiles = [
        {
            "type": "evented",
            "name": thread,
            "unit": "milliseconds",
            "startValue": 0,
            "endValue": sum(length for _, length in samples),
            "events": list(events_of(samples, names)),
        }
        for thread, samples in threads.items()
    ]
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": name} for name in names]},
        "profiles": profiles,
    }
    return write(path, json.dumps(document))


def events_of(samples, names):
    at = 0
    for stack, length in samples:
        yield from ({"type": "O", "frame": names.index(name), "at": at} for name in stack)
        at += length
        yield from ({"type": "C", "frame": names.index(name), "at": at} for name in stack[::-1])


def write_hostile(path):
    """One stack that holds every hostile name."""
    return write_speedscope(path, {"main": [(HOSTILE_NAMES, 10)]})
