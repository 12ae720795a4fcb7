/* Rules that pick packets by their far end, for the exit policy, exemptions and channels:
 *
 *     [allow|deny] [tcp|udp|icmp] [PREFIX|any] [port N[-M]] [dscp N]
 *
 * The parts may come in any order. Equal rules have equal bytes. */
#pragma once

#include "proto/wire/prefix.h"

#define RULE_TEXT_SIZE 84
#define RULES_MAX 48

/* IP's own numbers. RULE_ICMP stands for ICMPv6 too. */
enum { RULE_ANY = 0, RULE_ICMP = 1, RULE_TCP = 6, RULE_UDP = 17 };
enum rule_action { RULE_PLAIN, RULE_ALLOW, RULE_DENY };

struct rule {
    struct prefix prefix;           /* with no address, any of either family */
    uint16_t first_port, last_port; /* both 0 for any; else only TCP and UDP match */
    uint8_t protocol;
    uint8_t action; /* an enum rule_action */
    bool by_dscp;
    uint8_t dscp;
};

struct rule_list {
    size_t count;
    struct rule rules[RULES_MAX];
};

/* What rules see of a packet. */
struct rule_target {
    const uint8_t *ip;
    size_t ip_len;    /* 4 or 16 */
    uint8_t protocol; /* as in the header */
    uint8_t dscp;
    uint16_t port;
};

/* Returns `out`. */
const char *rule_format(char out[RULE_TEXT_SIZE], const struct rule *rule);
bool rule_matches(const struct rule *rule, const struct rule_target *target);

/* Rules with commas between them, or none. With `actions`, each must have allow or deny; without,
 * none may. On failure the list is as it was. */
bool rules_parse(struct rule_list *list, const char *text, bool actions,
                 struct error *err) MUST_CHECK;
/* Returns `out`. */
const char *rules_format(char out[RULES_MAX * RULE_TEXT_SIZE], const struct rule_list *list);
/* The first that matches, or NULL. */
const struct rule *rules_find(const struct rule_list *list, const struct rule_target *target);
/* The first that matches decides, and with none a packet may go. But for an address in a range of
 * length `guarded` it may not, and only an `allow` that lies within that range counts. */
bool rules_let_out(const struct rule_list *list, const struct rule_target *target,
                   unsigned guarded);
