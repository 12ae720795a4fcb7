#include "tests/unit/crypto/forger.h"

#include <stdlib.h>

#include "tests/unit/crypto/support.h"

static const uint8_t context[HASH_SIZE] = {3};

scalar_t number(int value)
{
    scalar_t out;
    decaf_255_scalar_set_unsigned(&out, (uint64_t)abs(value));
    return value < 0 ? minus(SCALAR_ZERO, out) : out;
}

scalar_t plus(scalar_t a, scalar_t b)
{
    scalar_add(&a, &a, &b);
    return a;
}

scalar_t minus(scalar_t a, scalar_t b)
{
    scalar_sub(&a, &a, &b);
    return a;
}

scalar_t times(scalar_t a, scalar_t b)
{
    scalar_mul(&a, &a, &b);
    return a;
}

scalar_t over(scalar_t a, scalar_t b)
{
    assert_true(decaf_255_scalar_invert(&b, &b) == DECAF_SUCCESS);
    return times(a, b);
}

point_t scaled(scalar_t scalar, point_t point)
{
    point_mul(&point, &scalar, &point);
    return point;
}

void add_scaled(point_t *sum, scalar_t scalar, point_t point)
{
    point = scaled(scalar, point);
    point_add(sum, sum, &point);
}

static scalar_t fresh(void)
{
    scalar_t out;
    scalar_random(&out, test_rng);
    return out;
}

struct encoded {
    uint8_t in[(N + 1) * POINT_SIZE], out[(N + 1) * POINT_SIZE], proof[(5 * N + 9) * ELEMENT_SIZE];
    struct shuffle_seed seed;
    scalar_t u[N];
};

static void put_points(uint8_t *row, size_t first, const point_t *points, size_t count)
{
    for (size_t i = 0; i < count; i++)
        point_encode(row + (first + i) * ELEMENT_SIZE, &points[i]);
}

static void put_scalars(uint8_t *row, size_t first, const scalar_t *scalars, size_t count)
{
    for (size_t i = 0; i < count; i++)
        scalar_encode(row + (first + i) * ELEMENT_SIZE, &scalars[i]);
}

static struct encoded encode(const struct forger *f)
{
    struct encoded bytes;
    struct shuffle_layout at = shuffle_layout(N);
    put_points(bytes.in, 0, &f->G, 1);
    put_points(bytes.in, 1, f->P, N);
    put_points(bytes.out, 0, &f->out_G, 1);
    put_points(bytes.out, 1, f->out_P, N);
    put_points(bytes.proof, at.C, f->C, N);
    put_points(bytes.proof, at.D, f->D, N);
    put_points(bytes.proof, at.A, f->announcements + LINK(0), N);
    put_points(bytes.proof, at.T, f->announcements, EQ_COUNT);
    put_scalars(bytes.proof, at.a, f->a, N);
    put_scalars(bytes.proof, at.v, f->v, N);
    put_scalars(bytes.proof, at.s, f->s, SECRET_COUNT);
    shuffle_challenge_u(bytes.u, &bytes.seed, context, N, bytes.in, bytes.out, bytes.proof);
    return bytes;
}

/* An equation reads: left side = announcement + e × right side. */
static point_t left_side(const struct forger *f, size_t equation)
{
    point_t sum;
    switch (equation) {
    case EQ_SUM:
        return scaled(f->s[SECRET_SUM], f->g);
    case EQ_PRODUCT:
        return scaled(f->s[SECRET_PRODUCT], f->g);
    case EQ_OPENING:
        sum = scaled(f->s[SECRET_OPENING], f->g);
        for (size_t i = 0; i < N; i++)
            add_scaled(&sum, f->v[i], f->H[i]);
        return sum;
    case EQ_BASE:
        return scaled(f->s[SECRET_C], f->G);
    case EQ_KEYS:
        sum = POINT_IDENTITY;
        for (size_t i = 0; i < N; i++) {
            add_scaled(&sum, f->v[i], f->out_P[i]);
            add_scaled(&sum, minus(SCALAR_ZERO, times(f->s[SECRET_C], f->u[i])), f->P[i]);
        }
        return sum;
    default: {
        size_t i = equation - LINK(0);
        sum = scaled(f->a[i], f->g);
        add_scaled(&sum, f->v[i], i ? f->D[i - 1] : f->h);
        return sum;
    }
    }
}

static point_t right_side(const struct forger *f, size_t equation)
{
    point_t sum = POINT_IDENTITY;
    switch (equation) {
    case EQ_SUM:
        for (size_t i = 0; i < N; i++) {
            point_add(&sum, &sum, &f->C[i]);
            point_sub(&sum, &sum, &f->H[i]);
        }
        return sum;
    case EQ_PRODUCT:
        sum = f->h;
        for (size_t i = 0; i < N; i++)
            sum = scaled(f->u[i], sum);
        point_sub(&sum, &f->D[N - 1], &sum);
        return sum;
    case EQ_OPENING:
        for (size_t i = 0; i < N; i++)
            add_scaled(&sum, f->u[i], f->C[i]);
        return sum;
    case EQ_BASE:
        return f->out_G;
    case EQ_KEYS:
        return POINT_IDENTITY;
    default:
        return f->D[equation - LINK(0)];
    }
}

static point_t announcement_needed(const struct forger *f, size_t equation)
{
    point_t needed = left_side(f, equation);
    add_scaled(&needed, minus(SCALAR_ZERO, f->e), right_side(f, equation));
    return needed;
}

/* It keeps the order, which is a permutation like any other. */
void forger_begin(struct forger *f)
{
    const struct shuffle_generators *generators = shuffle_generators();
    *f = (struct forger){.g = generators->g, .h = generators->h};
    f->once[SECRET_C] = fresh();
    f->G = scaled(fresh(), POINT_BASE);
    f->out_G = scaled(f->once[SECRET_C], f->G);
    for (size_t i = 0; i < N; i++) {
        f->H[i] = generators->H[i];
        f->P[i] = scaled(fresh(), f->G);
        f->out_P[i] = scaled(f->once[SECRET_C], f->P[i]);
        f->matrix[i][i] = f->stretch[i] = SCALAR_ONE;
        f->D[i] = POINT_IDENTITY;
    }
    for (size_t i = 0; i < EQUATIONS; i++)
        f->announcements[i] = POINT_IDENTITY;
}

void forger_commit(struct forger *f)
{
    for (size_t j = 0; j < N; j++) {
        f->r[j] = fresh();
        f->C[j] = scaled(f->r[j], f->g);
        for (size_t i = 0; i < N; i++)
            add_scaled(&f->C[j], f->matrix[i][j], f->H[i]);
    }
}

void forger_take_u(struct forger *f)
{
    struct encoded bytes = encode(f);
    for (size_t j = 0; j < N; j++) {
        f->u[j] = bytes.u[j];
        f->once[SECRET_SUM] = plus(f->once[SECRET_SUM], f->r[j]);
        f->once[SECRET_OPENING] = plus(f->once[SECRET_OPENING], times(f->u[j], f->r[j]));
        for (size_t i = 0; i < N; i++)
            f->u_out[i] = plus(f->u_out[i], times(f->matrix[i][j], f->u[j]));
    }
}

void forger_announce(struct forger *f)
{
    for (size_t i = 0; i < N; i++) {
        scalar_t factor = times(f->u_out[i], f->stretch[i]);
        f->d[i] = fresh();
        f->D[i] = scaled(f->d[i], f->g);
        add_scaled(&f->D[i], factor, i ? f->D[i - 1] : f->h);
        f->once[SECRET_PRODUCT] = plus(f->d[i], times(factor, f->once[SECRET_PRODUCT]));
        f->a[i] = fresh();
        f->v[i] = fresh();
    }
    for (size_t i = 0; i < SECRET_COUNT; i++)
        f->s[i] = fresh();
    for (size_t i = 0; i < EQUATIONS; i++)
        f->announcements[i] = left_side(f, i);
}

void forger_respond(struct forger *f)
{
    struct encoded bytes = encode(f);
    shuffle_challenge_e(&f->e, &bytes.seed, N, bytes.proof);
    for (size_t i = 0; i < N; i++) {
        f->a[i] = plus(f->a[i], times(f->e, f->d[i]));
        f->v[i] = plus(f->v[i], times(f->e, f->u_out[i]));
    }
    for (size_t i = 0; i < SECRET_COUNT; i++)
        f->s[i] = plus(f->s[i], times(f->e, f->once[i]));
}

unsigned forger_false_equations(const struct forger *f)
{
    unsigned found = 0;
    for (size_t i = 0; i < EQUATIONS; i++) {
        point_t needed = announcement_needed(f, i);
        if (!decaf_255_point_eq(&needed, &f->announcements[i]))
            found |= 1U << i;
    }
    return found;
}

void forger_announce_late(struct forger *f, size_t equation)
{
    f->announcements[equation] = announcement_needed(f, equation);
}

scalar_t forger_weight(const struct forger *f, enum shuffle_equation equation)
{
    struct encoded bytes = encode(f);
    scalar_t weights[EQUATIONS];
    shuffle_weights(weights, &bytes.seed, N, bytes.proof);
    return weights[N + equation];
}

bool forger_accepted(const struct forger *f)
{
    struct encoded bytes = encode(f);
    return shuffle_verify(context, N, bytes.in, bytes.out, bytes.proof, NULL);
}
