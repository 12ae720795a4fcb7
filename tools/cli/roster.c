/* `tutti roster`. */
#include <string.h>
#include <sys/stat.h>

#include "common/admin/report.h"
#include "common/clock.h"
#include "common/files/armour.h"
#include "common/files/file.h"
#include "common/files/key_file.h"
#include "common/files/roster_file.h"
#include "common/files/roster_source.h"
#include "tools/cli/keys.h"
#include "tools/cli/output.h"
#include "tools/cli/remote.h"

static struct roster *sign_source(const char *path, const char *key_path, struct error *err)
{
    struct identity *authority = mem_new_secret(1, sizeof *authority);
    struct blob text = {0};
    struct roster *roster = NULL;
    if (file_read(path, ROSTER_SOURCE_SIZE_MAX, &text, err) &&
        key_file_read(key_path, authority, err))
        roster = roster_source_sign(path, text.data, text.len, authority, clock_now().unix_s, err);
    blob_clear(&text);
    mem_free_secret(authority);
    return roster;
}

/* A slip in --out must not cost the source, or the authority's key. */
static bool check_replaceable(const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    struct blob old = {0};
    bool is_roster = armour_read(&armour_roster, path, &old, NULL, NULL);
    blob_clear(&old);
    return is_roster ||
           error_set(err, "%s: exists and is not a signed roster, so it is left as it is", path);
}

bool run_roster_sign(const struct invocation *call, struct error *err)
{
    const char *out = call->options[OPTION_OUT];
    struct roster *roster = sign_source(call->operands[0], call->options[OPTION_KEY], err);
    bool ok = roster && check_replaceable(out, err) && roster_file_write(out, roster, err);
    if (ok)
        output_result(call, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "serial",
                                      report_number(roster->serial), "expires",
                                      report_date(roster->expires_s), "authority",
                                      report_base64(roster->authority, KEY_SIZE), "relays",
                                      report_number(roster->relays.count), "guards",
                                      report_number(roster->guards.count), "members",
                                      report_number(roster->members.count)));
    roster_release(roster);
    return ok;
}

static json_t *ask_roster(const struct invocation *call, const uint8_t *authority,
                          struct error *err)
{
    json_t *report = remote_ask(call->command, NULL, err);
    if (!report || !authority)
        return report;
    char wanted[KEY_TEXT_SIZE];
    const char *named = json_string_value(json_object_get(report, "authority"));
    if (named && strcmp(named, key_format(wanted, authority)) == 0)
        return report;
    json_decref(report);
    error_format(err, "the daemon's roster is signed by another authority");
    return NULL;
}

bool run_roster_show(const struct invocation *call, struct error *err)
{
    struct pinned_key authority;
    if (!keys_pinned_authority(&authority, call, err))
        return false;
    if (call->operand_count == 0)
        return output_result(call, ask_roster(call, authority.key, err));

    struct roster *roster = roster_file_read(call->operands[0], authority.key, err);
    if (!roster)
        return false;
    struct error expired;
    output_result(call, report_roster(roster));
    if (!roster_in_force(roster, clock_now().unix_s, &expired))
        output_error(&expired);
    roster_release(roster);
    return true;
}

bool run_roster_load(const struct invocation *call, struct error *err)
{
    struct roster *roster = roster_file_read(call->operands[0], NULL, err);
    if (!roster)
        return false;
    json_t *arguments =
        json_pack("{s:o}", "roster", report_base64(roster->bytes.data, roster->bytes.len));
    roster_release(roster);
    return output_result(call, remote_ask(call->command, arguments, err)) ||
           error_prefix(err, "%s is not loaded", call->operands[0]);
}
