/* A program for the sanitizers: two radios 5 m apart range while damaged frames come between their own. Prints its counts. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "volery_twr.h"

static volery_twr radios[2];

/* CRC-16/ARC by its catalogue's definition: polynomial 0x8005, with input and output reflected. */
static void seal(uint8_t *frame, size_t size) {
  unsigned sum = 0;
  for (size_t bit = 0; bit < 8 * (size - 2); bit++) sum = sum << 1 ^ ((sum >> 15 ^ frame[bit / 8] >> bit % 8) & 1) * 0x8005;
  frame[size - 2] = frame[size - 1] = 0;
  for (int bit = 0; bit < 16; bit++) frame[size - 2 + bit / 8] |= (sum >> (15 - bit) & 1) << bit % 8;
}

/* From a block of just that size, so that any read beyond it is caught. */
static bool deliver(volery_twr *twr, uint32_t now, const uint8_t *frame, size_t size, uint64_t time, float *range) {
  uint8_t *copy = memcpy(malloc(size + !size), frame, size), payload[VOLERY_TWR_FRAME];
  volery_twr_reception reception = {.range = NAN};
  const bool taken = volery_twr_read(twr, now, copy, size, time, &reception);
  if (taken) memcpy(payload, reception.payload, reception.size);
  if (twr->due - now > 100 && now - twr->due > 100) abort();
  *range = reception.range;
  free(copy);
  return taken;
}

int main(int count, char **arguments) {
  int flips_taken = 0, refusals_that_changed = 0, resealed_taken = 0, ranges = 0, wild = 0;
  srand(atoi(arguments[count - 1]));
  for (int n = 0; n < 2; n++) volery_twr_init(&radios[n], n, -1000u);
  for (uint32_t turn = 0, now = -950u; turn < 8000; turn++, now += 25) {
    volery_twr *receiver = &radios[!(turn % 2)], before;
    uint8_t payload[255] = {0}, frame[255] = {0}, damaged[255];
    const uint64_t time = turn * 25 * 63897600ull, arrival = time + 1066;
    const size_t size = volery_twr_write(&radios[turn % 2], now, payload, rand() % 100, frame);
    float range;
    if (rand() % 50) volery_twr_sent(&radios[turn % 2], time % (1ull << 40));

    /* Up to three flipped bits, or the frame cut short or run on. */
    const size_t length = rand() % 2 ? size : (size_t)rand() % 200;
    for (size_t n = 0; n < sizeof damaged; n++) damaged[n] = n < size ? frame[n] : 1 + rand() % 255;
    for (int n = rand() % 3; n >= 0 && length == size; n--) damaged[rand() % size] ^= 1 << rand() % 8;
    if (length != size || memcmp(damaged, frame, size)) {
      memcpy(&before, receiver, sizeof before);
      const bool taken = deliver(receiver, now, damaged, length, arrival, &range);
      flips_taken += taken && length == size;
      refusals_that_changed += !taken && memcmp(&before, receiver, sizeof before);
    }

    /* Now and then the checksum is right, and the frame is not. */
    const bool resealed = rand() % 10 == 0;
    const size_t kept = resealed && rand() % 2 ? 2 + rand() % (size - 1) : size;
    if (resealed) frame[rand() % 10] = rand(), seal(frame, kept);
    resealed_taken += deliver(receiver, now, frame, kept, arrival % (1ull << 40), &range) && resealed;
    ranges += fabsf(range - 5) < 0.01f;
    wild += fabsf(range - 5) > 4;
  }
  printf("%d %d %d %d %d\n", flips_taken, refusals_that_changed, resealed_taken, ranges, wild);
}
