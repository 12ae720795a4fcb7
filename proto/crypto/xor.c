#include "proto/crypto/xor.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "proto/crypto/ct.h"
#include "proto/crypto/start.h"

/* The compiler maps these to SSE2, NEON or plain words. */
typedef uint64_t bytes16 __attribute__((vector_size(16), aligned(1), may_alias));

static inline void xor_narrow(uint8_t *sum, const uint8_t *bytes, size_t len, uint64_t mask)
{
    size_t at = 0;
#pragma GCC unroll 4
    for (; at + 16 <= len; at += 16)
        *(bytes16 *)(sum + at) ^= *(const bytes16 *)(bytes + at) & mask;
    for (; at < len; at++)
        sum[at] ^= bytes[at] & (uint8_t)mask;
}

static void xor_portable(uint8_t *sum, const uint8_t *bytes, size_t len)
{
    xor_narrow(sum, bytes, len, UINT64_MAX);
}

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
typedef uint64_t bytes32 __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint64_t bytes64 __attribute__((vector_size(64), aligned(1), may_alias));

static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2");
}

__attribute__((target("avx2"))) static void xor_avx2(uint8_t *sum, const uint8_t *bytes, size_t len)
{
    size_t at = 0;
#pragma GCC unroll 4
    for (; at + 32 <= len; at += 32)
        *(bytes32 *)(sum + at) ^= *(const bytes32 *)(bytes + at);
    if (at < len)
        xor_narrow(sum + at, bytes + at, len - at, UINT64_MAX);
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512bw");
}

__attribute__((target("avx512bw"))) static void xor_avx512(uint8_t *sum, const uint8_t *bytes,
                                                           size_t len)
{
    size_t at = 0;
#pragma GCC unroll 4
    for (; at + 64 <= len; at += 64)
        *(bytes64 *)(sum + at) ^= *(const bytes64 *)(bytes + at);
    if (at < len) {
        __mmask64 tail = (UINT64_C(1) << (len - at)) - 1;
        __m512i both = _mm512_xor_si512(_mm512_maskz_loadu_epi8(tail, sum + at),
                                        _mm512_maskz_loadu_epi8(tail, bytes + at));
        _mm512_mask_storeu_epi8(sum + at, tail, both);
    }
}
#endif

static const struct xor_kernel kernels[] = {
#ifdef __x86_64__
    {"avx512", has_avx512, xor_avx512},
    {"avx2", has_avx2, xor_avx2},
#endif
    {"portable", always, xor_portable},
};

static const struct xor_kernel *chosen = &kernels[COUNT_OF(kernels) - 1];

void xor_start(void)
{
    const struct xor_kernel *widest = kernels;
    while (!widest->supported())
        widest++;
    chosen = widest;
}

void xor_into(uint8_t *sum, const uint8_t *bytes, size_t len)
{
    chosen->run(sum, bytes, len);
}

void xor_into_masked(uint8_t *sum, const uint8_t *bytes, size_t len, uint64_t mask)
{
    xor_narrow(sum, bytes, len, ct_opaque(mask));
}

const char *xor_kernel_name(void)
{
    return chosen->name;
}

const struct xor_kernel *xor_kernels(size_t *count)
{
    *count = COUNT_OF(kernels);
    return kernels;
}
