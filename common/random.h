/* The kernel's randomness. */
#pragma once

#include "proto/crypto/rng.h"

/* Any thread may use it. Each draw is a system call. */
struct rng *random_system(void);
