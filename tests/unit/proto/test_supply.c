/* The relay's stock of the guards' pads. */
#include "proto/roles/relay/supply.h"
#include "tests/unit/crypto/support.h"

#define FIRST_WINDOW 4096
#define CHUNK 1008 /* does not divide the ring, so chunks straddle its end */

static uint8_t pad_byte(size_t guard, uint64_t offset)
{
    return (uint8_t)(offset % (251 - 10 * guard));
}

static bool add(struct supply *supply, size_t guard, uint64_t offset, size_t len)
{
    uint8_t pad[2 * FIRST_WINDOW];
    for (size_t i = 0; i < len; i++)
        pad[i] = pad_byte(guard, offset + i);
    return supply_add(supply, guard, offset, pad, len);
}

static void test_only_what_was_asked_for(void **state)
{
    (void)state;
    struct supply supply = {0};
    supply_init(&supply, 2, FIRST_WINDOW);
    assert_false(add(&supply, 0, 0, 16));
    assert_true(supply_raise_credit(&supply));
    assert_false(supply_raise_credit(&supply));
    assert_false(add(&supply, 0, 16, 16));
    assert_false(add(&supply, 0, 0, 0));
    assert_false(add(&supply, 0, 0, 24));
    assert_false(add(&supply, 0, 0, FIRST_WINDOW + 16));
    assert_true(add(&supply, 0, 0, FIRST_WINDOW));
    assert_false(add(&supply, 0, 0, 16));
    assert_false(add(&supply, 0, FIRST_WINDOW, 16));

    assert_int_equal(supply_in_hand(&supply), 0);
    assert_true(add(&supply, 1, 0, 1024));
    assert_int_equal(supply_in_hand(&supply), 1024);
    assert_false(supply_use(&supply, 16));
    assert_true(supply_use(&supply, 1024));
    assert_true(supply_raise_credit(&supply));
    assert_true(supply.credit > 1024 + FIRST_WINDOW);
    supply_clear(&supply);
}

/* The guards send all that they may, which must never overwrite what is still to be used. */
static void test_round_the_ring(void **state)
{
    (void)state;
    struct supply supply = {0};
    supply_init(&supply, 2, FIRST_WINDOW);
    for (uint64_t used = 0; used < 2 * PAD_WINDOW_MAX + CHUNK; used += CHUNK) {
        supply_raise_credit(&supply);
        assert_true(supply.credit - used <= PAD_WINDOW_MAX);
        for (size_t guard = 0; guard < 2; guard++)
            for (uint64_t at; (at = supply.received[guard]) + CHUNK <= supply.credit;)
                assert_true(add(&supply, guard, at, CHUNK));
        assert_true(supply_in_hand(&supply) >= used + CHUNK);

        uint8_t sum[CHUNK];
        for (size_t i = 0; i < CHUNK; i++)
            sum[i] = pad_byte(0, used + i) ^ pad_byte(1, used + i);
        supply_apply(&supply, used, sum, CHUNK);
        assert_true(sodium_is_zero(sum, CHUNK));
        supply_use(&supply, used + CHUNK);
    }
    assert_true(supply.credit - supply.used > PAD_WINDOW_MAX / 2);
    supply_clear(&supply);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_only_what_was_asked_for),
                                       cmocka_unit_test(test_round_the_ring)};
    return cmocka_run_group_tests(tests, start_crypto, NULL);
}
