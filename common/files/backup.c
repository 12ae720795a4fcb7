#include "common/files/backup.h"

#include <fnmatch.h>

#include "proto/base/bytes.h"
#include "proto/crypto/hash.h"

#define MAGIC "tutti backup\n"
#define MAGIC_SIZE (sizeof MAGIC - 1)
#define LABEL "backup"

static const struct {
    enum backup_role role;
    const char *pattern;
} extras[] = {
    {BACKUP_CLIENT, "services/[1-9]*.key"},
    {BACKUP_CLIENT, "services/[1-9]*.published"},
    {BACKUP_RELAY, "board-*"},
    {BACKUP_AUTHORITY, "*.group"}, /* a roster's source may name them */
};

bool backup_takes(enum backup_role role, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        if (extras[i].role == role && fnmatch(extras[i].pattern, name, FNM_PATHNAME) == 0)
            return strlen(name) < BACKUP_NAME_SIZE;
    return false;
}

bool backup_add(struct backup *backup, const char *name, struct blob bytes)
{
    if (!backup_takes(backup->role, name) || backup->extra_count == BACKUP_EXTRAS_MAX)
        return false;
    if (!backup->extras)
        backup->extras = mem_new(BACKUP_EXTRAS_MAX, sizeof *backup->extras);
    struct backup_extra *extra = &backup->extras[backup->extra_count++];
    memcpy(extra->name, name, strlen(name) + 1);
    extra->bytes = blob_copy(bytes.data, bytes.len);
    return true;
}

bool backup_is_whole(const struct backup *backup)
{
    const struct blob *parts = backup->parts;
    return parts[BACKUP_KEY].len &&
           (parts[BACKUP_SETTINGS].len ||
            (backup->role == BACKUP_AUTHORITY && parts[BACKUP_DIRECTORY_SOURCE].len));
}

bool backup_pack(const struct backup *backup, struct blob *bytes, struct error *err)
{
    size_t size = MAGIC_SIZE + 1 + 1 + 8 + 2 + HASH_SIZE;
    for (size_t i = 0; i < BACKUP_PARTS; i++)
        size += 4 + backup->parts[i].len;
    for (size_t i = 0; i < backup->extra_count; i++)
        size += 1 + strlen(backup->extras[i].name) + 4 + backup->extras[i].bytes.len;
    if (size > BACKUP_SIZE_MAX)
        return error_set(err, "the backup would be longer than %zu bytes", BACKUP_SIZE_MAX);
    *bytes = (struct blob){mem_new(size, 1), size};
    struct writer w = writer_of(bytes->data, size);
    writer_put(&w, MAGIC, MAGIC_SIZE);
    writer_uint(&w, 1, BACKUP_VERSION);
    writer_uint(&w, 1, backup->role);
    writer_uint(&w, 8, backup->time_s);
    for (size_t i = 0; i < BACKUP_PARTS; i++) {
        writer_uint(&w, 4, backup->parts[i].len);
        writer_put(&w, backup->parts[i].data, backup->parts[i].len);
    }
    writer_uint(&w, 2, backup->extra_count);
    for (size_t i = 0; i < backup->extra_count; i++) {
        const struct backup_extra *extra = &backup->extras[i];
        writer_uint(&w, 1, strlen(extra->name));
        writer_put(&w, extra->name, strlen(extra->name));
        writer_uint(&w, 4, extra->bytes.len);
        writer_put(&w, extra->bytes.data, extra->bytes.len);
    }
    hash_bytes(bytes->data + w.len, LABEL, bytes->data, w.len);
    return true;
}

static bool read_extra(struct backup *backup, struct reader *r)
{
    char name[UINT8_MAX + 1] = "";
    size_t name_len = reader_uint(r, 1);
    const uint8_t *text = reader_take(r, name_len);
    size_t len = reader_uint(r, 4);
    const uint8_t *bytes = reader_take(r, len);
    if (r->failed)
        return false;
    memcpy(name, text, name_len);
    return strlen(name) == name_len &&
           backup_add(backup, name, (struct blob){(uint8_t *)bytes, len});
}

bool backup_unpack(struct backup *backup, struct blob bytes, struct error *err)
{
    struct reader r = reader_of(bytes.data, bytes.len);
    const uint8_t *magic = reader_take(&r, MAGIC_SIZE);
    unsigned version = (unsigned)reader_uint(&r, 1);
    if (r.failed || memcmp(magic, MAGIC, MAGIC_SIZE) != 0)
        return error_set(err, "not a backup of Tutti's");
    if (version != BACKUP_VERSION)
        return error_set(err, "the backup has version %u, but this Tutti reads version %d", version,
                         BACKUP_VERSION);
    backup->role = (enum backup_role)reader_uint(&r, 1);
    backup->time_s = reader_uint(&r, 8);
    for (size_t i = 0; i < BACKUP_PARTS; i++) {
        size_t len = reader_uint(&r, 4);
        const uint8_t *part = reader_take(&r, len);
        if (part && len)
            backup->parts[i] = blob_copy(part, len);
    }
    bool sound = true;
    for (size_t left = reader_uint(&r, 2); sound && left; left--)
        sound = read_extra(backup, &r);
    uint8_t hash[HASH_SIZE];
    hash_bytes(hash, LABEL, bytes.data, bytes.len - r.left);
    const uint8_t *stated = reader_take(&r, HASH_SIZE);
    return (sound && reader_done(&r) && memcmp(stated, hash, HASH_SIZE) == 0 &&
            backup->role < BACKUP_ROLES && backup_is_whole(backup)) ||
           error_set(err, "the backup is damaged or cut short");
}

void backup_clear(struct backup *backup)
{
    for (size_t i = 0; i < BACKUP_PARTS; i++)
        blob_clear(&backup->parts[i]);
    while (backup->extra_count)
        blob_clear(&backup->extras[--backup->extra_count].bytes);
    free(backup->extras);
    backup->extras = NULL;
}
