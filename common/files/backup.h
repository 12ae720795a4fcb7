/* A backup's bytes: "tutti backup\n", a version (1 byte), the role (1), the time (8), each part
 * after its length (4), the number of extras (2), each one's name and bytes after their lengths
 * (1 and 4), and a hash of all that. It is not encrypted. */
#pragma once

#include "proto/base/error.h"
#include "proto/base/mem.h"

#define BACKUP_VERSION 1
#define BACKUP_SIZE_MAX ((size_t)1024 * 1024 * 1024)
#define BACKUP_EXTRAS_MAX 4096
#define BACKUP_NAME_SIZE 256

/* The first four are as in enum config_role. */
enum backup_role {
    BACKUP_CLIENT,
    BACKUP_GUARD,
    BACKUP_RELAY,
    BACKUP_NODE,
    BACKUP_AUTHORITY,
    BACKUP_ROLES
};

/* In the order in which they are restored: nothing can start until the key is there. */
enum backup_part {
    BACKUP_RECORDS,
    BACKUP_SAVED_ROSTER,
    BACKUP_SAVED_DIRECTORY,
    BACKUP_GUARDS,
    BACKUP_HANDOVERS,
    BACKUP_ROSTER,
    BACKUP_DIRECTORY,
    BACKUP_DIRECTORY_SOURCE,
    BACKUP_SETTINGS, /* a config, or a roster's source */
    BACKUP_KEY,
    BACKUP_PARTS
};

/* A file of which a state folder, or the authority's, has any number, by its path from there. */
struct backup_extra {
    char name[BACKUP_NAME_SIZE];
    struct blob bytes;
};

struct backup {
    enum backup_role role;
    uint64_t time_s;
    struct blob parts[BACKUP_PARTS]; /* empty where there was no file */
    struct backup_extra *extras;
    size_t extra_count;
};

/* Whether that role has such an extra. No name that passes leads out of that folder. */
bool backup_takes(enum backup_role role, const char *name);
/* Copies `bytes`. False if the name is not taken, or if there are too many. */
bool backup_add(struct backup *backup, const char *name, struct blob bytes) MUST_CHECK;
/* Whether it has a key, and a config or a source. */
bool backup_is_whole(const struct backup *backup);
/* The caller clears `bytes`. */
bool backup_pack(const struct backup *backup, struct blob *bytes, struct error *err) MUST_CHECK;
/* Fills a zeroed backup. The caller clears it, also after a failure. */
bool backup_unpack(struct backup *backup, struct blob bytes, struct error *err) MUST_CHECK;
void backup_clear(struct backup *backup);
