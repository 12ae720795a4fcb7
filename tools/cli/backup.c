/* `tutti backup` and `tutti restore`. A daemon replaces its files whole, so it may run during a
 * backup. A restore only ever makes files: it rolls nothing back. */
#include "common/files/backup.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/admin/report.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/files/file.h"
#include "common/files/key_file.h"
#include "common/privilege.h"
#include "common/records/snapshot.h"
#include "tools/cli/folders.h"
#include "tools/cli/output.h"

/* No relay begins epochs this fast, so the calendar gives a number above all that it has used. */
#define SEQUENCES_A_SECOND 1000
#define ITEM_PATH_SIZE (STATE_PATH_SIZE + BACKUP_NAME_SIZE)

/* Where each part belongs; empty for those that the role lacks. */
struct layout {
    char paths[BACKUP_PARTS][STATE_PATH_SIZE];
    char state[PATH_MAX];
};

/* A part or an extra, at its place on this host. */
struct item {
    char path[ITEM_PATH_SIZE];
    struct blob bytes; /* the backup's */
    mode_t mode;
    bool in_state;
};

/* Half of a backup or a restore: the files in the state folder, or the others. */
struct half {
    struct backup *backup;
    const struct layout *layout;
    bool in_state;
    bool *made; /* by a restore, for each item */
};

static size_t item_count(const struct backup *backup)
{
    return backup->extra_count + BACKUP_PARTS;
}

static bool is_in_state(size_t part)
{
    return part <= BACKUP_GUARDS;
}

/* In the order of a restore. False for a part that is not there. */
static bool item_at(struct item *item, const struct backup *backup, const struct layout *layout,
                    size_t index)
{
    if (index < backup->extra_count) {
        const struct backup_extra *extra = &backup->extras[index];
        *item = (struct item){.bytes = extra->bytes, .mode = 0600, .in_state = true};
        snprintf(item->path, sizeof item->path, "%s/%s", layout->state, extra->name);
        return true;
    }
    size_t part = index - backup->extra_count;
    *item = (struct item){.bytes = backup->parts[part],
                          .mode = part == BACKUP_KEY || part == BACKUP_RECORDS ? 0600 : 0644,
                          .in_state = is_in_state(part)};
    memcpy(item->path, layout->paths[part], sizeof layout->paths[part]);
    return item->bytes.len && item->path[0];
}

static bool half_has(const struct half *half, size_t index, struct item *item)
{
    return item_at(item, half->backup, half->layout, index) && item->in_state == half->in_state;
}

static const char *role_name(enum backup_role role)
{
    return role == BACKUP_AUTHORITY ? "authority" : config_role_name((enum config_role)role);
}

static void place(struct layout *layout, enum backup_part part, const char *folder,
                  const char *file)
{
    snprintf(layout->paths[part], STATE_PATH_SIZE, "%s%s%s", folder, *folder ? "/" : "", file);
}

/* The settings come first, since they say where the rest is. */
static bool place_settings(struct layout *layout, enum backup_role role,
                           const struct invocation *call, struct error *err)
{
    const char *given = call->options[OPTION_CONFIG];
    char usual[PATH_MAX] = ROSTER_SOURCE;
    if (role == BACKUP_AUTHORITY && given)
        return error_set(err, "an authority has no config: its files are in the working folder");
    if (role != BACKUP_AUTHORITY)
        folders_role_file(usual, (enum config_role)role, "conf");
    place(layout, BACKUP_SETTINGS, "", given ? given : usual);
    return true;
}

static bool place_rest(struct layout *layout, const struct backup *backup, struct error *err)
{
    if (backup->role == BACKUP_AUTHORITY) {
        place(layout, BACKUP_KEY, "", AUTHORITY_KEY);
        place(layout, BACKUP_HANDOVERS, "", AUTHORITY_KEY HANDOVERS_SUFFIX);
        place(layout, BACKUP_ROSTER, "", ROSTER_SIGNED);
        place(layout, BACKUP_DIRECTORY, "", DIRECTORY_SIGNED);
        place(layout, BACKUP_DIRECTORY_SOURCE, "", DIRECTORY_SOURCE);
        layout->state[0] = '.';
        return true;
    }
    const char *path = layout->paths[BACKUP_SETTINGS];
    struct blob text = backup->parts[BACKUP_SETTINGS];
    struct config *config = mem_new(1, sizeof *config);
    char folder[PATH_MAX];
    bool ok = file_folder(folder, path, err) &&
              config_parse(config, path, folder, text.data, text.len, err) &&
              (config->role == (enum config_role)backup->role ||
               error_set(err, "%s: it is a %s's config", path, config_role_name(config->role)));
    memcpy(layout->state, config->state, sizeof layout->state);
    place(layout, BACKUP_KEY, "", config->key);
    place(layout, BACKUP_ROSTER, "", config->roster);
    place(layout, BACKUP_DIRECTORY, "", config->node.directory);
    if (config->roster[0])
        place(layout, BACKUP_SAVED_ROSTER, config->state, STATE_ROSTER);
    if (config->node.directory[0])
        place(layout, BACKUP_SAVED_DIRECTORY, config->state, STATE_DIRECTORY);
    if (backup->role == BACKUP_RELAY)
        place(layout, BACKUP_RECORDS, config->state, STATE_CONTROL_RECORDS);
    if (backup->role == BACKUP_CLIENT) {
        place(layout, BACKUP_RECORDS, config->state, STATE_CLIENT_RECORDS);
        place(layout, BACKUP_GUARDS, config->state, STATE_GUARDS);
    }
    free(config);
    return ok;
}

static bool is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) && errno == ENOENT;
}

/* A daemon owns its state folder, so one that is broken into must gain nothing by a link there. */
static bool do_half(bool (*work)(void *half, struct error *err), struct half half,
                    struct error *err)
{
    return half.in_state && half.backup->role != BACKUP_AUTHORITY
               ? privilege_as_owner(half.layout->state, work, &half, err)
               : work(&half, err);
}

static bool report(const struct invocation *call, const struct backup *backup,
                   const struct layout *layout, const char *advice)
{
    json_t *files = json_array();
    struct item item;
    for (size_t i = item_count(backup); i-- > 0;)
        if (item_at(&item, backup, layout, i))
            json_array_append_new(files, json_pack("{s:o}", "file", report_text(item.path)));
    output_result(call, json_pack("{s:s, s:o, s:o}", "role", role_name(backup->role), "made",
                                  report_date(backup->time_s), "files", files));
    if (!call->options[OPTION_JSON])
        output_paragraph("%s", advice);
    return true;
}

/* `inner` is empty, or ends in a slash. A file that goes meanwhile was withdrawn. */
static bool gather_extras(struct backup *backup, const char *state, const char *inner,
                          struct error *err)
{
    char path[ITEM_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", state, inner);
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || error_set(err, "%s: cannot read: %s", path, strerror(errno));
    const char *name = path + strlen(state) + 1;
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));) {
        struct blob bytes = {0};
        snprintf(path, sizeof path, "%s/%s%s", state, inner, entry->d_name);
        if (!backup_takes(backup->role, name))
            continue;
        if (!file_read(path, BACKUP_SIZE_MAX, &bytes, err))
            ok = is_absent(path);
        else if (!backup_add(backup, name, bytes))
            ok = error_set(err, "%s/%s has more than %d files to save", state, inner,
                           BACKUP_EXTRAS_MAX);
        blob_clear(&bytes);
    }
    closedir(folder);
    return ok;
}

static bool gather_half(void *arg, struct error *err)
{
    const struct half *half = arg;
    struct backup *backup = half->backup;
    const char *inner = backup->role == BACKUP_CLIENT ? STATE_SERVICES "/" : "";
    if (half->in_state && backup->role != BACKUP_GUARD && backup->role != BACKUP_NODE &&
        !gather_extras(backup, half->layout->state, inner, err))
        return false;
    for (size_t i = 0; i < BACKUP_PARTS; i++) {
        const char *path = half->layout->paths[i];
        if (is_in_state(i) != half->in_state || backup->parts[i].len ||
            (i != BACKUP_KEY && is_absent(path)))
            continue;
        if (!(i == BACKUP_RECORDS ? snapshot_take(path, &backup->parts[i], err)
                                  : file_read(path, BACKUP_SIZE_MAX, &backup->parts[i], err)))
            return false;
    }
    return true;
}

static bool gather(struct backup *backup, const struct layout *layout, struct error *err)
{
    return do_half(gather_half, (struct half){backup, layout, true, NULL}, err) &&
           do_half(gather_half, (struct half){backup, layout, false, NULL}, err) &&
           (backup_is_whole(backup) ||
            error_set(err, "%s or %s is empty", layout->paths[BACKUP_KEY],
                      layout->paths[BACKUP_SETTINGS]));
}

/* Else the damage would show only on the day of the restore, with the older backups gone. */
static bool check_key(const char *path, struct error *err)
{
    struct identity *identity = mem_new_secret(1, sizeof *identity);
    bool ok = key_file_read(path, identity, err);
    mem_free_secret(identity);
    return ok;
}

bool run_backup(const struct invocation *call, struct error *err)
{
    struct backup backup = {.time_s = clock_now().unix_s};
    while (backup.role < BACKUP_ROLES && strcmp(role_name(backup.role), call->operands[0]) != 0)
        backup.role++;
    if (backup.role == BACKUP_ROLES)
        return error_set(err, "the role is authority, relay, guard, client or node");
    struct layout layout = {0};
    struct blob bytes = {0};
    bool ok = place_settings(&layout, backup.role, call, err) &&
              ((backup.role == BACKUP_AUTHORITY && !is_absent(DIRECTORY_SOURCE)) ||
               file_read(layout.paths[BACKUP_SETTINGS], BACKUP_SIZE_MAX,
                         &backup.parts[BACKUP_SETTINGS], err)) &&
              place_rest(&layout, &backup, err) && gather(&backup, &layout, err) &&
              check_key(layout.paths[BACKUP_KEY], err) && backup_pack(&backup, &bytes, err) &&
              file_create(call->operands[1], bytes.data, bytes.len, 0600, err) &&
              report(call, &backup, &layout,
                     "The backup holds the secret key, unencrypted. Keep it as safe as the key.");
    blob_clear(&bytes);
    backup_clear(&backup);
    return ok;
}

/* Those whose path is at least `private_from` long are the owner's alone. A failure shows when the
 * file is written. */
static void make_folders(const char *file, size_t private_from)
{
    char path[ITEM_PATH_SIZE];
    snprintf(path, sizeof path, "%s", file);
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, strlen(path) >= private_from ? 0700 : 0755);
    }
}

static bool holds(const char *path, struct blob part)
{
    struct blob there = {0};
    bool same = file_read(path, part.len, &there, NULL) && there.len == part.len &&
                memcmp(there.data, part.data, part.len) == 0;
    blob_clear(&there);
    return same;
}

static bool check_free(void *arg, struct error *err)
{
    const struct half *half = arg;
    const char *records = half->layout->paths[BACKUP_RECORDS];
    char log[STATE_PATH_SIZE + sizeof "-wal"];
    snprintf(log, sizeof log, "%s-wal", records);
    const char *taken = half->in_state && *records && !is_absent(log) ? log : NULL;
    struct item item;
    for (size_t i = 0; i < item_count(half->backup); i++) {
        if (half_has(half, i, &item) && !is_absent(item.path) && !holds(item.path, item.bytes)) {
            taken = item.path;
            break;
        }
    }
    return !taken ||
           error_set(err,
                     "%s differs from the backup, and may be newer, so nothing is "
                     "restored. To go back all the same, stop the daemon and move it away",
                     taken);
}

static bool put_back_half(void *arg, struct error *err)
{
    const struct half *half = arg;
    struct item item;
    for (size_t i = 0; i < item_count(half->backup); i++) {
        if (!half_has(half, i, &item) || holds(item.path, item.bytes))
            continue;
        make_folders(item.path, item.in_state ? strlen(half->layout->state) : SIZE_MAX);
        if (!file_create(item.path, item.bytes.data, item.bytes.len, item.mode, err))
            return false;
        half->made[i] = true;
    }
    return true;
}

static bool take_back_half(void *arg, struct error *err)
{
    (void)err;
    const struct half *half = arg;
    struct item item;
    for (size_t i = 0; i < item_count(half->backup); i++)
        if (half->made[i] && half_has(half, i, &item))
            unlink(item.path);
    return true;
}

/* All or none. */
static bool put_back(struct backup *backup, const struct layout *layout, struct error *err)
{
    bool made[BACKUP_EXTRAS_MAX + BACKUP_PARTS] = {0};
    struct half state = {backup, layout, true, made}, rest = {backup, layout, false, made};
    if (!do_half(check_free, state, err) || !do_half(check_free, rest, err))
        return false;
    if (do_half(put_back_half, state, err) && do_half(put_back_half, rest, err))
        return true;
    do_half(take_back_half, state, NULL);
    do_half(take_back_half, rest, NULL);
    return false;
}

bool run_restore(const struct invocation *call, struct error *err)
{
    static const char *const advice[BACKUP_ROLES] = {
        [BACKUP_CLIENT] =
            "Start the client. It will take any newer roster from the relay, and offer "
            "the hidden services that it had when the backup was made.",
        [BACKUP_GUARD] = "Start the guard. It will take any newer roster from the relay.",
        [BACKUP_RELAY] = "Verdicts and suspensions since the backup was made are not in it. Start "
                         "the relay, and check `tutti member list`.",
        [BACKUP_NODE] = "Start the node once the old one has been down for 15 minutes, so that no "
                        "set-up can be replayed. Then load the newest directory.",
        [BACKUP_AUTHORITY] = "Changes since the backup was made are not in it. Before you sign, "
                             "copy the newest signed roster here, and compare it with the source.",
    };
    const char *path = call->operands[0];
    struct backup backup = {0};
    struct layout layout = {0};
    struct blob bytes = {0}, *records = &backup.parts[BACKUP_RECORDS];
    bool ok = file_read_secret(path, BACKUP_SIZE_MAX, &bytes, err) &&
              (backup_unpack(&backup, bytes, err) || error_prefix(err, "%s", path)) &&
              place_settings(&layout, backup.role, call, err);
    if (ok)
        make_folders(layout.paths[BACKUP_SETTINGS], SIZE_MAX);
    /* A relay that was saved before its first start has used numbers since. */
    ok = ok && place_rest(&layout, &backup, err) &&
         (backup.role != BACKUP_RELAY ||
          (!records->len && !is_absent(layout.paths[BACKUP_RECORDS])) ||
          snapshot_skip_to(records, clock_now().unix_s * SEQUENCES_A_SECOND, err)) &&
         put_back(&backup, &layout, err) && report(call, &backup, &layout, advice[backup.role]);
    blob_clear(&bytes);
    backup_clear(&backup);
    return ok;
}
