"""Spoils one value of a JSON or TOML document."""

import json

import tomlkit

JUNK = [
    None,
    "",
    "x",
    0,
    -1,
    1,
    3,
    0.5,
    1e-9,
    1e300,
    10**30,
    True,
    [],
    [[]],
    [0, 0],
    {},
    {"type": []},
    float("nan"),
]


def _slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _slots(node[key])


def write_damaged(path, document, where, junk):
    places = list(_slots(document))
    node, key = places[where % len(places)]
    if junk is None and (where // len(places) % 2 or path.suffix == ".toml"):
        del node[key]
    else:
        node[key] = junk
    path.write_text(tomlkit.dumps(document) if path.suffix == ".toml" else json.dumps(document))
