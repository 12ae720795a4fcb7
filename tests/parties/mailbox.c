#include "tests/parties/mailbox.h"

#include <string.h>

struct letter {
    struct letter *next;
    struct link *link;
    size_t len;
    uint8_t bytes[];
};

void mailbox_add(struct mailbox *mailbox, struct link *link, const uint8_t *bytes, size_t len)
{
    struct letter *letter = mem_new(1, sizeof *letter + len);
    *letter = (struct letter){.link = link, .len = len};
    memcpy(letter->bytes, bytes, len);
    *(mailbox->first ? &mailbox->last->next : &mailbox->first) = letter;
    mailbox->last = letter;
    mailbox->bytes += len;
}

static struct letter *take(struct mailbox *mailbox)
{
    struct letter *letter = mailbox->first;
    if (letter) {
        mailbox->first = letter->next;
        mailbox->bytes -= letter->len;
    }
    return letter;
}

bool mailbox_deliver(struct mailbox *mailbox, struct party *party, struct moment now)
{
    struct letter *letter = take(mailbox);
    if (!letter)
        return false;
    party->receive(party, letter->link, letter->bytes, letter->len, now);
    free(letter);
    return true;
}

void mailbox_clear(struct mailbox *mailbox)
{
    while (mailbox->first)
        free(take(mailbox));
}
