/* Whole files, armour and keys. */
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files/armour.h"
#include "common/files/backup.h"
#include "common/files/file.h"
#include "common/files/key_file.h"
#include "tests/unit/files/support.h"

#define BEGIN "-----BEGIN TUTTI ROSTER V1-----\n"
#define END "-----END TUTTI ROSTER V1-----\n"
#define BLOCK BEGIN "aGVs\nbG8=\n" END

static struct error err;

static void assert_holds(const char *path, const char *text)
{
    struct blob contents;
    assert_true(file_read(path, strlen(text), &contents, &err));
    assert_int_equal(contents.len, strlen(text));
    assert_memory_equal(contents.data, text, contents.len);
    blob_clear(&contents);
}

static void reads_are_bounded(void **state)
{
    (void)state;
    struct blob contents;
    put_file("five", "12345", 0644);
    assert_holds("five", "12345");
    assert_false(file_read("five", 4, &contents, &err));
    assert_string_equal(err.text, "five: too large: the limit is 4 bytes");
    char *text = memset(mem_new(200001, 1), 'x', 200000);
    text[199999] = 'y';
    put_file("long", text, 0644);
    assert_holds("long", text);
    free(text);
    assert_false(file_read("long", 199999, &contents, &err));
    /* No host has this much memory. */
    assert_true(file_read("five", SIZE_MAX / 2, &contents, &err));
    blob_clear(&contents);
    assert_false(file_read("absent", 4, &contents, &err));
    assert_string_equal(err.text, "absent: cannot read: No such file or directory");
    assert_false(file_read(".", 4, &contents, &err));
    assert_string_equal(err.text, ".: cannot read: Is a directory");
}

static void a_failed_write_leaves_what_was_there(void **state)
{
    (void)state;
    assert_true(file_write("kept", "old", 3, 0644, &err));
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max}), 0);
    bool written = file_write("kept", "too long", 8, 0644, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_false(written);
    assert_contains(err.text, "kept: cannot write");
    assert_false(file_create("kept", "new", 3, 0644, &err));
    assert_starts(err.text, "kept: already exists");
    assert_holds("kept", "old");

    glob_t drafts;
    assert_int_equal(glob(".tutti-*", 0, NULL, &drafts), GLOB_NOMATCH);
    globfree(&drafts);
}

static void a_write_replaces_only_regular_files(void **state)
{
    (void)state;
    put_file("target", "old", 0644);
    assert_int_equal(symlink("target", "link"), 0);
    assert_true(file_write("link", "new", 3, 0644, &err));
    assert_holds("target", "new");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_false(file_write("pipe", "new", 3, 0644, &err));
    assert_contains(err.text, "not a regular file");
}

static bool unwrap(const char *text, struct blob *bytes)
{
    return armour_unwrap(&armour_roster, "f", (const uint8_t *)text, strlen(text), bytes, NULL,
                         &err);
}

static void armour_survives_mail(void **state)
{
    (void)state;
    static const char *const edits[][2] = {
        {"\n", "\r\n"},
        {"\n", "  \n\n\t"},
        {BEGIN, "\xef\xbb\xbf" BEGIN},
        {BEGIN, "Here it is:\n" BEGIN},
        {END, END "-- \nRegards"},
        {"s\nb", "sb\n"},
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        struct blob bytes;
        assert_true(unwrap(edited(BLOCK, edits[i][0], edits[i][1]), &bytes));
        assert_int_equal(bytes.len, 5);
        assert_memory_equal(bytes.data, "hello", 5);
        blob_clear(&bytes);
    }
}

static void bad_armour_names_its_line(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {BEGIN, "", "f:1: not a signed roster"},
        {"V1", "V12", "f:1: unknown version of a signed roster"},
        {"ROSTER", "SECRET KEY", "f:1: this is a secret key, not a signed roster"},
        {"bG8", "b!8", "f:3: the signed roster is damaged: character 2 is not base64"},
        {"bG8",
         "b\xff"
         "8",
         "f:3: the signed roster is damaged: character 2 is not base64"},
        {"bG8", "bG9", "f:4: the base64 is damaged"},
        {"bG8=", "bG8", "f:4: the base64 is damaged"},
        {"bG8=", "bG8=AAAA", "f:4: the base64 is damaged"},
        {END, "", "f:3: the signed roster is cut short"},
        {"END TUTTI ROSTER", "END",
         "f:4: the signed roster is damaged: expected base64 or -----END"},
        {END, END BLOCK, "f:5: a second signed roster starts here"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct blob bytes;
        assert_false(unwrap(edited(BLOCK, mistakes[i].old, mistakes[i].new), &bytes));
        assert_starts(err.text, mistakes[i].error);
    }
}

static void no_changed_byte_of_armour_goes_unseen(void **state)
{
    (void)state;
    uint8_t body[49];
    memset(body, 0xff, sizeof body);
    struct blob text = armour_wrap(&armour_roster, body, sizeof body);
    /* The last byte ends the last line, where white space is free. */
    for (size_t at = 0; at < text.len - 1; at++) {
        for (unsigned change = 1; change < 256; change++) {
            struct blob bytes = {0};
            text.data[at] ^= change;
            if (armour_unwrap(&armour_roster, "f", text.data, text.len, &bytes, NULL, NULL))
                assert_true(bytes.len != sizeof body || memcmp(bytes.data, body, bytes.len) != 0);
            text.data[at] ^= change;
            blob_clear(&bytes);
        }
    }
    blob_clear(&text);
}

static void a_secret_key_is_for_its_owner(void **state)
{
    (void)state;
    uint8_t key[KEY_SIZE], other[KEY_SIZE];
    struct identity identity;
    struct stat status;
    assert_true(key_file_create("a.key", key, &err));
    assert_int_equal(stat("a.key", &status), 0);
    assert_int_equal(status.st_mode & ALLPERMS, 0600);
    assert_false(key_file_create("a.key", other, &err));
    assert_true(key_file_read("a.key", &identity, &err));
    assert_memory_equal(identity.key, key, KEY_SIZE);
    assert_true(key_file_create("b.key", other, &err));
    assert_memory_not_equal(key, other, KEY_SIZE);

    static const mode_t open_modes[] = {0640, 0604, 0620};
    for (size_t i = 0; i < COUNT_OF(open_modes); i++) {
        assert_int_equal(chmod("a.key", open_modes[i]), 0);
        assert_false(key_file_read("a.key", &identity, &err));
        assert_contains(err.text, "chmod 600 a.key");
    }
}

static void a_damaged_secret_key_is_refused_and_wiped(void **state)
{
    (void)state;
    struct identity identity = sample_identity(1), zero = {0};
    identity.secret[3] ^= 1;
    assert_true(armour_write(&armour_secret_key, "flipped", identity.secret, 64, &err));
    assert_true(armour_write(&armour_secret_key, "short", identity.secret, 32, &err));
    assert_false(key_file_read("flipped", &identity, &err));
    assert_string_equal(err.text, "flipped:1: the secret key is damaged");
    assert_memory_equal(&identity, &zero, sizeof zero);
    assert_false(key_file_read("short", &identity, &err));
}

static void public_keys_are_valid_points(void **state)
{
    (void)state;
    /* RFC 8032, section 7.1, test 1. */
    const char *known = "11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=";
    uint8_t key[KEY_SIZE];
    char text[KEY_TEXT_SIZE];
    assert_true(key_parse(key, known, &err));
    assert_memory_equal(key, "\xd7\x5a\x98\x01", 4);
    assert_string_equal(key_format(text, key), known);

    assert_false(key_parse(key, edited(known, "=", ""), &err));
    assert_false(key_parse(key, edited(known, "/", "\xff"), &err));
    assert_null(strstr(err.text, "11qY"));
    assert_false(key_parse(key, key_format(text, (uint8_t[KEY_SIZE]){1}), &err));
    assert_starts(err.text, "not a valid public key");
}

/* Whoever can change a backup can mend its hash, and root restores it. */
static void a_backup_names_no_file_but_its_roles_own(void **state)
{
    (void)state;
    const char *const names[] = {"services/80.key", "../evil", "/etc/evil", "board-0",
                                 "services/1/../../../evil.key"};
    struct blob text = {(uint8_t *)"text", 4};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct backup_extra extra = {.bytes = text};
        struct backup sent = {.role = BACKUP_CLIENT, .extras = &extra, .extra_count = 1}, got = {0};
        struct blob bytes;
        sent.parts[BACKUP_KEY] = sent.parts[BACKUP_SETTINGS] = text;
        assert_non_null(memccpy(extra.name, names[i], 0, sizeof extra.name));
        assert_true(backup_pack(&sent, &bytes, NULL));
        assert_int_equal(backup_unpack(&got, bytes, NULL), i == 0);
        backup_clear(&got);
        blob_clear(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_are_bounded),
        cmocka_unit_test(a_failed_write_leaves_what_was_there),
        cmocka_unit_test(a_write_replaces_only_regular_files),
        cmocka_unit_test(armour_survives_mail),
        cmocka_unit_test(bad_armour_names_its_line),
        cmocka_unit_test(no_changed_byte_of_armour_goes_unseen),
        cmocka_unit_test(a_secret_key_is_for_its_owner),
        cmocka_unit_test(a_damaged_secret_key_is_refused_and_wiped),
        cmocka_unit_test(public_keys_are_valid_points),
        cmocka_unit_test(a_backup_names_no_file_but_its_roles_own),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
