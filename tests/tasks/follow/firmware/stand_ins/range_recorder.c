/* Stands in for the app, for tests of the Loco deck's driver alone. */
#include <string.h>

#include "volery_ranging.h"

int rank = 255, messages, range_count;
float antenna_delay;
struct { float rank, range; } ranges[64];
uint8_t message[256], message_size;
static void (*sender)(const uint8_t *, uint8_t);

uint8_t volery_own_rank(void) { return rank; }
float volery_antenna_delay(void) { return antenna_delay; }
void volery_set_sender(void (*send)(const uint8_t *, uint8_t)) { sender = send; }
void volery_report_range(uint8_t from, float range) { ranges[range_count].rank = from, ranges[range_count++].range = range; }
void volery_report_message(const uint8_t *bytes, uint8_t size) { memcpy(message, bytes, message_size = size), messages += size > 0; }
void broadcast(const uint8_t *bytes, uint8_t size) { sender(bytes, size); }
