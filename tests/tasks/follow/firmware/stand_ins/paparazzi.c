/* Stands in for Paparazzi, around the module's own source. Python sets and reads the globals.
 * As in tudelft/paparazzi 3881621a, GUIDED mode keeps its last setpoint for ever, and no failsafe watches it. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct NedCoor_f { float x, y, z; } position, speed, acceleration;
struct FloatEulers { float phi, theta, psi; } eulers;
struct FloatRates { float p, q, r; } body_rates;
static struct NedCoor_f *stateGetPositionNed_f(void) { return &position; }
static struct NedCoor_f *stateGetSpeedNed_f(void) { return &speed; }
static struct NedCoor_f *stateGetAccelNed_f(void) { return &acceleration; }
static struct FloatEulers *stateGetNedToBodyEulers_f(void) { return &eulers; }
static struct FloatRates *stateGetBodyRates_f(void) { return &body_rates; }

uint32_t microseconds;
static uint32_t get_sys_time_usec(void) { return microseconds; }

#define DATALINK
#define USE_GPS 1
enum { RC_OK, RC_LOST, RC_REALLY_LOST };
struct { int status; } radio_control;
struct { int bat_low; } electrical;
int gps_fix = 1, datalink_time;
#define GpsFixValid() gps_fix

#ifndef GUIDANCE_H_USE_REF
#define GUIDANCE_H_USE_REF 1
#endif
struct { int use_ref; } guidance_h = {GUIDANCE_H_USE_REF};
static float place[2], velocity[2], sink;
static bool holds_place = true;
int commands;
static void guidance_h_set_pos(float north, float east) { place[0] = north, place[1] = east, holds_place = true; }
void guidance_h_set_body_vel(float forward, float right) {
  velocity[0] = forward * cosf(eulers.psi) - right * sinf(eulers.psi);
  velocity[1] = forward * sinf(eulers.psi) + right * cosf(eulers.psi);
  holds_place = false, commands++;
}
static void guidance_v_set_vz(float down) { sink = down; }

enum { AP_MODE_KILL, AP_MODE_FAILSAFE, AP_MODE_GUIDED = 19 };
int mode, in_flight = 1, messages_sent;
static uint8_t autopilot_get_mode(void) { return mode; }
static bool autopilot_in_flight(void) { return in_flight; }
bool autopilot_set_mode(uint8_t wanted) {
  if (wanted == mode) return false;
  guidance_h_set_pos(position.x, position.y);
  mode = wanted, sink = wanted == AP_MODE_FAILSAFE ? 1.5f : 0, in_flight &= wanted != AP_MODE_KILL;
  return true;
}

/* What the guidance flies: north, east and down, m/s. Without its reference model it goes to the last place. */
float flown[3];
void run_guidance(void) {
  const bool by_velocity = !holds_place && guidance_h.use_ref, steered = in_flight && mode != AP_MODE_FAILSAFE;
  flown[0] = !steered ? 0 : by_velocity ? velocity[0] : place[0] - position.x;
  flown[1] = !steered ? 0 : by_velocity ? velocity[1] : place[1] - position.y;
  flown[2] = sink;
  in_flight &= !(sink > 0 && position.z >= 0);
  if (mode == AP_MODE_FAILSAFE && !in_flight) autopilot_set_mode(AP_MODE_KILL);
}

#include "modules/volery/volery_follower.c"

uint8_t sent[255], sent_size;
static void send(const uint8_t *bytes, uint8_t size) { memcpy(sent, bytes, sent_size = size), messages_sent++; }
void boot(void) { volery_follower_init(), volery_set_sender(send); }
const float *own_motion(void) { return volery_chain.in.own_velocity; }
const float *leader_position(void) { return volery_chain.out.leader_position; }
const float *leader_range(void) { return &volery_chain.previous.range; }
