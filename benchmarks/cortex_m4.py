"""What an exported follower costs on a Cortex-M4F, and whether it computes there what the engine does.

    python benchmarks/cortex_m4.py [CONTROLLER]... [--flights N]

The engine flies under `harsh` conditions and records a follower's inputs. The C replays them on the host and
under qemu. Flash is a linked image of the two functions and all that they call. The stack is measured by
painting it. It needs gcc-arm-none-eabi, libnewlib-arm-none-eabi, qemu-system-arm and a C compiler.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import volery
from volery.runs.controller import entered
from volery.runs.evaluation import evaluation_scenarios
from volery.tasks.follow.task import Follow

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wdouble-promotion", "-Werror"]
M4F = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard", "-Os"]
QEMU = ["qemu-system-arm", "-M", "mps2-an386", "-nic", "none", "-display", "none", "-monitor", "none"]
QEMU += ["-serial", "none", "-semihosting-config", "enable=on,target=native", "-kernel"]
REPLAY = Path(__file__).with_suffix(".c")
OUTPUTS = ["command", "leader_position", "leader_heading", "hovering"]


class Recorded(Follow):
    def sense(self, me):
        inputs = super().sense(me)
        me.inputs = list(inputs.values())
        return inputs


def engine_flights(candidate, count):
    """The last follower's first estimates (flights, 3), inputs (flights, ticks, 12) and outputs (..., 6)."""
    task = Recorded.model_validate(candidate.task.model_dump())
    fields = task.fields_in_time(candidate.genome, evaluation_scenarios(0, count), ["inputs", *OUTPUTS])
    outputs = np.concatenate([fields[name][:, :, -1] for name in OUTPUTS], axis=-1)
    return outputs[:, 0, 2:5], fields["inputs"][:, 1:, -1], outputs[:, 1:]


def run(*command, folder):
    return subprocess.run(
        command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True, timeout=300
    ).stdout


class Replay:
    """The exported sources in `folder`, built for the host or for the Cortex-M4F."""

    def __init__(self, folder, *, on_m4f=False):
        self.folder, self.program = folder, folder / ("m4f.elf" if on_m4f else "host")
        self.emulator = QEMU if on_m4f else []
        if on_m4f:
            run(*M4F, *STRICT, "-c", "volery.c", folder=folder)
            start = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0"]
            run(*M4F, *start, "-I.", REPLAY, "volery.o", "-lm", "-o", self.program, folder=folder)
        else:
            run("cc", *STRICT, "-O1", "-I.", REPLAY, "volery.c", "-lm", "-o", self.program, folder=folder)

    def __call__(self, first_estimates, inputs):
        flights, ticks, _ = np.shape(inputs)
        records = np.hstack(
            [np.full((flights, 1), ticks), first_estimates, np.reshape(inputs, (flights, -1))]
        )
        records.astype("<f4").tofile(self.folder / "in.bin")
        self.state, self.stack = map(int, run(*self.emulator, self.program, folder=self.folder).split())
        return np.fromfile(self.folder / "out.bin", "<f4").reshape(flights, ticks, 6)


class Image(NamedTuple):
    flash: int
    instructions: int
    """In the code of a step, counting each once."""
    double_routines: list[str]


def flash(image):
    text, data = run("arm-none-eabi-size", image, folder=image.parent).splitlines()[1].split()[:2]
    return int(text) + int(data)


def double_routines(image):
    symbols = run("arm-none-eabi-nm", image, folder=image.parent)
    return re.findall(r"__aeabi_c?d\w+|__aeabi_\w+2d|__\w+df\w*", symbols)


def linked_image(folder):
    """Of the object that `Replay` has built for the Cortex-M4F."""
    alone = ["--specs=nano.specs", "-nostartfiles", "-Wl,--gc-sections,-e,volery_step,-u,volery_init"]
    run(*M4F, *alone, "volery.o", "-lm", "-o", "alone.elf", folder=folder)
    code = "".join(
        run("arm-none-eabi-objdump", f"--disassemble={function}", "alone.elf", folder=folder)
        for function in ("volery_step", "equations", "are_sound")
    )
    return Image(
        flash(folder / "alone.elf"),
        len(re.findall(r"^ +\w+:\t[\w ]+\t[a-z]", code, re.MULTILINE)),
        double_routines(folder / "alone.elf"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("controllers", nargs="*", default=["builtin:follow-link"])
    parser.add_argument("--flights", type=int, default=10)
    args = parser.parse_args()
    print(
        "| controller | flash | state | stack | instructions | double routines | M4F - host | host - engine |"
    )
    print("|---" * 8 + "|")
    for controller in args.controllers:
        candidate = entered(controller, None, {"task.conditions": "harsh"})
        first, inputs, expected = engine_flights(candidate, args.flights)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            volery.export(controller, folder)
            host, m4f = Replay(folder)(first, inputs), Replay(folder, on_m4f=True)
            gaps = [f"{np.abs(host - other).max():.2g}" for other in (m4f(first, inputs), expected)]
            image = linked_image(folder)
        sizes = [f"{n:,}" for n in (image.flash, m4f.state, m4f.stack, image.instructions)]
        print("|", " | ".join([controller, *sizes, " ".join(image.double_routines) or "none", *gaps]), "|")


if __name__ == "__main__":
    main()
