/* What the attacks share. Each one is really mounted, and its scenario requires both the defence
 * and the reason given for it, so that a refusal for some other cause does not pass. */
#pragma once

#include "proto/roles/client/state.h"
#include "proto/roles/control/state.h"
#include "proto/roles/relay/state.h"
#include "tests/sim/scenario.h"

#define EACH_CLIENT(world, each) \
    for (struct node * (each) = (world)->clients; (each) < (world)->nodes + (world)->node_count; \
         (each)++)

#define MESSAGE(KIND, field, value) \
    (&(Pb__Message){PROTOBUF_C_MESSAGE_INIT(&pb__message__descriptor), \
                    .kind_case = PB__MESSAGE__KIND_##KIND, .field = (value)})

/* 4 clients, 2 guards, one spare, and any pipeline and delivery. */
struct world_options attack_options(uint64_t seed);
/* A world whose parties' notes are kept. Nobody runs yet. */
struct world *attack_world(uint64_t seed, const struct world_options *options);
/* Starts everyone, and waits for a steady epoch. */
void attack_start(struct world *world);
struct world *attack_begin(uint64_t seed, const struct world_options *options);
/* Waits for a steady epoch, and restarts the clients that have halted on catching the relay. */
void attack_recover(struct world *world);
/* Ends the attack, requires that everyone is served again, and frees the world. */
void attack_end(struct world *world);

/* Whether a party has noted `text` since the world began, or since attack_forget_notes(). */
bool attack_noted(const struct node *node, const char *text);
void attack_forget_notes(void);
void attack_await_note(struct node *node, const char *text);
/* Requires that a client never raised an alarm, lost its persona, or was thrown out or blamed. */
void attack_require_unharmed(struct node *client);

/* A planned change of epoch, to its end. */
void attack_rotate(struct world *world);
/* Has control change epoch without draining, and waits until the data plane has. */
void attack_switch(struct world *world);
/* Has a client's application send one short packet. */
void attack_send_one(struct node *client);
struct member_status attack_member_status(const struct node *client);

/* A poll on its way to one client, which a malicious relay may rewrite and tag anew. */
struct poll_edit {
    struct frame_header header;
    struct relay_epoch *epoch;
    size_t place;
    uint32_t aggregate;
    struct poll_body body;
    struct writer entries;
    uint8_t bytes[POLL_BODY_MAX];
};

/* Fails for any other frame. */
bool poll_edit_open(struct poll_edit *edit, struct node *to, const uint8_t *frame, size_t len);
void poll_edit_close(struct poll_edit *edit, uint8_t *frame, size_t *len);
bool poll_edit_has_packet(const struct poll_edit *edit);
void poll_edit_remove_packets(struct poll_edit *edit);

/* Fails unless the frame is part of a cell. */
bool cell_header(struct frame_header *header, const uint8_t *frame, size_t len);
/* A member changes the byte at `offset` of its own cell. Fails if that is in another frame. */
bool cell_tamper(const struct node *from, uint8_t *frame, size_t len, size_t offset,
                 uint8_t change);

/* The relay sees whether a reply follows, so a packet that only `heard` clients were sent may be
 * delivered only once its addressee counts no more than those as its company. */
struct bait {
    struct node *victim;
    size_t heard;
    bool taken;
};

/* Call after each step. */
void bait_watch(struct bait *bait);
