/* Only the genuine transcript verifies. */
#include "proto/roles/epoch/transcript.h"
#include "tests/fuzz/fuzz.h"
#include "tests/samples/samples.h"

static struct blob genuine;

void fuzz_start(void)
{
    genuine = sample_transcript();
    fuzz_seed(genuine.data, genuine.len);
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    struct transcript_summary summary;
    struct error err;
    bool same = len == genuine.len && memcmp(bytes, genuine.data, len) == 0;
    fuzz_require(transcript_verify(bytes, len, NULL, &summary, &err) == same);
}
