/* Sharing sanctions with partners, by way of the guards. The default channel's control does it for
 * all. It repeats what it has taken from a partner, so that guards that restart learn that too. */
#include "proto/roles/control/standing.h"
#include "proto/roles/control/state.h"
#include "proto/roles/partners.h"

static bool shares(const struct control *control)
{
    const struct roster *roster = control->roster;
    int own = roster_find(&roster->relays, control->identity->key);
    return control->records->sanction_heard && !roster->channel.name[0] &&
           partners_exist(roster, &roster->relays.entries[own]);
}

typedef void party_step(struct control *control, const uint8_t party[KEY_SIZE],
                        struct telling *telling);

static void each_party(struct control *control, party_step *step)
{
    const struct roster *roster = control->roster;
    for (size_t i = 0; i < roster->members.count; i++)
        step(control, roster->members.entries[i].key, &control->members[i].telling);
    for (size_t i = 0; i < roster->guards.count; i++)
        step(control, roster->guards.entries[i].key, &control->guards[i].telling);
}

/* Every guard is owed a change. One that is not briefed has had nothing. */
static void review(struct control *control, const uint8_t party[KEY_SIZE], struct telling *telling)
{
    struct sanction sanction = control->records->sanction_of(control->records, party);
    bool changed = !standing_same(&sanction, &telling->sanction);
    bool any = !standing_same(&sanction, &(struct sanction){0});
    unsigned owed = 0;
    for (size_t i = 0; i < control->roster->guards.count; i++)
        if (control->guards[i].briefed ? changed || (telling->owed >> i & 1) : any)
            owed |= 1U << i;
    *telling = (struct telling){sanction, owed};
}

static void tell(struct control *control, const uint8_t party[KEY_SIZE], struct telling *telling)
{
    struct statement statement = {0};
    for (size_t i = 0; i < control->roster->guards.count; i++) {
        struct guard_peer *guard = &control->guards[i];
        if (!(telling->owed >> i & 1) || !guard->welcome || guard->unreceipted >= STANDING_WINDOW)
            continue;
        if (!statement.body.len)
            statement = standing_sign(control->identity, party, &telling->sanction,
                                      control->records->evidence_of(control->records, party));
        Pb__Signed view = statement_view(&statement);
        SEND(control->host, guard->link, STANDING, standing, &view);
        guard->unreceipted += statement.body.len;
        telling->owed &= ~(1U << i);
    }
    blob_clear(&statement.body);
}

void sharing_tell(struct control *control)
{
    const struct roster *roster = control->roster;
    bool news = control->verdicts_told != control->records->verdicts;
    for (size_t i = 0; i < roster->guards.count; i++)
        news |= control->guards[i].welcome && !control->guards[i].briefed;
    if (!(news || control->may_tell) || !shares(control))
        return;
    if (news) {
        control->verdicts_told = control->records->verdicts;
        each_party(control, review);
        for (size_t i = 0; i < roster->guards.count; i++)
            control->guards[i].briefed = control->guards[i].welcome;
    }
    each_party(control, tell);
    control->may_tell = false;
}

void sharing_take_receipt(struct control *control, struct guard_peer *guard, size_t bytes)
{
    control->may_tell |= guard->unreceipted >= STANDING_WINDOW;
    guard->unreceipted -= MIN(bytes, guard->unreceipted);
}

void sharing_hear(struct control *control, const Pb__Signed *sent, struct moment now)
{
    struct control_records *records = control->records;
    struct word word;
    if (!shares(control) || !standing_open(&word, sent, control->roster, control->identity->key)) {
        control_count(control, CONTROL_STANDINGS_REFUSED);
        return;
    }
    const struct sanction before = records->sanction_of(records, word.party->key);
    struct sanction sanction = before;
    struct verdict verdict;
    struct error err;
    if (!standing_merge(&sanction, &verdict, &word, control->roster, now.unix_s, &err)) {
        control_count(control, CONTROL_STANDINGS_REFUSED);
        host_note(control->host, NOTE_ALARM, "refused the word of relay %s on %s: %s",
                  word.partner->name, word.party->name, err.text);
    }
    if (!standing_same(&sanction, &before)) {
        struct blob evidence =
            verdict.proven ? record_pack(word.record->evidence) : (struct blob){0};
        records->sanction_heard(records, word.party->key, &sanction,
                                verdict.proven ? &verdict : NULL, evidence);
        blob_clear(&evidence);
        records->verdicts++;
        control_count(control, CONTROL_STANDINGS);
        host_note(control->host, NOTE_INFO, "relay %s says that %s %s", word.partner->name,
                  word.party->name,
                  sanction_in_force(&sanction, now) ? sanction_words(&sanction) : "may take part");
    }
    record_free(word.record);
}
