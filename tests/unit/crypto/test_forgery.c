/* Guards that cheat in the shuffle. Each test shows first that its attack is real, in that only the
 * defence it aims at stands in its way, and then that the verifier refuses it. */
#include "tests/unit/crypto/forger.h"
#include "tests/unit/crypto/support.h"

static void run_to_u(struct forger *f)
{
    forger_commit(f);
    forger_take_u(f);
}

static void run_from_u(struct forger *f)
{
    forger_announce(f);
    forger_respond(f);
}

static void run(struct forger *f)
{
    run_to_u(f);
    run_from_u(f);
}

/* A verifier that came to the forger's own challenges would accept this. */
static void assert_only_hashing_stops(const struct forger *f)
{
    assert_int_equal(forger_false_equations(f), 0);
    assert_false(forger_accepted(f));
}

/* Two attacks: on a verifier that skips the equation, and on an e that omits its announcement. */
static void assert_only_equation_stops(struct forger *f, size_t equation)
{
    assert_int_equal(forger_false_equations(f), 1U << equation);
    assert_false(forger_accepted(f));
    forger_announce_late(f, equation);
    assert_only_hashing_stops(f);
}

/* Halves one key and doubles another, which marks both. The u' of stretch_u() hides it. */
static void mark_keys(struct forger *f)
{
    f->out_P[0] = scaled(over(number(1), number(2)), f->out_P[0]);
    f->out_P[1] = scaled(number(2), f->out_P[1]);
}

static void stretch_u(struct forger *f)
{
    f->u_out[0] = times(f->u_out[0], number(2));
    f->u_out[1] = over(f->u_out[1], number(2));
}

/* Blends two keys, under a matrix whose rows still add up to one. */
static void blend_keys(struct forger *f)
{
    f->matrix[0][0] = number(2);
    f->matrix[0][1] = number(-1);
    f->out_P[0] = scaled(over(number(1), number(2)), f->out_P[0]);
    add_scaled(&f->out_P[1], number(1), f->out_P[0]);
}

static void the_forger_passes_when_it_is_honest(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    run(&f);
    assert_int_equal(forger_false_equations(&f), 0);
    assert_true(forger_accepted(&f));
}

static void a_key_is_replaced(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    f.out_P[1] = scaled(number(7), f.out_G);
    run(&f);
    assert_only_equation_stops(&f, EQ_KEYS);
}

static void a_key_is_dropped_and_another_repeated(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    f.out_P[2] = f.out_P[0];
    run(&f);
    assert_only_equation_stops(&f, EQ_KEYS);
}

static void the_base_takes_another_secret_than_the_keys(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    f.out_G = scaled(number(2), f.out_G);
    run(&f);
    assert_only_equation_stops(&f, EQ_BASE);
}

static void the_matrix_scales_keys(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    mark_keys(&f);
    f.matrix[0][0] = number(2);
    f.matrix[1][1] = over(number(1), number(2));
    run(&f);
    assert_only_equation_stops(&f, EQ_SUM);
}

static void the_matrix_blends_keys(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    blend_keys(&f);
    run(&f);
    assert_only_equation_stops(&f, EQ_PRODUCT);
}

static void a_link_of_the_chain_covers_for_the_matrix(void **state)
{
    (void)state;
    for (size_t link = 0; link < N; link++) {
        struct forger f;
        forger_begin(&f);
        blend_keys(&f);
        run_to_u(&f);
        f.stretch[link] = over(f.u[0], f.u_out[0]);
        run_from_u(&f);
        assert_only_equation_stops(&f, LINK(link));
    }
}

static void the_responses_ignore_the_committed_matrix(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    mark_keys(&f);
    run_to_u(&f);
    stretch_u(&f);
    run_from_u(&f);
    assert_only_equation_stops(&f, EQ_OPENING);
}

/* Whoever knows u first can move two keys in ways that cancel in the sum. */
static void a_list_is_chosen_after_u(void **state)
{
    (void)state;
    for (int side = 0; side < 2; side++) {
        struct forger f;
        forger_begin(&f);
        run_to_u(&f);
        point_t *keys = side ? f.out_P : f.P;
        add_scaled(&keys[0], f.u[1], f.G);
        add_scaled(&keys[1], minus(number(0), f.u[0]), f.G);
        run_from_u(&f);
        assert_only_hashing_stops(&f);
    }
}

/* Moving one point from C_2 to C_1 keeps their sum, and opens Σ u·C to any u'. */
static void the_matrix_is_chosen_after_u(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    mark_keys(&f);
    run_to_u(&f);
    stretch_u(&f);
    for (size_t i = 0; i < N; i++) {
        scalar_t shift = over(minus(f.u_out[i], f.u[i]), minus(f.u[0], f.u[1]));
        add_scaled(&f.C[0], shift, f.H[i]);
        add_scaled(&f.C[1], minus(number(0), shift), f.H[i]);
    }
    run_from_u(&f);
    assert_only_hashing_stops(&f);
}

/* The usual mistake: a generator that is its hash, as a scalar, times the base. */
static scalar_t weak_logarithm(uint64_t generator)
{
    scalar_t logarithm;
    struct hasher hasher;
    hasher_init(&hasher, "shuffle gen", WIDE_HASH_SIZE);
    hasher_add_u64(&hasher, generator);
    scalar_from_hasher(&logarithm, &hasher);
    return logarithm;
}

static void forge_with_logarithms(struct forger *f)
{
    mark_keys(f);
    run_to_u(f);
    stretch_u(f);
    for (size_t i = 0; i < N; i++) {
        scalar_t on_g = over(weak_logarithm(2 + i), weak_logarithm(0));
        f->once[SECRET_OPENING] =
            plus(f->once[SECRET_OPENING], times(minus(f->u[i], f->u_out[i]), on_g));
    }
    run_from_u(f);
}

static void the_logarithms_of_the_generators_are_known(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    f.g = scaled(weak_logarithm(0), POINT_BASE);
    f.h = scaled(weak_logarithm(1), POINT_BASE);
    for (size_t i = 0; i < N; i++)
        f.H[i] = scaled(weak_logarithm(2 + i), POINT_BASE);
    forge_with_logarithms(&f);
    assert_only_hashing_stops(&f);

    forger_begin(&f);
    forge_with_logarithms(&f);
    assert_false(forger_accepted(&f));
}

/* Every equation holds, and every owner would find its pseudonym in every slot. */
static void the_secret_is_zero(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    f.once[SECRET_C] = number(0);
    f.out_G = POINT_IDENTITY;
    for (size_t i = 0; i < N; i++)
        f.out_P[i] = POINT_IDENTITY;
    run(&f);
    assert_int_equal(forger_false_equations(&f), 0);
    assert_false(forger_accepted(&f));
}

/* The first two equations are both on g, so their errors cancel under weights known in advance. */
static void two_errors_are_made_to_cancel(void **state)
{
    (void)state;
    struct forger f;
    forger_begin(&f);
    run(&f);
    scalar_t of_sum = forger_weight(&f, EQ_SUM), of_product = forger_weight(&f, EQ_PRODUCT);
    f.s[SECRET_SUM] = plus(f.s[SECRET_SUM], of_product);
    f.s[SECRET_PRODUCT] = minus(f.s[SECRET_PRODUCT], of_sum);
    assert_int_equal(forger_false_equations(&f), 1U << EQ_SUM | 1U << EQ_PRODUCT);
    assert_false(forger_accepted(&f));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_forger_passes_when_it_is_honest),
        cmocka_unit_test(a_key_is_replaced),
        cmocka_unit_test(a_key_is_dropped_and_another_repeated),
        cmocka_unit_test(the_base_takes_another_secret_than_the_keys),
        cmocka_unit_test(the_matrix_scales_keys),
        cmocka_unit_test(the_matrix_blends_keys),
        cmocka_unit_test(a_link_of_the_chain_covers_for_the_matrix),
        cmocka_unit_test(the_responses_ignore_the_committed_matrix),
        cmocka_unit_test(a_list_is_chosen_after_u),
        cmocka_unit_test(the_matrix_is_chosen_after_u),
        cmocka_unit_test(the_logarithms_of_the_generators_are_known),
        cmocka_unit_test(the_secret_is_zero),
        cmocka_unit_test(two_errors_are_made_to_cancel),
    };
    return cmocka_run_group_tests(tests, start_crypto, NULL);
}
