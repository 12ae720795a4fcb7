/* A guard's links, roster and session. */
#include <inttypes.h>

#include "proto/roles/guard/state.h"

/* How long a shuffle outlives the session that it was made under. */
#define SHUFFLE_GRACE (10 * MINUTE)
#define SWEEP_INTERVAL (10 * SECOND)

static const char *const counter_names[] = {GUARD_COUNTERS(COUNTER_NAME)};

static struct guard *guard_of(struct party *party)
{
    return CONTAINER_OF(party, struct guard, party);
}

static void announce_session(struct guard *guard, struct link *link)
{
    Pb__Signed session = statement_view(&guard->session->statement);
    SEND(guard->host, link, SESSION, session, &session);
}

static void erase_run(struct job *job)
{
    memo_clear(&CONTAINER_OF(job, struct guard, erase)->shared);
}

static void erase_done(struct job *job, bool ran, struct moment now)
{
    (void)ran, (void)now;
    CONTAINER_OF(job, struct guard, erase)->erasing = false;
}

/* Jobs run in order, so the erasure falls between the old session's jobs and the new one's. */
static void renew_session(struct guard *guard, struct moment now)
{
    if (guard->session) {
        counter_add(&guard->counters[GUARD_RENEWALS], 1);
        guard->erasing = true;
        guard->erase = (struct job){.run = erase_run, .done = erase_done};
        guard->host->work(guard->host, &guard->erase);
    }
    session_free(guard->session);
    guard->session =
        session_new(SESSION_GUARD, guard->roster->channel.name, guard->identity, guard->host->rng);
    guard->renew_at = now.us + guard->settings.session_lifetime;
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++)
        if (guard->sites[i].briefed)
            announce_session(guard, guard->sites[i].control);
}

static void drop_link(struct guard *guard, struct site *site, const struct link *link)
{
    if (site->control == link) {
        site->control = NULL;
        site->briefed = false;
        guard_post_relink(guard, site);
        guard_shuffles_expire(site, NEVER);
    } else if (site->pads == link) {
        site->pads = NULL;
        memset(site->orders, 0, sizeof site->orders);
    }
}

static void dismiss(struct guard *guard, struct site *site, struct link *link, const char *reason)
{
    if (!link)
        return;
    drop_link(guard, site, link);
    greeting_refuse(guard->host, link, reason, NULL);
}

static struct site *site_for(struct guard *guard, const uint8_t key[KEY_SIZE])
{
    struct site *spare = NULL;
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++) {
        struct site *site = &guard->sites[i];
        if (memcmp(site->key, key, KEY_SIZE) == 0)
            return site;
        if (roster_find(&guard->roster->relays, site->key) < 0 && !guard_shuffles_held(site) &&
            !site->witnesses)
            spare = site;
    }
    if (spare) {
        guard_post_clear(spare);
        *spare = (struct site){0};
        memcpy(spare->key, key, KEY_SIZE);
    }
    return spare;
}

static void take_roster(struct guard *guard, struct roster *roster)
{
    roster_release(guard->roster);
    guard->roster = roster_hold(roster);
    guard->post_due = true;
    guard->host->store_roster(guard->host, roster);
    host_note(guard->host, NOTE_INFO, "took up roster %" PRIu64, roster->serial);
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++) {
        struct site *site = &guard->sites[i];
        guard_shuffles_expire(site, NEVER);
        if (roster_find(&roster->relays, site->key) >= 0) {
            message_send_roster(guard->host, site->control, roster);
            continue;
        }
        dismiss(guard, site, site->control, "this relay is no longer on the roster");
        dismiss(guard, site, site->pads, "this relay is no longer on the roster");
        guard_pads_expire(site, NEVER);
    }
}

static void greet(struct guard *guard, struct link *link, const Pb__Message *message,
                  struct moment now)
{
    struct error err;
    const struct roster_list *relays = &guard->roster->relays;
    struct site *site = roster_find(relays, link->key) < 0 ? NULL : site_for(guard, link->key);
    int place = greeting_answer(guard->host, link, message, guard->roster, relays,
                                site ? site->sequence : 0, now, &err);
    if (place < 0) {
        counter_add(&guard->counters[GUARD_REFUSED], 1);
        host_note(guard->host, NOTE_INFO, "refused a link: %s", err.text);
        return;
    }
    enum purpose purpose = message->hello->purpose;
    if (!site || (purpose != PURPOSE_CONTROL && purpose != PURPOSE_PADS)) {
        greeting_refuse(guard->host, link, "a guard does not serve this link", NULL);
        return;
    }
    struct link **held = purpose == PURPOSE_CONTROL ? &site->control : &site->pads;
    dismiss(guard, site, *held, "another link has taken this one's place");
    *held = link;
    link->peer = site;
    guard->host->admit(guard->host, link,
                       purpose == PURPOSE_CONTROL ? MESSAGE_MAX : MESSAGE_MAX_STRANGER);
    host_note(guard->host, NOTE_INFO, "the %s of %s is linked",
              purpose == PURPOSE_CONTROL ? "control" : "data plane", relays->entries[place].name);
    if (purpose == PURPOSE_CONTROL)
        guard_post_relink(guard, site);
}

static void from_control(struct guard *guard, struct site *site, Pb__Message **message,
                         struct moment now)
{
    switch ((*message)->kind_case) {
    case PB__MESSAGE__KIND_SHUFFLE:
        guard_shuffle_step(guard, site, message, now);
        break;
    case PB__MESSAGE__KIND_CHECK:
        guard_shuffle_check(guard, site, message);
        break;
    case PB__MESSAGE__KIND_SIGN:
        guard_shuffle_sign(guard, site, (*message)->sign, now);
        break;
    case PB__MESSAGE__KIND_SUMMONS:
        guard_witness(guard, site, message, now);
        break;
    case PB__MESSAGE__KIND_STANDING:
        guard_post_take(guard, site, (*message)->standing);
        break;
    case PB__MESSAGE__KIND_RECEIPT:
        guard_post_take_receipt(guard, site, (*message)->receipt);
        break;
    case PB__MESSAGE__KIND_FORGET:
        guard_shuffle_forget(site, (*message)->forget->number);
        break;
    case PB__MESSAGE__KIND_ROSTER: {
        struct roster *newer = message_newer_roster((*message)->roster->roster, guard->roster, now);
        if (newer)
            take_roster(guard, newer);
        roster_release(newer);
        break;
    }
    default:
        break;
    }
}

static void from_dataplane(struct guard *guard, struct site *site, const Pb__Message *message)
{
    if (message->kind_case == PB__MESSAGE__KIND_PAD_END)
        guard_pads_end(site, message->pad_end->epoch_id);
    else if (message->kind_case == PB__MESSAGE__KIND_PAD_CREDIT &&
             !guard_pads_credit(site, message->pad_credit))
        dismiss(guard, site, site->pads, "a credit for pads is out of bounds");
}

static void on_link_up(struct party *party, struct link *link, struct moment now)
{
    (void)party, (void)link, (void)now;
}

static void on_receive(struct party *party, struct link *link, const uint8_t *bytes, size_t len,
                       struct moment now)
{
    struct guard *guard = guard_of(party);
    struct site *site = link->peer;
    Pb__Message *message = message_read(guard->host, link, bytes, len);
    if (!message)
        return;
    if (!guard->session)
        renew_session(guard, now);
    if (!site)
        greet(guard, link, message, now);
    else if (link == site->control)
        from_control(guard, site, &message, now);
    else if (link == site->pads)
        from_dataplane(guard, site, message);
    record_free(message);
}

static void on_link_down(struct party *party, struct link *link, struct moment now)
{
    (void)now;
    if (link->peer)
        drop_link(guard_of(party), link->peer, link);
}

/* A control gets our session after its partners' word, so that no epoch begins in ignorance. */
static void serve_post(struct guard *guard)
{
    guard->post_due = false;
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++) {
        struct site *site = &guard->sites[i];
        if (site->control && guard_post_deliver(guard, site) && !site->briefed) {
            site->briefed = true;
            announce_session(guard, site->control);
        }
    }
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++)
        guard_post_release(guard, &guard->sites[i]);
}

static uint64_t on_tick(struct party *party, struct moment now)
{
    struct guard *guard = guard_of(party);
    if (now.us >= guard->renew_at && !guard->erasing)
        renew_session(guard, now);
    if (guard->post_due)
        serve_post(guard);

    bool more = false;
    uint64_t session_began = guard->renew_at - guard->settings.session_lifetime;
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++) {
        struct site *site = &guard->sites[i];
        more |= guard_pads_serve(guard, site, now);
        guard_pads_expire(site, now.us);
        if (now.us >= session_began + SHUFFLE_GRACE)
            guard_shuffles_expire(site, session_began);
    }
    return more ? now.us : MIN(guard->erasing ? NEVER : guard->renew_at, now.us + SWEEP_INTERVAL);
}

struct guard *guard_new(struct host *host, const struct identity *identity, struct roster *roster,
                        const struct guard_settings *settings, struct error *err)
{
    int place = roster_find(&roster->guards, identity->key);
    if (place < 0) {
        error_format(err, "this key is not among the guards of roster %" PRIu64, roster->serial);
        return NULL;
    }
    struct guard *guard = mem_new(1, sizeof *guard);
    guard->party = (struct party){on_link_up, on_receive, on_link_down, on_tick};
    guard->host = host;
    guard->identity = identity;
    guard->roster = roster_hold(roster);
    guard->settings = *settings;
    guard->batch = mem_new_secret(guard_batch_size(guard), 1);
    memcpy(guard->name, roster->guards.entries[place].name, NAME_SIZE);
    return guard;
}

void guard_free(struct guard *guard)
{
    if (!guard)
        return;
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++) {
        guard_shuffles_expire(&guard->sites[i], NEVER);
        guard_pads_expire(&guard->sites[i], NEVER);
        guard_post_clear(&guard->sites[i]);
    }
    memo_clear(&guard->sessions_seen);
    memo_clear(&guard->shared);
    mem_free_secret(guard->batch);
    session_free(guard->session);
    roster_release(guard->roster);
    free(guard);
}

struct party *guard_party(struct guard *guard)
{
    return &guard->party;
}

bool guard_load_roster(struct guard *guard, struct roster *roster, struct moment now,
                       struct error *err)
{
    if (!roster_succeeds(roster, guard->roster, now.unix_s, err))
        return false;
    take_roster(guard, roster);
    return true;
}

void guard_set_lifetime(struct guard *guard, uint64_t session_lifetime)
{
    if (guard->session)
        guard->renew_at += session_lifetime - guard->settings.session_lifetime;
    guard->settings.session_lifetime = session_lifetime;
}

void guard_status(const struct guard *guard, struct guard_status *status)
{
    *status = (struct guard_status){
        .name = guard->name,
        .roster = guard->roster,
        .counters = {counter_names, guard->counters, GUARD_COUNTER_COUNT},
    };
    for (size_t i = 0; i < COUNT_OF(guard->sites); i++) {
        const struct site *site = &guard->sites[i];
        status->controls += site->control != NULL;
        status->dataplanes += site->pads != NULL;
        status->shuffles += guard_shuffles_held(site);
        for (size_t j = 0; j < GUARD_EPOCHS_MAX; j++)
            status->epochs += site->epochs[j] != NULL;
    }
}
