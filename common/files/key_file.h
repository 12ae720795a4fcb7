/* Secret keys in files, and public keys as text. No copy of a secret outlives a call. */
#pragma once

#include "proto/crypto/sign.h"

#define KEY_TEXT_SIZE 45

/* Refuses a file that others can read. Keep `identity` in mem_new_secret() memory. */
bool key_file_read(const char *path, struct identity *identity, struct error *err) MUST_CHECK;
/* Makes a fresh secret key that only its owner can read, never over an existing file. */
bool key_file_create(const char *path, uint8_t public_key[KEY_SIZE], struct error *err) MUST_CHECK;

/* A public key in base64. */
bool key_parse(uint8_t key[KEY_SIZE], const char *text, struct error *err) MUST_CHECK;
/* Returns `out`. */
const char *key_format(char out[KEY_TEXT_SIZE], const uint8_t key[KEY_SIZE]);
