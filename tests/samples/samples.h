/* Small valid inputs, the same on every run, for tests to read and fuzzers to start from. */
#pragma once

#include "proto/wire/directory.h"

#define SAMPLE_NOW_S UINT64_C(1800000000) /* 2027-01-15 */
#define SAMPLE_TEXT_SIZE 2048

/* The numbers of the sample roster's parties. Higher ones are strangers. */
enum {
    SAMPLE_AUTHORITY,
    SAMPLE_RELAY,
    SAMPLE_GUARD,
    SAMPLE_MEMBER = SAMPLE_GUARD + 2,
    SAMPLE_JAMMER = SAMPLE_MEMBER + 2,
    SAMPLE_PARTIES = SAMPLE_MEMBER + 3,
    SAMPLE_PARTNER = SAMPLE_PARTIES,
    SAMPLE_ELSEWHERE,
    SAMPLE_NODE = 5000, /* and up: the nodes of the sample directories */
};

struct identity sample_identity(unsigned number);
/* Copies `pattern`, with the public key of party N in place of each <N>. Returns `out`. */
const char *sample_expand(char out[SAMPLE_TEXT_SIZE], const char *pattern);

/* Patterns that set every key that there is. */
extern const char sample_roster_source[], sample_client_config[], sample_guard_config[],
    sample_relay_config[], sample_node_config[], sample_directory_source[];
/* A roster's source with the channels voice and bulk, and exemptions. */
extern const char sample_channels_source[];

/* The roster whose source is `pattern`. */
struct roster *sample_sign(const char *pattern);
struct roster *sample_roster(void);
/* With two more relays: a partner of the first, and one elsewhere. */
struct roster *sample_partners_roster(void);
/* n1, n2, ... from index 0: exits with IPv6 and trees, at 198.18.1.1:7300 and up. */
struct directory_node sample_node(unsigned index);
/* Of the first `count` of those. */
struct directory *sample_directory(unsigned count);
/* Of an honest epoch with all the sample roster's members. The caller clears it. */
struct blob sample_transcript(void);
/* A proven verdict on the jammer, or an attested one on an honest member. The caller clears it. */
struct blob sample_evidence(bool proven);
