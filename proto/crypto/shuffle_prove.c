/* The prover of docs/shuffle.md, step by step. Once the input is decoded, no branch and no address
 * depends on anything but n, and the secrets live in one block that is wiped at the end. */
#include "proto/base/mem.h"
#include "proto/crypto/msm.h"
#include "proto/crypto/permutation.h"
#include "proto/crypto/shuffle_rules.h"

/* A secret, and the nonce that hides it in its response. */
struct witness {
    scalar_t value, nonce;
};

struct secrets {
    struct rng_stream random;
    struct witness once[SECRET_COUNT];
    scalar_t k;        /* c's nonce is k·c */
    scalar_t x, y;     /* the chain's last link is x·g + y·h */
    scalar_t sx, sy;   /* scratch */
    point_t sum, term; /* scratch */
};

struct prover {
    size_t n;
    struct shuffle_layout at;
    const struct shuffle_generators *generators;
    uint8_t *proof;
    struct secrets *secret;
    struct rng *rng;

    point_t *out;               /* G', then P' */
    scalar_t *u, *r, *factors;  /* factors: of the sum being taken */
    struct witness *d, *u_perm; /* the links' blinding, and u' */
    uint32_t *order, *inverse;  /* π and its inverse */
};

static void *carve(uint8_t **cursor, size_t count, size_t size)
{
    void *part = *cursor;
    *cursor += count * size;
    return part;
}

/* The parts come in order of falling alignment. */
static void allocate(struct prover *p)
{
    size_t n = p->n;
    size_t per_key =
        sizeof(point_t) + 3 * sizeof(scalar_t) + 2 * sizeof(struct witness) + 2 * sizeof(uint32_t);
    uint8_t *cursor = mem_new_secret(1, sizeof *p->secret + sizeof(point_t) + n * per_key);
    p->secret = carve(&cursor, 1, sizeof *p->secret);
    p->out = carve(&cursor, n + 1, sizeof *p->out);
    p->u = carve(&cursor, n, sizeof *p->u);
    p->r = carve(&cursor, n, sizeof *p->r);
    p->factors = carve(&cursor, n, sizeof *p->factors);
    p->d = carve(&cursor, n, sizeof *p->d);
    p->u_perm = carve(&cursor, n, sizeof *p->u_perm);
    p->order = carve(&cursor, n, sizeof *p->order);
    p->inverse = carve(&cursor, n, sizeof *p->inverse);
}

/* The same nonces under another challenge would give c and π away. So they depend on the statement
 * too, in case the randomness repeats, as it can in a restored virtual machine. */
static void seed_randomness(struct prover *p, const uint8_t *context, const uint8_t *in,
                            struct rng *rng)
{
    uint8_t seed[KEY_SIZE];
    rng_fill(rng, seed, sizeof seed);
    struct hasher hasher;
    hasher_init(&hasher, "shuffle random", sizeof seed);
    hasher_add(&hasher, seed, sizeof seed);
    hasher_add(&hasher, context, HASH_SIZE);
    hasher_add(&hasher, in, shuffle_list_size(p->n));
    hasher_final(&hasher, seed);
    rng_stream_seed(&p->secret->random, seed);
    p->rng = &p->secret->random.rng;
    mem_wipe(seed, sizeof seed);
    mem_wipe(&hasher, sizeof hasher);
}

static void draw_secrets(struct prover *p)
{
    struct secrets *s = p->secret;
    permutation_random(p->order, p->n, p->rng);
    permutation_invert(p->inverse, p->order, p->n);
    for (size_t i = 0; i < p->n; i++) {
        scalar_random(&p->r[i], p->rng);
        scalar_random(&p->d[i].value, p->rng);
        scalar_random(&p->d[i].nonce, p->rng);
        scalar_random(&p->u_perm[i].nonce, p->rng);
    }
    for (size_t i = 0; i < SECRET_C; i++)
        scalar_random(&s->once[i].nonce, p->rng);
    scalar_random(&s->once[SECRET_C].value, p->rng);
    scalar_random(&s->k, p->rng);
    scalar_mul(&s->once[SECRET_C].nonce, &s->k, &s->once[SECRET_C].value);
}

static void put_point(const struct prover *p, size_t element, const point_t *point)
{
    point_encode(p->proof + element * ELEMENT_SIZE, point);
}

/* Writes blinding·g + point. */
static void put_blinded(const struct prover *p, size_t element, const scalar_t *blinding,
                        const point_t *point)
{
    point_t *sum = &p->secret->sum;
    decaf_255_precomputed_scalarmul(sum, p->generators->g_table, blinding);
    point_add(sum, sum, point);
    put_point(p, element, sum);
}

/* Writes x·g + y·h. */
static void put_on_g_and_h(const struct prover *p, size_t element, const scalar_t *x,
                           const scalar_t *y)
{
    decaf_255_precomputed_scalarmul(&p->secret->term, p->generators->h_table, y);
    put_blinded(p, element, x, &p->secret->term);
}

static void shuffle(const struct prover *p, const point_t *in, uint8_t *out)
{
    p->out[0] = in[0];
    for (size_t i = 0; i < p->n; i++)
        ct_pick(&p->out[1 + i], in + 1, p->n, sizeof *in, p->order[i]);
    for (size_t i = 0; i <= p->n; i++) {
        point_mul(&p->out[i], &p->secret->once[SECRET_C].value, &p->out[i]);
        point_encode(out + i * POINT_SIZE, &p->out[i]);
    }
}

static void commit_to_permutation(const struct prover *p)
{
    point_t *H = &p->secret->term;
    for (size_t j = 0; j < p->n; j++) {
        ct_pick(H, p->generators->H, p->n, sizeof *H, p->inverse[j]);
        put_blinded(p, p->at.C + j, &p->r[j], H);
    }
}

static void apply_u(const struct prover *p)
{
    scalar_t *sum = &p->secret->once[SECRET_SUM].value;
    scalar_t *opening = &p->secret->once[SECRET_OPENING].value;
    for (size_t i = 0; i < p->n; i++) {
        ct_pick(&p->u_perm[i].value, p->u, p->n, sizeof *p->u, p->order[i]);
        scalar_add(sum, sum, &p->r[i]);
        scalar_mul_add(opening, &p->u[i], &p->r[i], opening);
    }
}

/* D and A each multiply the link before. Knowing that link on g and h lets tables do the work. */
static void commit_to_chain(const struct prover *p)
{
    struct secrets *s = p->secret;
    s->x = SCALAR_ZERO;
    s->y = SCALAR_ONE;
    for (size_t i = 0; i < p->n; i++) {
        const struct witness *d = &p->d[i], *u = &p->u_perm[i];
        scalar_mul_add(&s->sx, &u->nonce, &s->x, &d->nonce);
        scalar_mul(&s->sy, &u->nonce, &s->y);
        put_on_g_and_h(p, p->at.A + i, &s->sx, &s->sy);

        scalar_mul_add(&s->x, &u->value, &s->x, &d->value);
        scalar_mul(&s->y, &u->value, &s->y);
        put_on_g_and_h(p, p->at.D + i, &s->x, &s->y);
    }
    s->once[SECRET_PRODUCT].value = s->x;
}

static void announce(const struct prover *p)
{
    struct secrets *s = p->secret;
    put_blinded(p, p->at.T + EQ_SUM, &s->once[SECRET_SUM].nonce, &POINT_IDENTITY);
    put_blinded(p, p->at.T + EQ_PRODUCT, &s->once[SECRET_PRODUCT].nonce, &POINT_IDENTITY);

    for (size_t i = 0; i < p->n; i++)
        p->factors[i] = p->u_perm[i].nonce;
    msm_secret(&s->term, p->factors, p->generators->H, p->n);
    put_blinded(p, p->at.T + EQ_OPENING, &s->once[SECRET_OPENING].nonce, &s->term);

    point_mul(&s->term, &s->k, &p->out[0]);
    put_point(p, p->at.T + EQ_BASE, &s->term);

    /* k·c·Σ u P is k·Σ u' P', so one sum over the output does for both sides. */
    for (size_t i = 0; i < p->n; i++) {
        scalar_mul(&s->sx, &s->k, &p->u_perm[i].value);
        scalar_sub(&p->factors[i], &p->u_perm[i].nonce, &s->sx);
    }
    msm_secret(&s->term, p->factors, p->out + 1, p->n);
    put_point(p, p->at.T + EQ_KEYS, &s->term);
}

static void respond(const struct prover *p, size_t element, const scalar_t *e,
                    const struct witness *witnesses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        scalar_t response;
        scalar_mul_add(&response, e, &witnesses[i].value, &witnesses[i].nonce);
        scalar_encode(p->proof + (element + i) * ELEMENT_SIZE, &response);
    }
}

bool shuffle_prove(const uint8_t context[HASH_SIZE], size_t n, const uint8_t *in, uint8_t *out,
                   uint8_t *proof, struct rng *rng, struct error *err)
{
    if (!shuffle_size_valid(n, err))
        return false;
    point_t *decoded = points_new(n + 1);
    if (!shuffle_decode_list(decoded, in, n, "input", err)) {
        free(decoded);
        return false;
    }

    struct prover p = {
        .n = n, .at = shuffle_layout(n), .generators = shuffle_generators(), .proof = proof};
    allocate(&p);
    seed_randomness(&p, context, in, rng);
    draw_secrets(&p);
    shuffle(&p, decoded, out);
    commit_to_permutation(&p);

    struct shuffle_seed seed;
    shuffle_challenge_u(p.u, &seed, context, n, in, out, proof);
    apply_u(&p);
    commit_to_chain(&p);
    announce(&p);

    scalar_t e;
    shuffle_challenge_e(&e, &seed, n, proof);
    respond(&p, p.at.a, &e, p.d, n);
    respond(&p, p.at.v, &e, p.u_perm, n);
    respond(&p, p.at.s, &e, p.secret->once, SECRET_COUNT);

    mem_free_secret(p.secret);
    free(decoded);
    return true;
}
