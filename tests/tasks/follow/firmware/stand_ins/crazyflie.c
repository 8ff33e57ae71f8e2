/* Stands in for the Crazyflie's firmware, around the app's own source. Python sets and reads the globals.
 * Its supervisor and commander behave as those of crazyflie-firmware 2a18fc29 do. */
#include "rtos.h"

typedef uint16_t logVarId_t;
float sensed[12];
static logVarId_t logGetVarId(const char *group, const char *name) {
  static const char *names[] = {"vx", "vy", "ax", "ay", "z", "roll", "pitch", "yaw", "y", "z", "x", "y"};
  for (int n = 0; n < 12; n++)
    if (!strcmp(name, names[n]) && !strcmp(group, n / 2 == 4 ? "gyro" : "stateEstimate")) return n;
  abort();
}
static float logGetFloat(logVarId_t id) { return sensed[id]; }

enum { PARAM_UINT8, PARAM_FLOAT = 2, PARAM_PERSISTENT = 4, PARAM_RONLY = 8, LOG_UINT8 = 0, LOG_UINT16, LOG_FLOAT };
typedef struct { const char *name; int type; const void *address; } variable;
#define PARAM_GROUP_START(group) const variable params[] = {
#define LOG_GROUP_START(group) const variable logs[] = {
#define PARAM_ADD(type, name, address) {#name, type, address},
#define LOG_ADD PARAM_ADD
#define PARAM_GROUP_STOP(group) {0}};
#define LOG_GROUP_STOP PARAM_GROUP_STOP

int flow_deck = 1;
typedef const int *paramVarId_t;
#define paramGetVarId(group, name) (strcmp(group, "deck") || strcmp(name, "bcFlow2") ? NULL : &flow_deck)
#define PARAM_VARID_IS_VALID(id) (id)
#define paramGetUint(id) *(id)

int tumbled, battery_low, charger, connected = 1, controller = 1, estimator = 2;
enum { ControllerTypePID = 1, StateEstimatorTypeComplementary = 1 };
static int controllerGetType(void) { return controller; }
static int stateEstimatorGetType(void) { return estimator; }
static bool pmIsBatteryLow(void) { return battery_low; }
static float pmGetBatteryVoltage(void) { return battery_low ? 3.1f : 3.9f; }
static bool pmIsChargerConnected(void) { return charger; }
static bool crtpIsConnected(void) { return connected; }

/* The commander keeps the last setpoint of the highest priority. At the lowest, its idle planner supplies zeros. */
enum { modeDisable, modeAbs, modeVelocity };
enum { PLANNER = 1, STATION, COMMANDER_PRIORITY_EXTRX };
typedef struct {
  struct { float x, y, z; } position, velocity;
  bool velocity_body;
  struct { int x, y, z, yaw; } mode;
} setpoint_t;
int priority;
static setpoint_t latest;
static int now, commanded_at; /* ms */
static void commanderSetSetpoint(setpoint_t *setpoint, int level) {
  if (level >= priority) latest = *setpoint, priority = level, commanded_at = now;
}
static void commanderRelaxPriority(void) { priority = PLANNER; }
void station_hovers(float height) {
  commanderSetSetpoint(&(setpoint_t){.position.z = height, .velocity_body = true, .mode = {modeVelocity, modeVelocity, modeAbs}}, STATION);
}

/* A brushed drone arms itself whenever it may. A brushless one waits to be asked, and then its propellers idle. */
static enum { CHECKING, ARMABLE, SPINNING_UP, READY, AIRBORNE, LANDED, RESETTING, STOPPED } stage;
static int entered_at, thrust_at = -10000;
int brushless, spin_up_time = 400, armed, arming_requests, propellers;
bool request_arming(bool arm) {
  if (!arm || stage == ARMABLE) armed = arm;
  return armed == arm;
}
static bool supervisorRequestArming(bool arm) { return arming_requests += arm, request_arming(arm); }
static bool supervisorIsArmed(void) { return armed; }
static bool supervisorCanFly(void) { return stage == READY || stage == AIRBORNE || stage == LANDED; }
static bool supervisorIsFlying(void) { return stage == AIRBORNE; }

static unsigned next_stage(void) {
  const int age = now - entered_at;
  const bool thrusting = now - thrust_at < 2000;
  switch (stage) {
    case CHECKING: return tumbled ? CHECKING : ARMABLE;
    case ARMABLE: return tumbled ? CHECKING : armed ? SPINNING_UP : ARMABLE;
    case SPINNING_UP: return tumbled || !armed || age > 2000 ? CHECKING : age >= brushless * spin_up_time ? READY : SPINNING_UP;
    case READY: return tumbled || !armed || age > 30000 ? CHECKING : thrusting ? AIRBORNE : READY;
    case AIRBORNE: return tumbled || now - commanded_at > 2000 ? STOPPED : !armed ? RESETTING : thrusting ? AIRBORNE : LANDED;
    case LANDED: return !armed || age > 3000 ? RESETTING : thrusting ? AIRBORNE : LANDED;
    case RESETTING: return CHECKING;
    default: return STOPPED;
  }
}

float wanted[4]; /* thrust on, forward, left, height */
static void pass_10_ms(void) {
  if ((now += 10) % 40 == 0 && next_stage() != stage) {
    stage = next_stage(), entered_at = now;
    if (stage != SPINNING_UP && !supervisorCanFly()) armed = stage == ARMABLE && !brushless;
  }
  if (priority == PLANNER && supervisorCanFly()) commanderSetSetpoint(&(setpoint_t){0}, PLANNER);
  const setpoint_t s = supervisorCanFly() ? latest : (setpoint_t){0};
  const bool thrust = s.mode.x == modeVelocity && s.mode.y == modeVelocity && s.mode.z == modeAbs && s.velocity_body;
  wanted[0] = thrust, wanted[1] = s.velocity.x, wanted[2] = s.velocity.y, wanted[3] = s.position.z;
  if (thrust) thrust_at = now;
  propellers = thrust || (brushless && (stage == SPINNING_UP || supervisorCanFly()));
}

#define P2P_MAX_DATA_SIZE 60
typedef struct { uint8_t size, rssi, port, data[P2P_MAX_DATA_SIZE]; } P2PPacket;
P2PPacket sent;
static void (*receiver)(P2PPacket *);
static void p2pRegisterCB(void (*callback)(P2PPacket *)) { receiver = callback; }
static void radiolinkSendP2PPacketBroadcast(P2PPacket *packet) { sent = *packet; }

#include "volery_app.c"

void boot(void) { set_up(); }
void run_tick(void) {
  tick();
  for (int n = 0; n < 5; n++) pass_10_ms();
}
void deliver(P2PPacket *packet) { receiver(packet); }
