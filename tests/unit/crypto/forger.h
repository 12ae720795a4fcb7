/* A shuffle prover in stages, with all its state in the open, so that a test can cheat between any
 * two. It takes its challenges from the real code: if one of them hashed too little, or the
 * generators were weak, a forgery would pass shuffle_verify(). */
#pragma once

#include "proto/crypto/shuffle_rules.h"

#define N 3
#define LINK(i) (EQ_COUNT + (i)) /* numbers the links' equations after the others */
#define EQUATIONS LINK(N)

struct forger {
    point_t g, h, H[N];
    point_t G, P[N], out_G, out_P[N];
    point_t C[N], D[N], announcements[EQUATIONS];

    scalar_t matrix[N][N]; /* u' = matrix × u. An honest one is a permutation. */
    scalar_t r[N], d[N], u_out[N], once[SECRET_COUNT];
    scalar_t u[N], e;
    scalar_t a[N], v[N], s[SECRET_COUNT]; /* nonces, until they become responses */
    scalar_t stretch[N];                  /* one, or what a link slips in beside its u' */
};

/* The stages. An honest run takes them in this order. */
void forger_begin(struct forger *f);
void forger_commit(struct forger *f);
void forger_take_u(struct forger *f);
void forger_announce(struct forger *f);
void forger_respond(struct forger *f);

/* A bit for each equation that is false under the challenges that the forger was given. */
unsigned forger_false_equations(const struct forger *f);
/* Makes an equation true by choosing its announcement last. */
void forger_announce_late(struct forger *f, size_t equation);
/* The weight that the verifier would give an equation, were the proof to stay as it is. */
scalar_t forger_weight(const struct forger *f, enum shuffle_equation equation);
bool forger_accepted(const struct forger *f);

/* Arithmetic by value, so that the algebra reads as written. */
scalar_t number(int value);
scalar_t plus(scalar_t a, scalar_t b);
scalar_t minus(scalar_t a, scalar_t b);
scalar_t times(scalar_t a, scalar_t b);
scalar_t over(scalar_t a, scalar_t b);
point_t scaled(scalar_t scalar, point_t point);
void add_scaled(point_t *sum, scalar_t scalar, point_t point);
