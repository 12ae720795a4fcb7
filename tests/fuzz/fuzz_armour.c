/* Any text is unwrapped or refused with its line, and any bytes survive wrapping. */
#include "common/files/armour.h"
#include "tests/fuzz/fuzz.h"

void fuzz_start(void)
{
    fuzz_seed_text("Hi,\r\n -----BEGIN TUTTI ROSTER V1-----\r\n AAEC\r\n Aw==\r\n"
                   " -----END TUTTI ROSTER V1-----\r\n");
    fuzz_seed_text("-----BEGIN TUTTI SECRET KEY V1-----\n<0>\n-----END TUTTI SECRET KEY V1-----\n");
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    const struct armour_kind *kinds[] = {&armour_secret_key, &armour_roster};
    struct blob body = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (armour_unwrap(kinds[i], FUZZ_PATH, bytes, len, &body, NULL, &err))
            fuzz_require(body.len <= kinds[i]->size_max);
        else
            fuzz_require_located(&err);
        blob_clear(&body);
    }

    struct blob text = armour_wrap(&armour_transcript, bytes, len);
    fuzz_require(
        armour_unwrap(&armour_transcript, FUZZ_PATH, text.data, text.len, &body, NULL, &err));
    fuzz_require(body.len == len && memcmp(body.data, bytes, len) == 0);
    blob_clear(&body);
    blob_clear(&text);
}
