"""Volery scores the genomes, and pycma does the search. Needs `pip install cma`."""

import cma

import volery

problem = volery.Problem("flock")
options = {"popsize": 32, "CMA_diagonal": True, "seed": 1, "verbose": -9}
search = cma.CMAEvolutionStrategy(problem.space.start, 0.2, options)
for generation in range(100):
    genomes = search.ask()
    scores = problem.score(genomes, trials=2, seed=generation, metrics=["flocking"])
    search.tell(genomes, -scores["flocking"].mean(axis=1))  # pycma minimises.

saved = problem.save(problem.space.legal([search.result.xfavorite])[0], "flock-by-pycma.json")
(result,) = volery.evaluate(saved, trials=200, progress=False)
print(f"flocking on fresh scenarios: {result.metrics['flocking'].mean:.3f}")
