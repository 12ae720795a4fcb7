/* TLS 1.3 between identities. A certificate only carries an Ed25519 key: its names, dates and
 * issuer mean nothing. Every handshake is a full one, in which both sides prove their keys. */
#pragma once

#include <openssl/ssl.h>

#include "proto/crypto/sign.h"

/* For both dialling and accepting. Free it with SSL_CTX_free(). */
SSL_CTX *tls_context_new(const struct identity *identity, struct error *err);

/* With `pinned`, which outlives the handshake, the peer must hold that key. A dialler that meets
 * another key stops before it shows its own. */
SSL *tls_new(SSL_CTX *context, const uint8_t *pinned);

/* After the handshake. */
bool tls_peer_key(const SSL *ssl, uint8_t key[KEY_SIZE]) MUST_CHECK;
/* After a failed one: whether the peer's key was the cause. */
bool tls_key_refused(const SSL *ssl);
