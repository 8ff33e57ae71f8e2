"""Orders a block's operations, and sets aside costly ones that only some ticks need."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError

from volery.compiler.graph import Kind, Node, reachable

_WORTH_A_BRANCH = 24
"""Operations. Fewer cost less than the test and the odd wrong prediction."""
_LATENCY = {
    "div": 11,
    "sqrt": 15,
    "fma": 4,
    "mul": 3,
    "gather": 30,
    "pick": 30,
    "neg": 0.01,
    "reinterpret": 0.01,
}
"""In cycles. None is zero, so that sorting by height puts each step after its arguments."""
_USUAL_LATENCY, _BRANCH_LATENCY = 2, 100


@dataclass(frozen=True, eq=False)
class Skippable:
    """Operations that matter only in lanes where `condition` holds, so are skipped when it holds in none."""

    condition: Node
    nodes: list[Node]
    selections: list[Node]
    """Those of `nodes` that are used outside. When skipped, each takes its second choice."""


Step = Node | Skippable


def _is_fetched(node: Node) -> bool:
    """Constants, loads and addresses have no place in a schedule: they are written where first needed."""
    return node.is_number or node.op in ("load", "broadcast") or node.kind is Kind.INDEX


def schedule(values: Iterable[Node]) -> list[Step]:
    """All that `values` need, each after its arguments."""
    roots = set(values)
    nodes = [node for node in reachable(roots) if not _is_fetched(node)]
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for arg in node.args:
            users[arg].append(node)
    steps: list[Step] = list(nodes)
    conditions = dict.fromkeys(node.args[0] for node in nodes if node.op == "select")
    branches = {condition: _only_under(condition, users, roots) for condition in conditions}
    for condition, branch in sorted(branches.items(), key=lambda item: -len(item[1])):
        if len(branch) >= _WORTH_A_BRANCH and set(steps).issuperset(branch):
            inside = set(branch)
            selections = [node for node in branch if _selects_on(node, condition)]
            skippable = Skippable(condition, [n for n in _ordered(branch) if isinstance(n, Node)], selections)
            # A branch cannot run as one piece if it needs one of its own selections.
            if not any(node.args[2] in inside for node in selections):
                with suppress(CycleError):
                    steps = _ordered([skippable, *(step for step in steps if step not in inside)])
    return _ordered(steps)


def _selects_on(node: Node, condition: Node) -> bool:
    return node.op == "select" and node.args[0] is condition


def _only_under(condition: Node, users: dict[Node, list[Node]], roots: set[Node]) -> list[Node]:
    """The selections on `condition`, and the nodes that only their first choices need."""
    inside = {user for user in users[condition] if _selects_on(user, condition)}

    def hides(user: Node, node: Node) -> bool:
        if _selects_on(user, condition):
            return node is not condition and node is not user.args[2]
        return user in inside

    waiting = [selection.args[1] for selection in inside]
    while waiting:
        node = waiting.pop()
        if node in inside or node in roots or _is_fetched(node):
            continue
        if all(hides(user, node) for user in users[node]):
            inside.add(node)
            waiting += node.args
    return sorted(inside, key=lambda node: node.number)


def _ordered(steps: Sequence[Step]) -> list[Step]:
    """The step with the longest chain of latencies after it goes first. Raises `CycleError` if there is no order.

    CasADi's own order follows each chain of dependent operations to its end, which leaves most of
    the processor's pipeline idle.
    """
    producer = {node: step for step in steps for node in _nodes_of(step)}
    needs = {
        step: [
            x for node in _nodes_of(step) for arg in node.args if (x := producer.get(arg, step)) is not step
        ]
        for step in steps
    }
    # Kahn's algorithm, from the results back. With `graphlib`, a large kernel takes several times as long.
    users = Counter(needed for own in needs.values() for needed in own)
    height = dict.fromkeys(steps, 0.0)
    ready = [step for step in steps if step not in users]
    for step in ready:
        height[step] += _LATENCY.get(step.op, _USUAL_LATENCY) if isinstance(step, Node) else _BRANCH_LATENCY
        for needed in needs[step]:
            height[needed] = max(height[needed], height[step])
            users[needed] -= 1
            if not users[needed]:
                ready.append(needed)
    if len(ready) < len(steps):
        raise CycleError
    return sorted(steps, key=height.__getitem__, reverse=True)


def _nodes_of(step: Step) -> list[Node]:
    return step.nodes if isinstance(step, Skippable) else [step]
