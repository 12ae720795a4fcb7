/* inih splits the lines. It is fed one at a time, already free of comments and indentation, so
 * that it never takes a line for the continuation of the one before. */
#include "common/files/ini_walk.h"

#include <ini.h>
#include <string.h>

#include "common/files/lines.h"

#define NO_BREAK_SPACE "\xc2\xa0" /* comes with text copied from a web page */

struct walk {
    struct lines lines;
    struct ini_visitor *visitor;
    struct error *err;
    bool failed, in_section;
    /* inih tells of a section only along with a key, so an empty one is fed after each heading. */
    enum { FED_LINE, FED_HEADING, FED_EMPTY_KEY } fed;
};

static char *trim(char *text)
{
    text += strspn(text, " ");
    for (size_t len = strlen(text); len > 0 && text[len - 1] == ' '; len--)
        text[len - 1] = '\0';
    return text;
}

static char *unquote(char *text)
{
    size_t len = strlen(text);
    if (len < 2 || (text[0] != '"' && text[0] != '\'') || text[len - 1] != text[0])
        return text;
    text[len - 1] = '\0';
    return text + 1;
}

/* Copies the current line up to its comment, with plain spaces and none at either end. */
static bool copy_line(char *out, size_t size, const struct lines *lines, struct error *err)
{
    /* Some editors show one as a line break, so a comment could hide the setting after it. */
    if (memchr(lines->text, '\r', lines->len))
        return error_set(err, "the line holds a carriage return");
    size_t len = 0;
    char quote = 0, last_mark = 0;
    for (size_t i = 0; i < lines->len; i++) {
        char c = lines->text[i];
        if (lines->len - i >= 2 && memcmp(lines->text + i, NO_BREAK_SPACE, 2) == 0) {
            c = ' ';
            i++;
        }
        if (c == '\t' || c == '\f')
            c = ' ';
        bool after_gap = len == 0 || out[len - 1] == ' ' || (out[0] == '[' && last_mark == ']');
        if ((c == '#' || c == ';') && after_gap && !quote)
            break;
        if (c == quote)
            quote = 0;
        else if ((c == '"' || c == '\'') && last_mark == '=' && !quote)
            quote = c;
        if (c != ' ')
            last_mark = c;
        if (len + 1 >= size)
            return error_set(err, "the line is longer than %zu characters", size - 1);
        if (last_mark)
            out[len++] = c;
    }
    out[len] = '\0';
    trim(out);
    return !quote || error_set(err, "the closing quote is missing");
}

/* inih would drop what follows a heading, and would split "listen [::1]:7100" at a colon. */
static bool check_shape(const char *line, struct error *err)
{
    if (line[0] == '[')
        return strchr(line, ']') == line + strlen(line) - 1 ||
               error_set(err, "expected a heading, as [name], alone on its line");
    size_t name_len = strcspn(line, "=:");
    return !line[0] || (name_len > 0 && line[name_len] == '=') ||
           error_set(err, "expected key = value");
}

static char *feed(char *out, int size, void *stream)
{
    struct walk *walk = stream;
    if (walk->fed == FED_HEADING) {
        walk->fed = FED_EMPTY_KEY;
        return memcpy(out, "=", 2);
    }
    if (walk->failed || !lines_next(&walk->lines))
        return NULL;
    walk->failed = !copy_line(out, MIN((size_t)size, INI_LINE_MAX + 1), &walk->lines, walk->err) ||
                   !check_shape(out, walk->err);
    if (walk->failed)
        return NULL;
    walk->fed = out[0] == '[' ? FED_HEADING : FED_LINE;
    return out;
}

static int take(void *user, const char *section, const char *name, const char *value)
{
    struct walk *walk = user;
    struct ini_visitor *visitor = walk->visitor;
    char text[INI_LINE_MAX + 1];
    snprintf(text, sizeof text, "%s", walk->fed == FED_EMPTY_KEY ? section : value);
    bool ok;
    if (walk->fed == FED_EMPTY_KEY)
        ok = walk->in_section =
            visitor->section(visitor, trim(text), walk->lines.number, walk->err);
    else if (!walk->in_section)
        ok = error_set(walk->err, "a key comes before the first [section]");
    else
        ok = visitor->entry(visitor, name, unquote(text), walk->lines.number, walk->err);
    walk->failed = !ok;
    return ok;
}

bool ini_walk(const char *path, const uint8_t *text, size_t len, struct ini_visitor *visitor,
              struct error *err)
{
    struct walk walk = {.visitor = visitor, .err = err};
    if (!lines_open(&walk.lines, path, text, len, err))
        return false;
    /* Debian's inih takes its options at run time. */
    ini_max_line = INI_LINE_MAX + 3;
    ini_allow_bom = false;
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    if (ini_parse_stream(feed, &walk, take, &walk) != 0 && !walk.failed)
        walk.failed = !error_set(err, "expected key = value");
    return !walk.failed || error_prefix(err, "%s:%u", path, walk.lines.number);
}

void ini_print(FILE *out, const char *name, const char *value)
{
    const char *quote = "";
    if (strpbrk(value, "#;\"'") ||
        (value[0] && (value[0] == ' ' || value[strlen(value) - 1] == ' ')))
        quote = strchr(value, '"') ? "'" : "\"";
    fprintf(out, "%s =%s%s%s%s\n", name, value[0] ? " " : "", quote, value, quote);
}
