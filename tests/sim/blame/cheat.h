/* Members and guards that damage the traffic, and then behave in a given way when the case is
 * heard. Each is an honest party whose frames and messages are changed on their way out. */
#pragma once

#include "proto/roles/blame/testimony.h"
#include "tests/sim/scenario.h"

#define CHEATS_MAX 4

enum deed {
    DEED_NONE,
    DEED_DATA,      /* flips a bit in every grant but its own */
    DEED_REQUEST,   /* and in every request */
    DEED_OWN_SLOT,  /* garbles its own grants, and names no bit */
    DEED_TAG,       /* spoils its tag for one member */
    DEED_OWN_TAG,   /* fills its own position */
    DEED_COMPLAINT, /* complains of a good aggregate */
};

enum plea {
    PLEA_DENY,      /* says what it should have sent */
    PLEA_ADMIT,     /* says what it sent */
    PLEA_FALSE_PAD, /* and changes a pad bit to fit */
    PLEA_FALSE_EXPECTATION,
    PLEA_OTHER_LOG,
};

/* What it does to its answer at one step, besides. */
enum trick {
    TRICK_NONE,
    TRICK_SILENCE,
    TRICK_BAD_SIGNATURE,
    TRICK_OTHER_CONTEXT,
    TRICK_BAD_PROOF,
    TRICK_WRONG_SUM
};

struct cheat {
    enum deed deed;
    enum plea plea;
    enum trick trick;
    enum step trick_at;
    struct node *node;
};

struct cheats {
    size_t count;
    struct cheat each[CHEATS_MAX];
    struct facts *flipped;
};

/* Sets the world's hooks, with `cheats` as their context. Call again after adding one. */
void cheats_begin(struct world *world, struct cheats *cheats);
void cheats_end(struct world *world, struct cheats *cheats);
/* The hooks, for one that adds to them. */
bool cheats_message(struct world *world, struct node *from, struct node *to, Pb__Message *message);
bool cheats_frame(struct world *world, struct node *from, struct node *to, uint8_t *frame,
                  size_t *len);
