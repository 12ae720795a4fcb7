/* libevent's server bounds neither the number of connections nor their whole time. So this file
 * keeps a reference to each one's stream, through which it can have the server time it out. */
#include "common/metrics/server.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/loop/socket.h"
#include "common/loop/thread.h"
#include "common/metrics/exposition.h"
#include "common/metrics/metrics.h"
#include "common/privilege.h"

#define REST (100 * MILLISECOND)

struct call {
    struct bufferevent *stream; /* NULL in a free place */
    struct event *deadline;
};

struct metrics_server {
    struct event_base *loop;
    struct evhttp *http;
    struct event *stop;
    int stop_fd;
    pthread_t thread;
    bool started;
    struct call calls[METRICS_CALLS_MAX];
    size_t accepted;
};

/* If the server has let go of the stream already, it has no callback left to trigger. */
static void end_call(int fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct call *call = argument;
    if (!call->stream)
        return;
    bufferevent_trigger_event(call->stream, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
    bufferevent_decref(call->stream);
    call->stream = NULL;
}

static struct bufferevent *begin_call(struct event_base *loop, void *argument)
{
    struct metrics_server *server = argument;
    struct call *call = &server->calls[server->accepted++ % METRICS_CALLS_MAX];
    end_call(-1, 0, call);
    call->stream = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!call->stream)
        abort();
    bufferevent_incref(call->stream);
    bufferevent_setwatermark(call->stream, EV_READ, 0, 2 * (size_t)METRICS_REQUEST_MAX);
    loop_after(call->deadline, METRICS_CALL_TIME);
    return call->stream;
}

static void write_body(json_t *snapshot, void *body)
{
    exposition_write(body, snapshot);
}

static void answer(struct evhttp_request *request, void *argument)
{
    (void)argument;
    if (!metrics_read(write_body, evhttp_request_get_output_buffer(request))) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, "The daemon is stuck");
        return;
    }
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    evhttp_add_header(headers, "Connection", "close");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

/* Without descriptors, the listener would spin. */
static void rest(struct evconnlistener *listener, void *argument)
{
    (void)listener, (void)argument;
    usleep(REST);
}

static void on_stop(int fd, short what, void *loop)
{
    (void)fd, (void)what;
    event_base_loopbreak(loop);
}

static void *run(void *loop)
{
    privilege_shed(0);
    pthread_setname_np(pthread_self(), "tutti-metrics");
    event_base_dispatch(loop);
    return NULL;
}

static bool start_listening(struct metrics_server *server, struct address *address,
                            struct error *err)
{
    int fd = socket_listen(address, err);
    if (fd < 0)
        return false;
    server->http = evhttp_new(server->loop);
    struct evhttp_bound_socket *bound =
        server->http ? evhttp_accept_socket_with_handle(server->http, fd) : NULL;
    if (!bound || evhttp_set_cb(server->http, "/metrics", answer, NULL))
        abort();
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), rest);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(server->http, METRICS_REQUEST_MAX);
    evhttp_set_max_body_size(server->http, 0);
    evhttp_set_bevcb(server->http, begin_call, server);
    for (size_t i = 0; i < METRICS_CALLS_MAX; i++)
        server->calls[i].deadline = loop_event(server->loop, -1, 0, end_call, &server->calls[i]);
    return true;
}

static bool start_thread(struct metrics_server *server, struct error *err)
{
    server->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (server->stop_fd < 0)
        return error_set(err, "%s", strerror(errno));
    server->stop = loop_event(server->loop, server->stop_fd, EV_READ, on_stop, server->loop);
    event_add(server->stop, NULL);

    server->started = thread_start(&server->thread, run, server->loop, err);
    return server->started;
}

struct metrics_server *metrics_server_start(struct address *address, struct error *err)
{
    struct metrics_server *server = mem_new(1, sizeof *server);
    server->loop = loop_new(false, err);
    if (server->loop && start_listening(server, address, err) && start_thread(server, err))
        return server;
    metrics_server_stop(server);
    return NULL;
}

void metrics_server_stop(struct metrics_server *server)
{
    if (!server)
        return;
    if (server->started) {
        eventfd_write(server->stop_fd, 1);
        pthread_join(server->thread, NULL);
    }
    for (size_t i = 0; server->http && i < METRICS_CALLS_MAX; i++) {
        end_call(-1, 0, &server->calls[i]);
        event_free(server->calls[i].deadline);
    }
    if (server->http)
        evhttp_free(server->http);
    loop_close(server->stop);
    if (server->loop)
        event_base_free(server->loop);
    free(server);
}
