/* The known word that a mistyped one most likely stands for. */
#pragma once

#include "proto/base/util.h"

struct nearest {
    const char *typed;
    const char *word; /* NULL until one is offered */
    size_t distance;  /* in edits, whatever the letter case */
};

void nearest_offer(struct nearest *nearest, const char *word);
