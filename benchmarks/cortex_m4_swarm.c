/* Makes saved calls of an exported swarm again, on the host or on qemu's Cortex-M4F.
 * in.bin holds the calls. out.bin gets them with their results, and counts.bin the timer's counts in each.
 * The drone's memory is left in state.bin, where the next run takes it up.
 * Standard output gets the bytes of state, and of stack on the M4F. */
#include <stdio.h>

#include "swarm_call.h"

#ifdef __ARM_ARCH_7EM__
#include "cortex_m4_start.h"

#define SYSTICK ((volatile uint32_t *)0xE000E010) /* control, reload, and the value, which counts down */

/* The stack's depth is that of the deepest word that the call changes. */
static uint32_t measured(volery_swarm *swarm, call *c, unsigned *stack) {
  enum { WORDS = 6144, PAINT = 0x5AA5C33C };
  static unsigned painted = WORDS;
  volatile uint32_t *top;
  __asm volatile("mov %0, sp" : "=r"(top));
  const int is_step = c->function == STEP;
  for (unsigned n = 1; is_step && n <= painted; n++) *(top - n) = PAINT;
  SYSTICK[1] = 0xFFFFFF, SYSTICK[0] = 5;
  const uint32_t before = SYSTICK[2];
  make_call(swarm, c);
  const uint32_t after = SYSTICK[2];
  if (is_step) {
    for (painted = WORDS; painted > 0 && *(top - painted) == PAINT;) painted--;
    if (4 * painted > *stack) *stack = 4 * painted;
  }
  return (before - after) & 0xFFFFFF;
}
#else
static uint32_t measured(volery_swarm *swarm, call *c, unsigned *stack) {
  make_call(swarm, c);
  return *stack = 0;
}
#endif

int main(void) {
  static volery_swarm swarm;
  static call c;
  FILE *in = fopen("in.bin", "rb"), *out = fopen("out.bin", "wb"), *counts = fopen("counts.bin", "wb");
  FILE *state = fopen("state.bin", "r+b");
  unsigned stack = 0;
  if (!in || !out || !counts || !state) return 1;
  fseek(state, -(long)fread(&swarm, 1, sizeof swarm, state), SEEK_CUR);
  while (fread(&c, sizeof c, 1, in) == 1) {
    const uint32_t count = measured(&swarm, &c, &stack);
    fwrite(&c, sizeof c, 1, out);
    fwrite(&count, sizeof count, 1, counts);
  }
  fwrite(&swarm, sizeof swarm, 1, state);
  printf("%u %u\n", (unsigned)sizeof swarm, stack);
  return fclose(in) || fclose(out) || fclose(counts) || fclose(state);
}
