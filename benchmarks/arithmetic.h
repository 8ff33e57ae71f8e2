/* Random numbers and level vectors, for the simulators that fly the exported C. */
#include <math.h>
#include <stdint.h>

#define PI 3.14159265358979323846

typedef struct { double x, y; } vector;
typedef struct { uint64_t counter; double spare; int has_spare; } dice;

/* SplitMix64. */
static inline uint64_t bits(dice *d) {
  uint64_t z = d->counter += 0x9E3779B97F4A7C15u;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
  z = (z ^ z >> 27) * 0x94D049BB133111EBu;
  return z ^ z >> 31;
}

static inline double uniform(dice *d, double low, double high) { return low + (high - low) * (bits(d) >> 11) * 0x1p-53; }

/* Marsaglia's polar method. */
static inline double normal(dice *d, double deviation) {
  double u, v, square;
  if ((d->has_spare = !d->has_spare) == 0) return deviation * d->spare;
  do {
    u = uniform(d, -1, 1), v = uniform(d, -1, 1), square = u * u + v * v;
  } while (square >= 1 || square == 0);
  square = sqrt(-2 * log(square) / square);
  d->spare = v * square;
  return deviation * u * square;
}

static inline double clamp(double x, double low, double high) { return x < low ? low : x > high ? high : x; }
static inline double size(vector v) { return sqrt(v.x * v.x + v.y * v.y); }
static inline vector minus(vector a, vector b) { return (vector){a.x - b.x, a.y - b.y}; }
static inline vector plus(vector a, vector b) { return (vector){a.x + b.x, a.y + b.y}; }
static inline vector times(double factor, vector v) { return (vector){factor * v.x, factor * v.y}; }
static inline vector polar(double length, double angle) { return (vector){length * cos(angle), length * sin(angle)}; }
static inline double dot(vector a, vector b) { return a.x * b.x + a.y * b.y; }
static inline double cross(vector a, vector b) { return a.x * b.y - a.y * b.x; }
/* Turned by the angle of a unit vector, and back by it. */
static inline vector turned(vector v, vector by) { return (vector){by.x * v.x - by.y * v.y, by.x * v.y + by.y * v.x}; }
static inline vector turned_back(vector v, vector by) { return (vector){dot(by, v), cross(by, v)}; }

static inline vector normal_vector(dice *d, double deviation) {
  const double x = normal(d, deviation);
  return (vector){x, normal(d, deviation)};
}
