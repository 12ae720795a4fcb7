/* Control's links to the guards. A guard forgets its shuffles with its link, so control does too.
 */
#include "proto/roles/control/state.h"

#define RETRY_MIN (50 * MILLISECOND)
#define RETRY_MAX (5 * SECOND)

static int place_of(const struct control *control, const struct link *link)
{
    return roster_find(&control->roster->guards, link->key);
}

int guards_first_missing(const struct control *control)
{
    for (size_t i = 0; i < control->roster->guards.count; i++)
        if (!control->guards[i].session.body.len)
            return (int)i;
    return -1;
}

void guards_failed(struct control *control, size_t guard, const char *why, struct moment now)
{
    char plain[300];
    text_copy_plain(plain, sizeof plain, why);
    error_format(&control->failure, "guard %s: %s", control->roster->guards.entries[guard].name,
                 plain);
    host_note(control->host, NOTE_WARNING, "%s", control->failure.text);
    control_count(control, CONTROL_FAILURES);
    control->retry_gap = MIN(MAX(2 * control->retry_gap, RETRY_MIN), RETRY_MAX);
    control->retry_at = now.us + control->retry_gap;
}

void guards_link_up(struct control *control, struct link *link)
{
    int place = place_of(control, link);
    if (place < 0 || control->guards[place].link) {
        control->host->close(control->host, link);
        return;
    }
    control->guards[place].link = link;
    greeting_open(control->host, link, PURPOSE_CONTROL, control->roster);
}

void guards_link_down(struct control *control, struct link *link)
{
    int place = place_of(control, link);
    if (place < 0 || control->guards[place].link != link)
        return;
    struct guard_peer *guard = &control->guards[place];
    guard->link = NULL;
    guard->welcome = guard->briefed = false;
    guard->unreceipted = 0;
    if (!guard->session.body.len)
        return;
    blob_clear(&guard->session.body);
    launch_abandon(control);
    pool_clear(control);
    if (control->running)
        control->running->dead = true;
}

static void take_welcome(struct control *control, struct guard_peer *guard,
                         const Pb__Message *message, struct moment now)
{
    if (!greeting_accepted(control->host, guard->link, message, &guard->refusal)) {
        host_note(control->host, NOTE_WARNING, "guard %s: %s",
                  control->roster->guards.entries[guard - control->guards].name,
                  guard->refusal.text);
        if (message->kind_case == PB__MESSAGE__KIND_REFUSAL)
            control_offer_roster(control, message->refusal->roster, now);
        return;
    }
    guard->welcome = true;
    guard->refusal.text[0] = '\0';
    control->host->admit(control->host, guard->link, MESSAGE_MAX);
    /* Guards remember how far the numbers had come, in case our records are lost. Half the range
     * is left whatever one of them claims, and none can give the next epoch the low bits of this.
     */
    if (!control->running)
        control->sequence =
            MAX(control->sequence, MIN(message->welcome->sequence, SEQUENCE_MAX / 2));
    trial_summon_again(control, guard->link->key);
    if (message->welcome->roster_rank < roster_rank(control->roster))
        message_send_roster(control->host, guard->link, control->roster);
}

static void take_session(struct control *control, size_t place, const Pb__Signed *sent,
                         struct moment now)
{
    struct guard_peer *guard = &control->guards[place];
    struct session_points points;
    if (!session_verify(&points, SESSION_GUARD, control->roster->channel.name, sent, NULL) ||
        memcmp(points.identity, guard->link->key, KEY_SIZE) != 0) {
        guards_failed(control, place, "its session is not valid", now);
        control->host->close(control->host, guard->link);
        return;
    }
    blob_clear(&guard->session.body);
    guard->session = statement_copy(sent);
    memcpy(guard->point, points.dh, POINT_SIZE);
    control->generation++;
    for (size_t i = control->pool_count; i-- > 0;)
        if (!control->pool[i]->ready)
            pool_drop(control, control->pool[i]);
}

static void take_failure(struct control *control, size_t place, const Pb__Failure *failure,
                         struct moment now)
{
    struct shuffle *shuffle = pool_find(control, failure->number);
    bool pending = control->pending && control->pending->shuffle->number == failure->number;
    if (shuffle || pending)
        guards_failed(control, place, failure->reason, now);
    if (shuffle)
        pool_drop(control, shuffle);
    if (pending)
        launch_abandon(control);
}

void guards_receive(struct control *control, struct link *link, const Pb__Message *message,
                    struct moment now)
{
    int found = place_of(control, link);
    if (found < 0 || control->guards[found].link != link)
        return;
    size_t place = (size_t)found;
    if (!control->guards[place].welcome) {
        take_welcome(control, &control->guards[place], message, now);
        return;
    }
    switch (message->kind_case) {
    case PB__MESSAGE__KIND_SESSION:
        take_session(control, place, message->session, now);
        break;
    case PB__MESSAGE__KIND_SHUFFLED:
        pool_take_step(control, place, message->shuffled, now);
        break;
    case PB__MESSAGE__KIND_CHECKED:
        pool_take_checked(control, place, message->checked->number);
        break;
    case PB__MESSAGE__KIND_SIGNATURE:
        launch_take_signature(control, place, message->signature, now);
        break;
    case PB__MESSAGE__KIND_TESTIMONY:
        trial_take_testimony(control, link->key, message->testimony, now);
        break;
    case PB__MESSAGE__KIND_STANDING:
        sharing_hear(control, message->standing, now);
        SEND(control->host, link, RECEIPT, receipt, (uint32_t)message->standing->body.len);
        break;
    case PB__MESSAGE__KIND_RECEIPT:
        sharing_take_receipt(control, &control->guards[place], message->receipt);
        break;
    case PB__MESSAGE__KIND_RETELL:
        control->guards[place].briefed = false;
        break;
    case PB__MESSAGE__KIND_FAILURE:
        take_failure(control, place, message->failure, now);
        break;
    case PB__MESSAGE__KIND_ROSTER:
        control_offer_roster(control, message->roster->roster, now);
        break;
    case PB__MESSAGE__KIND_REFUSAL:
        greeting_reason(&control->guards[place].refusal, message->refusal);
        break;
    default:
        break;
    }
}
