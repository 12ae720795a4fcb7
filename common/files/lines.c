#include "common/files/lines.h"

#include <string.h>

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\f';
}

static bool is_control(uint8_t c)
{
    return (c < ' ' && !is_blank((char)c)) || c == 0x7f;
}

static bool is_utf16(const uint8_t *text, size_t len)
{
    if (len < 4)
        return false;
    bool marked = memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0;
    bool little = text[0] && !text[1] && text[2] && !text[3];
    bool big = !text[0] && text[1] && !text[2] && text[3];
    return marked || little || big;
}

bool lines_open(struct lines *lines, const char *path, const uint8_t *text, size_t len,
                struct error *err)
{
    if (is_utf16(text, len))
        return error_set(err, "%s:1: the file is in UTF-16; save it as UTF-8", path);
    size_t mark = len >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *lines = (struct lines){
        .at = (const char *)text + mark,
        .end = (const char *)text + len,
        .separator = memchr(text, '\n', len) ? '\n' : '\r',
    };
    for (struct lines scan = *lines; lines_next(&scan);)
        for (size_t i = 0; i < scan.len; i++)
            if (is_control((uint8_t)scan.text[i]))
                return error_set(err, "%s:%u: not a text file: it holds the byte 0x%02x", path,
                                 scan.number, (uint8_t)scan.text[i]);
    return true;
}

bool lines_next(struct lines *lines)
{
    if (lines->at == lines->end)
        return false;
    const char *start = lines->at;
    const char *separator = memchr(start, lines->separator, (size_t)(lines->end - start));
    const char *end = separator ? separator : lines->end;
    lines->at = separator ? separator + 1 : lines->end;
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    lines->text = start;
    lines->len = (size_t)(end - start);
    lines->number++;
    return true;
}
