/* A world for the exported swarm. It shares no code and no random numbers with the engine, and works in double
 * precision. The drones know of each other only through their messages' bytes. exported_swarm.py builds and calls it. */
#include <stdlib.h>
#include <string.h>

#include "arithmetic.h"
#include "swarm_call.h"

#define DT 0.05
#define LAG 0.3636
#define RADIO_REACH 20.0
#define COLLISION 0.5
#define LOST 4.0
#define LATE_TICKS 600
#define SHAPE_FROM 60.0
#define LEAST_WAY 0.75
#define MOST VOLERY_SWARM_DRONES

/* These are in the order of their namesakes in exported_swarm.py. */
enum { RANDOM, ROOM, THROUGH, PATH };
enum { NO_FAULT, DROPOUT, NO_FLOW, NO_RADIO, NO_SENSORS, TOLD_TO_LAND };

typedef struct {
  double scale, scale_spread, wobble, wobble_time, drift, drift_time, velocity_noise;
  double acceleration_noise, acceleration_bias, yaw_rate_noise, yaw_rate_bias;
  double range_noise, outlier_rate, antenna_bias, wander, wander_time, blocked_every, range_every, gap_rate;
  double yaw_rate, heights, ranges_together;
} conditions;

typedef struct {
  conditions c;
  double duration, max_speed, first_speed[2], speed[2], fault_at;
  const vector *path;     /* the pilot's velocity at each tick */
  const vector *recorded; /* velocity errors at each tick */
  const vector *places;   /* of the formation, or NULL for a chain */
  int drones, pilot, fault, faulty, recorded_ticks;
} test;

typedef struct {
  double collision, lost, landed, late, slow;
  double finding_time, localization_error, effort, shape_error, way, nearest;
  double hovered_at[MOST], landed_at[MOST]; /* on the test's clock, or NAN */
} result;

/* What passes from one drone to another. The wander and the blockage are the pair's: they are kept under the higher rank. */
typedef struct { double wander, range; int blocked_left, gap_left, in_reach; } link;

typedef struct {
  vector position, velocity, acceleration, command, facing, wobble, drift, acceleration_bias;
  double height, lag, scale, yaw_rate, yaw_rate_bias, antenna_bias;
  int airborne, fault, recorded_tick, range_phase;
  call said, on_air;
  link from[MOST];
  volery_swarm onboard;
} drone;

typedef struct { double course, speed, next_change; vector goal; } pilot;
typedef struct { double sum, count; } mean;
/* A first-order Gauss-Markov process: what a tick keeps of it, and the deviation of what it adds. */
typedef struct { double kept, added; } process;

typedef struct {
  const test *t;
  dice d;
  drone all[MOST];
  process wobble, drift, wander;
  mean error, effort, shape, way;
  int watched;
  call *log;
} world;

static process wanders(double by, double over) { return (process){exp(-DT / over), by * sqrt(1 - exp(-2 * DT / over))}; }
static vector wandered(vector v, process p, dice *d) { return plus(times(p.kept, v), normal_vector(d, p.added)); }
static void add(mean *m, double value, double weight) { m->sum += value, m->count += weight; }
static void store(float *pair, vector v) { pair[0] = (float)v.x, pair[1] = (float)v.y; }
static vector seen_by(const drone *me, const drone *other) { return turned_back(minus(other->position, me->position), me->facing); }

/* Drones that are told to land take seconds to come down, and go on sending. One that a guard lands is silent at once. */
static int is_running(const world *w, const drone *me) { return me->airborne || w->t->fault == TOLD_TO_LAND; }

static void ask(world *w, drone *me, call *c) {
  make_call(&me->onboard, c);
  if (w->log && me == w->all + w->watched) *w->log++ = *c;
}

static void scatter(world *w) {
  drone *all = w->all;
  for (int n = 1, failures = 0; n < w->t->drones;) {
    const double distance = uniform(&w->d, 1.5, 2.5);
    int clear = 1;
    all[n].position = plus(all[n - 1].position, polar(distance, uniform(&w->d, -PI, PI)));
    for (int other = 0; other < n - 1; other++) clear &= size(minus(all[n].position, all[other].position)) >= 1.5;
    if (clear) n++, failures = 0;
    else if (++failures == 100) n = 1, failures = 0;
  }
}

static void switch_on(world *w, int rank) {
  const conditions *c = &w->t->c;
  drone *me = w->all + rank;
  dice *d = &w->d;
  me->airborne = 1;
  me->facing = polar(1, uniform(d, -PI, PI));
  me->height = 1 + c->heights + uniform(d, -c->heights, c->heights);
  me->lag = LAG * uniform(d, 0.95, 1.05);
  me->scale = c->scale + normal(d, c->scale_spread);
  me->wobble = normal_vector(d, c->wobble);
  me->drift = normal_vector(d, c->drift);
  me->recorded_tick = (int)uniform(d, 0, w->t->recorded_ticks);
  me->acceleration_bias = normal_vector(d, c->acceleration_bias);
  me->yaw_rate = normal(d, c->yaw_rate);
  me->yaw_rate_bias = normal(d, c->yaw_rate_bias);
  me->antenna_bias = normal(d, c->antenna_bias);
  me->range_phase = (int)uniform(d, 0, c->ranges_together ? 0 : c->range_every);
  for (int other = 0; other < rank; other++) me->from[other].wander = normal(d, c->wander);

  ask(w, me, &(call){.function = INIT, .rank = rank, .drones = w->t->drones});
  if (rank > 0 && !VOLERY_SWARM_BLIND) {
    const vector turn = turned_back(me[-1].facing, me->facing);
    call typed = {.function = TELL};
    store(typed.pose, plus(seen_by(me, me - 1), normal_vector(d, 0.2)));
    typed.pose[2] = (float)(atan2(turn.y, turn.x) + normal(d, 0.2));
    ask(w, me, &typed);
  }
}

/* In the drone's own frame. */
static vector believed_velocity(const world *w, const drone *me) {
  const vector error = w->t->recorded ? w->t->recorded[me->recorded_tick % w->t->recorded_ticks] : plus(me->wobble, me->drift);
  return plus(times(me->fault == NO_FLOW ? 0.3 : me->scale, turned_back(me->velocity, me->facing)), error);
}

static void move(world *w, drone *me) {
  me->acceleration = turned(times(1 / (me->lag + DT), minus(me->command, believed_velocity(w, me))), me->facing);
  me->velocity = plus(me->velocity, times(DT, me->acceleration));
  me->position = plus(me->position, times(DT, me->velocity));
  if (me->yaw_rate != 0) me->facing = turned(me->facing, polar(1, me->yaw_rate * DT));
  me->wobble = wandered(me->wobble, w->wobble, &w->d);
  me->drift = wandered(me->drift, w->drift, &w->d);
  me->recorded_tick++;
}

static void control(world *w, drone *me, vector wanted) {
  const conditions *c = &w->t->c;
  const double limit = w->t->max_speed, spoilt = me->fault == NO_SENSORS ? NAN : 1;
  const vector acceleration = plus(turned_back(me->acceleration, me->facing), me->acceleration_bias);
  call *step = &me->said;
  *step = (call){.function = STEP, .height = (float)me->height, .land = me->fault == TOLD_TO_LAND};
  store(step->own_velocity, times(spoilt, plus(believed_velocity(w, me), normal_vector(&w->d, c->velocity_noise))));
  store(step->own_acceleration, plus(acceleration, normal_vector(&w->d, c->acceleration_noise)));
  step->own_yaw_rate = (float)(me->yaw_rate + me->yaw_rate_bias + normal(&w->d, c->yaw_rate_noise));
  store(step->pilot_velocity, turned_back(wanted, me->facing));
  ask(w, me, step);
  me->command = (vector){clamp(step->velocity[0], -limit, limit), clamp(step->velocity[1], -limit, limit)};
}

static void measure_range(world *w, link *l, const drone *sender, double distance, double bias, int tick) {
  const conditions *c = &w->t->c;
  l->in_reach = distance <= RADIO_REACH;
  l->range = NAN;
  if ((tick + sender->range_phase) % (int)c->range_every) return;
  l->range = distance + bias + normal(&w->d, c->range_noise);
  if (uniform(&w->d, 0, 1) < c->outlier_rate) l->range += uniform(&w->d, 0.5, 1.5);
}

/* This tick's messages and ranges go on the air, to be heard at the next. */
static void broadcast(world *w, int tick) {
  const conditions *c = &w->t->c;
  for (int n = 0; n < w->t->drones; n++) {
    drone *me = w->all + n;
    me->on_air = (call){.function = HEAR, .size = is_running(w, me) && me->fault != NO_RADIO ? me->said.size : 0};
    memcpy(me->on_air.message, me->said.message, sizeof me->said.message);
    for (int m = 0; m < n; m++) {
      drone *other = w->all + m;
      link *pair = &me->from[m];
      pair->wander = w->wander.kept * pair->wander + normal(&w->d, w->wander.added);
      if (pair->blocked_left > 0) pair->blocked_left--;
      else if (c->blocked_every > 0 && uniform(&w->d, 0, c->blocked_every) < DT) pair->blocked_left = 60;
      const vector gap = minus(me->position, other->position);
      const double rise = me->height - other->height, slant = sqrt(dot(gap, gap) + rise * rise);
      const double bias = me->antenna_bias + other->antenna_bias + pair->wander + (pair->blocked_left ? 0.5 : 0);
      measure_range(w, &me->from[m], other, slant, bias, tick);
      measure_range(w, &other->from[n], me, slant, bias, tick);
    }
  }
}

static void listen_to_all(world *w, drone *me) {
  for (int n = 0; n < w->t->drones; n++) {
    link *l = &me->from[n];
    call *message = &w->all[n].on_air;
    if (w->all + n == me) continue;
    if (l->gap_left == 0 && uniform(&w->d, 0, 1) < w->t->c.gap_rate) l->gap_left = 1 + (int)uniform(&w->d, 0, 9);
    if (l->gap_left > 0) l->gap_left--;
    else if (message->size > 0 && l->in_reach && me->fault != NO_RADIO) message->range = (float)l->range, ask(w, me, message);
  }
}

static vector wanted_velocity(world *w, pilot *p, int clock) {
  const test *t = w->t;
  const vector here = w->all[0].position;
  dice *d = &w->d;
  if (t->pilot == PATH) return t->path[clock];
  if (clock == 0) {
    p->course = uniform(d, -PI, PI);
    p->speed = uniform(d, t->first_speed[0], t->first_speed[1]);
    p->next_change = uniform(d, 2, 8);
    p->goal = here;
  }
  if (t->pilot == RANDOM) {
    if (clock * DT >= p->next_change) {
      p->course += normal(d, PI / 6);
      p->speed = clamp(p->speed + normal(d, 0.05), t->speed[0], t->speed[1]);
      p->next_change += uniform(d, 2, 8);
    }
    return polar(p->speed, p->course);
  }
  while (size(minus(p->goal, here)) < 0.3) {
    if (t->pilot == ROOM) {
      p->goal.x = uniform(d, -3, 3), p->goal.y = uniform(d, -3, 3);
    } else { /* Straight at the last drone, and on for 3 m past the place where that was. */
      const vector to_last = minus(w->all[t->drones - 1].position, here);
      p->goal = plus(here, polar(size(to_last) + 3, atan2(to_last.y, to_last.x)));
    }
  }
  return times(0.4 / size(minus(p->goal, here)), minus(p->goal, here));
}

/* The airborne drones take the first places. The fit turns and shifts those, but does not mirror them. */
static double shape_error(const world *w) {
  const vector *places = w->t->places;
  vector at[MOST], middle = {0, 0}, middle_place = {0, 0}, turn = {1e-12, 0};
  double sum = 0;
  int count = 0;
  for (int n = 0; n < w->t->drones; n++)
    if (w->all[n].airborne) at[count++] = w->all[n].position;
  for (int n = 0; n < count; n++) middle = plus(middle, times(1.0 / count, at[n])), middle_place = plus(middle_place, times(1.0 / count, places[n]));
  for (int n = 0; n < count; n++) turn = plus(turn, turned_back(minus(at[n], middle), minus(places[n], middle_place)));
  turn = times(1 / size(turn), turn);
  for (int n = 0; n < count; n++) sum += size(minus(minus(at[n], middle), turned(minus(places[n], middle_place), turn)));
  return sum / count;
}

static void judge(world *w, const drone *me, int clock, result *r) {
  const int followed = me->said.followed;
  double nearest = INFINITY;
  for (const drone *other = w->all; other < me; other++)
    if (other->airborne) nearest = fmin(nearest, size(minus(me->position, other->position)));
  r->nearest = fmin(r->nearest, nearest);
  if (nearest > LOST && nearest < INFINITY) r->lost = 1;
  if (clock < 0) return;
  add(&w->effort, size(me->acceleration), 1);
  if (followed >= 0 && followed < me - w->all && w->all[followed].airborne) {
    const vector estimate = {me->said.leader_position[0], me->said.leader_position[1]};
    add(&w->error, size(minus(estimate, seen_by(me, w->all + followed))), 1);
  }
}

/* Saves the calls of the drone `watched` in `log`, unless that is NULL, and returns their number. */
long fly(const test *t, uint64_t seed, result *r, int watched, call *log) {
  const conditions *c = &t->c;
  world *w = calloc(1, sizeof *w);
  drone *all = w->all, *end = all + t->drones;
  pilot p = {0};
  w->t = t, w->d.counter = seed, w->watched = watched, w->log = log;
  w->wobble = wanders(c->wobble, c->wobble_time), w->drift = wanders(c->drift, c->drift_time), w->wander = wanders(c->wander, c->wander_time);
  *r = (result){.nearest = INFINITY};
  for (int n = 0; n < MOST; n++) r->hovered_at[n] = r->landed_at[n] = NAN;
  scatter(w);
  for (int n = 0; n < t->drones; n++) switch_on(w, n);

  for (int tick = 0, clock = -1; clock < lround(t->duration / DT); tick++) {
    const vector wanted = clock < 0 ? (vector){0, 0} : wanted_velocity(w, &p, clock);
    if (t->fault && clock == lround(t->fault_at / DT)) all[t->faulty].fault = t->fault;
    for (drone *me = all; me < end; me++) {
      me->airborne &= me->fault != DROPOUT;
      if (me->airborne) move(w, me);
    }
    for (drone *me = all; me < end; me++) {
      if (!is_running(w, me)) continue;
      listen_to_all(w, me);
      control(w, me, me == all ? wanted : (vector){0, 0});
      if (!me->airborne) continue;
      judge(w, me, clock, r);
      if (me->said.hovering && clock >= 0 && isnan(r->hovered_at[me - all])) r->hovered_at[me - all] = clock * DT;
      if (me->said.mode == VOLERY_LANDING) me->airborne = 0, r->landed = 1, r->landed_at[me - all] = clock * DT;
    }
    broadcast(w, tick);
    if (size(wanted) > 0) add(&w->way, all->airborne ? dot(all->velocity, wanted) / size(wanted) : 0, size(wanted));
    if (t->places && clock * DT >= SHAPE_FROM && all->airborne) add(&w->shape, shape_error(w), 1);
    if (clock >= 0) clock++;
    else if (all->said.mode == VOLERY_FLYING || tick == LATE_TICKS) clock = 0, r->finding_time = tick * DT, r->late = tick == LATE_TICKS;
  }
  r->collision = r->nearest < COLLISION;
  r->way = w->way.sum / w->way.count, r->slow = r->way < LEAST_WAY;
  r->localization_error = w->error.sum / w->error.count;
  r->effort = w->effort.sum / w->effort.count;
  r->shape_error = w->shape.sum / w->shape.count;
  const long calls = log ? w->log - log : 0;
  free(w);
  return calls;
}
