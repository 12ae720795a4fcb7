#include "common/files/base64.h"

#include <sodium.h>

#define VARIANT sodium_base64_VARIANT_ORIGINAL

char *base64_encode(const uint8_t *bytes, size_t len)
{
    size_t size = sodium_base64_encoded_len(len, VARIANT);
    return sodium_bin2base64(mem_new(size, 1), size, bytes, len, VARIANT);
}

/* libsodium 1.0.18 reads any byte above 127 as '/', so the alphabet is checked here. */
size_t base64_span(const char *text, size_t len)
{
    size_t i = 0;
    for (; i < len; i++) {
        uint8_t c = (uint8_t)text[i];
        bool letter = (uint8_t)((c | 0x20) - 'a') < 26, digit = (uint8_t)(c - '0') < 10;
        if (!(letter | digit | (c == '+') | (c == '/') | (c == '=')))
            break;
    }
    return i;
}

bool base64_decode(struct blob *bytes, const char *text, size_t len, struct error *err)
{
    if (base64_span(text, len) != len)
        return error_set(err, "not base64");
    struct blob decoded = {mem_new(len, 1), len};
    size_t decoded_len;
    if (sodium_base642bin(decoded.data, len, text, len, NULL, &decoded_len, NULL, VARIANT) != 0) {
        blob_clear(&decoded);
        return error_set(err, "the base64 is damaged or cut short");
    }
    *bytes = (struct blob){decoded.data, decoded_len};
    return true;
}
