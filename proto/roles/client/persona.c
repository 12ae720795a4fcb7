/* When a persona may live on. The relay can follow it from epoch to epoch, so its owner is among
 * those who were in all of them: its company. It is dropped before that gets too small. */
#include "proto/crypto/ct.h"
#include "proto/roles/client/state.h"

size_t persona_least_company(const struct client *client, const struct roster *roster)
{
    return MAX(client->settings.min_anonymity, roster->channel.min_anonymity);
}

size_t persona_company(const struct client_epoch *epoch)
{
    size_t count = 0;
    for (size_t i = 0; i < epoch->members; i++)
        count += bit_get(epoch->company, i);
    return count;
}

static int place_in_epoch(const struct client_epoch *epoch, const char *name)
{
    int place = roster_find_name(&epoch->roster->members, name);
    for (size_t i = 0; place >= 0 && i < epoch->members; i++)
        if (epoch->places[i] == (uint32_t)place)
            return (int)i;
    return -1;
}

/* Whether a new persona could send in this epoch. `kept` is cleared if the old one could not. */
static bool company_enough(struct client *client, const struct client_epoch *epoch, bool *kept,
                           struct error *why)
{
    size_t least = persona_least_company(client, epoch->roster);
    *kept &= persona_company(epoch) >= least;
    if (epoch->members < least)
        return error_set(why, "%zu %s here, and min_anonymity is %zu", epoch->members,
                         epoch->members == 1 ? "member is" : "members are", least);
    for (size_t i = 0; i < client->settings.buddy_count; i++) {
        int place = place_in_epoch(epoch, client->settings.buddies[i]);
        if (place < 0)
            return error_set(why, "the buddy %s is absent", client->settings.buddies[i]);
        *kept &= bit_get(epoch->company, (size_t)place);
    }
    return true;
}

/* Whether the persona had a live connection is a secret, so both outcomes take the same work. */
static uint64_t replace(struct client *client, bool forced, bool open, uint64_t now)
{
    struct client_persona *persona = client->persona;
    uint64_t replaced = ct_mask_equal(outbox_restart(client->exchange, forced, open, now), 1);
    struct persona_chain next = persona->chain;
    persona_chain_step(&next);
    uint8_t *old = (uint8_t *)&persona->chain;
    for (size_t i = 0; i < sizeof next; i++)
        old[i] = (uint8_t)ct_select(replaced, ((uint8_t *)&next)[i], old[i]);
    mem_wipe(&next, sizeof next);
    persona->born = ct_select(replaced, now, persona->born);
    persona->open = open;
    persona->retire = false;
    return replaced;
}

void persona_confirm(struct client *client, struct client_epoch *epoch, struct moment now)
{
    const struct succession *succession = &epoch->succession;
    struct client_persona *persona = client->persona;
    bool reset = succession->member_lost && epoch->roster->channel.departures == DEPARTURES_RESET;
    bool kept = persona->open & !persona->retire & !succession->broken & !reset &
                (now.us - persona->born < client->settings.persona_max_age);
    struct error why = {""};
    bool open = company_enough(client, epoch, &kept, &why);
    if (strcmp(why.text, client->hold.text) != 0)
        host_note(client->host, open ? NOTE_INFO : NOTE_WARNING, "%s%s",
                  open ? "traffic is no longer held" : "traffic is held: ", why.text);
    client->hold = why;

    if (!succession->broken)
        outbox_rewind(client->exchange, succession->rewind_to);
    uint64_t replaced = replace(client, !(kept & open), open, now.us);
    for (size_t i = 0; i < sizeof epoch->company; i++)
        epoch->company[i] |= (uint8_t)replaced;
}

void persona_close(struct client *client)
{
    if (!client->persona->open)
        return;
    replace(client, true, false, 0);
    client->io->wake_endpoint(client->io);
}
