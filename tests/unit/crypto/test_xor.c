/* The XOR kernels against a loop over bytes, and the masks of ct.h. */
#include <stdalign.h>

#include "proto/crypto/ct.h"
#include "proto/crypto/xor.h"
#include "tests/unit/crypto/support.h"

#define ALIGNMENTS 64
#define SHORT_MAX 130
#define LEN_MAX 1600
#define ROOM (ALIGNMENTS + LEN_MAX + 64)

typedef void kernel_fn(uint8_t *sum, const uint8_t *bytes, size_t len);

/* Every length at every alignment of the sum. Short lengths, which reach each tail of each kernel,
 * also meet every alignment of the bytes. */
static void check_kernel(kernel_fn *run, uint8_t mask)
{
    alignas(64) uint8_t before[ROOM], bytes[ROOM], sum[ROOM], expected[ROOM];
    rng_fill(test_rng, before, ROOM);
    rng_fill(test_rng, bytes, ROOM);
    for (size_t to = 0; to < ALIGNMENTS; to++)
        for (size_t from = 0; from < ALIGNMENTS; from++) {
            size_t longest = from == to * 5 % ALIGNMENTS ? LEN_MAX : SHORT_MAX;
            memcpy(expected, before, ROOM);
            for (size_t len = 0; len <= longest; len++) {
                size_t watched = to + len + 64;
                memcpy(sum, before, watched);
                run(sum + to, bytes + from, len);
                if (memcmp(sum, expected, watched) != 0)
                    fail_msg("%zu bytes from offset %zu to offset %zu", len, from, to);
                expected[to + len] ^= bytes[from + len] & mask;
            }
        }
}

static void every_supported_kernel_is_right_at_every_length_and_alignment(void **state)
{
    (void)state;
    size_t count;
    const struct xor_kernel *kernels = xor_kernels(&count);
    assert_true(kernels[count - 1].supported());
    for (size_t i = 0; i < count; i++) {
        print_message("%s: %s\n", kernels[i].name, kernels[i].supported() ? "run" : "unsupported");
        if (kernels[i].supported())
            check_kernel(kernels[i].run, 0xff);
    }
}

static void the_widest_supported_kernel_is_chosen(void **state)
{
    (void)state;
    size_t count;
    const struct xor_kernel *kernel = xor_kernels(&count);
    while (!kernel->supported())
        kernel++;
    assert_string_equal(xor_kernel_name(), kernel->name);
    check_kernel(xor_into, 0xff);
}

static void xor_mask_set(uint8_t *sum, const uint8_t *bytes, size_t len)
{
    xor_into_masked(sum, bytes, len, UINT64_MAX);
}

static void xor_mask_clear(uint8_t *sum, const uint8_t *bytes, size_t len)
{
    xor_into_masked(sum, bytes, len, 0);
}

static void a_mask_lets_through_all_or_nothing(void **state)
{
    (void)state;
    check_kernel(xor_mask_set, 0xff);
    check_kernel(xor_mask_clear, 0);
}

static void masks_see_every_bit(void **state)
{
    (void)state;
    for (unsigned bit = 0; bit < 64; bit++) {
        uint64_t value = rng_u64(test_rng);
        assert_int_equal(ct_mask_equal(value, value), UINT64_MAX);
        assert_int_equal(ct_mask_equal(value, value ^ UINT64_C(1) << bit), 0);
        assert_int_equal(ct_select(UINT64_MAX, value, ~value), value);
        assert_int_equal(ct_select(0, value, ~value), ~value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_supported_kernel_is_right_at_every_length_and_alignment),
        cmocka_unit_test(the_widest_supported_kernel_is_chosen),
        cmocka_unit_test(a_mask_lets_through_all_or_nothing),
        cmocka_unit_test(masks_see_every_bit),
    };
    return cmocka_run_group_tests(tests, start_crypto, NULL);
}
