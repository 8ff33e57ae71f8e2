"""A generation of facade programs, one scenario each, beside DEAP driving the same compiled simulator.

    python -m benchmarks.facade_deap [--population N] [--generations N]

The scenario is the paper's second: 4 drones for 1,500 s. In every generation both sides select, breed and score
from the same parents, so that neither gets cheaper programs by drifting. DEAP runs in two ways. `stock` is how
its manual does it: deep copies, `staticLimit`, `selTournament`, and one call of the simulator for each program.
`tuned` copies shallowly, draws tournaments as we do, and hands the simulator the whole population at once, on as
many threads as we use. Neither checks for the required primitives.
"""

import argparse
import copy
import operator
import random
import time
from collections import defaultdict
from functools import partial

import numpy as np
from deap import base, creator, gp, tools

from volery.engine.compute import Compute
from volery.runs.experiment import Experiment
from volery.search.gp.expression import unpack
from volery.search.gp.nodes import DECIMALS_SHIFT, DIGITS_SHIFT, Operation
from volery.simulation.scenarios import Purpose, Scenarios

STAGE = Experiment.load("facade-paper").stages[-1]
TASK, SPACE = STAGE.task, STAGE.task.space()

TYPES = defaultdict(lambda: type("Type", (), {}))
PRIMITIVES = gp.PrimitiveSetTyped("facade", [], TYPES[SPACE.root])
NODES = {}
"""For each of our primitives, DEAP's node or its class of constants."""
for number, primitive in enumerate(SPACE.primitives, 1):
    name, result = f"p{number}", TYPES[primitive.result]
    if primitive.operation == Operation.CONSTANT:
        low, high = (round(bound * 10**primitive.decimals) for bound in primitive.span)
        PRIMITIVES.addEphemeralConstant(name, partial(random.randint, low, high), result)
    elif not primitive.weight:
        continue
    elif primitive.arguments:
        PRIMITIVES.addPrimitive(None, [TYPES[kind] for kind in primitive.arguments], result, name)
    else:
        PRIMITIVES.addTerminal(0, result, name)
    NODES[primitive] = PRIMITIVES.mapping[name]
BITS = {f"p{n}": n | p.decimals << DECIMALS_SHIFT for n, p in enumerate(SPACE.primitives, 1)}
creator.create("Penalty", base.Fitness, weights=(-1,))
creator.create("Cleaner", gp.PrimitiveTree, fitness=creator.Penalty)


def grow(pset, type_, depth):
    """DEAP's own generator raises on types that lack terminals or functions, as this language's do."""
    functions, terminals = pset.primitives[type_], pset.terminals[type_]
    if functions and depth > 0 and random.random() < 0.7:
        function = random.choice(functions)
        return [function, *(node for kind in function.args for node in grow(pset, kind, depth - 1))]
    terminal = random.choice(terminals)
    return [terminal() if isinstance(terminal, type) else terminal]


def to_deap(tree):
    node = NODES[tree.primitive]
    if isinstance(node, type):
        node = node()
        node.value = round(tree.value * 10**tree.primitive.decimals)
    return [node, *(part for argument in tree.arguments for part in to_deap(argument))]


def to_row(tree):
    """Our postfix nodes, and the depth."""
    row, waiting, depth = [], [], 0
    for node in tree:
        if node.arity:
            waiting.append([BITS[node.name], node.arity])
            depth = max(depth, len(waiting))
            continue
        row.append(BITS[node.name] | (node.value << DIGITS_SHIFT if isinstance(node.value, int) else 0))
        while waiting:
            waiting[-1][1] -= 1
            if waiting[-1][1]:
                break
            row.append(waiting.pop()[0])
    return row, depth


def penalties(genomes, scenario, compute):
    return TASK.score(genomes, scenario, ["penalty"], compute)["penalty"]


def deap_generation(tuned, search, population, scenario, compute):
    """Seconds spent breeding, and in all."""
    began = time.perf_counter()
    operators = [
        gp.cxOnePoint,
        partial(gp.mutUniform, expr=partial(grow, depth=search.mutation_depth), pset=PRIMITIVES),
        partial(gp.mutNodeReplacement, pset=PRIMITIVES),
        gp.mutShrink,
        partial(gp.mutEphemeral, mode="one"),
    ]
    if not tuned:
        operators = [
            gp.staticLimit(operator.attrgetter("height"), SPACE.max_depth)(vary) for vary in operators
        ]
    shares = [search.crossover / 2, search.subtree_mutation, search.point_mutation]
    shares += [search.hoist_mutation, search.constant_mutation]
    population = tools.selBest(population, len(population))
    rows = [to_row(elite)[0] for elite in population[: search.elites]]
    while len(rows) < len(population):
        (vary,) = random.choices(operators, shares)
        count = 2 if vary is operators[0] else 1
        if tuned:
            ranks = [
                (1 - random.random() ** (1 / search.tournament)) * (len(population) - 1) for _ in range(count)
            ]
            parents = [gp.PrimitiveTree(population[int(rank)]) for rank in ranks]
        else:
            parents = map(copy.deepcopy, tools.selTournament(population, count, search.tournament))
        children = map(to_row, vary(*parents))
        rows += [row for row, depth in children if depth <= SPACE.max_depth and len(row) <= SPACE.max_nodes]
    genomes = np.zeros((len(population), max(map(len, rows))), np.int32)
    for genome, row in zip(genomes, rows, strict=False):
        genome[: len(row)] = row
    bred = time.perf_counter()
    for batch in [genomes] if tuned else genomes[:, None]:
        penalties(batch, scenario, compute)
    return bred - began, time.perf_counter() - began


def run(search, generations, compute, seed):
    """Each side's seconds (breeding, in all), summed over the generations."""
    rng, totals = np.random.default_rng(seed), defaultdict(lambda: np.zeros(2))
    random.seed(seed)
    state, population = search.start(SPACE, None, rng), None
    for generation in range(generations + 1):
        scenario = Scenarios.draw(Purpose.EVOLUTION, seed, 1, first=generation)
        began = time.perf_counter()
        genomes = search.ask(SPACE, state, rng)
        asked = time.perf_counter()
        scores = penalties(genomes, scenario, compute)
        scored = time.perf_counter()
        state = search.tell(SPACE, state, genomes, -scores, rng)
        told = time.perf_counter()
        if population:
            totals["Volery"] += asked - began + told - scored, told - began
            for side in ("tuned", "stock"):
                totals[f"DEAP, {side}"] += deap_generation(
                    side == "tuned", search, population, scenario, compute
                )
        population = [creator.Cleaner(to_deap(unpack(SPACE.primitives, genome))) for genome in genomes]
        for program, penalty in zip(population, scores, strict=True):
            program.fitness.values = tuple(penalty)
        checked = np.array([to_row(population[0])[0]], np.int32)
        assert penalties(checked, scenario, compute) == scores[0]
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--population", type=int, nargs="+", default=[STAGE.search.population, 100])
    parser.add_argument("--generations", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    run(STAGE.search, 1, Compute(), 0)  # Loads the compiled code.
    print(f"{'programs':>8}  {'':14}{'ms a generation':>16}{'breeding':>10}{'times Volery':>14}")
    for size in options.population:
        search = STAGE.search.model_copy(update={"population": size})
        runs = [run(search, options.generations, Compute(), seed) for seed in range(options.seeds)]
        sides = {side: sum(totals[side] for totals in runs) for side in runs[0]}
        for side, (breeding, seconds) in sides.items():
            each = 1000 * seconds / options.generations / options.seeds
            print(
                f"{size:8}  {side:14}{each:16.2f}{breeding / seconds:10.1%}{seconds / sides['Volery'][1]:14.1f}"
            )


if __name__ == "__main__":
    main()
