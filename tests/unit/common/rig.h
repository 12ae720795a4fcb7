/* A loop, parties that record what their drivers tell them, and raw peers that send what no driver
 * would. Everything runs on one thread, over loopback and in a temporary folder. */
#pragma once

#include <openssl/ssl.h>

#include "common/clock.h"
#include "common/link/driver.h"
#include "tests/unit/unit.h"

#define PATIENCE (60 * SECOND)

extern struct event_base *rig_loop;
extern char rig_folder[];

/* The teardown fails a test that leaves a descriptor open. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

/* Runs the loop once, for a few milliseconds at most. */
void rig_turn(void);
#define rig_await(condition) \
    for (uint64_t give_up = clock_us() + PATIENCE; !(condition); rig_turn()) \
        if (clock_us() > give_up) \
    fail_msg("never true: %s", #condition)
/* For a test in which nothing must happen for a time. */
void rig_run_for(uint64_t duration);

/* A path in the folder, which holds until the next call. */
const char *rig_path(const char *file);
size_t rig_descriptors(void);
size_t rig_heap(void);
struct identity rig_identity(unsigned number);

struct probe {
    struct party party;
    struct driver *driver;
    struct host *host;
    struct identity identity;
    struct roster_entry entry; /* has an address once it listens */

    /* What it does. */
    bool admits, echoes;
    size_t message_max;
    const char *last_words; /* sent at link_up(), before it closes the link */
    uint64_t next_tick;

    /* What it saw. */
    struct link *link; /* the newest that is up */
    size_t ups, downs, messages, bytes, ticks;
    struct blob last;
    bool busy;
};

/* Started, and admitting. */
struct probe *probe_new(unsigned number, struct driver_limits limits);
struct probe *probe_listening(unsigned number, struct driver_limits limits);
void probe_listen(struct probe *probe);
void probe_dial(struct probe *probe, const struct probe *to);
void probe_send(struct probe *probe, const void *bytes, size_t len);
uint64_t probe_counter(const struct probe *probe, const char *name);
void probe_free(struct probe *probe);

/* Sets a port of 127.0.0.1 aside. Until the socket is closed, only a listener may take it. */
int raw_reserve(struct address *address);
/* A connected, non-blocking socket, from 127.0.0.`source`. */
int raw_connect(const struct probe *to, uint8_t source);
/* Waits for a Unix socket to listen, and sends it the text. */
int raw_call(const char *path, const char *text, size_t len);
/* All that comes, which holds until the next call. Closes `fd`. */
const char *raw_answer(int fd);
/* Whether the other side has closed. Discards what has come. */
bool raw_ended(int fd);

/* A handshake yet to be made, with identity 99. */
SSL *raw_tls_new(const struct probe *to);
/* Whether this side finished. */
bool raw_tls_shake(SSL *ssl);
/* Returns once the probe has had link_up(). */
SSL *raw_tls(const struct probe *to);
void raw_tls_send(SSL *ssl, const void *bytes, size_t len);
void raw_tls_free(SSL *ssl);
