#include "tests/unit/files/support.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/bytes.h"

static char scratch[] = "/tmp/tutti-unit-XXXXXX";

int scratch_enter(void **state)
{
    (void)state;
    return crypto_init(NULL) && mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

int scratch_leave(void **state)
{
    (void)state;
    return nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

void put_file(const char *path, const char *text, unsigned mode)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(chmod(path, mode), 0);
}

const char *edited(const char *pattern, const char *old, const char *new)
{
    static char out[SAMPLE_TEXT_SIZE];
    uint8_t changed[SAMPLE_TEXT_SIZE];
    struct writer w = writer_of(changed, sizeof changed);
    assert_contains(pattern, old);
    for (const char *found; (found = strstr(pattern, old)); pattern = found + strlen(old)) {
        writer_put(&w, pattern, (size_t)(found - pattern));
        writer_put(&w, new, strlen(new));
    }
    writer_put(&w, pattern, strlen(pattern) + 1);
    assert_false(w.failed);
    return sample_expand(out, (char *)changed);
}
