#include "proto/wire/packet.h"

static uint32_t nonce_and_marker(uint8_t nonce[AES_NONCE_SIZE], const struct downstream_keys *keys,
                                 struct log_place place)
{
    struct writer w = writer_of(nonce, AES_NONCE_SIZE);
    writer_uint(&w, 8, place.round);
    writer_uint(&w, 2, place.part);
    writer_uint(&w, 2, place.offset);
    return (uint32_t)prf(keys->marker, nonce, AES_NONCE_SIZE);
}

void packet_seal(uint8_t *out, const struct downstream_keys *keys, struct log_place place,
                 const uint8_t *packet, size_t len)
{
    uint8_t nonce[AES_NONCE_SIZE];
    bytes_store(out, PACKET_MARKER_SIZE, nonce_and_marker(nonce, keys, place));
    aes_gcm_seal(&keys->seal, nonce, packet, len, out + PACKET_MARKER_SIZE);
}

size_t packet_open(uint8_t packet[MTU_MAX], const struct downstream_keys *keys,
                   struct log_place place, struct reader value)
{
    if (value.left <= PACKET_OVERHEAD || value.left > MTU_MAX + PACKET_OVERHEAD)
        return 0;
    size_t len = value.left - PACKET_OVERHEAD;
    uint8_t nonce[AES_NONCE_SIZE];
    if (reader_uint(&value, PACKET_MARKER_SIZE) != nonce_and_marker(nonce, keys, place))
        return 0;
    return aes_gcm_open(&keys->seal, nonce, value.at, len, packet) ? len : 0;
}
