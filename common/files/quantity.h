/* Whole numbers with units, such as 250ms, 1.5MB and 500Mb/s. Nothing is rounded. */
#pragma once

#include "proto/base/error.h"

#define QUANTITY_TEXT_SIZE 32

struct measure;

/* Plain numbers, microseconds, bytes, and bits a second. */
extern const struct measure measure_count, measure_time, measure_size, measure_rate;

bool quantity_parse(uint64_t *value, const struct measure *measure, const char *text, uint64_t min,
                    uint64_t max, struct error *err) MUST_CHECK;
/* In the largest unit that leaves a whole number. Returns `out`. */
const char *quantity_format(char out[QUANTITY_TEXT_SIZE], const struct measure *measure,
                            uint64_t value);
