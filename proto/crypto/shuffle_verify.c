/* The verifier of docs/shuffle.md. All its data is public. It moves each equation to one side,
 * gives it a weight of 128 bits that hashes the whole proof, and checks that the total is the
 * identity: one multi-scalar multiplication, which a false equation passes once in 2^128. */
#include <string.h>

#include "proto/base/mem.h"
#include "proto/crypto/msm.h"
#include "proto/crypto/shuffle_rules.h"

struct verifier {
    size_t n;
    struct shuffle_layout at;
    /* The terms of the total: the proof's points as laid out, then these. */
    size_t in, out, H, g, h, count;
    point_t *points;
    scalar_t *factors;

    scalar_t *responses, *u, e;
    const scalar_t *a, *v, *s;
};

static void allocate(struct verifier *v, size_t n)
{
    v->n = n;
    v->at = shuffle_layout(n);
    v->in = v->at.a;
    v->out = v->in + n + 1;
    v->H = v->out + n + 1;
    v->g = v->H + n;
    v->h = v->g + 1;
    v->count = v->h + 1;
    v->points = points_new(v->count);
    v->factors = mem_new(v->count, sizeof *v->factors);
    v->u = mem_new(n, sizeof *v->u);
    v->responses = mem_new(v->at.end - v->at.a, sizeof *v->responses);
    v->a = v->responses;
    v->v = v->responses + (v->at.v - v->at.a);
    v->s = v->responses + (v->at.s - v->at.a);
}

static void release(struct verifier *v)
{
    free(v->points);
    free(v->factors);
    free(v->u);
    free(v->responses);
}

static bool decode_proof(struct verifier *v, const uint8_t *proof, struct error *err)
{
    for (size_t i = 0; i < v->at.a; i++)
        if (!point_decode(&v->points[i], proof + i * ELEMENT_SIZE))
            return error_set(err, "element %zu of the shuffle's proof is not a valid point", i);
    for (size_t i = v->at.a; i < v->at.end; i++)
        if (!scalar_decode(&v->responses[i - v->at.a], proof + i * ELEMENT_SIZE))
            return error_set(err, "element %zu of the shuffle's proof is not a valid scalar", i);
    return true;
}

static void load_generators(struct verifier *v)
{
    const struct shuffle_generators *generators = shuffle_generators();
    memcpy(&v->points[v->H], generators->H, v->n * sizeof *v->points);
    v->points[v->g] = generators->g;
    v->points[v->h] = generators->h;
}

/* What multiplies each kind of term in: left = announcement + e·right. */
struct equation {
    scalar_t left, right;
};

static struct equation begin_equation(const struct verifier *v, size_t announcement)
{
    const scalar_t *weight = &v->factors[announcement];
    struct equation equation;
    scalar_negate(&equation.left, weight);
    scalar_mul(&equation.right, weight, &v->e);
    return equation;
}

static void add_term(struct verifier *v, const scalar_t *side, const scalar_t *factor, size_t point)
{
    scalar_mul_add(&v->factors[point], side, factor, &v->factors[point]);
}

/* s_1·g = T_1 + e·(Σ C - Σ H) */
static void add_sum_equation(struct verifier *v)
{
    struct equation eq = begin_equation(v, v->at.T + EQ_SUM);
    scalar_t minus_one;
    scalar_negate(&minus_one, &SCALAR_ONE);
    add_term(v, &eq.left, &v->s[SECRET_SUM], v->g);
    for (size_t i = 0; i < v->n; i++) {
        add_term(v, &eq.right, &SCALAR_ONE, v->at.C + i);
        add_term(v, &eq.right, &minus_one, v->H + i);
    }
}

/* s_2·g = T_2 + e·(D_n - Π u·h) */
static void add_product_equation(struct verifier *v)
{
    struct equation eq = begin_equation(v, v->at.T + EQ_PRODUCT);
    scalar_t minus_product;
    scalar_negate(&minus_product, &SCALAR_ONE);
    for (size_t i = 0; i < v->n; i++)
        scalar_mul(&minus_product, &minus_product, &v->u[i]);
    add_term(v, &eq.left, &v->s[SECRET_PRODUCT], v->g);
    add_term(v, &eq.right, &SCALAR_ONE, v->at.D + v->n - 1);
    add_term(v, &eq.right, &minus_product, v->h);
}

/* s_3·g + Σ v·H = T_3 + e·Σ u·C */
static void add_opening_equation(struct verifier *v)
{
    struct equation eq = begin_equation(v, v->at.T + EQ_OPENING);
    add_term(v, &eq.left, &v->s[SECRET_OPENING], v->g);
    for (size_t i = 0; i < v->n; i++) {
        add_term(v, &eq.left, &v->v[i], v->H + i);
        add_term(v, &eq.right, &v->u[i], v->at.C + i);
    }
}

/* s_4·G = T_4 + e·G' */
static void add_base_equation(struct verifier *v)
{
    struct equation eq = begin_equation(v, v->at.T + EQ_BASE);
    add_term(v, &eq.left, &v->s[SECRET_C], v->in);
    add_term(v, &eq.right, &SCALAR_ONE, v->out);
}

/* Σ v·P' - s_4·Σ u·P = T_5 */
static void add_keys_equation(struct verifier *v)
{
    struct equation eq = begin_equation(v, v->at.T + EQ_KEYS);
    scalar_t on_inputs;
    scalar_negate(&on_inputs, &v->s[SECRET_C]);
    scalar_mul(&on_inputs, &on_inputs, &eq.left);
    for (size_t i = 0; i < v->n; i++) {
        add_term(v, &eq.left, &v->v[i], v->out + 1 + i);
        add_term(v, &on_inputs, &v->u[i], v->in + 1 + i);
    }
}

/* a_i·g + v_i·D_(i-1) = A_i + e·D_i, where the link before the first is h */
static void add_link_equations(struct verifier *v)
{
    for (size_t i = 0; i < v->n; i++) {
        struct equation eq = begin_equation(v, v->at.A + i);
        add_term(v, &eq.left, &v->a[i], v->g);
        add_term(v, &eq.left, &v->v[i], i ? v->at.D + i - 1 : v->h);
        add_term(v, &eq.right, &SCALAR_ONE, v->at.D + i);
    }
}

static bool equations_hold(struct verifier *v, const uint8_t *context, const uint8_t *in,
                           const uint8_t *out, const uint8_t *proof, struct error *err)
{
    struct shuffle_seed seed;
    shuffle_challenge_u(v->u, &seed, context, v->n, in, out, proof);
    shuffle_challenge_e(&v->e, &seed, v->n, proof);
    shuffle_weights(&v->factors[v->at.A], &seed, v->n, proof);
    load_generators(v);

    add_sum_equation(v);
    add_product_equation(v);
    add_opening_equation(v);
    add_base_equation(v);
    add_keys_equation(v);
    add_link_equations(v);

    point_t total;
    msm_public(&total, v->factors, v->points, v->count);
    if (!decaf_255_point_eq(&total, &POINT_IDENTITY))
        return error_set(err, "the shuffle's proof does not hold");
    return true;
}

bool shuffle_verify(const uint8_t context[HASH_SIZE], size_t n, const uint8_t *in,
                    const uint8_t *out, const uint8_t *proof, struct error *err)
{
    if (!shuffle_size_valid(n, err))
        return false;
    struct verifier v;
    allocate(&v, n);
    bool valid = shuffle_decode_list(&v.points[v.in], in, n, "input", err) &&
                 shuffle_decode_list(&v.points[v.out], out, n, "output", err) &&
                 decode_proof(&v, proof, err) && equations_hold(&v, context, in, out, proof, err);
    release(&v);
    return valid;
}
