/* A late cell holds up everyone's round, and a cell that is late whenever its host is busy tells
 * the relay who is busy. */
#pragma once

#include <stdbool.h>

/* Puts this thread ahead of ordinary ones, those that it starts later too. False if not permitted.
 */
bool priority_raise(void);
