/* A malicious control, which runs shuffles and epochs of its own beside the true ones, over the
 * true links. The guards and clients that it talks to are honest. */
#pragma once

#include "proto/crypto/knowledge.h"
#include "tests/sim/attacks/attack.h"

#define PLOT_MEMBERS_MAX 8

struct plot {
    struct world *world;
    uint64_t number;
    size_t guards, count;
    Pb__Signed sessions[PLOT_MEMBERS_MAX]; /* in roster order; they point into their owners */

    struct blob input, lists[GUARDS_MAX], proofs[GUARDS_MAX];
    size_t steps;

    Pb__Descriptor record;
    uint32_t places[PLOT_MEMBERS_MAX];
    uint8_t member_points[PLOT_MEMBERS_MAX][POINT_SIZE], guard_points[GUARDS_MAX][POINT_SIZE];
    uint8_t shuffle_id[HASH_SIZE], relay_proof[KNOWLEDGE_PROOF_SIZE];
    struct keypair relay;
    uint8_t signatures[GUARDS_MAX][SIGNATURE_SIZE];

    struct error refusal; /* a guard's last */
};

/* By place on the roster. */
struct node *plot_guard(struct world *world, size_t place);
struct node *plot_member(struct world *world, size_t place);

/* With every member's true session, and a number of its own. */
struct plot *plot_new(struct world *world);
void plot_free(struct plot *plot);

/* Each of these asks a guard, waits, and returns whether it complied. */
bool plot_step(struct plot *plot); /* of the guard whose turn it is */
bool plot_check(struct plot *plot, size_t guard);
bool plot_sign(struct plot *plot, size_t guard);
void plot_require_refusal(const struct plot *plot, bool complied, const char *reason);

/* Makes the next step itself. It is valid if `list` is the last step's, or NULL for that. */
void plot_own_step(struct plot *plot, const uint8_t *list);
/* Goes through the remaining steps and every check, and describes an epoch of all members. */
void plot_prepare(struct plot *plot);
/* Gives the descriptor the next sequence number, and a new proven key of the relay's. */
void plot_renumber(struct plot *plot);
/* Gives it a new key of the relay's, made and proven on `base`. */
void plot_relay_key(struct plot *plot, const uint8_t base[POINT_SIZE]);
void plot_leave_out(struct plot *plot, const struct node *member);
/* Signs as a guard that checks nothing. */
void plot_collude(struct plot *plot, size_t guard);
void plot_collude_all(struct plot *plot);

/* Whether the client takes the epoch, with the signatures of the first `guards`. */
bool plot_offer(struct plot *plot, struct node *client, size_t guards);
/* Requires that it does not, and raises an alarm for this reason. */
void plot_offer_refused(struct plot *plot, struct node *client, size_t guards, const char *reason);
