/* Messages that wait for a member of a crowd, oldest first. A zeroed mailbox is empty. */
#pragma once

#include "proto/roles/host.h"

/* As much as control would queue for a member. */
#define MAILBOX_BYTES_MAX MESSAGE_MAX

struct mailbox {
    struct letter *first, *last;
    size_t bytes;
};

/* Copies the bytes. */
void mailbox_add(struct mailbox *mailbox, struct link *link, const uint8_t *bytes, size_t len);
/* Gives the oldest to the party. False if there is none. */
bool mailbox_deliver(struct mailbox *mailbox, struct party *party, struct moment now);
void mailbox_clear(struct mailbox *mailbox);
