/* What the two ends of an onion path put in a payload:
 *
 *     version (1) | way (1) | zeros (10) | number (4) | parts | zeros
 *     part: kind (4 bits) | length (12 bits) | value
 *
 * Every hop's cipher is wide, so any change to a payload spoils its first 12 bytes. Each end counts
 * the parcels that it sends in a session from 1, and takes each number once. */
#pragma once

#include "proto/base/bytes.h"
#include "proto/crypto/crypto.h"
#include "proto/wire/address.h"

#define PARCEL_VERSION 1
#define PARCEL_SIZE 512
#define PARCEL_HEADER 16
#define PARCEL_PART_HEADER 2
#define PARCEL_VALUE_MAX (PARCEL_SIZE - PARCEL_HEADER - PARCEL_PART_HEADER)

#define PARCEL_MTU 1280        /* of every exit */
#define PARCEL_PACKET_MAX 1500 /* that pieces can carry */
#define VISITOR_KEY_SIZE 16
#define VISIT_SIZE (VISITOR_KEY_SIZE + 4)

/* From a source to its last node, and back. */
enum parcel_way { PARCEL_FORWARD, PARCEL_BACKWARD };

/* A node answers along the PARCEL_RETURN that stands before the question in the same parcel, under
 * the key of the session that brought it. It takes one question a parcel, and pieces only in a
 * parcel with no question. */
enum parcel_kind {
    PARCEL_END,
    PARCEL_RETURN, /* a backward header, as packet.h writes it */
    /* Question to any node, with no value. The answer is empty. */
    PARCEL_ECHO,
    /* Question to an exit: visitor key (16) | turn (4). It ties the session to that visitor for
     * good, so it comes before any piece. The visitor's packets go back by the session of the
     * highest turn so far. The answer is empty. Repeat it in place of an echo: an exit that has
     * forgotten the visitor is silent, and then wants a new session. */
    PARCEL_VISIT,
    /* Question to any node: the value is for its `struct node_requests`. With no PARCEL_RETURN it
     * is carried out, and not answered. */
    PARCEL_REQUEST,
    /* The only part of its parcel, whose number is the question's. It is fresh if that question is
     * still open: it has no place in the window. */
    PARCEL_ANSWER,
    /* Of an IP packet, between a visitor and its exit: id (2) | total (2) | offset (2) | bytes. */
    PARCEL_PIECE,
    PARCEL_KINDS,
};

struct parcel_part {
    enum parcel_kind kind;
    struct reader value;
};

/* Fills the payload with the header and zeros, and returns the room for parts. */
struct writer parcel_begin(uint8_t payload[PARCEL_SIZE], enum parcel_way way, uint32_t number);
/* Room for a part's value, or NULL. */
uint8_t *parcel_claim(struct writer *parts, enum parcel_kind kind, size_t len);
void parcel_put(struct writer *parts, enum parcel_kind kind, const void *value, size_t len);
void parcel_put_visit(struct writer *parts, const uint8_t key[VISITOR_KEY_SIZE], uint32_t turn);

/* False if the payload was changed, or goes another way. */
bool parcel_open(const uint8_t payload[PARCEL_SIZE], enum parcel_way way, uint32_t *number,
                 struct reader *parts) MUST_CHECK;
/* False at the end, and then `parts->failed` tells whether they were malformed. */
bool parcel_next(struct reader *parts, struct parcel_part *part);

/* A source makes up one key for each persona and exit: whoever knows it is that visitor. Its
 * packets must come from these addresses. */
struct inner_addresses visitor_addresses(const uint8_t key[VISITOR_KEY_SIZE]);

#define PARCEL_WINDOW 960

/* The numbers that have been taken. A zeroed one is new. */
struct parcel_window {
    uint32_t highest;
    uint64_t seen[PARCEL_WINDOW / 64 + 1];
};

/* False for 0, for a number that it has taken, and for one more than PARCEL_WINDOW behind. */
bool parcel_window_take(struct parcel_window *window, uint32_t number) MUST_CHECK;

/* A packet that is being cut into pieces. Count `id` up from packet to packet. */
struct parcel_cut {
    const uint8_t *packet;
    size_t len, done;
    uint16_t id;
};

/* Adds as much as fits, and returns whether the packet is done. If not, call it again with the next
 * parcel. `parts` may be any writer, such as the plaintext of a sealed part. */
bool parcel_put_piece(struct writer *parts, struct parcel_cut *cut);

#define PARCEL_JOINS 4

/* Up to PARCEL_JOINS packets whose pieces come in any order. A zeroed one is empty. */
struct parcel_joiner {
    uint32_t begun;
    struct parcel_join {
        uint32_t since;
        uint16_t id, total, missing;
        uint8_t bytes[PARCEL_PACKET_MAX];
    } joins[PARCEL_JOINS];
};

enum parcel_joined {
    PIECE_KEPT,
    PIECE_DISPLACED, /* kept, in place of the oldest unfinished packet */
    PIECE_MALFORMED,
    PIECE_COMPLETES,
};

/* `piece` is a part's value. On PIECE_COMPLETES, `packet` holds until the next call. */
enum parcel_joined parcel_join(struct parcel_joiner *joiner, struct reader piece,
                               struct reader *packet);
