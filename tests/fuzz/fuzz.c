/* libFuzzer's entry points. Seeds are written to the folder $FUZZ_CORPUS, if that is set. */
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <stdio.h>

#include "tests/samples/samples.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    fuzz_require(crypto_init(NULL));
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    fuzz_input(bytes, len);
    return 0;
}

void fuzz_seed(const void *bytes, size_t len)
{
    static unsigned count;
    const char *folder = getenv("FUZZ_CORPUS");
    if (!folder)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", folder, count++);
    FILE *file = fopen(path, "wb");
    fuzz_require(file && fwrite(bytes, 1, len, file) == len && fclose(file) == 0);
}

void fuzz_seed_text(const char *pattern)
{
    char text[SAMPLE_TEXT_SIZE];
    sample_expand(text, pattern);
    fuzz_seed(text, strlen(text));
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void fuzz_require_located(const struct error *err)
{
    fuzz_require(strncmp(err->text, FUZZ_PATH ":", sizeof FUZZ_PATH) == 0);
    char *after;
    fuzz_require(strtoul(err->text + sizeof FUZZ_PATH, &after, 10) > 0 && *after == ':');
    struct error plain;
    text_copy_plain(plain.text, sizeof plain.text, err->text);
    fuzz_require(strcmp(plain.text, err->text) == 0);
}
