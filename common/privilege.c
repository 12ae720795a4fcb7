/* Capabilities belong to a thread, and libraries start threads that we cannot reach. So between the
 * two steps the saved user id stays root's. When libc changes it in every thread, the kernel takes
 * the capabilities of each that has not asked to keep them. */
#include "common/privilege.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool privilege_find_user(struct account *account, const char *name, struct error *err)
{
    const struct passwd *entry = getpwnam(name);
    if (!entry)
        return error_set(err, "there is no user %s", name);
    if (!entry->pw_uid)
        return error_set(err, "the user %s is root", name);
    account->user = entry->pw_uid;
    account->group = entry->pw_gid;
    return true;
}

bool privilege_find_group(gid_t *group, const char *name, struct error *err)
{
    const struct group *entry = getgrnam(name);
    if (!entry)
        return error_set(err, "there is no group %s", name);
    *group = entry->gr_gid;
    return true;
}

/* The account can write in the folder, so a file there may be a link to one that is not ours. */
static bool hand_over_file(const struct account *account, int folder, const char *name)
{
    int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    struct stat file;
    bool ok = fstat(fd, &file) == 0;
    if (ok && !file.st_uid && file.st_nlink == 1 &&
        (S_ISREG(file.st_mode) || S_ISSOCK(file.st_mode)))
        ok = fchownat(fd, "", account->user, account->group, AT_EMPTY_PATH) == 0;
    close(fd);
    return ok;
}

static bool hand_over_folder(const struct account *account, DIR *files)
{
    bool ok = files && fchown(dirfd(files), account->user, account->group) == 0;
    for (const struct dirent *file; ok && (file = readdir(files));)
        ok = hand_over_file(account, dirfd(files), file->d_name);
    return ok;
}

static bool hand_over_inner(const struct account *account, int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    DIR *files = fdopendir(fd);
    if (!files)
        abort();
    bool ok = hand_over_folder(account, files);
    closedir(files);
    return ok;
}

bool privilege_hand_over(const struct account *account, const char *folder, const char *inner,
                         mode_t mode, struct error *err)
{
    DIR *files = mkdir(folder, mode) && errno != EEXIST ? NULL : opendir(folder);
    bool ok = hand_over_folder(account, files) &&
              (!inner || hand_over_inner(account, dirfd(files), inner));
    if (!ok)
        error_format(err, "%s: cannot give the folder to the daemon's user: %s", folder,
                     strerror(errno));
    if (files)
        closedir(files);
    return ok;
}

bool privilege_as_owner(const char *folder, bool (*work)(void *arg, struct error *err), void *arg,
                        struct error *err)
{
    struct stat status;
    if (geteuid() || stat(folder, &status) || !status.st_uid)
        return work(arg, err);
    gid_t group = getegid();
    bool ok =
        (setgroups(0, NULL) == 0 && setegid(status.st_gid) == 0 && seteuid(status.st_uid) == 0) ||
        error_set(err, "cannot change user: %s", strerror(errno));
    ok = ok && work(arg, err);
    if (seteuid(0) || setegid(group))
        abort();
    return ok || error_prefix(err, "as user %u, who owns %s", status.st_uid, folder);
}

static bool keep_capabilities(uint64_t wanted)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets))
        return false;
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        uint32_t kept = sets[i].permitted & (uint32_t)(wanted >> 32 * i);
        sets[i] = (struct __user_cap_data_struct){.effective = kept, .permitted = kept};
    }
    return syscall(SYS_capset, &header, sets) == 0;
}

/* A change of user lets the process be dumped again, where the system allows that. */
static bool become(uid_t user, uid_t saved, uint64_t capabilities)
{
    return setresuid(user, user, saved) == 0 && keep_capabilities(capabilities) &&
           prctl(PR_SET_DUMPABLE, 0) == 0;
}

bool privilege_lower(const struct account *account, uint64_t capabilities, struct error *err)
{
    /* Keys are locked in memory only as far as this allows. */
    (void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    gid_t group = account->group;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        setgroups(account->other_group != NO_GROUP, &account->other_group) ||
        setresgid(group, group, group) || !become(account->user, 0, capabilities))
        return error_set(err, "cannot change to the daemon's user: %s", strerror(errno));
    return true;
}

bool privilege_drop(uint64_t capabilities, struct error *err)
{
    if (prctl(PR_SET_KEEPCAPS, 1) || !become(geteuid(), geteuid(), capabilities) ||
        prctl(PR_SET_KEEPCAPS, 0))
        return error_set(err, "cannot drop privileges: %s", strerror(errno));
    return true;
}

void privilege_shed(uint64_t kept)
{
    if (geteuid() && !keep_capabilities(kept))
        abort();
}
