/* Replays recorded inputs through an exported follower, on the host or on qemu's Cortex-M4F.
 * in.bin holds flights: a count of ticks and the leader's first pose, then 12 floats for each tick.
 * out.bin gets 6 floats for each tick. Standard output gets the bytes of state, and of stack on the M4F. */
#include <stdio.h>

#include "volery.h"

#ifdef __ARM_ARCH_7EM__
#include "cortex_m4_start.h"

/* The deepest word below the stack pointer that a step changes. */
static unsigned step(volery_state *state, const volery_input *in, volery_output *out) {
  enum { WORDS = 512, PAINT = 0x5AA5C33C };
  volatile uint32_t *top;
  int depth = WORDS;
  __asm volatile("mov %0, sp" : "=r"(top));
  for (int n = 1; n <= WORDS; n++) top[-n] = PAINT;
  volery_step(state, in, out);
  while (depth > 0 && top[-depth] == PAINT) depth--;
  return 4 * depth;
}
#else
static unsigned step(volery_state *state, const volery_input *in, volery_output *out) {
  volery_step(state, in, out);
  return 0;
}
#endif

int main(void) {
  static volery_state state;
  FILE *inputs = fopen("in.bin", "rb"), *outputs = fopen("out.bin", "wb");
  unsigned deepest = 0;
  float x[12];
  if (!inputs || !outputs) return 1;
  while (fread(x, sizeof *x, 4, inputs) == 4) {
    volery_init(&state, x[1], x[2], x[3]);
    for (int ticks = (int)x[0]; ticks > 0 && fread(x, sizeof x, 1, inputs) == 1; ticks--) {
      /* By position, so that the order of the fields is checked too. */
      volery_input in = {{x[0], x[1]}, {x[2], x[3]}, x[4], x[5] != 0, x[6], {x[7], x[8]}, {x[9], x[10]}, x[11]};
      volery_output out;
      unsigned depth = step(&state, &in, &out);
      float y[] = {out.velocity[0], out.velocity[1], out.leader_position[0], out.leader_position[1], out.leader_heading, out.hovering};
      fwrite(y, sizeof y, 1, outputs);
      deepest = depth > deepest ? depth : deepest;
    }
  }
  printf("%u %u\n", (unsigned)sizeof state, deepest);
  return fclose(outputs);
}
