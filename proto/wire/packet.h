/* A packet in the log: a marker by which its persona knows it, then the packet under AES-GCM.
 * Both depend on its place in the log, so no two packets can be told to share a persona. */
#pragma once

#include "proto/wire/log.h"

#define PACKET_MARKER_SIZE 4
#define PACKET_OVERHEAD (PACKET_MARKER_SIZE + AES_TAG_SIZE)

/* One persona's keys for one epoch. */
struct downstream_keys {
    struct aes_gcm_key seal;
    uint8_t marker[PRF_KEY_SIZE];
};

struct log_place {
    uint64_t round;
    size_t part, offset;
};

/* Writes `len + PACKET_OVERHEAD` bytes. */
void packet_seal(uint8_t *out, const struct downstream_keys *keys, struct log_place place,
                 const uint8_t *packet, size_t len);
/* The packet's length, or 0 if it is not for these keys. */
size_t packet_open(uint8_t packet[MTU_MAX], const struct downstream_keys *keys,
                   struct log_place place, struct reader value);
