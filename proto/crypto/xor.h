/* The combining kernel. crypto_init() picks the widest one that the processor can run. */
#pragma once

#include "proto/base/util.h"

/* sum ^= bytes, at any length and alignment. The two do not overlap. */
void xor_into(uint8_t *sum, const uint8_t *bytes, size_t len);
/* sum ^= bytes & mask, where the mask (ct.h) is secret: the work is the same for either value. */
void xor_into_masked(uint8_t *sum, const uint8_t *bytes, size_t len, uint64_t mask);

const char *xor_kernel_name(void);

struct xor_kernel {
    const char *name;
    bool (*supported)(void);
    void (*run)(uint8_t *sum, const uint8_t *bytes, size_t len);
};

/* Every kernel in this build, widest first. The last is portable. */
const struct xor_kernel *xor_kernels(size_t *count);
