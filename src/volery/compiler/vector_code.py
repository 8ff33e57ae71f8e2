"""Prints statements as LLVM IR in which every value is a vector of lanes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from volery.compiler.graph import Kind, Node, reachable
from volery.compiler.schedule import Skippable, schedule
from volery.compiler.statements import ARGUMENTS, QUAD, Address, Buffer, IfZero, Loop, Statement, Stores, Word

ENTRY = "run_jobs"
_FLOAT, _WORD, _INDEX, _TRUTH = ir.FloatType(), ir.IntType(32), ir.IntType(64), ir.IntType(1)
_POINTER = ir.PointerType()
_REAL_INSTRUCTIONS = {"add": "fadd", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
_REAL_INTRINSICS = {"fma": "fma", "abs": "fabs", "sqrt": "sqrt", "floor": "floor", "ceil": "ceil",
                    "round": "rint", "min": "minnum", "max": "maxnum", "copysign": "copysign"}  # fmt: skip
_INTEGER_INSTRUCTIONS = {"add": "add", "sub": "sub", "mul": "mul", "div": "udiv", "rem": "urem",
                         "and": "and_", "or": "or_", "xor": "xor", "not": "not_", "shl": "shl",
                         "shr": "lshr", "signed_shr": "ashr"}  # fmt: skip
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "=="}


class VectorModule(NamedTuple):
    source: str
    parameters: list[Node]
    """What the kernel reads from `Word.PARAMETERS` on."""


def vector_module(
    statements: Sequence[Statement], lanes: int, strides: Mapping[Buffer, Node], *, fixed: bool = False
) -> VectorModule:
    """IR for `run_jobs(buffers..., words, last_job, genome_groups)`, which any number of threads may share.

    Each takes jobs from the counter `Word.NEXT_JOB` until `last_job`. A job is one group of genomes in one group
    of scenarios, and `strides` gives the values that a group, or a job's state or output, takes in its buffer.
    With `fixed`, the parameters are written into the code, and that counter is all that `words` has to hold.
    """
    module = ir.Module()
    signature = ir.FunctionType(ir.VoidType(), [_POINTER] * (len(ARGUMENTS) + 1) + [_INDEX] * 2)
    function = ir.Function(module, signature, ENTRY)
    *pointers, words, last_job, genome_groups = function.args
    for pointer in pointers:
        pointer.add_attribute("noalias")
    builder = ir.IRBuilder(function.append_basic_block())
    take, work, done = (function.append_basic_block() for _ in range(3))
    builder.branch(take)
    builder.position_at_end(take)
    job = builder.atomic_rmw("add", words, _INDEX(1), "monotonic")
    builder.cbranch(builder.icmp_signed("<", job, last_job), work, done)
    builder.position_at_end(work)
    buffers = dict(zip(ARGUMENTS, pointers, strict=True))
    groups = {Buffer.GENES: builder.urem(job, genome_groups), Buffer.GIVEN: builder.udiv(job, genome_groups)}
    writer = _VectorWriter(builder, lanes, buffers, words, fixed)
    for buffer, stride in strides.items():
        start = builder.mul(groups.get(buffer, job), writer.value(stride))
        buffers[buffer] = builder.gep(buffers[buffer], [start], source_etype=_FLOAT)
    writer.write(statements)
    builder.branch(take)
    builder.position_at_end(done)
    builder.ret_void()
    return VectorModule(str(module), writer.parameters)


class _Splat(ir.Value):
    """A constant in LLVM's short form; llvmlite's own would be printed once for each lane."""

    def __init__(self, vector: Any, value: float) -> None:
        self.type, self._text = vector, f"splat ({vector.element(value)})"

    def get_reference(self) -> str:
        return self._text

    def __str__(self) -> str:
        return f"{self.type} {self._text}"


class _VectorWriter:
    def __init__(
        self, builder: ir.IRBuilder, lanes: int, buffers: dict[Buffer, Any], words: Any, fixed: bool
    ) -> None:
        self._builder, self._lanes, self._buffers = builder, lanes, buffers
        self._types = {
            Kind.REAL: ir.VectorType(_FLOAT, lanes),
            Kind.BITS: ir.VectorType(_WORD, lanes),
            Kind.MASK: ir.VectorType(_TRUTH, lanes),
            Kind.INDEX: _INDEX,
        }
        self._words, self._fixed = words, fixed
        self.parameters: list[Node] = []
        self._counters: dict[Node, Any] = {}
        self._values: dict[Node, Any] = {}
        self._locals: dict[int, Any] = {}
        self._read_in_block: set[Node] = set()
        self._destinations: dict[Node, list[Address]] = {}

    def write(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            self._values = dict(self._counters)
            match statement:
                case Stores():
                    self._block(statement)
                case Loop():
                    self._loop(statement)
                case IfZero(index, body):
                    with self._builder.if_then(self._builder.icmp_signed("==", self.value(index), _INDEX(0))):
                        self.write(body)

    def _loop(self, loop: Loop) -> None:
        builder = self._builder
        start, stop = self.value(loop.start), self.value(loop.stop)

        def goes_on(counter: Any) -> Any:
            within = builder.icmp_signed("<", counter, stop)
            if loop.proceed is None:
                return within
            self._values = dict(self._counters)
            return builder.and_(within, builder.icmp_signed("!=", self.value(loop.proceed), _INDEX(0)))

        entry = builder.block
        body, after = builder.append_basic_block("loop"), builder.append_basic_block("after")
        builder.cbranch(goes_on(start), body, after)
        builder.position_at_end(body)
        counter = self._counters[loop.counter] = builder.phi(_INDEX)
        self.write(loop.body)
        following = builder.add(counter, _INDEX(1))
        counter.add_incoming(start, entry)
        counter.add_incoming(following, builder.block)
        builder.cbranch(goes_on(following), body, after)
        builder.position_at_end(after)

    def _block(self, block: Stores) -> None:
        nodes = reachable(block.stores.values())
        steps = schedule(block.stores.values())
        self._read_in_block = set(nodes)
        self._destinations = defaultdict(list)
        for place, value in block.stores.items():
            self._destinations[value].append(place)
        # A selection's second choice is stored first and its branch overwrites it, so that no register
        # has to hold it across the branch.
        skippable = [node for step in steps if isinstance(step, Skippable) for node in step.selections]
        for selection in reversed(skippable):
            otherwise, places = selection.args[2], self._destinations[selection]
            self._destinations[otherwise] += [place for place in places if place.load() is not otherwise]

        for step in steps:
            if isinstance(step, Skippable):
                self._skippable(step, nodes)
            else:
                self.value(step)
                self._store(step)
        for fetched in list(self._destinations):
            self._store(fetched)

    def _store(self, value: Node) -> None:
        """Storing at once frees a register, but the old value must have been read by then."""
        for place in self._destinations.pop(value, ()):
            if (old := place.load()) in self._read_in_block:
                self.value(old)
            self._builder.store(self.value(value), self._address(place, Kind.REAL))

    def _skippable(self, step: Skippable, nodes: Sequence[Node]) -> None:
        builder, skipped = self._builder, set(step.nodes)
        used_outside = {arg for node in nodes if node not in skipped for arg in node.args}
        for selection in step.selections:
            self._store(selection.args[2])
        for place in (place for selection in step.selections for place in self._destinations[selection]):
            if place.load() in used_outside or place.load() in self._destinations:
                self.value(place.load())
        otherwise = {node: self.value(node.args[2]) for node in step.selections if node in used_outside}
        anywhere = self._anywhere(self.value(step.condition))
        outside, entry = dict(self._values), builder.block
        with builder.if_then(anywhere):
            for node in step.nodes:
                self.value(node)
                self._store(node)
            inside, last = self._values, builder.block
        self._values = outside
        for node, value in otherwise.items():
            merged = self._values[node] = builder.phi(self._types[node.kind])
            merged.add_incoming(inside[node], last)
            merged.add_incoming(value, entry)

    def _anywhere(self, mask: Any) -> Any:
        bits = ir.IntType(self._lanes)
        return self._builder.icmp_unsigned("!=", self._builder.bitcast(mask, bits), bits(0))

    def _address(self, place: Address, unit: Kind | None) -> Any:
        """Counted in rows, or with no `unit` in single values."""
        if place.buffer is Buffer.LOCAL:
            if place.offset not in self._locals:
                with self._builder.goto_entry_block():
                    self._locals[place.offset] = self._builder.alloca(self._types[Kind.REAL])
            return self._locals[place.offset]
        element = self._types[unit] if unit else _FLOAT
        base = self._builder.gep(self._buffers[place.buffer], [self.value(place.base)], source_etype=element)
        return self._builder.gep(base, [_INDEX(place.offset)], source_etype=element)

    def value(self, node: Node) -> Any:
        if node.op == "parameter" and not self._fixed:
            return self._parameter(node)
        if node not in self._values:
            self._values[node] = self._compute(node)
        return self._values[node]

    def _parameter(self, node: Node) -> Any:
        """Each use has a place of its own, so that the code is the same whether or not two settings are equal."""
        builder, place = self._builder, 2 * Word.PARAMETERS + len(self.parameters)
        self.parameters.append(node)
        address = builder.gep(self._words, [_INDEX(place)], source_etype=_WORD)
        if node.kind is Kind.INDEX:
            return builder.sext(builder.load(address, typ=_WORD), _INDEX)
        return self._spread(builder.load(address, typ=_FLOAT))

    def _compute(self, node: Node) -> Any:
        builder, result = self._builder, self._types[node.kind]
        if node.op in ("load", "broadcast", "gather", "pick", "integer"):
            return self._read(node.op, Address(node.detail[0], node.args[0], node.detail[1]))
        if node.op == "quads":
            return self._quads(Address(node.detail[0], node.args[0], node.detail[1]), node.detail[2])
        args = [self.value(arg) for arg in node.args]
        on_reals = bool(args) and node.args[0].kind is Kind.REAL
        match node.op:
            case "constant" | "parameter":
                return result(node.detail) if node.kind is Kind.INDEX else _Splat(result, node.detail)
            case "word":
                address = builder.gep(self._words, [_INDEX(int(node.detail))], source_etype=_INDEX)
                return builder.load_atomic(address, "monotonic", 8, typ=_INDEX)
            case "any":
                return builder.zext(self._anywhere(args[0]), _INDEX)
            case "most":
                name = f"llvm.vector.reduce.smax.v{self._lanes}i32"
                reduce = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(_WORD, [args[0].type]))
                return builder.sext(builder.call(reduce, args), _INDEX)
            case "lane":
                return result(list(range(self._lanes)))
            case "spread":
                return self._spread(builder.trunc(args[0], _WORD))
            case "shuffle":
                starts = range(0, self._lanes, QUAD)
                picks = [n // QUAD * self._lanes + at + n % QUAD for at in starts for n in node.detail]
                return self._shuffled(args[0], args[1], picks)
            case "select":
                return builder.select(*args)
            case "reinterpret":
                return builder.bitcast(args[0], result)
            case "count":
                return builder.sitofp(args[0], result)
            case "rotate":
                return self._intrinsic("fshl", result, args[0], *args)
            case "lt" | "le" | "eq":
                return (builder.fcmp_ordered if on_reals else builder.icmp_signed)(
                    _COMPARISONS[node.op], *args
                )
            case "min" | "max" if not on_reals:
                return self._intrinsic(f"s{node.op}", result, *args)
            case "min" | "max" if "parameter" in (kinds := [arg.op for arg in node.args]):
                # One instruction. Not knowing that a parameter is never NaN, LLVM would add two more.
                other, number = args if kinds[1] == "parameter" else args[::-1]
                passes = builder.fcmp_ordered("<" if node.op == "min" else ">", other, number)
                return builder.select(passes, other, number)
            case op if on_reals and op in _REAL_INTRINSICS:
                return self._intrinsic(_REAL_INTRINSICS[op], result, *args)
        return getattr(builder, (_REAL_INSTRUCTIONS if on_reals else _INTEGER_INSTRUCTIONS)[node.op])(*args)

    def _read(self, op: str, place: Address) -> Any:
        builder, row = self._builder, self._types[Kind.REAL]
        if op == "load":
            return builder.load(self._address(place, Kind.REAL), typ=row)
        if op == "broadcast":
            return self._spread(builder.load(self._address(place, None), typ=_FLOAT))
        if op == "integer":
            return builder.sext(builder.load(self._address(place, None), typ=_WORD), _INDEX)
        graph, in_rows = place.base.graph, op == "gather"
        first = self._address(place._replace(base=graph.index(0)), Kind.REAL if in_rows else None)
        elements = self.value(
            place.base * self._lanes + graph.node("lane", Kind.BITS) if in_rows else place.base
        )
        gathered = ir.Constant(row, None)
        for lane in map(_WORD, range(self._lanes)):
            address = builder.gep(first, [builder.extract_element(elements, lane)], source_etype=_FLOAT)
            gathered = builder.insert_element(gathered, builder.load(address, typ=_FLOAT), lane)
        return gathered

    def _quads(self, place: Address, lane: int) -> Any:
        builder, starts = self._builder, self.value(place.base * self._lanes)
        first = self._address(place._replace(base=place.base.graph.index(0)), Kind.REAL)
        parts = []
        for at in range(0, self._lanes, QUAD):
            start = builder.add(
                builder.zext(builder.extract_element(starts, _WORD(at + lane)), _INDEX), _INDEX(at)
            )
            parts.append(
                builder.load(
                    builder.gep(first, [start], source_etype=_FLOAT), typ=ir.VectorType(_FLOAT, QUAD)
                )
            )
        while len(parts) > 1:
            parts = [
                self._shuffled(a, b, range(2 * a.type.count))
                for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    def _shuffled(self, first: Any, second: Any, picks: Sequence[int]) -> Any:
        return self._builder.shuffle_vector(first, second, ir.VectorType(_WORD, len(picks))(list(picks)))

    def _spread(self, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, self._lanes), None)
        first = self._builder.insert_element(empty, scalar, _WORD(0))
        return self._builder.shuffle_vector(first, empty, ir.Constant(self._types[Kind.BITS], None))

    def _intrinsic(self, name: str, result: Any, *args: Any) -> Any:
        suffix = f"v{self._lanes}{result.element.intrinsic_name}" if result != _INDEX else "i64"
        signature = ir.FunctionType(result, [arg.type for arg in args])
        return self._builder.call(
            self._builder.module.declare_intrinsic(f"llvm.{name}.{suffix}", fnty=signature), args
        )
