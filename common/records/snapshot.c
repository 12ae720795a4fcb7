#include "common/records/snapshot.h"

#include "common/records/sql.h"

#define BUSY_TIMEOUT_MS 10000
/* Two bytes of the header, which are 2 with a write-ahead log. A database in memory can have none.
 */
#define FORMAT_OFFSET 18

static bool copy_out(sqlite3 *sql, struct blob *snapshot)
{
    sqlite3_int64 size = 0;
    uint8_t *bytes = sqlite3_serialize(sql, "main", &size, 0);
    if (bytes && size > FORMAT_OFFSET + 1) {
        bytes[FORMAT_OFFSET] = bytes[FORMAT_OFFSET + 1] = 1;
        blob_clear(snapshot);
        *snapshot = blob_copy(bytes, (size_t)size);
    }
    sqlite3_free(bytes);
    return bytes || size == 0;
}

/* sqlite3_serialize() gives zeros for a page that it cannot read. */
static bool is_sound(sqlite3 *sql)
{
    sqlite3_stmt *row = sql_prepare(sql, "SELECT quick_check = 'ok' FROM pragma_quick_check");
    bool sound = row && sqlite3_step(row) == SQLITE_ROW && sqlite3_column_int(row, 0);
    sqlite3_finalize(row);
    return sound;
}

bool snapshot_take(const char *path, struct blob *snapshot, struct error *err)
{
    sqlite3 *sql = NULL;
    bool ok = sqlite3_open_v2(path, &sql, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
              sqlite3_busy_timeout(sql, BUSY_TIMEOUT_MS) == SQLITE_OK &&
              sql_execute(sql, "BEGIN") && is_sound(sql) && copy_out(sql, snapshot);
    if (!ok)
        error_format(err, "%s: %s", path,
                     sqlite3_errcode(sql) ? sqlite3_errmsg(sql) : "it is damaged");
    sqlite3_close(sql);
    return ok;
}

static bool raise_sequence(sqlite3 *sql, uint64_t least)
{
    sqlite3_stmt *update = sql_prepare(sql, "UPDATE relay SET sequence = max(sequence, ?)");
    sqlite3_bind_int64(update, 1, (int64_t)least);
    return sql_finish(update);
}

static bool make_empty(struct blob *snapshot, struct error *err)
{
    struct database *database = database_open(":memory:", NULL, err);
    bool ok = database && (copy_out(database->sql, snapshot) || sql_fail(database->sql, err));
    database_close(database);
    return ok;
}

bool snapshot_skip_to(struct blob *snapshot, uint64_t least, struct error *err)
{
    if (!snapshot->len && !make_empty(snapshot, err))
        return false;
    sqlite3 *sql = NULL;
    sqlite3_int64 size = (sqlite3_int64)snapshot->len;
    struct blob raised = {0};
    bool ok = sqlite3_open(":memory:", &sql) == SQLITE_OK &&
              sqlite3_deserialize(sql, "main", snapshot->data, size, size, 0) == SQLITE_OK &&
              raise_sequence(sql, least) && copy_out(sql, &raised);
    if (!ok)
        error_format(err, "the backup's records: %s", sqlite3_errmsg(sql));
    sqlite3_close(sql);
    if (ok) {
        blob_clear(snapshot);
        *snapshot = raised;
    }
    return ok;
}
