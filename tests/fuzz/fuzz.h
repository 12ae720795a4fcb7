/* A fuzz target is one file, fuzz_NAME.c, with its NAME in meson.build. It defines the first two
 * functions here, and crypto_init() has run before either. */
#pragma once

#include <string.h>

#include "proto/base/error.h"
#include "proto/base/mem.h"

/* Called once, before the first input. It calls fuzz_seed() for each input to start from. */
void fuzz_start(void);
/* `bytes` is a heap block of exactly `len` bytes, so ASan sees any overrun. */
void fuzz_input(const uint8_t *bytes, size_t len);

void fuzz_seed(const void *bytes, size_t len);
/* Seeds a pattern, as sample_expand() reads it. */
void fuzz_seed_text(const char *pattern);

/* A property that must hold for every input. */
#define fuzz_require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* The name to give an input's file. */
#define FUZZ_PATH "input"
/* Requires an error to name that file and a line, and to be plain ASCII. */
void fuzz_require_located(const struct error *err);
