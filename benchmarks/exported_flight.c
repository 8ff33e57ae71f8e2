/* A leader-follower world for the exported C. It shares no code and no random numbers with the engine,
 * and works in double precision. exported_flight.py builds and calls it. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "arithmetic.h"
#include "volery.h"

#define DT 0.05
#define TICKS 3000
#define LAG 0.3636
#define SPEED_LIMIT 0.6
#define COLLISION 0.5
#define LOST 3.0
#define AT_REST 0.01       /* m/s: a slower leader has no course */
#define HOVER_TICKS 20     /* of silence, after which the command must be zero */
#define SETTLED_TICKS 200  /* at the end of a trial, in which a follower that found its leader stays near */
#define LONGEST_LATENCY 15

enum { RANDOM, STRAIGHT, STOPS };
enum { FITNESS, COLLIDED, WAS_LOST, ERROR, EFFORT, HOVERED, FOUND, RESULTS };

/* In the order of Conditions in exported_flight.py. */
typedef struct {
  double start_spread, heading_spread, first_error;
  double range_noise, range_bias, outlier_rate;
  double velocity_noise, acceleration_noise, acceleration_bias, yaw_rate_noise, yaw_rate_bias;
  double gap_rate, yaw_rate, latency, range_every, outage, outage_from, outage_until;
} conditions;

typedef struct { float velocity[2], acceleration[2], yaw_rate, range; } message;

typedef struct {
  vector position, velocity, acceleration, command, acceleration_bias;
  double heading, cosine, sine, yaw_rate, lag, yaw_rate_bias, range_bias;
  message measured, on_air[LONGEST_LATENCY + 1];
  int gap_left, outage_tick;
  double in_range, in_line;
  volery_state onboard;
} drone;

static vector to_body(const drone *me, vector v) {
  return (vector){me->cosine * v.x + me->sine * v.y, me->cosine * v.y - me->sine * v.x};
}
static vector to_world(const drone *me, vector v) {
  return (vector){me->cosine * v.x - me->sine * v.y, me->cosine * v.y + me->sine * v.x};
}
static void face(drone *me, double heading) { me->heading = heading, me->cosine = cos(heading), me->sine = sin(heading); }

typedef struct { double course, speed, next_change, next_stop, stopped_until; } pilot;

static vector leader_command(pilot *p, int kind, double now, dice *d) {
  if (kind != STRAIGHT && now >= p->next_change) {
    p->course += normal(d, PI / 6);
    p->speed = clamp(p->speed + normal(d, 0.05), 0.2, 0.45);
    p->next_change += uniform(d, 2, 8);
  }
  if (kind == STOPS && now >= p->next_stop) {
    p->stopped_until = now + uniform(d, 5, 15);
    p->next_stop = p->stopped_until + uniform(d, 20, 40);
  }
  return now < p->stopped_until ? (vector){0, 0} : (vector){p->speed * cos(p->course), p->speed * sin(p->course)};
}

static void line_up(drone *all, int count, double course, const conditions *c, dice *d) {
  for (int n = 1, failures = 0; n < count;) {
    double bearing = course + PI + uniform(d, -c->start_spread, c->start_spread), distance = uniform(d, 1, 1.5);
    int clear = 1;
    all[n].position = (vector){all[n - 1].position.x + distance * cos(bearing), all[n - 1].position.y + distance * sin(bearing)};
    for (int other = 0; other < n - 1; other++) clear &= size(minus(all[n].position, all[other].position)) >= 1;
    if (clear) n++, failures = 0;
    else if (++failures == 100) n = n > 4 ? n - 4 : 1, failures = 0;
  }
}

static void switch_on(drone *all, int count, const conditions *c, dice *d) {
  for (drone *me = all; me < all + count; me++) {
    face(me, uniform(d, -c->heading_spread, c->heading_spread));
    me->lag = LAG * uniform(d, 0.95, 1.05);
    me->yaw_rate = normal(d, c->yaw_rate);
    me->acceleration_bias.x = normal(d, c->acceleration_bias);
    me->acceleration_bias.y = normal(d, c->acceleration_bias);
    me->yaw_rate_bias = normal(d, c->yaw_rate_bias);
    me->range_bias = normal(d, c->range_bias);
    me->outage_tick = (int)(uniform(d, c->outage_from, c->outage_until) / DT);
    if (me == all) continue;
    vector seen = to_body(me, minus(me[-1].position, me->position));
    seen.x += normal(d, c->first_error);
    seen.y += normal(d, c->first_error);
    volery_init(&me->onboard, seen.x, seen.y, me[-1].heading - me->heading + normal(d, c->first_error));
  }
}

static void move(drone *me) {
  me->acceleration = (vector){(me->command.x - me->velocity.x) / (me->lag + DT), (me->command.y - me->velocity.y) / (me->lag + DT)};
  me->velocity.x += me->acceleration.x * DT, me->velocity.y += me->acceleration.y * DT;
  me->position.x += me->velocity.x * DT, me->position.y += me->velocity.y * DT;
  if (me->yaw_rate != 0) face(me, me->heading + me->yaw_rate * DT);
}

static void measure(drone *me, const conditions *c, dice *d) {
  vector velocity = to_body(me, me->velocity), acceleration = to_body(me, me->acceleration);
  me->measured.velocity[0] = velocity.x + normal(d, c->velocity_noise);
  me->measured.velocity[1] = velocity.y + normal(d, c->velocity_noise);
  me->measured.acceleration[0] = acceleration.x + me->acceleration_bias.x + normal(d, c->acceleration_noise);
  me->measured.acceleration[1] = acceleration.y + me->acceleration_bias.y + normal(d, c->acceleration_noise);
  me->measured.yaw_rate = me->yaw_rate + me->yaw_rate_bias + normal(d, c->yaw_rate_noise);
}

static volery_input listen(drone *me, double distance, int tick, int in_outage, const conditions *c, dice *d) {
  message *sent = &me->on_air[tick % (LONGEST_LATENCY + 1)];
  int sent_at = tick - (int)c->latency;
  volery_input in = {
      .own_velocity = {me->measured.velocity[0], me->measured.velocity[1]},
      .own_acceleration = {me->measured.acceleration[0], me->measured.acceleration[1]},
      .own_yaw_rate = me->measured.yaw_rate};

  *sent = me[-1].measured;
  sent->range = distance + me->range_bias + normal(d, c->range_noise);
  if (uniform(d, 0, 1) < c->outlier_rate) sent->range += uniform(d, 0.5, 1.5);
  if (tick % (int)c->range_every) sent->range = NAN;
  if (me->gap_left == 0 && uniform(d, 0, 1) < c->gap_rate) me->gap_left = 1 + (int)uniform(d, 0, 9);
  in.received = sent_at >= 0 && me->gap_left == 0 && !in_outage;
  me->gap_left -= me->gap_left > 0;
  if (in.received) {
    message heard = me->on_air[sent_at % (LONGEST_LATENCY + 1)];
    in.range = heard.range, in.leader_yaw_rate = heard.yaw_rate;
    for (int axis = 0; axis < 2; axis++)
      in.leader_velocity[axis] = heard.velocity[axis], in.leader_acceleration[axis] = heard.acceleration[axis];
  }
  return in;
}

static void follow(drone *me, int tick, const conditions *c, dice *d, double *result) {
  vector ahead = minus(me[-1].position, me->position), course = me[-1].velocity;
  double distance = size(ahead), speed = size(course);
  int silent_for = tick - me->outage_tick + 1, in_outage = silent_for >= 1 && silent_for <= lround(c->outage / DT);
  volery_input in = listen(me, distance, tick, in_outage, c, d);
  volery_output out;

  volery_step(&me->onboard, &in, &out);
  me->command = to_world(me, (vector){clamp(out.velocity[0], -SPEED_LIMIT, SPEED_LIMIT), clamp(out.velocity[1], -SPEED_LIMIT, SPEED_LIMIT)});

  /* The thesis's equations 5 and 6. */
  me->in_range += 1 - 1 / (1 + exp(distance < 1 ? 50 * (distance - 0.7) : -5 * (distance - 2.3)));
  if (speed > AT_REST) {
    double angle = acos(clamp((ahead.x * course.x + ahead.y * course.y) / (distance * speed), -1, 1));
    me->in_line += 1 - 1 / (1 + exp(-10 * (angle - PI / 4)));
  }
  result[ERROR] += size(minus(to_body(me, ahead), (vector){out.leader_position[0], out.leader_position[1]})) / TICKS;
  result[EFFORT] += size(me->acceleration) / TICKS;
  if (!(distance <= LOST)) result[WAS_LOST] = 1;
  if (!(distance <= LOST) && tick >= TICKS - SETTLED_TICKS) result[FOUND] = 0;
  if (in_outage && silent_for >= HOVER_TICKS && !(out.hovering && size(me->command) == 0)) result[HOVERED] = 0;
}

/* Flies one trial, and fills RESULTS zeroed numbers for each follower. */
static void fly_trial(const conditions *c, int leader, int followers, dice *d, double (*results)[RESULTS]) {
  drone *all = calloc(followers + 1, sizeof *all);
  pilot p = {0};
  p.course = uniform(d, -PI, PI);
  p.speed = uniform(d, 0.25, 0.45);
  p.next_change = uniform(d, 2, 8);
  p.next_stop = uniform(d, 20, 40);
  line_up(all, followers + 1, p.course, c, d);
  switch_on(all, followers + 1, c, d);
  for (int n = 0; n < followers; n++) results[n][HOVERED] = results[n][FOUND] = 1;

  for (int tick = 0; tick < TICKS; tick++) {
    for (int n = 0; n <= followers; n++) move(&all[n]), measure(&all[n], c, d);
    all[0].command = leader_command(&p, leader, tick * DT, d);
    for (int n = 1; n <= followers; n++) {
      follow(&all[n], tick, c, d, results[n - 1]);
      for (int other = 0; other < n; other++) {
        vector gap = minus(all[n].position, all[other].position);
        if (gap.x * gap.x + gap.y * gap.y < COLLISION * COLLISION) results[n - 1][COLLIDED] = 1;
      }
    }
  }
  for (int n = 1; n <= followers; n++) results[n - 1][FITNESS] = all[n].in_range / TICKS * all[n].in_line / TICKS;
  free(all);
}

void fly(const conditions *c, int leader, int followers, const uint64_t *seeds, int trials, double (*results)[RESULTS]) {
  for (int trial = 0; trial < trials; trial++)
    fly_trial(c, leader, followers, &(dice){.counter = seeds[trial]}, results + (size_t)trial * followers);
}
