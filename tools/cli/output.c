/* Results are laid out by their shape, so that a field that a newer daemon adds is shown too: an
 * object as aligned lines, and an array of objects as a table. */
#include "tools/cli/output.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/remote.h"

#define TEXT_SIZE 512
#define COLUMNS_MAX 16
#define GAP 2
#define PARAGRAPH_SIZE 2048
#define PARAGRAPH_WIDTH 79

static const char *plain(char out[TEXT_SIZE], const char *text)
{
    text_copy_plain(out, TEXT_SIZE, text);
    return out;
}

/* Empty for a value that says nothing. */
static const char *brief(char out[TEXT_SIZE], const json_t *value)
{
    if (json_is_string(value))
        return plain(out, json_string_value(value));
    if (json_is_boolean(value))
        return plain(out, json_is_true(value) ? "yes" : "no");
    char *dump = json_is_null(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    plain(out, dump ? dump : "");
    free(dump);
    return out;
}

struct table {
    size_t count;
    const char *names[COLUMNS_MAX];
    size_t widths[COLUMNS_MAX];
};

static void measure_row(struct table *table, json_t *row)
{
    const char *name;
    json_t *value;
    char text[TEXT_SIZE];
    json_object_foreach (row, name, value) {
        size_t column = 0;
        while (column < table->count && strcmp(table->names[column], name) != 0)
            column++;
        if (column == COLUMNS_MAX)
            continue;
        table->count = MAX(table->count, column + 1);
        table->names[column] = name;
        size_t width = MAX(strlen(plain(text, name)), strlen(brief(text, value)));
        table->widths[column] = MAX(table->widths[column], width);
    }
}

/* With no `row`, prints the headings. */
static void print_row(const struct table *table, const json_t *row, int indent)
{
    int pad = indent;
    for (size_t column = 0; column < table->count; column++) {
        char text[TEXT_SIZE];
        if (row)
            brief(text, json_object_get(row, table->names[column]));
        else
            plain(text, table->names[column]);
        for (char *c = text; !row && *c; c++)
            *c = (char)toupper(*c);
        printf("%*s%s", pad, "", text[0] ? text : "-");
        pad = (int)(table->widths[column] - MAX(strlen(text), 1)) + GAP;
    }
    putchar('\n');
}

static void print_table(const json_t *rows, int indent)
{
    struct table table = {0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        measure_row(&table, json_array_get(rows, i));
    print_row(&table, NULL, indent);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(&table, json_array_get(rows, i), indent);
}

static bool is_table(const json_t *value)
{
    return json_is_object(json_array_get(value, 0));
}

static bool is_block(const json_t *value)
{
    return json_is_object(value) || is_table(value);
}

static bool is_shown(const json_t *value, bool counter)
{
    char text[TEXT_SIZE];
    return !is_block(value) && brief(text, value)[0] && !(counter && strcmp(text, "0") == 0);
}

/* The plain fields first, and then the blocks. Jansson bounds the depth. */
static void print_object(json_t *object, int indent, bool counters)
{
    const char *name;
    json_t *value;
    char label[TEXT_SIZE], text[TEXT_SIZE];
    size_t width = 0;
    json_object_foreach (object, name, value)
        if (is_shown(value, counters))
            width = MAX(width, strlen(plain(label, name)));
    json_object_foreach (object, name, value)
        if (is_shown(value, counters))
            printf("%*s%-*s%s\n", indent, "", (int)width + GAP, plain(label, name),
                   brief(text, value));
    json_object_foreach (object, name, value) {
        if (!is_block(value))
            continue;
        printf("%s%*s%s\n", indent ? "" : "\n", indent, "", plain(label, name));
        if (is_table(value))
            print_table(value, indent + GAP);
        else
            print_object(value, indent + GAP, strcmp(name, "counters") == 0);
    }
}

bool output_result(const struct invocation *call, json_t *result)
{
    char text[TEXT_SIZE];
    if (!result)
        return false;
    if (call->options[OPTION_JSON]) {
        json_dumpf(result, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
        putchar('\n');
    } else if (json_is_object(result)) {
        print_object(result, 0, false);
    } else if (is_table(result)) {
        print_table(result, 0);
    } else if (brief(text, result)[0]) {
        puts(text);
    }
    json_decref(result);
    return true;
}

bool output_armoured(json_t *result, const char *field, const struct armour_kind *kind,
                     struct error *err)
{
    struct blob bytes;
    bool ok = result && remote_bytes(&bytes, result, field, err);
    json_decref(result);
    if (!ok)
        return false;
    struct blob text = armour_wrap(kind, bytes.data, bytes.len);
    fwrite(text.data, 1, text.len, stdout);
    blob_clear(&text);
    blob_clear(&bytes);
    return true;
}

void output_paragraph(const char *format, ...)
{
    char raw[PARAGRAPH_SIZE], text[PARAGRAPH_SIZE], *rest = NULL;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_copy_plain(text, sizeof text, raw);

    size_t column = PARAGRAPH_WIDTH;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        bool fits = column + 1 + strlen(word) <= PARAGRAPH_WIDTH;
        printf("%c%s", fits ? ' ' : '\n', word);
        column = (fits ? column + 1 : 0) + strlen(word);
    }
    putchar('\n');
}

/* Errors hold paths, which may be in any script, so only the C0 and C1 controls are replaced. */
void output_error(const struct error *err)
{
    struct error safe = *err;
    for (uint8_t *c = (uint8_t *)safe.text; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
            c[0] = c[1] = '?';
        else if (*c < ' ' || *c == 0x7f)
            *c = '?';
    }
    fprintf(stderr, "tutti: %s\n", safe.text);
}
