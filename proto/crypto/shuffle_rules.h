/* What the shuffle's prover and verifier must agree on: the generators, the layout of a proof and
 * the challenges. The names are those of docs/shuffle.md, with indices from 0. */
#pragma once

#include "proto/crypto/curve.h"
#include "proto/crypto/shuffle.h"

#define ELEMENT_SIZE 32 /* a point or a scalar */

struct shuffle_generators {
    point_t g, h, H[SHUFFLE_MAX];
    decaf_255_precomputed_s *g_table, *h_table;
};

/* Hashed to the group at the first call, from any thread. */
const struct shuffle_generators *shuffle_generators(void);

/* The equations that occur once, each with its announcement T. */
enum shuffle_equation { EQ_SUM, EQ_PRODUCT, EQ_OPENING, EQ_BASE, EQ_KEYS, EQ_COUNT };
/* The secrets that occur once, each with its response s. */
enum shuffle_secret { SECRET_SUM, SECRET_PRODUCT, SECRET_OPENING, SECRET_C, SECRET_COUNT };

/* Where each part of a proof starts, counted in elements. */
struct shuffle_layout {
    size_t C, D, A, T; /* points */
    size_t a, v, s;    /* scalars */
    size_t end;
};

struct shuffle_layout shuffle_layout(size_t n);

bool shuffle_size_valid(size_t n, struct error *err) MUST_CHECK;
/* Decodes a list's n + 1 points. `name` is for the error. */
bool shuffle_decode_list(point_t *points, const uint8_t *list, size_t n, const char *name,
                         struct error *err) MUST_CHECK;

struct shuffle_seed {
    uint8_t bytes[WIDE_HASH_SIZE];
};

/* The first challenge, from the whole statement and the proof's C. The seed carries both on. */
void shuffle_challenge_u(scalar_t *u, struct shuffle_seed *seed, const uint8_t context[HASH_SIZE],
                         size_t n, const uint8_t *in, const uint8_t *out, const uint8_t *proof);
/* The second challenge, from the seed and all the other points of the proof. */
void shuffle_challenge_e(scalar_t *e, const struct shuffle_seed *seed, size_t n,
                         const uint8_t *proof);
/* For checking all equations at once: a weight for each announcement, the A and then the T. */
void shuffle_weights(scalar_t *weights, const struct shuffle_seed *seed, size_t n,
                     const uint8_t *proof);
