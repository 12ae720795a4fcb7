/* Honest shuffles pass, in every order and at every size. Damaged ones are refused. */
#include <pthread.h>

#include "proto/base/mem.h"
#include "proto/crypto/shuffle_rules.h"
#include "tests/unit/crypto/support.h"

#define N 4

/* A whole step in one row of elements: the context, both lists, the proof. */
struct step {
    size_t n, elements;
    uint8_t *context, *in, *out, *proof;
    struct error err;
};

static struct step step_new(size_t n)
{
    size_t size = HASH_SIZE + 2 * shuffle_list_size(n) + shuffle_proof_size(n);
    struct step s = {.n = n, .elements = size / ELEMENT_SIZE, .context = mem_new(1, size)};
    s.in = s.context + HASH_SIZE;
    s.out = s.in + shuffle_list_size(n);
    s.proof = s.out + shuffle_list_size(n);
    rng_fill(test_rng, s.context, HASH_SIZE);
    random_points(s.in, n + 1);
    return s;
}

static bool prove(struct step *s, struct rng *rng)
{
    return shuffle_prove(s->context, s->n, s->in, s->out, s->proof, rng, &s->err);
}

static bool verify(struct step *s)
{
    return shuffle_verify(s->context, s->n, s->in, s->out, s->proof, &s->err);
}

static struct step step_proven(size_t n)
{
    struct step s = step_new(n);
    assert_true(prove(&s, test_rng));
    assert_true(verify(&s));
    return s;
}

static uint8_t *element(uint8_t *row, size_t index)
{
    return row + index * ELEMENT_SIZE;
}

static void assert_refused_with(struct step *s, uint8_t *at, const uint8_t *value, const char *why)
{
    uint8_t original[ELEMENT_SIZE];
    memcpy(original, at, ELEMENT_SIZE);
    memcpy(at, value, ELEMENT_SIZE);
    assert_false(verify(s));
    assert_contains(s->err.text, why);
    memcpy(at, original, ELEMENT_SIZE);
}

struct job {
    struct step step;
    struct rng_stream random;
    pthread_t thread;
};

static void *prove_in_thread(void *argument)
{
    struct job *job = argument;
    return prove(&job->step, &job->random.rng) ? job : NULL;
}

/* This one comes first, so that its threads race to make the generators. */
static void threads_prove_at_once(void **state)
{
    (void)state;
    struct job jobs[4];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i].step = step_new(N);
        rng_stream_fork(&jobs[i].random, test_rng);
        assert_int_equal(pthread_create(&jobs[i].thread, NULL, prove_in_thread, &jobs[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        void *proved;
        pthread_join(jobs[i].thread, &proved);
        assert_true(proved && verify(&jobs[i].step));
        free(jobs[i].step.context);
    }
}

static void every_size_works(void **state)
{
    (void)state;
    const size_t sizes[] = {1, 2, 3, 6, 33, 100, SHUFFLE_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct step s = step_proven(sizes[i]);
        assert_true(group_distinct(s.in, 2 * (s.n + 1)));
        assert_refused_with(&s, element(s.out, s.n), group_base, "does not hold");
        free(s.context);
    }
}

static void sizes_out_of_range_are_refused(void **state)
{
    (void)state;
    const size_t sizes[] = {0, SHUFFLE_MAX + 1, SIZE_MAX};
    struct step s = step_proven(1);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        s.n = sizes[i];
        assert_false(prove(&s, test_rng));
        assert_false(verify(&s));
        assert_contains(s.err.text, "takes 1 to 1024 keys");
    }
    free(s.context);
}

static size_t slot_of(struct step *s, const struct keypair *owner)
{
    uint8_t pseudonym[POINT_SIZE];
    assert_true(group_mul(pseudonym, owner->secret, s->out));
    size_t slot = 0;
    while (slot < s->n && memcmp(element(s->out, 1 + slot), pseudonym, POINT_SIZE) != 0)
        slot++;
    assert_in_range(slot, 0, s->n - 1);
    return slot;
}

static void each_owner_finds_its_pseudonym_in_any_slot(void **state)
{
    (void)state;
    struct keypair owners[N];
    unsigned seen[N][N] = {0};
    struct step s = step_new(N);
    for (size_t i = 0; i < N; i++) {
        assert_true(group_keypair(&owners[i], s.in, test_rng));
        memcpy(element(s.in, 1 + i), owners[i].point, POINT_SIZE);
    }
    for (int run = 0; run < N * 50; run++) {
        assert_true(prove(&s, test_rng));
        for (size_t i = 0; i < N; i++)
            seen[i][slot_of(&s, &owners[i])]++;
    }
    for (size_t i = 0; i < N; i++)
        for (size_t slot = 0; slot < N; slot++)
            assert_in_range(seen[i][slot], 20, 80); /* five standard deviations */
    free(s.context);
}

static void repeated_randomness_does_not_repeat_a_secret(void **state)
{
    (void)state;
    struct step s = step_new(N);
    uint8_t bases[3][POINT_SIZE];
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        struct rng_stream same;
        rng_stream_seed(&same, (const uint8_t[KEY_SIZE]){9});
        if (i == 1)
            flip_bit(s.context, 0);
        if (i == 2)
            random_points(element(s.in, N), 1);
        assert_true(prove(&s, &same.rng));
        memcpy(bases[i], s.out, POINT_SIZE);
    }
    assert_true(group_distinct((uint8_t *)bases, COUNT_OF(bases)));
    free(s.context);
}

/* The context, each key of either list, each element of the proof: all well formed, and wrong. */
static void any_element_changed_is_refused(void **state)
{
    (void)state;
    struct step s = step_proven(N);
    const uint8_t *scalars = element(s.proof, shuffle_layout(N).a);
    for (size_t i = 0; i < s.elements; i++) {
        struct keypair other;
        uint8_t *at = element(s.context, i);
        assert_true(group_keypair(&other, group_base, test_rng));
        assert_refused_with(&s, at, at < scalars ? other.point : other.secret, "does not hold");
    }
    assert_true(verify(&s));
    free(s.context);
}

static void a_key_repeated_moved_or_dropped_is_refused(void **state)
{
    (void)state;
    struct step s = step_proven(N);
    uint8_t *first = element(s.out, 1), *second = element(s.out, 2), kept[POINT_SIZE];
    assert_refused_with(&s, first, second, "does not hold");
    assert_false(shuffle_verify(s.context, N - 1, s.in, s.out, s.proof, NULL));
    memcpy(kept, first, POINT_SIZE);
    memcpy(first, second, POINT_SIZE);
    assert_refused_with(&s, second, kept, "does not hold");
    free(s.context);
}

static void the_identity_and_second_encodings_are_refused_everywhere(void **state)
{
    (void)state;
    struct step s = step_proven(N);
    const uint8_t *scalars = element(s.proof, shuffle_layout(N).a), identity[POINT_SIZE] = {0};
    for (size_t i = 1; i < s.elements; i++) {
        uint8_t *at = element(s.context, i), second[ELEMENT_SIZE];
        memcpy(second, at, sizeof second);
        if (at < scalars) {
            second[31] |= 0x80;
            assert_refused_with(&s, at, identity, "valid");
        } else {
            add_group_order(second);
        }
        assert_refused_with(&s, at, second, "valid");
    }
    free(s.context);
}

static void the_prover_refuses_a_bad_input(void **state)
{
    (void)state;
    struct step s = step_new(N);
    memset(element(s.in, 2), 0, POINT_SIZE);
    assert_false(prove(&s, test_rng));
    assert_string_equal(s.err.text, "point 2 of the shuffle's input is not valid");
    free(s.context);
}

struct challenges {
    scalar_t u[N], e, weights[N + EQ_COUNT];
};

static struct challenges challenges_of(const struct step *s)
{
    struct challenges c;
    struct shuffle_seed seed;
    shuffle_challenge_u(c.u, &seed, s->context, N, s->in, s->out, s->proof);
    shuffle_challenge_e(&c.e, &seed, N, s->proof);
    shuffle_weights(c.weights, &seed, N, s->proof);
    return c;
}

static void each_challenge_depends_on_all_that_comes_before_it(void **state)
{
    (void)state;
    struct step s = step_proven(N);
    struct shuffle_layout layout = shuffle_layout(N);
    struct challenges before = challenges_of(&s);
    for (size_t i = 0; i < s.elements; i++) {
        uint8_t *at = element(s.context, i);
        flip_bit(at, 255);
        struct challenges after = challenges_of(&s);
        flip_bit(at, 255);
        for (size_t j = 0; j < N; j++)
            assert_int_equal(!decaf_255_scalar_eq(&before.u[j], &after.u[j]),
                             at < element(s.proof, layout.D));
        assert_int_equal(!decaf_255_scalar_eq(&before.e, &after.e),
                         at < element(s.proof, layout.a));
        assert_memory_not_equal(before.weights, after.weights, sizeof(scalar_t));
    }
    free(s.context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_prove_at_once),
        cmocka_unit_test(every_size_works),
        cmocka_unit_test(sizes_out_of_range_are_refused),
        cmocka_unit_test(each_owner_finds_its_pseudonym_in_any_slot),
        cmocka_unit_test(repeated_randomness_does_not_repeat_a_secret),
        cmocka_unit_test(any_element_changed_is_refused),
        cmocka_unit_test(a_key_repeated_moved_or_dropped_is_refused),
        cmocka_unit_test(the_identity_and_second_encodings_are_refused_everywhere),
        cmocka_unit_test(the_prover_refuses_a_bad_input),
        cmocka_unit_test(each_challenge_depends_on_all_that_comes_before_it),
    };
    return cmocka_run_group_tests(tests, start_crypto, NULL);
}
