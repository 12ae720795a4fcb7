/* tutti-idle: a crowd of members for the lab, steered by lines on standard input. A bad line is
 * reported and changes nothing, and the end of the input leaves the crowd as it is. */
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client-xdp/lan/priority.h"
#include "common/log.h"
#include "common/process.h"
#include "tests/parties/crowd.h"

#define ORDER_SIZE 64

static const char usage[] =
    "Usage: tutti-idle --config FILE [--wait] KEYFILE...\n"
    "Runs a client without applications for each key. With --wait, none joins until told to.\n"
    "Standard input takes the lines `join N`, `leave N` and `kill N`; N counts keys from 0.\n";

static const struct {
    const char *verb;
    bool (*run)(struct crowd *crowd, size_t index, struct error *err);
} orders[] = {{"join ", crowd_join}, {"leave ", crowd_leave}, {"kill ", crowd_kill}};

struct idle {
    struct event_base *loop;
    struct crowd *crowd;
    struct event *input;
    bool stopping;
    size_t len; /* of the line so far, of which only the start is kept */
    char line[ORDER_SIZE];
};

static bool obey(struct crowd *crowd, const char *line, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (strncmp(line, orders[i].verb, strlen(orders[i].verb)) != 0)
            continue;
        const char *number = line + strlen(orders[i].verb);
        size_t digits = strspn(number, "0123456789"), index = strtoul(number, NULL, 10);
        if (!digits || number[digits] || index >= crowd_size(crowd))
            return error_set(err, "expected a member from 0 to %zu", crowd_size(crowd) - 1);
        return orders[i].run(crowd, index, err);
    }
    return error_set(err, "expected join, leave or kill, and a number");
}

static void end_line(struct idle *idle)
{
    struct error err = {"the line is too long"};

    idle->line[MIN(idle->len, ORDER_SIZE - 1)] = '\0';
    if (idle->len && (idle->len >= ORDER_SIZE || !obey(idle->crowd, idle->line, &err)))
        log_warning("\"%s\": %s", idle->line, err.text);
    idle->len = 0;
}

/* False at the end of the input. */
static bool read_orders(struct idle *idle)
{
    char bytes[256];
    ssize_t len = read(STDIN_FILENO, bytes, sizeof(bytes));

    for (ssize_t i = 0; i < len; i++) {
        if (bytes[i] == '\n')
            end_line(idle);
        else if (idle->len < ORDER_SIZE)
            idle->line[idle->len++] = bytes[i];
    }
    if (len > 0 || (len < 0 && (errno == EAGAIN || errno == EINTR)))
        return true;
    end_line(idle);
    return false;
}

static void on_input(int fd, short what, void *argument)
{
    struct idle *idle = argument;
    (void)fd, (void)what;

    if (!read_orders(idle))
        event_del(idle->input);
}

/* epoll refuses files and /dev/null, which never make a reader wait. */
static void watch_input(struct idle *idle)
{
    struct stat input;

    if (fstat(STDIN_FILENO, &input) < 0)
        return;
    if (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode) || isatty(STDIN_FILENO))
        event_add(idle->input, NULL);
    while (S_ISREG(input.st_mode) && read_orders(idle))
        continue;
}

static void on_signal(int number, short what, void *argument)
{
    struct idle *idle = argument;
    (void)number, (void)what;

    if (idle->stopping)
        event_base_loopbreak(idle->loop);
    idle->stopping = true;
    crowd_disperse(idle->crowd);
}

static bool run(struct idle *idle, bool wait, struct error *err)
{
    struct event *events[] = {
        loop_event(idle->loop, SIGTERM, EV_SIGNAL | EV_PERSIST, on_signal, idle),
        loop_event(idle->loop, SIGINT, EV_SIGNAL | EV_PERSIST, on_signal, idle),
        loop_event(idle->loop, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, idle),
    };
    bool ok = true;

    event_add(events[0], NULL);
    event_add(events[1], NULL);
    idle->input = events[2];
    for (size_t i = 0; ok && !wait && i < crowd_size(idle->crowd); i++)
        ok = crowd_join(idle->crowd, i, err);
    if (ok) {
        watch_input(idle);
        priority_raise();
        ok = event_base_dispatch(idle->loop) >= 0 || error_set(err, "the event loop failed");
    }
    for (size_t i = 0; i < COUNT_OF(events); i++)
        event_free(events[i]);
    return ok;
}

static bool serve(const char *path, char **key_files, size_t count, bool wait, struct error *err)
{
    static struct config config;
    struct idle idle = {0};

    if (count > MEMBERS_MAX)
        return error_set(err, "a channel has at most %d members", MEMBERS_MAX);
    if (!process_prepare(err) || !config_load_role(&config, path, CONFIG_CLIENT, err))
        return false;
    log_set_level(config.log_level);
    idle.loop = loop_new(false, err);
    if (!idle.loop)
        return false;
    idle.crowd = crowd_new(idle.loop, &config, key_files, count, err);
    bool ok = idle.crowd && run(&idle, wait, err);
    crowd_free(idle.crowd);
    event_base_free(idle.loop);
    return ok;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"wait", no_argument, NULL, 'w'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *path = NULL;
    bool wait = false, understood = true;
    struct error err;

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'h')
            return fputs(usage, stdout) < 0;
        if (option == 'c')
            path = optarg;
        wait |= option == 'w';
        understood &= option != '?';
    }
    if (!understood || !path || optind == argc) {
        (void)fputs(usage, stderr);
        return 2;
    }
    if (serve(path, argv + optind, argc - optind, wait, &err))
        return 0;
    (void)fprintf(stderr, "tutti-idle: %s\n", err.text);
    return 1;
}
