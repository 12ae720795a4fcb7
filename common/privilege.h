/* Giving up root, in two steps. The first leaves the capabilities that start-up needs, so that
 * every file and socket is made as the final user. The second is for good, and for every thread. */
#pragma once

#include <linux/capability.h>
#include <sys/types.h>

#include "proto/base/error.h"

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)
#define NO_GROUP ((gid_t)-1)

struct account {
    uid_t user;
    gid_t group;
    gid_t other_group; /* may be NO_GROUP */
};

/* Leaves `other_group` as it is. */
bool privilege_find_user(struct account *account, const char *name, struct error *err) MUST_CHECK;
bool privilege_find_group(gid_t *group, const char *name, struct error *err) MUST_CHECK;

/* Makes the folder if need be, and gives it and root's files in it to the account. So too with the
 * folder `inner` in it, if that is named and there. */
bool privilege_hand_over(const struct account *account, const char *folder, const char *inner,
                         mode_t mode, struct error *err) MUST_CHECK;

/* For root's work in a folder that another user owns, and may have filled with links to root's
 * files: calls `work` with that user's rights alone. Root's other groups are gone for good. */
bool privilege_as_owner(const char *folder, bool (*work)(void *arg, struct error *err), void *arg,
                        struct error *err) MUST_CHECK;

/* Before any thread starts. Each keeps those of the `capabilities` that the process has. */
bool privilege_lower(const struct account *account, uint64_t capabilities,
                     struct error *err) MUST_CHECK;
/* Only the calling thread, and those that it starts later, keep any. */
bool privilege_drop(uint64_t capabilities, struct error *err) MUST_CHECK;
/* A thread that reads what others send calls this first, to keep less than its starter has. A
 * daemon that stays root keeps all, since it may need them to reach its own files. */
void privilege_shed(uint64_t kept);
