/* Carrying standings between partner relays. No relay runs without every guard, so one that was
 * down hears what it missed before it serves. They are signed, and a guard does not judge them.
 *
 * A letter that there is no room to keep only passes through. Its receipt waits until the linked
 * partners have been sent it, which paces its writer, and a partner that links later has it retold.
 */
#include "proto/roles/guard/state.h"
#include "proto/roles/partners.h"

/* A standing with no evidence is smaller than this, and there is always room for one. */
#define SMALL_LETTER 256

struct letter {
    struct letter *next;
    uint8_t party[KEY_SIZE];
    struct statement statement;
    bool passing;
    unsigned sent;   /* a bit for each site that has had it on its present link */
    unsigned missed; /* a bit for each site whose session waits for a word on this party */
};

static void drop(struct letter **place)
{
    struct letter *letter = *place;
    *place = letter->next;
    blob_clear(&letter->statement.body);
    free(letter);
}

void guard_post_clear(struct site *site)
{
    while (site->letters)
        drop(&site->letters);
}

static void give_receipt(struct guard *guard, const struct site *site, size_t bytes)
{
    SEND(guard->host, site->control, RECEIPT, receipt, (uint32_t)bytes);
}

static void retire(struct guard *guard, const struct site *site, struct letter **place)
{
    if ((*place)->passing)
        give_receipt(guard, site, (*place)->statement.body.len);
    drop(place);
}

static unsigned bit_of(const struct guard *guard, const struct site *site)
{
    return 1U << (site - guard->sites);
}

static bool are_partners(const struct guard *guard, const struct site *a, const struct site *b)
{
    return partners_find(guard->roster, a->key, b->key);
}

static bool is_listed(const struct roster *roster, const uint8_t key[KEY_SIZE])
{
    return roster_find(&roster->members, key) >= 0 || roster_find(&roster->guards, key) >= 0;
}

/* In place of the last on that party. Those on parties who have left the roster go too. Gives NULL
 * if the writer has overrun its window. */
static const struct letter *add(struct guard *guard, struct site *site,
                                const uint8_t party[KEY_SIZE], const Pb__Signed *sent)
{
    size_t kept = 0, passing = 0;
    unsigned missed = 0;
    struct letter **place = &site->letters;
    while (*place) {
        bool replaced = memcmp((*place)->party, party, KEY_SIZE) == 0;
        if (replaced)
            missed = (*place)->missed;
        if (replaced || !is_listed(guard->roster, (*place)->party)) {
            retire(guard, site, place);
            continue;
        }
        *((*place)->passing ? &passing : &kept) += (*place)->statement.body.len;
        place = &(*place)->next;
    }
    bool fits = sent->body.len < SMALL_LETTER || kept + sent->body.len <= GUARD_POST_BYTES_MAX;
    if (!fits && passing >= STANDING_WINDOW)
        return NULL;
    site->overflowed |= !fits;
    *place = mem_new(1, sizeof **place);
    **place =
        (struct letter){.statement = statement_copy(sent), .passing = !fits, .missed = missed};
    memcpy((*place)->party, party, KEY_SIZE);
    return *place;
}

void guard_post_take(struct guard *guard, struct site *site, const Pb__Signed *sent)
{
    Pb__Standing *record =
        record_unpack(&pb__standing__descriptor, sent->body.data, sent->body.len);
    bool sound = record && record->party.len == KEY_SIZE && sent->signature.len == SIGNATURE_SIZE &&
                 is_listed(guard->roster, record->party.data);
    const struct letter *letter = sound ? add(guard, site, record->party.data, sent) : NULL;
    record_free(record);
    if (letter && letter->passing) {
        counter_add(&guard->counters[GUARD_STANDINGS_PASSED], 1);
    } else {
        counter_add(&guard->counters[letter ? GUARD_STANDINGS : GUARD_STANDINGS_REFUSED], 1);
        give_receipt(guard, site, sent->body.len);
    }
    guard->post_due = true;
}

void guard_post_take_receipt(struct guard *guard, struct site *site, size_t bytes)
{
    guard->post_due |= site->unreceipted >= STANDING_WINDOW;
    site->unreceipted -= MIN(bytes, site->unreceipted);
}

void guard_post_relink(struct guard *guard, struct site *site)
{
    guard->post_due = true;
    site->unreceipted = 0;
    /* A new link tells everything again, and is owed no receipt from the last. */
    site->overflowed = false;
    for (struct letter **place = &site->letters; *place;) {
        if ((*place)->passing)
            drop(place);
        else
            place = &(*place)->next;
    }
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++) {
        struct site *other = &guard->sites[i];
        for (struct letter *letter = other->letters; letter; letter = letter->next) {
            letter->sent &= ~bit_of(guard, site);
            if (!letter->passing)
                letter->missed |= bit_of(guard, site);
        }
        if (site->control && other->overflowed && are_partners(guard, site, other)) {
            other->overflowed = false;
            SEND(guard->host, other->control, RETELL, retell, &(Pb__Empty)PB__EMPTY__INIT);
        }
    }
}

/* Returns whether the window had room for them all. */
static bool send_letters(struct guard *guard, struct site *site, bool only_missed)
{
    unsigned bit = bit_of(guard, site);
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++) {
        if (!are_partners(guard, site, &guard->sites[i]))
            continue;
        for (struct letter *letter = guard->sites[i].letters; letter; letter = letter->next) {
            if ((letter->sent & bit) || (only_missed && !(letter->missed & bit)))
                continue;
            if (site->unreceipted >= STANDING_WINDOW)
                return false;
            Pb__Signed view = statement_view(&letter->statement);
            SEND(guard->host, site->control, STANDING, standing, &view);
            site->unreceipted += view.body.len;
            letter->sent |= bit;
            letter->missed &= ~bit;
        }
    }
    return true;
}

/* Only what it missed counts, and goes first: else a busy partner holds back its session. */
bool guard_post_deliver(struct guard *guard, struct site *site)
{
    bool whole = send_letters(guard, site, true);
    send_letters(guard, site, false);
    return whole;
}

void guard_post_release(struct guard *guard, struct site *site)
{
    unsigned readers = 0;
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++)
        if (guard->sites[i].control && are_partners(guard, site, &guard->sites[i]))
            readers |= bit_of(guard, &guard->sites[i]);
    for (struct letter **place = &site->letters; *place;) {
        if ((*place)->passing && !(readers & ~(*place)->sent))
            retire(guard, site, place);
        else
            place = &(*place)->next;
    }
}
