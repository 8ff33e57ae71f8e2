"""A small language with every built-in, a compiled host for it, and a plain interpreter to compare with."""

import operator
from dataclasses import replace

import numpy as np

from volery.engine.jit import jit
from volery.search.gp import language as gp
from volery.search.gp.interpreter import DONE, answer, argument, begin, load, provide, result, wanted
from volery.search.gp.language import BOOLEAN, NUMBER, Primitive, Type
from volery.search.gp.space import ProgramSpace

ACTION, SIDE = Type("action"), Type("side", ("left", "right"))
GAP, BLOCKED, PUSH, BLEND, TURN, STOP = range(6)
PRIMITIVES = (
    *(gp.conditional(kind) for kind in (ACTION, NUMBER, BOOLEAN, SIDE)),
    *(replace(p, weight=1.0) for p in (*gp.LOGIC, *gp.COMPARISONS, *gp.ARITHMETIC, *gp.equality(SIDE))),
    gp.RANDOM,
    gp.numbers(-0.2, 0.4, decimals=1, weight=4),
    gp.symbols(SIDE),
    gp.reading("battery", NUMBER, 3, about="the charge left", weight=4),
    gp.reading("height", NUMBER, 1, weight=3, bounds=(0, 0.3)),
    gp.reading("loaded", BOOLEAN, 0),
    Primitive(
        "gap", NUMBER, (SIDE,), code=GAP, effect=False, about="metres free on that side", bounds=(0, 0.4)
    ),
    Primitive("blocked", BOOLEAN, code=BLOCKED, effect=False),
    Primitive("push", BOOLEAN, (NUMBER,), code=PUSH, weight=0.5),
    Primitive("blend", NUMBER, (NUMBER, BOOLEAN, SIDE, NUMBER), code=BLEND, effect=False, weight=0.3),
    Primitive("turn", ACTION, (SIDE,), code=TURN, weight=0.3),
    Primitive("stop", ACTION, code=STOP, weight=0.3),
)
SPACE = ProgramSpace(ACTION, PRIMITIVES, max_nodes=150)


def respond(code, a, b, c, d, pushes):
    """What the robot's primitives give. Each push changes what it senses."""
    if code == GAP:
        return (pushes + a) % 3 / 5
    if code in (BLOCKED, PUSH):
        return pushes % 2 * 1.0
    return a - 2 * b + 3 * c - 5 * d if code == BLEND else 1 + a if code == TURN else 0.0


_respond = jit(allocates=False)(respond)


@jit(allocates=False)
def _host(machine, genome, battery, loaded, height, calls):
    load(machine, genome)
    provide(machine, 3, battery)
    provide(machine, 0, loaded)
    provide(machine, 1, height)
    count, pushes = 0, 0.0
    at = begin(machine)
    while at != DONE:
        code = wanted(machine, at)
        call = calls[count]
        call[0] = code
        for position in range(4):
            call[1 + position] = argument(machine, at, position)
        count += 1
        pushes += code == PUSH
        at = answer(machine, at, _respond(code, call[1], call[2], call[3], call[4], pushes))
    return result(machine), count


_BY_CODE = {p.code: p for p in PRIMITIVES if p.operation == gp.Operation.CALL}
_MACHINE = SPACE.machine()


def run_compiled(genome, battery=0.5, loaded=0.0, key=0, height=0.2):
    """The value, every call to the host with its arguments, and the random stream's last state."""
    calls = np.empty((len(genome), 5))
    _MACHINE["random"] = key
    value, count = _host(_MACHINE, genome, battery, loaded, height, calls)
    made = [(_BY_CODE[code], arguments) for code, *arguments in calls[:count].tolist()]
    return value, [(p.name, *arguments[: len(p.arguments)]) for p, arguments in made], int(_MACHINE["random"])


_PLAIN = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": lambda a, b: a / b if b else 1.0},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne, "not": operator.not_, "min": min, "max": max},
}


def run_plainly(genome, battery=0.5, loaded=0.0, key=0):
    """The same as `run_compiled`, by walking the outline."""
    terminals = {"battery": battery, "loaded": loaded, "false": 0.0, "true": 1.0, "left": 0.0, "right": 1.0}
    terminals["height"] = 0.2
    codes = {p.name: code for code, p in _BY_CODE.items()}
    calls = []

    def value(node):
        nonlocal key
        label, children = node["label"], node["children"]
        if label == "if":
            return value(children[1 if value(children[0]) else 2])
        if label == "and":
            return value(children[0]) and value(children[1])
        if label == "or":
            return value(children[0]) or value(children[1])
        if label == "random":
            key = bits = (key + 0x9E3779B97F4A7C15) % 2**64
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
                bits = (bits ^ bits >> shift) * factor % 2**64
            return (bits >> 11) / 2**53
        arguments = [value(child) for child in children]
        if label in codes:
            calls.append((label, *arguments))
            pushes = sum(call[0] == "push" for call in calls)
            return respond(codes[label], *[*arguments, 0, 0, 0, 0][:4], pushes)
        if label in _PLAIN:
            return float(_PLAIN[label](*arguments))
        return terminals[label] if label in terminals else float(label)

    return value(SPACE.outline(genome)), calls, key
