/* The kinds of value that settings have. What a kind prints, it parses to the same value. */
#pragma once

#include <limits.h>

#include "proto/wire/roster.h"

#define VALUE_TEXT_SIZE PATH_MAX
#define INTERFACE_SIZE 16
#define CORES_MAX 64

/* An IPv4 address, with no port, and the length of its network's prefix. */
struct prefix {
    struct address address;
    unsigned length;
};

/* CPU numbers, in rising order. */
struct core_list {
    size_t count;
    unsigned cores[CORES_MAX];
};
