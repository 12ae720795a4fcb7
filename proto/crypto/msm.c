#include "proto/crypto/msm.h"

#include "proto/base/mem.h"
#include "proto/crypto/permutation.h"

/* Scalars are below 2^253. The spare bits take the last carry of a signed recoding. */
#define BITS 256
#define TABLE_SIZE 8

#define SECRET_WIDTH 4 /* digits from -8 to 8 */
#define SECRET_DIGITS (BITS / SECRET_WIDTH)
#define SECRET_BATCH 32 /* terms that share their doublings, with tables that fit in cache */

#define SPARSE_WIDTH 5 /* odd digits from -15 to 15 */
#define BUCKET_WIDTH_MAX 12

/* A scalar in little-endian bytes, with zeros after it for a window to run into. */
struct bits {
    uint8_t bytes[SCALAR_SIZE + 4];
};

static void bits_of(struct bits *bits, const scalar_t *scalar)
{
    *bits = (struct bits){0};
    scalar_encode(bits->bytes, scalar);
}

static int window_at(const struct bits *bits, size_t first, unsigned width)
{
    const uint8_t *at = bits->bytes + first / 8;
    return (at[0] | at[1] << 8 | at[2] << 16) >> first % 8 & ((1 << width) - 1);
}

static size_t digit_count(unsigned width)
{
    return (BITS + width - 1) / width;
}

/* scalar = Σ digits[i] × 2^(width·i), with no digit beyond ±2^(width-1). In constant time. */
static void recode_dense(int16_t *digits, const scalar_t *scalar, unsigned width)
{
    struct bits bits;
    bits_of(&bits, scalar);
    int carry = 0;
    for (size_t i = 0; i < digit_count(width); i++) {
        int digit = window_at(&bits, i * width, width) + carry;
        carry = (digit + (1 << (width - 1))) >> width;
        digits[i] = (int16_t)(digit - (carry << width));
    }
    mem_wipe(&bits, sizeof bits);
}

/* The non-adjacent form: scalar = Σ digits[i] × 2^i. Leaves alone the digits that are zero. */
static void recode_sparse(int16_t digits[BITS], const scalar_t *scalar)
{
    struct bits bits;
    bits_of(&bits, scalar);
    int carry = 0;
    for (size_t i = 0; i < BITS;) {
        int digit = window_at(&bits, i, SPARSE_WIDTH) + carry;
        if (digit % 2 == 0) {
            i++;
            continue;
        }
        carry = digit >> (SPARSE_WIDTH - 1);
        digits[i] = (int16_t)(digit - (carry << SPARSE_WIDTH));
        i += SPARSE_WIDTH;
    }
}

static void fill_table(point_t table[TABLE_SIZE], const point_t *first, const point_t *step)
{
    table[0] = *first;
    for (size_t i = 1; i < TABLE_SIZE; i++)
        point_add(&table[i], &table[i - 1], step);
}

static void double_times(point_t *point, unsigned times)
{
    while (times--)
        point_double(point, point);
}

static void add_with_sign(point_t *sum, const point_t *point, int sign)
{
    if (sign > 0)
        point_add(sum, sum, point);
    else
        point_sub(sum, sum, point);
}

struct secret_term {
    point_t multiples[1 + TABLE_SIZE];
    int16_t digits[SECRET_DIGITS];
};

static void secret_multiple(point_t *out, point_t *negated, const struct secret_term *term,
                            size_t position)
{
    uint32_t digit = (uint32_t)term->digits[position], negative = digit >> 31;
    ct_pick(out, term->multiples, COUNT_OF(term->multiples), sizeof *out,
            (digit ^ (0 - negative)) + negative);
    point_negate(negated, out);
    decaf_255_point_cond_sel(out, out, negated, negative);
}

static void add_secret_batch(point_t *sum, const struct secret_term *terms, size_t count)
{
    struct {
        point_t sum, multiple, negated;
    } work = {.sum = POINT_IDENTITY};
    for (size_t position = SECRET_DIGITS; position--;) {
        double_times(&work.sum, SECRET_WIDTH);
        for (size_t i = 0; i < count; i++) {
            secret_multiple(&work.multiple, &work.negated, &terms[i], position);
            point_add(&work.sum, &work.sum, &work.multiple);
        }
    }
    point_add(sum, sum, &work.sum);
    mem_wipe(&work, sizeof work);
}

void msm_secret(point_t *sum, const scalar_t *scalars, const point_t *points, size_t count)
{
    struct secret_term terms[SECRET_BATCH];
    *sum = POINT_IDENTITY;
    for (size_t done = 0; done < count; done += SECRET_BATCH) {
        size_t batch = MIN(count - done, SECRET_BATCH);
        for (size_t i = 0; i < batch; i++) {
            terms[i].multiples[0] = POINT_IDENTITY;
            fill_table(terms[i].multiples + 1, &points[done + i], &points[done + i]);
            recode_dense(terms[i].digits, &scalars[done + i], SECRET_WIDTH);
        }
        add_secret_batch(sum, terms, batch);
    }
    mem_wipe(terms, MIN(count, SECRET_BATCH) * sizeof *terms);
}

static void straus(point_t *sum, const scalar_t *scalars, const point_t *points, size_t count)
{
    point_t *odd_multiples = points_new(count * TABLE_SIZE);
    int16_t *digits = mem_new(count * BITS, sizeof *digits);
    for (size_t i = 0; i < count; i++) {
        point_t twice;
        point_double(&twice, &points[i]);
        fill_table(odd_multiples + i * TABLE_SIZE, &points[i], &twice);
        recode_sparse(digits + i * BITS, &scalars[i]);
    }

    *sum = POINT_IDENTITY;
    for (size_t position = BITS; position--;) {
        point_double(sum, sum);
        for (size_t i = 0; i < count; i++) {
            int digit = digits[i * BITS + position];
            if (digit)
                add_with_sign(sum, &odd_multiples[i * TABLE_SIZE + abs(digit) / 2], digit);
        }
    }
    free(digits);
    free(odd_multiples);
}

/* Each window costs one addition per term and two per bucket. */
static size_t pippenger_cost(size_t count, unsigned width)
{
    return digit_count(width) * (count + ((size_t)1 << width));
}

/* sum += Σ (i + 1) × buckets[i] */
static void add_buckets(point_t *sum, const point_t *buckets, size_t count)
{
    point_t running = POINT_IDENTITY;
    while (count--) {
        point_add(&running, &running, &buckets[count]);
        point_add(sum, sum, &running);
    }
}

static void pippenger(point_t *sum, const scalar_t *scalars, const point_t *points, size_t count)
{
    unsigned width = SPARSE_WIDTH;
    for (unsigned wider = width + 1; wider <= BUCKET_WIDTH_MAX; wider++)
        if (pippenger_cost(count, wider) < pippenger_cost(count, width))
            width = wider;
    size_t windows = digit_count(width), bucket_count = (size_t)1 << (width - 1);

    point_t *buckets = points_new(bucket_count);
    int16_t *digits = mem_new(count * windows, sizeof *digits);
    for (size_t i = 0; i < count; i++)
        recode_dense(digits + i * windows, &scalars[i], width);

    *sum = POINT_IDENTITY;
    for (size_t position = windows; position--;) {
        for (size_t i = 0; i < bucket_count; i++)
            buckets[i] = POINT_IDENTITY;
        for (size_t i = 0; i < count; i++) {
            int digit = digits[i * windows + position];
            if (digit)
                add_with_sign(&buckets[abs(digit) - 1], &points[i], digit);
        }
        double_times(sum, width);
        add_buckets(sum, buckets, bucket_count);
    }
    free(digits);
    free(buckets);
}

void msm_public(point_t *sum, const scalar_t *scalars, const point_t *points, size_t count)
{
    if (count < MSM_PIPPENGER_MIN)
        straus(sum, scalars, points, count);
    else
        pippenger(sum, scalars, points, count);
}
