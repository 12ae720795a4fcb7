/* proto/base: the reader and writer, errors, memory, counters and the ring. */
#include <pthread.h>
#include <sched.h>

#include "proto/base/bytes.h"
#include "proto/base/counter.h"
#include "proto/base/mem.h"
#include "proto/base/ring.h"
#include "tests/unit/crypto/support.h"

static void integers_are_big_endian(void **state)
{
    (void)state;
    uint8_t buffer[14];
    struct writer w = writer_of(buffer, sizeof buffer);
    writer_uint(&w, 1, 0x1ff);
    writer_uint(&w, 3, 0x010203);
    writer_uint(&w, 8, 0x8877665544332211);
    writer_put(&w, NULL, 0);
    writer_put(&w, "ab", 2);
    assert_false(w.failed);
    assert_int_equal(writer_room(&w), 0);
    assert_hex(buffer, "ff01020388776655443322116162");

    struct reader r = reader_of(buffer, sizeof buffer);
    assert_int_equal(reader_uint(&r, 1), 0xff);
    assert_int_equal(reader_uint(&r, 3), 0x010203);
    assert_int_equal(reader_uint(&r, 8), 0x8877665544332211);
    assert_false(reader_done(&r));
    assert_ptr_equal(reader_take(&r, 2), buffer + 12);
    assert_true(reader_done(&r));
}

static void a_reader_stays_failed_after_an_overrun(void **state)
{
    (void)state;
    const size_t overruns[] = {4, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(overruns); i++) {
        struct reader r = reader_of((const uint8_t *)"abc", 3);
        assert_null(reader_take(&r, overruns[i]));
        assert_int_equal(reader_uint(&r, 1), 0);
        assert_null(reader_take(&r, 0));
        assert_false(reader_done(&r));
    }
}

static void a_writer_stays_failed_after_an_overrun(void **state)
{
    (void)state;
    uint8_t buffer[4] = {0};
    struct writer w = writer_of(buffer, 3);
    writer_uint(&w, 2, 0x0102);
    writer_uint(&w, 2, 0x0304);
    writer_put(&w, "x", 1);
    assert_true(w.failed);
    assert_int_equal(w.len, 2);
    assert_hex(buffer, "01020000");
}

static void bits_count_from_the_lowest(void **state)
{
    (void)state;
    uint8_t bits[2] = {0};
    bit_set(bits, 0);
    bit_set(bits, 15);
    assert_hex(bits, "0180");
    for (size_t i = 0; i < 16; i++)
        assert_int_equal(bit_get(bits, i), i == 0 || i == 15);
}

static void errors_gain_context_and_are_cut_to_fit(void **state)
{
    (void)state;
    struct error err;
    assert_false(error_set(&err, "bad %s", "key"));
    assert_false(error_prefix(&err, "line %d", 7));
    assert_string_equal(err.text, "line 7: bad key");
    error_prefix(&err, "%1000s", "");
    assert_int_equal(strlen(err.text), sizeof err.text - 1);
    assert_false(error_set(NULL, "nobody listens"));
    assert_false(error_prefix(NULL, "nobody listens"));
}

static void a_peers_text_is_made_plain(void **state)
{
    (void)state;
    char out[8];
    text_copy_plain(out, sizeof out, "a\n\x1b\x7f\xc3 ~and more");
    assert_string_equal(out, "a???? ~");
    text_copy_plain(out, 1, "abc");
    assert_string_equal(out, "");
}

static void memory_comes_zeroed_and_secrets_aligned(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 1, 63, 65, 5000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint8_t *plain = mem_new(sizes[i], 1), *secret = mem_new_secret(sizes[i], 1);
        assert_int_equal((uintptr_t)secret % 64, 0);
        for (size_t k = 0; k < sizes[i]; k++)
            assert_int_equal(plain[k] | secret[k], 0);
        free(plain);
        mem_free_secret(secret);
    }
    mem_free_secret(NULL);
}

static void blobs_copy_and_clear(void **state)
{
    (void)state;
    struct blob blob = blob_copy("abc", 3), empty = blob_copy(NULL, 0);
    assert_int_equal(blob.len, 3);
    mem_wipe(blob.data, 2);
    assert_hex(blob.data, "000063");
    blob_clear(&blob);
    assert_null(blob.data);
    assert_int_equal(blob.len, 0);
    blob_clear(&blob);
    blob_clear(&empty);
}

static void counters_add_up_under_their_names(void **state)
{
    (void)state;
#define SAMPLE_COUNTERS(X) X(SEEN, "seen") X(DROPPED, "drop_sample")
    enum { SAMPLE_COUNTERS(COUNTER_ID) SAMPLE_COUNT };
    static const char *const names[] = {SAMPLE_COUNTERS(COUNTER_NAME)};
    counter_t values[SAMPLE_COUNT] = {0};
    counter_add(&values[DROPPED], UINT32_MAX);
    counter_add(&values[DROPPED], 1);
    assert_int_equal(counter_get(&values[DROPPED]), UINT64_C(1) << 32);
    assert_int_equal(counter_get(&values[SEEN]), 0);
    assert_string_equal(names[DROPPED], "drop_sample");
}

static void a_ring_fills_empties_and_wraps(void **state)
{
    (void)state;
    struct ring *ring = ring_new(4, sizeof(int));
    int next_in = 0, next_out = 0;
    assert_null(ring_peek(ring, 0));
    for (int lap = 0; lap < 5; lap++) {
        for (int *item; (item = ring_claim(ring)); ring_publish(ring))
            *item = next_in++;
        assert_int_equal(ring_count(ring), 4);
        for (int i = 0; i < 4; i++)
            assert_int_equal(*(int *)ring_peek(ring, i), next_out + i);
        assert_null(ring_peek(ring, 4));
        ring_release(ring, 3);
        next_out += 3;
    }
    ring_free(ring);
    ring_free(NULL);
}

#define PASSED_ITEMS 20000

static void *produce(void *ring)
{
    for (uint64_t i = 0; i < PASSED_ITEMS; i++) {
        uint64_t *item;
        while (!(item = ring_claim(ring)))
            sched_yield();
        item[0] = i;
        item[1] = ~i;
        ring_publish(ring);
    }
    return NULL;
}

static void a_ring_keeps_order_between_threads(void **state)
{
    (void)state;
    struct ring *ring = ring_new(256, 2 * sizeof(uint64_t));
    pthread_t producer;
    assert_int_equal(pthread_create(&producer, NULL, produce, ring), 0);
    for (uint64_t i = 0; i < PASSED_ITEMS; i++) {
        const uint64_t *item;
        while (!(item = ring_peek(ring, 0)))
            sched_yield();
        assert_true(item[0] == i && item[1] == ~i);
        ring_release(ring, 1);
    }
    pthread_join(producer, NULL);
    ring_free(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_big_endian),
        cmocka_unit_test(a_reader_stays_failed_after_an_overrun),
        cmocka_unit_test(a_writer_stays_failed_after_an_overrun),
        cmocka_unit_test(bits_count_from_the_lowest),
        cmocka_unit_test(errors_gain_context_and_are_cut_to_fit),
        cmocka_unit_test(a_peers_text_is_made_plain),
        cmocka_unit_test(memory_comes_zeroed_and_secrets_aligned),
        cmocka_unit_test(blobs_copy_and_clear),
        cmocka_unit_test(counters_add_up_under_their_names),
        cmocka_unit_test(a_ring_fills_empties_and_wraps),
        cmocka_unit_test(a_ring_keeps_order_between_threads),
    };
    return cmocka_run_group_tests(tests, start_crypto, NULL);
}
