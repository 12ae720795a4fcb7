/* Two partners and a stranger link to a guard, leave, and send it standings and receipts in any
 * order. It keeps to its window, and in the end owes nobody a receipt or its session. An input is
 * steps of three bytes: the action and the relay, a party, and a size. */
#include "proto/roles/guard/guard.h"
#include "proto/roles/message.h"
#include "proto/roles/partners.h"
#include "proto/wire/record.h"
#include "tests/fuzz/fuzz.h"
#include "tests/samples/samples.h"

#define STEPS_MAX 24
#define SIZE_UNIT ((size_t)15 * 1024)
#define RELAYS 3

enum action { LINK, UNLINK, STANDING, RECEIPT, ACTIONS };

static struct relay {
    struct link link;
    bool linked, served;
    size_t told, heard; /* bytes that lack a receipt */
} relays[RELAYS];

static const struct moment now = {SECOND, SAMPLE_NOW_S};
static struct roster *roster;
static struct identity identity;
static struct party *party;

static void to_relay(struct host *host, struct link *link, const uint8_t *bytes, size_t len)
{
    struct relay *relay = CONTAINER_OF(link, struct relay, link);
    Pb__Message *message = message_read(host, link, bytes, len);
    fuzz_require(message && relay->linked);
    relay->served |= message->kind_case == PB__MESSAGE__KIND_SESSION;
    if (message->kind_case == PB__MESSAGE__KIND_STANDING) {
        fuzz_require(relay != &relays[RELAYS - 1] && relay->heard < STANDING_WINDOW);
        relay->heard += message->standing->body.len;
    } else if (message->kind_case == PB__MESSAGE__KIND_RECEIPT) {
        fuzz_require(message->receipt <= relay->told);
        relay->told -= message->receipt;
    }
    record_free(message);
}

static void to_guard(struct host *host, struct link *link, const uint8_t *bytes, size_t len)
{
    (void)host;
    party->receive(party, link, bytes, len, now);
    party->tick(party, now);
}

static void note(struct host *host, enum note_level level, const char *text)
{
    (void)host, (void)level, (void)text;
}

static void admit(struct host *host, struct link *link, size_t message_max)
{
    (void)host, (void)link, (void)message_max;
}

static struct host guard_host = {.send = to_relay, .note = note, .admit = admit},
                   relay_host = {.send = to_guard};

static void tell(struct relay *relay, size_t member, size_t size)
{
    static uint8_t filler[UINT8_MAX * SIZE_UNIT];
    Pb__Signed evidence = PB__SIGNED__INIT, sent = PB__SIGNED__INIT;
    Pb__Standing record = PB__STANDING__INIT;
    evidence.body = record_bytes(filler, size);
    record.evidence = &evidence;
    record.party = record_bytes(
        member < roster->members.count ? roster->members.entries[member].key : filler, KEY_SIZE);
    struct blob body = record_pack(&record);
    sent.body = record_bytes(body.data, body.len);
    sent.signature = record_bytes(filler, SIGNATURE_SIZE);
    relay->told += body.len;
    SEND(&relay_host, &relay->link, STANDING, standing, &sent);
    blob_clear(&body);
}

static void acknowledge(struct relay *relay, size_t size)
{
    relay->heard -= MIN(size, relay->heard);
    SEND(&relay_host, &relay->link, RECEIPT, receipt, (uint32_t)size);
}

static void act(struct relay *relay, enum action action, size_t member, size_t size)
{
    const unsigned keys[RELAYS] = {SAMPLE_RELAY, SAMPLE_PARTNER, SAMPLE_ELSEWHERE};
    if (relay->linked == (action == LINK))
        return;
    if (action == LINK) {
        *relay = (struct relay){.link.kind = LINK_ACCEPTED, .linked = true};
        memcpy(relay->link.key, sample_identity(keys[relay - relays]).key, KEY_SIZE);
        greeting_open(&relay_host, &relay->link, PURPOSE_CONTROL, roster);
    } else if (action == UNLINK) {
        relay->linked = false;
        party->link_down(party, &relay->link, now);
        party->tick(party, now);
    } else if (action == STANDING) {
        tell(relay, member, size);
    } else {
        acknowledge(relay, size);
    }
}

void fuzz_start(void)
{
    roster = sample_partners_roster();
    identity = sample_identity(SAMPLE_GUARD);
    static struct rng_stream stream;
    rng_stream_seed(&stream, (const uint8_t[KEY_SIZE]){0});
    guard_host.rng = &stream.rng;
    /* More than is kept, then a partner, and a word while that one's window is full. */
    const uint8_t seed[][3] = {
        {LINK},           {STANDING, 0, 255}, {STANDING, 1, 255},          {STANDING, 2, 255},
        {ACTIONS + LINK}, {STANDING, 2, 255}, {ACTIONS + RECEIPT, 0, 255}, {UNLINK}};
    fuzz_seed(seed, sizeof seed);
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    struct guard *guard =
        guard_new(&guard_host, &identity, roster, &(struct guard_settings){MINUTE, NULL}, NULL);
    party = guard_party(guard);
    memset(relays, 0, sizeof relays);
    for (size_t i = 0; i < MIN(len / 3, STEPS_MAX); i++, bytes += 3)
        act(&relays[bytes[0] / ACTIONS % RELAYS], bytes[0] % ACTIONS, bytes[1] % 4,
            bytes[2] * SIZE_UNIT);
    for (size_t i = 0; i < RELAYS; i++)
        while (relays[i].linked && relays[i].heard)
            acknowledge(&relays[i], relays[i].heard);
    for (size_t i = 0; i < RELAYS; i++)
        fuzz_require(!relays[i].linked || (relays[i].served && !relays[i].told));
    guard_free(guard);
}
