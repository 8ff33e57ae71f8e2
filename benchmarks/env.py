"""What a step of `volery.env` costs on one thread, with the resets of whole episodes counted in.

python -m benchmarks.env [EXPERIMENT]
"""

import argparse
import time
import timeit

import volery

STEPS = 601
"""An episode of `flock`, and the step that resets it."""


def microseconds(call):
    return min(timeit.repeat(call, timer=time.process_time, number=STEPS, repeat=3)) / STEPS * 1e6


def measured(experiment, episodes):
    env = volery.env(experiment, episodes, threads=1)
    env.reset(seed=0)
    actions = env.action_space.sample()
    step = microseconds(lambda: env.step(actions))
    env.reset(seed=0)
    return env.num_envs, step, microseconds(env._environment._open.tick)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", nargs="?", default="flock")
    experiment = parser.parse_args().experiment
    print("episodes    rows  step, us  of which equations, us  rows a second")
    for episodes in (1, 64, 1024):
        rows, step, equations = measured(experiment, episodes)
        print(f"{episodes:8} {rows:7} {step:9.0f} {equations:23.0f} {rows / step * 1e6:14,.0f}")


if __name__ == "__main__":
    main()
