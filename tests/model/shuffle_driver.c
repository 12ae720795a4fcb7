/* Gives the Python model the C prover and verifier. A step is the context, the input list, the
 * output list and the proof, back to back.
 *
 *     shuffle_driver prove N    reads the first two, and writes the whole step
 *     shuffle_driver verify N   reads a step
 *
 * The prover's randomness is fixed, so that a run can be repeated. */
#include <stdio.h>
#include <string.h>

#include "proto/base/mem.h"
#include "proto/crypto/shuffle.h"

/* A sanitizer exits with 1, which must not pass for a refusal. */
enum status { ACCEPTED = 0, MISUSED = 2, REFUSED = 3 };

static enum status run(bool proving, size_t n, uint8_t *step, size_t size, struct error *err)
{
    uint8_t *in = step + HASH_SIZE, *out = in + shuffle_list_size(n);
    uint8_t *proof = out + shuffle_list_size(n);
    if (fread(step, proving ? (size_t)(out - step) : size, 1, stdin) != 1) {
        error_format(err, "the input is too short");
        return MISUSED;
    }
    if (!proving)
        return shuffle_verify(step, n, in, out, proof, err) ? ACCEPTED : REFUSED;

    struct rng_stream stream;
    rng_stream_seed(&stream, (const uint8_t[KEY_SIZE]){0});
    if (!shuffle_prove(step, n, in, out, proof, &stream.rng, err))
        return REFUSED;
    fwrite(step, size, 1, stdout);
    return ACCEPTED;
}

int main(int argc, char **argv)
{
    size_t n = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    bool proving = n && strcmp(argv[1], "prove") == 0;
    if (n < 1 || n > SHUFFLE_MAX || (!proving && strcmp(argv[1], "verify") != 0)) {
        fprintf(stderr, "usage: shuffle_driver prove|verify N, with N from 1 to %d\n", SHUFFLE_MAX);
        return MISUSED;
    }

    struct error err;
    size_t size = HASH_SIZE + 2 * shuffle_list_size(n) + shuffle_proof_size(n);
    uint8_t *step = mem_new(1, size);
    enum status status = crypto_init(&err) ? run(proving, n, step, size, &err) : MISUSED;
    if (status != ACCEPTED)
        fprintf(stderr, "shuffle_driver: %s\n", err.text);
    free(step);
    return (int)status;
}
