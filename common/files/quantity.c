#include "common/files/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define KILO UINT64_C(1000)
#define MEGA (KILO * KILO)
#define GIGA (KILO * MEGA)

struct unit {
    uint64_t scale;
    const char *names[4]; /* the first is printed */
};

struct measure {
    const char *example;
    struct unit units[8]; /* in order of preference, down to a scale of 1 */
};

const struct measure measure_count = {"a whole number", {{1, {""}}}};

const struct measure measure_time = {
    "a time with its unit, such as 250ms, 30s, 10m or 1h",
    {
        {24 * HOUR, {"d", "day", "days"}},
        {HOUR, {"h", "hour", "hours"}},
        {MINUTE, {"m", "min", "minute", "minutes"}},
        {SECOND, {"s", "sec", "second", "seconds"}},
        {MILLISECOND, {"ms"}},
        {1, {"us"}},
    },
};

const struct measure measure_size = {
    "a size, such as 256kB, 1MB or 4MiB",
    {
        {GIGA, {"GB"}},
        {1 << 30, {"GiB"}},
        {MEGA, {"MB"}},
        {1 << 20, {"MiB"}},
        {KILO, {"kB"}},
        {1 << 10, {"KiB"}},
        {1, {"B", ""}},
    },
};

const struct measure measure_rate = {
    "a rate in bits, such as 500Mb/s or 10Gb/s",
    {
        {GIGA, {"Gb/s", "Gbit/s", "Gbps", "Gbit"}},
        {MEGA, {"Mb/s", "Mbit/s", "Mbps", "Mbit"}},
        {KILO, {"kb/s", "kbit/s", "kbps", "kbit"}},
        {1, {"b/s", "bit/s", "bps", "bit"}},
    },
};

static uint64_t find_scale(const struct measure *measure, const char *name)
{
    /* MB/s would mean bytes: eight times what Mb/s does. */
    if (measure == &measure_rate && strchr(name, 'B') && !strcasestr(name, "bit"))
        return 0;
    for (const struct unit *unit = measure->units; unit->scale; unit++)
        for (size_t i = 0; i < COUNT_OF(unit->names) && unit->names[i]; i++)
            if (strcasecmp(name, unit->names[i]) == 0)
                return unit->scale;
    return 0;
}

/* A number is `digits / divisor`. Both stop at UINT64_MAX, which is beyond every bound. */
struct decimal {
    uint64_t digits, divisor;
};

static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t result;
    if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result))
        return UINT64_MAX;
    return result;
}

/* Returns what follows the number. */
static const char *read_decimal(struct decimal *number, const char *at, bool whole)
{
    *number = (struct decimal){0, 1};
    for (; isdigit((uint8_t)*at); at++)
        number->digits = multiply_add(number->digits, 10, (uint64_t)(*at - '0'));
    if (whole || *at != '.' || !isdigit((uint8_t)at[1]))
        return at;
    for (at++; isdigit((uint8_t)*at); at++) {
        number->digits = multiply_add(number->digits, 10, (uint64_t)(*at - '0'));
        number->divisor = multiply_add(number->divisor, 10, 0);
    }
    return at;
}

bool quantity_parse(uint64_t *value, const struct measure *measure, const char *text, uint64_t min,
                    uint64_t max, struct error *err)
{
    char shown[QUANTITY_TEXT_SIZE], low[QUANTITY_TEXT_SIZE], high[QUANTITY_TEXT_SIZE];
    text_copy_plain(shown, sizeof shown, text);
    struct decimal number;
    const char *unit = read_decimal(&number, text, measure == &measure_count);
    uint64_t scale = find_scale(measure, unit + strspn(unit, " "));
    if (unit == text || !scale)
        return error_set(err, "\"%s\" is not %s", shown, measure->example);

    uint64_t scaled = multiply_add(number.digits, scale, 0), result = scaled / number.divisor;
    if (scaled == UINT64_MAX || result < min || result > max)
        return error_set(err, "%s is out of range: it must be from %s to %s", shown,
                         quantity_format(low, measure, min), quantity_format(high, measure, max));
    if (scaled % number.divisor)
        return error_set(err, "%s is not a multiple of %s", shown,
                         quantity_format(low, measure, 1));
    *value = result;
    return true;
}

const char *quantity_format(char out[QUANTITY_TEXT_SIZE], const struct measure *measure,
                            uint64_t value)
{
    const struct unit *unit = measure->units;
    while (unit->scale > 1 && (value < unit->scale || value % unit->scale))
        unit++;
    snprintf(out, QUANTITY_TEXT_SIZE, "%" PRIu64 "%s", value / unit->scale, unit->names[0]);
    return out;
}
