/* State files of format version 1, which real daemons wrote, must always read the same. They are in
 * the backups of the folder that is this program's argument. */
#include "common/files/armour.h"
#include "common/files/backup.h"
#include "common/files/file.h"
#include "common/files/key_file.h"
#include "common/records/docket.h"
#include "common/records/records.h"
#include "proto/roles/client/consent.h"
#include "proto/roles/onion/service/name.h"
#include "tests/unit/common/rig.h"

static const char *folder;

static struct backup open_backup(const char *role)
{
    char path[PATH_MAX];
    struct blob bytes = {0};
    struct backup backup = {0};
    snprintf(path, sizeof path, "%s/%s.backup", folder, role);
    assert_true(file_read(path, BACKUP_SIZE_MAX, &bytes, NULL));
    assert_true(backup_unpack(&backup, bytes, NULL));
    blob_clear(&bytes);
    return backup;
}

static const char *put(const char *name, struct blob bytes)
{
    assert_true(file_create(rig_path(name), bytes.data, bytes.len, 0600, NULL));
    return rig_path(name);
}

static struct sanction sanction_of(struct control_records *control, const char *text)
{
    uint8_t key[KEY_SIZE];
    assert_true(key_parse(key, text, NULL));
    return control->sanction_of(control, key);
}

static void a_relay_keeps_its_sequence_and_whom_it_keeps_out(void **state)
{
    (void)state;
    struct backup backup = open_backup("relay");
    struct records *records = records_open(put("db", backup.parts[BACKUP_RECORDS]), NULL);
    assert_non_null(records);
    assert_true(records_are_whole(records, NULL));
    struct control_records *control = records_for_control(records);
    assert_int_equal(control->last_sequence, 11);
    struct sanction c3 = sanction_of(control, "oXF7DfXMUA4k1M4VitF62hPrwDmcsc4S9Pm0/BJoAMg=");
    struct sanction c4 = sanction_of(control, "gCpOExJeZi+jQmj9dYPb9zhbyeHsFj/a7DgyATeLV5I=");
    assert_true(c3.excluded && !c3.order.suspended);
    assert_true(!c4.excluded && c4.order.suspended);
    records_close(records);
    backup_clear(&backup);
}

static void a_relay_and_a_client_keep_their_evidence(void **state)
{
    (void)state;
    static const char *const roles[] = {"relay", "client"};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        struct backup backup = open_backup(roles[i]);
        struct database *database =
            database_open(put(roles[i], backup.parts[BACKUP_RECORDS]), NULL, NULL);
        assert_non_null(database);
        json_t *verdict = docket_find(database, "1f8fb1157c55", backup.time_s, NULL);
        assert_non_null(verdict);
        assert_string_equal(json_string_value(json_object_get(verdict, "culprit")), "c3");
        assert_true(json_string_length(json_object_get(verdict, "evidence")) > 1000);
        json_decref(verdict);
        database_close(database);
        backup_clear(&backup);
    }
}

static void a_client_keeps_its_guards(void **state)
{
    (void)state;
    struct backup backup = open_backup("client");
    struct blob bytes = {0};
    struct trusted_guard guard;
    char key[KEY_TEXT_SIZE];
    assert_true(armour_read(&armour_guards, put("guards", backup.parts[BACKUP_GUARDS]), &bytes,
                            NULL, NULL));
    assert_int_equal(bytes.len, sizeof guard);
    memcpy(&guard, bytes.data, sizeof guard);
    assert_string_equal(guard.name, "g1");
    assert_string_equal(key_format(key, guard.key), "iuZOuMx9fWgjcmb5K13zVoDpGNktHe+5FgWwD0JforY=");
    blob_clear(&bytes);
    backup_clear(&backup);
}

static void a_hidden_service_keeps_its_name(void **state)
{
    (void)state;
    struct backup backup = open_backup("client");
    struct identity identity;
    char name[HIDDEN_NAME_SIZE];
    assert_int_equal(backup.extra_count, 2);
    assert_true(key_file_read(put("key", backup.extras[0].bytes), &identity, NULL));
    assert_string_equal(hidden_name_format(name, identity.key),
                        "ovcaqsxfygnw35yxwkaxmlv2geqhedlzhm7i577qd6jkhozsk6nozgab.tutti");
    backup_clear(&backup);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    folder = argv[1];
    const struct CMUnitTest tests[] = {
        rig_test(a_relay_keeps_its_sequence_and_whom_it_keeps_out),
        rig_test(a_relay_and_a_client_keep_their_evidence),
        rig_test(a_client_keeps_its_guards),
        rig_test(a_hidden_service_keeps_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
