#include "tests/unit/crypto/support.h"

#include <sodium.h>

static struct rng_stream stream;
struct rng *const test_rng = &stream.rng;

int start_crypto(void **state)
{
    (void)state;
    if (!crypto_init(NULL))
        return -1;
    rng_stream_seed(&stream, (const uint8_t[KEY_SIZE]){1});
    return 0;
}

size_t from_hex(uint8_t *out, size_t size, const char *hex)
{
    size_t len;
    assert_int_equal(sodium_hex2bin(out, size, hex, strlen(hex), NULL, &len, NULL), 0);
    return len;
}

void assert_hex(const uint8_t *bytes, const char *hex)
{
    char text[512];
    assert_string_equal(sodium_bin2hex(text, sizeof text, bytes, strlen(hex) / 2), hex);
}

void add_group_order(uint8_t scalar[SCALAR_SIZE])
{
    uint8_t order[SCALAR_SIZE];
    from_hex(order, sizeof order,
             "edd3f55c1a631258d69cf7a2def9de1400000000000000000000000000000010");
    sodium_add(scalar, order, sizeof order);
}

void random_points(uint8_t *points, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct keypair pair;
        assert_true(group_keypair(&pair, group_base, test_rng));
        memcpy(points + i * POINT_SIZE, pair.point, POINT_SIZE);
    }
}
