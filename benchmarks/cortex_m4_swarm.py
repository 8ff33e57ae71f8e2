"""What the exported swarm costs on a Cortex-M4F, and whether it computes there what it does on the host.

    python -m benchmarks.cortex_m4_swarm [CONTROLLER] [--drones N] [--formation NAME] [--seconds N]

The second simulator (exported_swarm.py) flies the swarm with no lost message and a range in each. The calls of its
first, middle and last drone are made again on the host and under qemu, whose timer is set to count instructions.
A tick is all its calls of volery_swarm_hear and one of volery_swarm_step. The tick with the most instructions, while
finding and while flying, is then traced, and each instruction is given its cycles from Arm's Cortex-M4 Technical
Reference Manual. Where that gives a range, the top is taken, and no loads overlap.

`cycles` is for memory with no wait. `from flash` adds an STM32F405's 5 wait states at 168 MHz for each 16-byte line
of code that is entered and each constant that is read from it, as if it had neither cache nor prefetch. The share of
the processor, at 20 Hz, is from that. They are estimates: no chip was timed. It needs what cortex_m4.py needs.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np

import volery
from benchmarks.cortex_m4 import M4F, QEMU, STRICT, double_routines, flash, run
from benchmarks.exported_flight import print_header, print_row
from benchmarks.exported_swarm import CALL, DT, HEAR, STEP, SWARM, Case, Conditions, World

REPLAY = Path(__file__).with_suffix(".c")
SOURCES = ["volery_core.c", "volery_swarm.c"]
OBJECTS = ["volery_core.o", "volery_swarm.o"]
RESULTS = ["velocity", "leader_position", "leader_heading", "mode", "followed", "hovering", "size", "message"]
CLOCK, WAIT_STATES, FLASH_LINE, PIPELINE_REFILL = 168e6, 5, 16, 3
# With this shift an instruction takes 64 ns, and the board's timer runs at 25 MHz.
COUNTING, COUNTS_PER_INSTRUCTION = ["-icount", "shift=6"], 1.6
# The first match counts. A list of registers adds a cycle for each word, and any other instruction takes one.
CYCLES = {
    "vdiv|vsqrt": 14,
    "[su]div": 12,
    "vn?ml[as]|vfn?m[as]|ldrd|strd": 3,
    "v?ldr|v?str|ml[as]|tb[bh]": 2,
}


class Replay:
    """The exported sources in `folder`, built for the host with `flags`, or for the Cortex-M4F."""

    def __init__(self, folder, *, on_m4f=False, flags=("-O1",), name="host"):
        self.folder, self.program = folder, folder / ("m4f.elf" if on_m4f else name)
        self.command = [*QEMU, self.program, *COUNTING] if on_m4f else [self.program]
        if on_m4f:
            run(*M4F, *STRICT, "-c", *SOURCES, folder=folder)
            start = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0"]
            run(*M4F, *start, "-I.", REPLAY, *OBJECTS, "-lm", "-o", self.program, folder=folder)
        else:
            run("cc", *STRICT, *flags, "-I.", REPLAY, *SOURCES, "-lm", "-o", self.program, folder=folder)

    def __call__(self, calls, *options):
        """The calls with their results. Without an INIT, the drone goes on from the last ones."""
        asked = np.array(calls, CALL)
        for name in RESULTS:
            asked[name][asked["function"] == STEP] = 0
        asked.tofile(self.folder / "in.bin")
        (self.folder / "state.bin").touch()
        self.state, self.stack = map(int, run(*self.command, *options, folder=self.folder).split())
        self.instructions = np.fromfile(self.folder / "counts.bin", "<u4") / COUNTS_PER_INSTRUCTION
        return np.fromfile(self.folder / "out.bin", CALL)


def linked_image(folder):
    """The bytes of flash, and the double-precision routines, of what `Replay` has built for the Cortex-M4F."""
    kept = "".join(f",-u,volery_swarm_{name}" for name in ("init", "tell", "hear"))
    alone = ["--specs=nano.specs", "-nostartfiles", f"-Wl,--gc-sections,-e,volery_swarm_step{kept}"]
    run(*M4F, *alone, *OBJECTS, "-lm", "-o", "alone.elf", folder=folder)
    return flash(folder / "alone.elf"), double_routines(folder / "alone.elf")


def busiest_ticks(m4f, calls):
    """For each mode, the most instructions in a tick, and that tick's slice of the calls. `m4f` has just made them."""
    steps = np.flatnonzero(calls["function"] == STEP)
    totals = np.diff(np.cumsum(m4f.instructions)[steps])
    modes = calls["mode"][steps[1:]]
    ticks = {mode: np.where(modes == mode, totals, 0).argmax() for mode in set(modes)}
    return {mode: (totals[n], slice(steps[n] + 1, steps[n + 1] + 1)) for mode, n in ticks.items()}


def instruction_cycles(name, operands):
    cycles = next((cycles for pattern, cycles in CYCLES.items() if re.match(pattern, name)), 1)
    for listed in re.findall(r"\{(.*)\}", operands):
        for register in listed.split(","):
            ends = [int(number) for number in re.findall(r"\d+", register)] or [0]
            cycles += (ends[-1] - ends[0] + 1) * (2 if register.strip().startswith("d") else 1)
    return cycles


def traced_cycles(m4f, calls, tick):
    """The instructions in the swarm's functions during one tick; their cycles; and those with the flash's waits."""
    m4f(calls[: tick.start])
    m4f(calls[tick], "-singlestep", "-d", "exec,nochain", "-D", "trace.log")
    listing = run("arm-none-eabi-objdump", "-d", m4f.program, folder=m4f.folder)
    code = {
        int(address, 16): (
            len(bits.replace(" ", "")) // 2,
            instruction_cycles(name, operands),
            "[pc" in operands,
        )
        for address, bits, name, operands in re.findall(
            r"^ +(\w+):\t([\w ]+)\t(\S+)(.*)", listing, re.MULTILINE
        )
    }
    trace = re.findall(r"^Trace.*?/(\w+)/.*\] (\w*)", (m4f.folder / "trace.log").read_text(), re.MULTILINE)
    instructions = cycles = waits = 0
    caller = line = None
    for n, (address, function) in enumerate(trace[:-1]):
        if caller is None and function in ("volery_swarm_hear", "volery_swarm_step"):
            caller = trace[n - 1][1]
        elif function == caller:
            caller = None
        if caller is not None:
            at = int(address, 16)
            size, own, reads_constant = code[at]
            jumps = int(trace[n + 1][0], 16) != at + size
            first, last = at // FLASH_LINE, (at + size - 1) // FLASH_LINE
            instructions += 1
            cycles += own + PIPELINE_REFILL * jumps
            waits += (first != line) + (last != first) + reads_constant
            line = None if jumps else last
    return instructions, cycles, cycles + WAIT_STATES * waits


def busy_calls(world, rank, drones, seconds, formation="chain"):
    conditions = Conditions(gap_rate=0, range_every=1, heights=0.1)
    return world.calls(Case(drones, formation=formation, conditions=conditions, duration=seconds), rank)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("controller", nargs="?", default=SWARM)
    parser.add_argument("--drones", type=int, default=13)
    parser.add_argument("--formation", default="ring")
    parser.add_argument("--seconds", type=float, default=30, help="of flight, after the bearings are found")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, busiest, stack, differing = Path(name), {}, 0, 0
        volery.export(args.controller, folder, target="swarm", settings={"task.formation": args.formation})
        world, m4f = World(folder), Replay(folder, on_m4f=True)
        for rank in (0, args.drones // 2, args.drones - 1):
            calls = busy_calls(world, rank, args.drones, args.seconds, args.formation)
            differing += np.count_nonzero(m4f(calls).view(np.uint32) != calls.view(np.uint32))
            stack = max(stack, m4f.stack)
            for mode, (count, tick) in busiest_ticks(m4f, calls).items():
                if count > busiest.get(mode, [0])[0]:
                    busiest[mode] = count, calls, tick
        size, doubles = linked_image(folder)
        print_header("flash", "state", "stack", "double routines", "words that differ from the host's")
        print_row(*(f"{n:,}" for n in (size, m4f.state, stack)), " ".join(doubles) or "none", str(differing))
        print()
        print_header("busiest tick", "messages", "instructions", "cycles", "from flash", "of 168 MHz")
        for mode, (_, calls, tick) in sorted(busiest.items()):
            heard, counts = np.sum(calls[tick]["function"] == HEAR), traced_cycles(m4f, calls, tick)
            cells = [*(f"{n:,}" for n in (heard, *counts)), f"{counts[-1] / DT / CLOCK:.1%}"]
            print_row(["finding", "flying", "landing"][mode], *cells)


if __name__ == "__main__":
    main()
