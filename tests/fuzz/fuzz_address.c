/* An address that parses prints as text that parses to the same bytes. */
#include "proto/wire/address.h"
#include "tests/fuzz/fuzz.h"

void fuzz_start(void)
{
    fuzz_seed_text("192.0.2.1:7100");
    fuzz_seed_text("[2001:db8::1]:7100");
    fuzz_seed_text("::ffff:192.0.2.1");
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    char *text = memcpy(mem_new(len + 1, 1), bytes, len), printed[ADDRESS_TEXT_SIZE];
    struct address address, again;
    struct error err;
    if (address_parse(&address, text, &err)) {
        fuzz_require(address_parse(&again, address_format(printed, &address), &err));
        fuzz_require(memcmp(&address, &again, sizeof address) == 0);
    }
    free(text);
}
