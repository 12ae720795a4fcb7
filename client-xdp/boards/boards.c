/* A board's desk lasts while the roster names it. Its member starts anew with each order. */
#include "client-xdp/boards/boards.h"

#include <sys/eventfd.h>

#include "common/admin/report.h"
#include "common/groups/desk.h"
#include "common/log.h"
#include "common/loop/thread.h"
#include "proto/roles/groups/board/member.h"

struct order {
    struct roster *roster; /* NULL to stop */
    bool takes_part;
    uint8_t relay[KEY_SIZE];
    struct board_company company;
};

struct place {
    uint8_t group[HASH_SIZE];
    struct desk *desk; /* NULL in a free one */
    struct driver *driver;
    struct board_member *member;
    bool has_sat;
};

struct boards {
    const struct daemon *daemon; /* the thread reads only what never changes */
    struct order given;          /* the main thread's copy of the last */
    _Atomic(struct order *) order;
    uint32_t mark;
    int bell;
    pthread_t thread;
    struct event_base *loop;
    struct event *rung;
    struct place places[BOARDS_MAX];
};

static void order_free(struct order *order)
{
    if (order)
        roster_release(order->roster);
    free(order);
}

static void wake(void *owner)
{
    struct place *place = owner;
    if (place->driver)
        driver_tick_soon(place->driver);
}

static void describe(void *owner, json_t *report)
{
    const struct place *place = owner;
    struct board_member_status status = {0};
    if (place->member)
        status = board_member_status(place->member);
    report_set(report, "members", report_number(status.members));
    report_set(report, "present", report_number(status.present));
    report_set(report, "min_anonymity", report_number(status.floor));
    report_set(report, "sitting", report_number(status.sitting));
    report_set(report, "rounds", report_number(status.rounds));
}

static void leave(struct place *place)
{
    if (place->driver)
        driver_stop(place->driver);
    if (place->member) {
        place->has_sat |= board_member_status(place->member).rounds > 0;
        board_member_free(place->member);
    }
    driver_free(place->driver);
    place->driver = NULL;
    place->member = NULL;
}

static bool is_named(const struct roster *roster, const uint8_t group[HASH_SIZE])
{
    for (size_t i = 0; roster && i < roster->board_count; i++)
        if (memcmp(roster->boards[i].id, group, HASH_SIZE) == 0)
            return true;
    return false;
}

static struct place *place_for(struct boards *boards, const struct group_file *group,
                               struct error *err)
{
    struct place *place = boards->places;
    for (struct place *each = place; each < boards->places + BOARDS_MAX; each++) {
        if (each->desk && memcmp(each->group, group->id, HASH_SIZE) == 0)
            return each;
        if (!each->desk)
            place = each;
    }
    struct board_settings settings;
    if (!board_settings_parse(&settings, group, err))
        return NULL;
    struct desk_options options = {
        .message_max = settings.limit, .wake = wake, .describe = describe, .owner = place};
    gid_t operators = boards->daemon->account.other_group;
    memcpy(place->group, group->id, HASH_SIZE);
    place->desk = desk_new(boards->loop, group, &options, err);
    return place->desk && (operators == NO_GROUP || desk_permit(place->desk, operators, err))
               ? place
               : NULL;
}

static bool join(struct boards *boards, struct place *place, const struct group_file *group,
                 const struct order *order, struct error *err)
{
    const struct daemon *daemon = boards->daemon;
    if (!order->takes_part)
        return error_set(err, "this host's client takes no part now: `tutti status` says why");
    char label[GROUP_NAME_MAX + 8];
    snprintf(label, sizeof label, "board %s", group->name);
    struct driver_options options = {
        .identity = daemon->identity, .mark = boards->mark, .label = label};
    place->driver = driver_new(boards->loop, &options, err);
    if (place->driver)
        place->member = board_member_new(driver_host(place->driver), desk_mailbox(place->desk),
                                         daemon->identity, group, order->roster, order->relay,
                                         &order->company, err);
    if (place->member && place->has_sat)
        board_member_returns(place->member);
    if (place->member)
        driver_start(place->driver, board_member_party(place->member));
    return place->member;
}

static void obey(struct boards *boards, const struct order *order)
{
    for (struct place *place = boards->places; place < boards->places + BOARDS_MAX; place++) {
        leave(place);
        if (!is_named(order->roster, place->group)) {
            desk_free(place->desk);
            *place = (struct place){0};
        }
    }
    for (size_t i = 0; order->roster && i < order->roster->board_count; i++) {
        const struct group_file *group = &order->roster->boards[i];
        struct error err;
        struct place *place = place_for(boards, group, &err);
        if (!place)
            log_warning("board %s: %s", group->name, err.text);
        else if (!join(boards, place, group, order, &err))
            desk_mailbox(place->desk)->hold(desk_mailbox(place->desk), err.text);
    }
    if (!order->roster)
        event_base_loopbreak(boards->loop);
}

static void on_rung(int fd, short what, void *argument)
{
    (void)what;
    struct boards *boards = argument;
    eventfd_read(fd, &(eventfd_t){0});
    struct order *order = atomic_exchange(&boards->order, NULL);
    if (order)
        obey(boards, order);
    order_free(order);
}

static void *run(void *argument)
{
    struct boards *boards = argument;
    privilege_shed(CAPABILITY(NET_ADMIN)); /* to mark its sockets */
    pthread_setname_np(pthread_self(), "tutti-boards");
    event_base_dispatch(boards->loop);
    return NULL;
}

static struct boards *start(const struct daemon *daemon)
{
    struct boards *boards = mem_new(1, sizeof *boards);
    boards->daemon = daemon;
    boards->mark = daemon->config.socks.ip_len ? 0 : daemon->kind->mark;
    boards->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    boards->loop = loop_new(false, NULL);
    if (boards->bell >= 0 && boards->loop)
        boards->rung =
            loop_event(boards->loop, boards->bell, EV_READ | EV_PERSIST, on_rung, boards);
    if (!boards->rung || event_add(boards->rung, NULL) ||
        !thread_start(&boards->thread, run, boards, NULL)) {
        log_alarm("cannot start the boards' thread");
        abort();
    }
    return boards;
}

static void give(struct boards *boards, const struct order *order)
{
    roster_release(boards->given.roster);
    boards->given = *order;
    if (order->roster)
        roster_hold(roster_hold(order->roster)); /* once for each copy */
    order_free(atomic_exchange(&boards->order, mem_copy(order, sizeof *order)));
    eventfd_write(boards->bell, 1);
}

static struct board_company company_of(const struct daemon *daemon)
{
    const struct client_settings *settings = &daemon->config.client;
    struct board_company company = {.floor = MIN(settings->min_anonymity, MEMBERS_MAX + 1)};
    for (size_t i = 0; i < settings->buddy_count; i++) {
        int buddy = roster_find_name(&daemon->roster->members, settings->buddies[i]);
        if (buddy >= 0)
            bit_set(company.buddies.bits, (size_t)buddy);
        else
            company.floor = MEMBERS_MAX + 1; /* no company will do */
    }
    return company;
}

void boards_follow(struct boards **boards, const struct daemon *daemon,
                   const struct roster_entry *relay, bool changed)
{
    if (!*boards && !daemon->roster->board_count)
        return;
    if (!*boards)
        *boards = start(daemon);
    const struct client_settings *settings = &daemon->config.client;
    const struct order *given = &(*boards)->given;
    struct order order = {.roster = daemon->roster};
    order.takes_part = relay && (!settings->consent.known ||
                                 consent_covers(&settings->consent, settings->guard_changes,
                                                &daemon->roster->guards, NULL));
    if (order.takes_part)
        memcpy(order.relay, relay->key, KEY_SIZE);
    bool same = order.roster == given->roster && memcmp(order.relay, given->relay, KEY_SIZE) == 0;
    if (same && !changed)
        return;
    order.company = company_of(daemon);
    if (!same || memcmp(&order.company, &given->company, sizeof order.company) != 0)
        give(*boards, &order);
}

void boards_stop(struct boards *boards)
{
    if (!boards)
        return;
    give(boards, &(struct order){0});
    pthread_join(boards->thread, NULL);
    loop_close(boards->rung);
    event_base_free(boards->loop);
    free(boards);
}
