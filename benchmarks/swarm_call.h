/* One call of the exported swarm, with its arguments and its results, as plain data that can be saved and made again. */
#include <stdint.h>

#include "volery_swarm.h"

enum { INIT, TELL, HEAR, STEP };

/* As CALL in exported_swarm.py. */
typedef struct {
  int32_t function;
  int32_t rank, drones;                                     /* INIT */
  float pose[3];                                            /* TELL */
  float range;                                              /* HEAR */
  float own_velocity[2], own_acceleration[2], own_yaw_rate; /* STEP */
  float height, pilot_velocity[2];
  int32_t land;
  float velocity[2], leader_position[2], leader_heading; /* from STEP */
  int32_t mode, followed, hovering;
  uint32_t size; /* the message: to HEAR, or from STEP */
  uint8_t message[64];
} call;

static inline void make_call(volery_swarm *swarm, call *c) {
  if (c->function == INIT) {
    volery_swarm_init(swarm, c->rank, c->drones);
  } else if (c->function == TELL) {
    volery_swarm_tell(swarm, c->pose[0], c->pose[1], c->pose[2]);
  } else if (c->function == HEAR) {
    volery_swarm_hear(swarm, c->message, c->size, c->range);
  } else {
    volery_swarm_input in = {.own_yaw_rate = c->own_yaw_rate, .height = c->height, .land = c->land != 0};
    volery_swarm_output out;
    for (int axis = 0; axis < 2; axis++) {
      in.own_velocity[axis] = c->own_velocity[axis];
      in.own_acceleration[axis] = c->own_acceleration[axis];
      in.pilot_velocity[axis] = c->pilot_velocity[axis];
    }
    c->size = (uint32_t)volery_swarm_step(swarm, &in, &out, c->message);
    for (int axis = 0; axis < 2; axis++) {
      c->velocity[axis] = out.velocity[axis];
      c->leader_position[axis] = out.leader_position[axis];
    }
    c->leader_heading = out.leader_heading;
    c->mode = (int32_t)out.mode, c->followed = out.followed, c->hovering = out.hovering;
  }
}
