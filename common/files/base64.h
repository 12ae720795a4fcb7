/* Standard base64, with padding. Bytes have one spelling: unused bits must be zero. */
#pragma once

#include "proto/base/error.h"
#include "proto/base/mem.h"

/* A string, for free(). */
char *base64_encode(const uint8_t *bytes, size_t len);
/* How many of the first characters belong to the alphabet. */
size_t base64_span(const char *text, size_t len);
/* The caller clears `bytes`. */
bool base64_decode(struct blob *bytes, const char *text, size_t len, struct error *err) MUST_CHECK;
