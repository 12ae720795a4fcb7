/* A shuffle's life at a guard: step, check, sign. It is known only from our own fresh step, and is
 * erased by the signature, so none is ever signed twice, even across a restart. */
#include "proto/roles/epoch/keys.h"
#include "proto/roles/guard/state.h"

enum stage { STEPPING, STEPPED, CHECKING, CHECKED };

struct guard_shuffle {
    struct job job;
    struct guard *guard;
    struct site *site;
    uint64_t number, began;
    enum stage stage;
    atomic_bool forgotten; /* while a job runs, which then frees it */

    /* While a job runs, these are the job's. */
    struct roster *roster;
    size_t place;
    Pb__Message *request;
    struct rng_stream rng;
    struct keypair dh;
    struct blob list, proof;
    uint8_t through_own[HASH_SIZE]; /* the chain's hash, up to and with our step */
    struct chain *chain;
    uint8_t *shared; /* with each member of the chain */
    bool good;
    struct error err;
};

static void fail(struct guard *guard, struct site *site, uint64_t number, const char *reason)
{
    counter_add(&guard->counters[GUARD_FAILED], 1);
    host_note(guard->host, NOTE_WARNING, "refused a request of the relay: %s", reason);
    Pb__Failure failure = PB__FAILURE__INIT;
    failure.number = number;
    failure.reason = (char *)reason;
    SEND(guard->host, site->control, FAILURE, failure, &failure);
}

static void destroy(struct guard_shuffle *shuffle)
{
    for (size_t i = 0; i < GUARD_SHUFFLES_MAX; i++)
        if (shuffle->site->shuffles[i] == shuffle)
            shuffle->site->shuffles[i] = NULL;
    roster_release(shuffle->roster);
    record_free(shuffle->request);
    blob_clear(&shuffle->list);
    blob_clear(&shuffle->proof);
    chain_free(shuffle->chain);
    mem_free_secret(shuffle->shared);
    mem_free_secret(shuffle);
}

static void forget(struct guard_shuffle *shuffle)
{
    if (shuffle->stage == STEPPING || shuffle->stage == CHECKING)
        shuffle->forgotten = true;
    else
        destroy(shuffle);
}

static struct guard_shuffle *find(const struct site *site, uint64_t number)
{
    for (size_t i = 0; i < GUARD_SHUFFLES_MAX; i++) {
        struct guard_shuffle *shuffle = site->shuffles[i];
        if (shuffle && shuffle->number == number && !shuffle->forgotten)
            return shuffle;
    }
    return NULL;
}

/* Ends a job. Returns whether the shuffle goes on. */
static bool settle(struct guard_shuffle *shuffle, bool ran, enum stage next)
{
    record_free(shuffle->request);
    shuffle->request = NULL;
    shuffle->stage = next;
    if (ran && !shuffle->forgotten && shuffle->good)
        return true;
    if (ran && !shuffle->forgotten)
        fail(shuffle->guard, shuffle->site, shuffle->number, shuffle->err.text);
    destroy(shuffle);
    return false;
}

static Pb__ShuffleStep step_view(const struct guard_shuffle *shuffle)
{
    Pb__ShuffleStep step = PB__SHUFFLE_STEP__INIT;
    step.list = record_bytes(shuffle->list.data, shuffle->list.len);
    step.proof = record_bytes(shuffle->proof.data, shuffle->proof.len);
    return step;
}

/* The steps before ours are checked later, with those after it: until then ours is worth nothing.
 */
static bool make_step(struct guard_shuffle *shuffle, const Pb__Shuffle *sent, struct error *err)
{
    shuffle->chain = chain_parse(sent, shuffle->roster, err);
    if (!shuffle->chain)
        return false;
    if (memcmp(shuffle->chain->relay, shuffle->site->key, KEY_SIZE) != 0)
        return error_set(err, "the shuffle is for another relay");
    if (sent->n_steps != shuffle->place)
        return error_set(err, "it is not this guard's turn to shuffle");
    if (!chain_step(shuffle->chain, sent, &shuffle->list, &shuffle->proof, &shuffle->rng.rng, err))
        return false;

    Pb__ShuffleStep step = step_view(shuffle);
    chain_hash(shuffle->through_own, sent, sent->n_steps);
    chain_hash_step(shuffle->through_own, &step);
    return true;
}

static void step_run(struct job *job)
{
    struct guard_shuffle *shuffle = CONTAINER_OF(job, struct guard_shuffle, job);
    shuffle->good = !shuffle->forgotten &&
                    make_step(shuffle, shuffle->request->shuffle->shuffle, &shuffle->err);
    mem_wipe(&shuffle->rng, sizeof shuffle->rng);
}

static void step_done(struct job *job, bool ran, struct moment now)
{
    (void)now;
    struct guard_shuffle *shuffle = CONTAINER_OF(job, struct guard_shuffle, job);
    if (!settle(shuffle, ran, STEPPED))
        return;
    counter_add(&shuffle->guard->counters[GUARD_STEPS], 1);
    Pb__ShuffleStep step = step_view(shuffle);
    Pb__ShuffleAnswer answer = PB__SHUFFLE_ANSWER__INIT;
    answer.number = shuffle->number;
    answer.step = &step;
    SEND(shuffle->guard->host, shuffle->site->control, SHUFFLED, shuffled, &answer);
    blob_clear(&shuffle->list);
    blob_clear(&shuffle->proof);
}

static void start_job(struct guard_shuffle *shuffle, enum stage stage, Pb__Message **message,
                      struct job job)
{
    shuffle->stage = stage;
    shuffle->request = *message;
    *message = NULL;
    shuffle->job = job;
    shuffle->guard->host->work(shuffle->guard->host, &shuffle->job);
}

void guard_shuffle_step(struct guard *guard, struct site *site, Pb__Message **message,
                        struct moment now)
{
    uint64_t number = (*message)->shuffle->number;
    int place = roster_find(&guard->roster->guards, guard->identity->key);
    size_t free_at = 0;
    while (free_at < GUARD_SHUFFLES_MAX && site->shuffles[free_at])
        free_at++;
    if (place < 0 || free_at == GUARD_SHUFFLES_MAX || find(site, number)) {
        fail(guard, site, number,
             place < 0 ? "this guard is no longer on the roster"
                       : "too many shuffles are open, or one with this number");
        return;
    }
    struct guard_shuffle *shuffle = mem_new_secret(1, sizeof *shuffle);
    site->shuffles[free_at] = shuffle;
    shuffle->guard = guard;
    shuffle->site = site;
    shuffle->number = number;
    shuffle->began = now.us;
    shuffle->roster = roster_hold(guard->roster);
    shuffle->place = (size_t)place;
    rng_stream_fork(&shuffle->rng, guard->host->rng);
    start_job(shuffle, STEPPING, message, (struct job){.run = step_run, .done = step_done});
}

static bool holds_own_step(const struct guard_shuffle *shuffle, const Pb__Shuffle *sent)
{
    if (sent->n_steps <= shuffle->place)
        return false;
    uint8_t hash[HASH_SIZE];
    chain_hash(hash, sent, shuffle->place + 1);
    return memcmp(hash, shuffle->through_own, HASH_SIZE) == 0;
}

static bool check(struct guard_shuffle *shuffle, const Pb__Shuffle *sent, struct error *err)
{
    struct guard *guard = shuffle->guard;
    chain_free(shuffle->chain);
    struct chain *chain = shuffle->chain = chain_parse(sent, shuffle->roster, err);
    if (!chain)
        return false;
    if (!holds_own_step(shuffle, sent))
        return error_set(err, "the shuffle does not hold this guard's own step");
    if (memcmp(chain->guard_points + shuffle->place * POINT_SIZE, shuffle->dh.point, POINT_SIZE) !=
        0)
        return error_set(err, "the shuffle has an old session of this guard");
    if (!chain_verify(chain, sent, shuffle->roster, shuffle->place, &guard->sessions_seen, err))
        return false;

    bool good = true;
    shuffle->shared = mem_new_secret(chain->count, POINT_SIZE);
    memo_begin(&guard->shared, chain->count);
    for (size_t i = 0; good && i < chain->count; i++)
        good = memo_shared(&guard->shared, shuffle->shared + i * POINT_SIZE, shuffle->dh.secret,
                           chain->member_points + i * POINT_SIZE);
    memo_end(&guard->shared);
    return good || error_set(err, "a member's key is no point of the group");
}

static void check_run(struct job *job)
{
    struct guard_shuffle *shuffle = CONTAINER_OF(job, struct guard_shuffle, job);
    shuffle->good =
        !shuffle->forgotten && check(shuffle, shuffle->request->check->shuffle, &shuffle->err);
}

static void check_done(struct job *job, bool ran, struct moment now)
{
    (void)now;
    struct guard_shuffle *shuffle = CONTAINER_OF(job, struct guard_shuffle, job);
    if (!settle(shuffle, ran, CHECKED))
        return;
    counter_add(&shuffle->guard->counters[GUARD_CHECKED], 1);
    Pb__ShuffleNumber checked = PB__SHUFFLE_NUMBER__INIT;
    checked.number = shuffle->number;
    SEND(shuffle->guard->host, shuffle->site->control, CHECKED, checked, &checked);
}

void guard_shuffle_check(struct guard *guard, struct site *site, Pb__Message **message)
{
    uint64_t number = (*message)->check->number;
    struct guard_shuffle *shuffle = find(site, number);
    if (!shuffle || shuffle->stage != STEPPED) {
        fail(guard, site, number, "this guard has no fresh step in that shuffle");
        return;
    }
    shuffle->dh = guard->session->dh;
    start_job(shuffle, CHECKING, message, (struct job){.run = check_run, .done = check_done});
}

static bool sign(struct guard_shuffle *shuffle, struct court *court, struct moment now,
                 struct error *err)
{
    struct site *site = shuffle->site;
    const struct descriptor *descriptor = &court->descriptor;
    uint16_t indexes[MEMBERS_MAX];
    if (descriptor->record->sequence <= site->sequence)
        return error_set(err, "the descriptor's sequence number does not rise");
    if (!roster_in_force(shuffle->roster, now.unix_s, err) ||
        !descriptor_matches(descriptor, shuffle->chain, indexes, err) ||
        !descriptor_relay_proven(descriptor, err))
        return false;

    site->sequence = descriptor->record->sequence;
    struct signed_epoch *epoch = guard_pads_add(site, court, now);
    descriptor = &epoch->court.descriptor;
    epoch->party = descriptor->members + shuffle->place;
    epoch->dh = shuffle->dh;
    for (size_t i = 0; i < descriptor->members; i++)
        keys_pad(&epoch->keys[i], shuffle->shared + (size_t)indexes[i] * POINT_SIZE,
                 descriptor->id);

    uint8_t signature[SIGNATURE_SIZE];
    sign_hash(signature, shuffle->guard->identity, descriptor->id);
    counter_add(&shuffle->guard->counters[GUARD_SIGNED], 1);
    Pb__SignAnswer answer = PB__SIGN_ANSWER__INIT;
    answer.number = shuffle->number;
    answer.signature = record_bytes(signature, sizeof signature);
    SEND(shuffle->guard->host, site->control, SIGNATURE, signature, &answer);
    return true;
}

void guard_shuffle_sign(struct guard *guard, struct site *site, const Pb__SignRequest *request,
                        struct moment now)
{
    struct guard_shuffle *shuffle = find(site, request->number);
    if (!shuffle || shuffle->stage != CHECKED) {
        fail(guard, site, request->number, "that shuffle is not checked, or is signed already");
        return;
    }
    struct error err;
    struct court court;
    if (!court_open(&court, shuffle->roster, request->epoch, record_bytes(NULL, 0), &err) ||
        !sign(shuffle, &court, now, &err))
        fail(guard, site, request->number, err.text);
    court_close(&court);
    destroy(shuffle);
}

void guard_shuffle_forget(struct site *site, uint64_t number)
{
    struct guard_shuffle *shuffle = find(site, number);
    if (shuffle)
        forget(shuffle);
}

void guard_shuffles_expire(struct site *site, uint64_t time)
{
    for (size_t i = 0; i < GUARD_SHUFFLES_MAX; i++)
        if (site->shuffles[i] && site->shuffles[i]->began < time)
            forget(site->shuffles[i]);
}

size_t guard_shuffles_held(const struct site *site)
{
    size_t count = 0;
    for (size_t i = 0; i < GUARD_SHUFFLES_MAX; i++)
        count += site->shuffles[i] != NULL;
    return count;
}
