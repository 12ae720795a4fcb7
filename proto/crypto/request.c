#include "proto/crypto/request.h"

#include "proto/base/bytes.h"

#define CLASS_BITS 4

struct code {
    uint8_t multiples[CLASS_BITS]; /* a·1, a·2, a·4, a·8 */
    uint8_t b;
};

static struct code code_for(const uint8_t key[PRF_KEY_SIZE], uint64_t round)
{
    uint8_t input[8];
    bytes_store(input, sizeof input, round);
    uint64_t drawn = prf(key, input, sizeof input);

    struct code code = {.b = (uint8_t)drawn};
    unsigned a = 1 + (unsigned)((drawn >> 8) * 255 >> 56);
    for (int i = 0; i < CLASS_BITS; i++) {
        code.multiples[i] = (uint8_t)a;
        a = a << 1 ^ (0x11b & (0 - (a >> 7)));
    }
    return code;
}

static uint8_t code_word(const struct code *code, unsigned size_class)
{
    unsigned word = code->b;
#pragma GCC unroll 4
    for (int i = 0; i < CLASS_BITS; i++)
        word ^= code->multiples[i] & (0 - (size_class >> i & 1));
    return (uint8_t)word;
}

uint8_t request_encode(const uint8_t key[PRF_KEY_SIZE], uint64_t round, unsigned size_class)
{
    struct code code = code_for(key, round);
    return code_word(&code, size_class);
}

unsigned request_decode(const uint8_t key[PRF_KEY_SIZE], uint64_t round, uint8_t byte)
{
    struct code code = code_for(key, round);
    unsigned found = REQUEST_CLASSES;
#pragma GCC unroll 16
    for (unsigned v = 0; v < REQUEST_CLASSES; v++) {
        unsigned match = ((unsigned)(code_word(&code, v) ^ byte) - 1) >> 8;
        found ^= (REQUEST_CLASSES ^ v) & match;
    }
    return found;
}
