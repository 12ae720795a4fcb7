/* A dishonest relay's tools. It summons whom it likes on whatever grounds it likes, and keeps every
 * answer, of which its honest self hears nothing. */
#pragma once

#include "proto/roles/blame/verdict.h"
#include "tests/sim/attacks/attack.h"

#define PROBE_PARTIES_MAX 8

struct probe {
    struct world *world;
    struct court court;
    size_t members, guards;
    struct node *parties[PROBE_PARTIES_MAX];

    /* The range that it calls damaged, and the bytes that it claims for it. */
    struct subject subject;
    size_t len;
    uint8_t damaged[ROUND_DATA_MAX];

    /* Each party's last answer at each step. */
    struct statement said[STEP_OPENING + 1][PROBE_PARTIES_MAX];
    size_t answers;
    bool muffled; /* the data plane hears no cell, so the rounds stand still */
};

/* A world in which the first client sends, and the rounds then stand still just after a grant to
 * it. The subject is that grant, with every bit claimed as 1. For probe_end(). */
struct probe *probe_begin(uint64_t seed);
void probe_end(struct probe *probe);
/* Lets some more rounds pass, and takes the first client's next grant as the subject. */
void probe_move_on(struct probe *probe);

/* Whether the party answers; if not, it must count a refusal. */
bool probe_ask(struct probe *probe, size_t party, enum step step, uint32_t bit,
               const struct statement *grounds, size_t count);
/* These take the honest course, each on the answers to the one before. */
void probe_ballots(struct probe *probe);
/* Returns the bit that the owner has named. */
uint32_t probe_shares(struct probe *probe);
void probe_reveals(struct probe *probe, uint32_t bit);

size_t probe_party(const struct probe *probe, const struct node *node);
struct testimony probe_read(const struct probe *probe, enum step step, size_t party);
/* The party turns dishonest, and signs this in place of its answer. */
void probe_forge(struct probe *probe, const struct testimony *testimony);

void court_copy(struct court *court, const struct court *held);
/* Sends a summons from control, past the hooks. */
void summons_send(struct node *to, const struct subject *subject, enum step step,
                  ProtobufCBinaryData damaged, uint32_t bit, const struct statement *grounds,
                  size_t count);
