/* The seeded stream, and the secret permutations drawn from it. */
#include "proto/crypto/permutation.h"
#include "tests/unit/crypto/support.h"

static const uint8_t seed[KEY_SIZE] = {5};

static void a_stream_is_the_same_however_it_is_read(void **state)
{
    (void)state;
    uint8_t whole[3000], pieces[sizeof whole];
    struct rng_stream stream;
    rng_stream_seed(&stream, seed);
    rng_fill(&stream.rng, whole, sizeof whole);
    rng_stream_seed(&stream, seed);
    for (size_t at = 0, step = 0; at < sizeof pieces; at += step++)
        rng_fill(&stream.rng, pieces + at, MIN(step, sizeof pieces - at));
    assert_memory_equal(whole, pieces, sizeof whole);
    assert_null(memmem(whole + 1, sizeof whole - 1, whole, 16));
}

static void a_stream_forgets_its_past_and_hides_its_key(void **state)
{
    (void)state;
    uint8_t out[100], key[KEY_SIZE];
    struct rng_stream stream;
    rng_stream_seed(&stream, seed);
    memcpy(key, stream.buffer, sizeof key);
    rng_fill(&stream.rng, out, sizeof out);
    assert_null(memmem(out, sizeof out, key, 8));
    assert_null(memmem(&stream, sizeof stream, out, 8));
    for (int i = 0; i < 5; i++)
        rng_fill(&stream.rng, out, sizeof out);
    assert_null(memmem(&stream, sizeof stream, key, 8));
}

static void forks_differ_from_each_other(void **state)
{
    (void)state;
    struct rng_stream first, second;
    rng_stream_fork(&first, test_rng);
    rng_stream_fork(&second, test_rng);
    assert_int_not_equal(rng_u64(&first.rng), rng_u64(&second.rng));
}

struct fixed_rng {
    struct rng rng;
    uint64_t value;
};

static void fill_fixed(struct rng *rng, void *out, size_t len)
{
    memcpy(out, &CONTAINER_OF(rng, struct fixed_rng, rng)->value, len);
}

static uint32_t below(uint32_t bound, uint64_t drawn)
{
    struct fixed_rng fixed = {{fill_fixed}, drawn};
    return rng_below(&fixed.rng, bound);
}

static void a_bound_divides_the_range_evenly(void **state)
{
    (void)state;
    assert_int_equal(below(1, UINT64_MAX), 0);
    assert_int_equal(below(UINT32_MAX, 0), 0);
    assert_int_equal(below(UINT32_MAX, UINT64_MAX), UINT32_MAX - 1);
    assert_int_equal(below(3, UINT64_MAX / 3), 0);
    assert_int_equal(below(3, UINT64_MAX / 3 + 1), 1);
}

static void every_order_of_four_is_equally_likely(void **state)
{
    (void)state;
    unsigned seen[256] = {0}, orders = 0;
    for (int i = 0; i < 24 * 10000; i++) {
        uint32_t order[4];
        permutation_random(order, 4, test_rng);
        assert_int_equal(1 << order[0] | 1 << order[1] | 1 << order[2] | 1 << order[3], 15);
        seen[order[0] | order[1] << 2 | order[2] << 4 | order[3] << 6]++;
    }
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        if (seen[i]) {
            assert_in_range(seen[i], 9500, 10500); /* five standard deviations */
            orders++;
        }
    assert_int_equal(orders, 24);
}

static void an_inverse_undoes_its_permutation(void **state)
{
    (void)state;
    uint32_t order[1000], inverse[COUNT_OF(order)];
    permutation_random(order, COUNT_OF(order), test_rng);
    permutation_invert(inverse, order, COUNT_OF(order));
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_int_equal(order[inverse[i]], i);
}

static void a_pick_is_the_item_at_its_index(void **state)
{
    (void)state;
    uint8_t items[7 * 320], out[320];
    rng_fill(test_rng, items, sizeof items);
    for (size_t size = 32; size <= sizeof out; size += 32)
        for (uint32_t index = 0; index < 7; index++) {
            ct_pick(out, items, 7, size, index);
            assert_memory_equal(out, items + index * size, size);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_is_the_same_however_it_is_read),
        cmocka_unit_test(a_stream_forgets_its_past_and_hides_its_key),
        cmocka_unit_test(forks_differ_from_each_other),
        cmocka_unit_test(a_bound_divides_the_range_evenly),
        cmocka_unit_test(every_order_of_four_is_equally_likely),
        cmocka_unit_test(an_inverse_undoes_its_permutation),
        cmocka_unit_test(a_pick_is_the_item_at_its_index),
    };
    return cmocka_run_group_tests(tests, start_crypto, NULL);
}
