/* The adapter around libevhtp, which no other file includes.
 *
 * libevhtp 1.2.18 accepts connections, sets up TLS, writes replies and keeps connections alive. It
 * does not parse clients' requests here, because its parser corrupts a URL that spans two reads,
 * puts forms on the stack, and closes without a status at its limits.
 *
 * So this file replaces libevhtp's three bufferevent callbacks, and reads each request with our own
 * parser (reader.c). libevhtp only writes a reply to a request that it has parsed, so it is then
 * fed a fixed "GET /", which says just the HTTP version and whether the connection stays open.
 * libevhtp is never paused, since it would then not notice a client that leaves. */
#include "proxy/http/connection.h"

#include <errno.h>
#include <evhtp.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "proxy/http/address.h"
#include "proxy/http/exchange.h"
#include "sys/clock.h"
#include "sys/log.h"
#include "sys/metrics.h"

enum {
    READ_AHEAD_BYTES = 64 * 1024, /* of pipelined requests */
    PLAIN_BYTES = 8 * 1024,       /* what the libraries hold for a connection */
    TLS_BYTES = 56 * 1024,
    REFILL_BYTES = 256 * 1024,
    SINGLE_WRITE_BYTES = 1 << 20,
    COPY_MAX_BYTES = 4096,
    SHORT_REPLY_BYTES = 32 * 1024,
    LINGER_MS = 2000,
    ACCEPT_PAUSE_MS = 100,
    ACCEPT_WARNING_MS = 10000,
};

enum phase {
    PHASE_IDLE,
    PHASE_HEAD,
    PHASE_BODY,
    PHASE_ANSWERING,
    PHASE_FLUSHING,  /* the reply is whole, but not all sent */
    PHASE_LINGERING, /* closing now, with bytes unread, would reset the connection and lose it */
    PHASE_BROKEN,
};

struct listener {
    struct loop *loop;
    evhtp_t *htp;
    struct event *resume;
    int64_t next_warning_ms;
    LIST_HEAD(, connection) connections;
};

struct connection {
    struct loop *loop;
    LIST_ENTRY(connection) link;
    evhtp_connection_t *inner; /* NULL once libevhtp has freed it */
    bufferevent_data_cb inner_read, inner_write;

    enum phase phase;
    struct event *deadline; /* of the phase */
    struct evbuffer *unread, *piece;
    struct exchange *exchange;
    size_t charged_bytes; /* of the memory budget */
    bool reads_ahead;
    bool over_limit;
    bool refused; /* the client may still be sending */
    bool half_closed;
    bool peer_is_loopback;
    char peer[INET6_ADDRSTRLEN];
};

static void close_connection(struct connection *connection)
{
    struct loop *loop = connection->loop;
    if (connection->inner)
        evhtp_connection_free(connection->inner);
    if (connection->exchange)
        exchange_release(connection->exchange, false);
    if (connection->deadline)
        event_free(connection->deadline);
    if (connection->unread)
        evbuffer_free(connection->unread);
    if (connection->piece)
        evbuffer_free(connection->piece);
    LIST_REMOVE(connection, link);
    memory_release(connection->charged_bytes);
    free(connection);
    /* What a failed TLS session leaves here would be blamed on the thread's next one. */
    ERR_clear_error();
    server_count_connection(loop->server, -1);
    loop_leave(loop);
}

static void enter_phase(struct connection *connection, enum phase phase, int64_t timeout_ms)
{
    connection->phase = phase;
    timer_set(connection->deadline, timeout_ms);
}

/* A reset, and no TLS goodbye, tell even an HTTP/1.0 client that the reply is cut. */
void connection_break(struct connection *connection)
{
    if (connection->inner) {
        (void)setsockopt(connection->inner->sock, SOL_SOCKET, SO_LINGER,
                         &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        if (connection->inner->ssl)
            SSL_set_quiet_shutdown(connection->inner->ssl, 1);
    }
    enter_phase(connection, PHASE_BROKEN, 0);
}

static size_t unsent_bytes(const struct connection *connection)
{
    return evbuffer_get_length(bufferevent_get_output(connection->inner->bev));
}

bool connection_is_full(const struct connection *connection)
{
    return connection->phase != PHASE_ANSWERING || unsent_bytes(connection) > CONNECTION_FULL_BYTES;
}

static void add_header(evhtp_request_t *request, const char *name, const char *value)
{
    evhtp_headers_add_header(request->headers_out, evhtp_header_new(name, value, 0, 1));
}

/* libevent first waits until a socket takes bytes, which costs two more system calls. A short reply
 * is whole at once and nearly always fits, so it is held back from libevent and written here. */
static void hold_output(struct connection *connection, bool held)
{
    struct bufferevent *bev = connection->inner->bev;
    if (held)
        bufferevent_disable(bev, EV_WRITE);
    else if (!(bufferevent_get_enabled(bev) & EV_WRITE))
        bufferevent_enable(bev, EV_WRITE);
}

/* libevent gets what is left, and so finds a failure too. */
static void write_held_output(struct connection *connection)
{
    struct evbuffer *output = bufferevent_get_output(connection->inner->bev);
    if (bufferevent_get_enabled(connection->inner->bev) & EV_WRITE)
        return;
    evbuffer_unfreeze(output, 1);
    (void)evbuffer_write(output, connection->inner->sock);
    evbuffer_freeze(output, 1);
    hold_output(connection, !unsent_bytes(connection));
}

void connection_begin_reply(struct connection *connection, const struct reply_head *head)
{
    if (connection->phase != PHASE_ANSWERING)
        return;
    evhtp_request_t *request = connection->inner->request;
    bool ends_by_closing = head->length < 0 && connection->exchange->reader.is_http_1_0;
    if (ends_by_closing || connection->loop->draining)
        request->flags &= (uint16_t)~EVHTP_REQ_FLAG_KEEPALIVE;
    hold_output(connection,
                !connection->inner->ssl && head->length >= 0 && head->length <= SHORT_REPLY_BYTES);
    add_header(request, "Content-Type", head->content_type);
    for (size_t i = 0; i < head->headers.count; i++)
        add_header(request, head->headers.items[i].name.ptr, head->headers.items[i].value.ptr);
    if (head->gzip)
        add_header(request, "Content-Encoding", "gzip");
    if (head->varies)
        add_header(request, "Vary", "Accept-Encoding");
    if (head->length >= 0) {
        char digits[24];
        (void)snprintf(digits, sizeof digits, "%" PRId64, head->length);
        add_header(request, "Content-Length", digits);
    }
    if (head->length >= 0 || ends_by_closing)
        evhtp_send_reply_start(request, (evhtp_res)head->status);
    else
        evhtp_send_reply_chunk_start(request, (evhtp_res)head->status);
}

static bool wants_body(const struct connection *connection)
{
    return connection->phase == PHASE_ANSWERING &&
           connection->exchange->request.method != HTTP_HEAD;
}

void connection_send(struct connection *connection, struct evbuffer *bytes)
{
    if (wants_body(connection) && evbuffer_get_length(bytes)) {
        metric_add(METRIC_SENT_BYTES, (int64_t)evbuffer_get_length(bytes));
        evhtp_send_reply_chunk(connection->inner->request, bytes);
    }
    evbuffer_drain(bytes, evbuffer_get_length(bytes));
}

void connection_send_str(struct connection *connection, struct str bytes, bool lasting)
{
    if (!bytes.len)
        return;
    if (lasting && bytes.len > COPY_MAX_BYTES
            ? evbuffer_add_reference(connection->piece, bytes.ptr, bytes.len, NULL, NULL)
            : evbuffer_add(connection->piece, bytes.ptr, bytes.len))
        connection_break(connection);
    connection_send(connection, connection->piece);
}

void connection_end_reply(struct connection *connection)
{
    if (connection->phase != PHASE_ANSWERING)
        return;
    if (wants_body(connection))
        evhtp_send_reply_chunk_end(connection->inner->request);
    else
        evhtp_send_reply_end(connection->inner->request);
    connection->phase = PHASE_FLUSHING;
    write_held_output(connection);
    if (!unsent_bytes(connection))
        bufferevent_trigger(connection->inner->bev, EV_WRITE, BEV_TRIG_DEFER_CALLBACKS);
}

/* Gives libevhtp a request to answer. */
static bool begin_answering(struct connection *connection)
{
    static const char *const heads[2][2] = {
        {"GET / HTTP/1.1\r\nConnection: close\r\n\r\n", "GET / HTTP/1.1\r\n\r\n"},
        {"GET / HTTP/1.0\r\n\r\n", "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"},
    };
    const struct request_reader *reader = &connection->exchange->reader;
    const char *head = heads[reader->is_http_1_0][reader->keep_alive && !connection->refused];
    struct bufferevent *bev = connection->inner->bev;
    connection->phase = PHASE_ANSWERING;
    event_del(connection->deadline);
    evbuffer_prepend(bufferevent_get_input(bev), head, strlen(head));
    connection->inner_read(bev, connection->inner);
    if (connection->inner && connection->inner->request)
        return true;
    connection_break(connection);
    return false;
}

static void refuse(struct connection *connection, int status, const struct error *error)
{
    connection->refused = true;
    if (begin_answering(connection))
        exchange_refuse(connection->exchange, status, error);
}

static bool begin_request(struct connection *connection)
{
    struct exchange *exchange = exchange_new(connection->loop, connection);
    if (!exchange) {
        connection_break(connection);
        return false;
    }
    connection->exchange = exchange;
    memcpy(exchange->peer, connection->peer, sizeof exchange->peer);
    exchange->request.peer_address = str_of(exchange->peer);
    exchange->request.peer_is_loopback = connection->peer_is_loopback;
    enter_phase(connection, PHASE_HEAD, exchange->limits.head_timeout_ms);
    if (connection->over_limit) {
        struct error error;
        error_set(&error, ERROR_BUSY,
                  "the limit of %" PRId64 " connections is reached; try again later",
                  exchange->limits.connections);
        refuse(connection, 0, &error);
    }
    return !connection->over_limit;
}

static bool feed_unread(struct connection *connection, struct error *error)
{
    struct evbuffer_iovec first;
    evbuffer_peek(connection->unread, -1, NULL, &first, 1);
    struct str input = {first.iov_base, first.iov_len};
    bool valid = exchange_feed(connection->exchange, &input, error);
    evbuffer_drain(connection->unread, first.iov_len - input.len);
    return valid;
}

static void read_request(struct connection *connection)
{
    if (!connection->exchange && !begin_request(connection))
        return;
    const struct request_reader *reader = &connection->exchange->reader;
    struct error error;
    while (reader->state != READER_DONE && evbuffer_get_length(connection->unread)) {
        if (!feed_unread(connection, &error)) {
            refuse(connection, reader->failure_status, &error);
            return;
        }
    }
    if (reader->state == READER_DONE) {
        if (begin_answering(connection))
            exchange_start(connection->exchange);
    } else if (reader->state > READER_HEADERS && connection->phase == PHASE_HEAD) {
        static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
        enter_phase(connection, PHASE_BODY, connection->exchange->limits.body_timeout_ms);
        hold_output(connection, false);
        if (reader->expects_continue)
            bufferevent_write(connection->inner->bev, go_on, sizeof go_on - 1);
    }
}

static bool may_read_ahead(struct connection *connection)
{
    /* The last read may go beyond the mark. */
    const size_t room_bytes = (size_t)2 * READ_AHEAD_BYTES;
    if (!connection->reads_ahead && memory_reserve(room_bytes)) {
        connection->reads_ahead = true;
        connection->charged_bytes += room_bytes;
    }
    return connection->reads_ahead && evbuffer_get_length(connection->unread) <= READ_AHEAD_BYTES;
}

static void on_read(struct bufferevent *bev, void *context)
{
    struct connection *connection = context;
    evbuffer_add_buffer(connection->unread, bufferevent_get_input(bev));
    if (connection->refused || connection->phase >= PHASE_LINGERING)
        evbuffer_drain(connection->unread, evbuffer_get_length(connection->unread));
    else if (connection->phase < PHASE_ANSWERING && evbuffer_get_length(connection->unread))
        read_request(connection);
    /* A read watermark would do this too, but libevent spins while one is reached. */
    else if (evbuffer_get_length(connection->unread) && !may_read_ahead(connection))
        bufferevent_disable(bev, EV_READ);
}

static void linger(struct connection *connection)
{
    if (!connection->inner->ssl)
        shutdown(connection->inner->sock, SHUT_WR);
    bufferevent_enable(connection->inner->bev, EV_READ);
    enter_phase(connection, PHASE_LINGERING, LINGER_MS);
}

static void end_exchange(struct connection *connection)
{
    struct bufferevent *bev = connection->inner->bev;
    int64_t idle_timeout_ms = connection->exchange->limits.idle_timeout_ms;
    bool has_unread = evbuffer_get_length(connection->unread) > 0;
    bool stays_open =
        connection->inner->request->flags & EVHTP_REQ_FLAG_KEEPALIVE && !connection->loop->draining;
    exchange_release(connection->exchange, true);
    connection->exchange = NULL;
    if (!stays_open && !connection->half_closed && (connection->refused || has_unread)) {
        linger(connection);
        return;
    }
    connection->inner_write(bev, connection->inner);
    if (!connection->inner || !stays_open || connection->half_closed) {
        close_connection(connection);
        return;
    }
    enter_phase(connection, PHASE_IDLE, idle_timeout_ms);
    if (has_unread)
        read_request(connection);
    if (connection->inner && evbuffer_get_length(connection->unread) <= READ_AHEAD_BYTES &&
        !(bufferevent_get_enabled(bev) & EV_READ))
        bufferevent_enable(bev, EV_READ);
}

static void on_write(struct bufferevent *bev, void *context)
{
    (void)bev;
    struct connection *connection = context;
    if (connection->phase == PHASE_ANSWERING)
        exchange_refill(connection->exchange);
    else if (connection->phase == PHASE_FLUSHING && !unsent_bytes(connection))
        end_exchange(connection);
}

static void on_event(struct bufferevent *bev, short what, void *context)
{
    (void)bev;
    struct connection *connection = context;
    if (what & BEV_EVENT_CONNECTED)
        return;
    if (what == (BEV_EVENT_EOF | BEV_EVENT_READING) && connection->phase == PHASE_FLUSHING &&
        !connection->inner->ssl) {
        connection->half_closed = true;
        return;
    }
    if (connection->phase == PHASE_ANSWERING || connection->phase == PHASE_FLUSHING)
        connection_break(connection);
    close_connection(connection);
}

static void on_deadline(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct connection *connection = context;
    if (connection->phase != PHASE_HEAD && connection->phase != PHASE_BODY) {
        close_connection(connection);
        return;
    }
    struct error error;
    error_set(&error, ERROR_TIMEOUT, "the request's %s did not arrive in time",
              connection->phase == PHASE_HEAD ? "head" : "body");
    refuse(connection, 408, &error);
}

static evhtp_res on_inner_freed(evhtp_connection_t *inner, void *context)
{
    (void)inner;
    struct connection *connection = context;
    connection->inner = NULL;
    return EVHTP_RES_OK;
}

static void replace_callbacks(struct connection *connection, evhtp_connection_t *inner,
                              const struct server_limits *limits)
{
    struct timeval write_timeout = timeval_of_ms(limits->write_timeout_ms);
    connection->inner = inner;
    bufferevent_getcb(inner->bev, &connection->inner_read, &connection->inner_write, NULL, NULL);
    bufferevent_setcb(inner->bev, on_read, on_write, on_event, connection);
    bufferevent_setwatermark(inner->bev, EV_WRITE, REFILL_BYTES, 0);
    bufferevent_set_max_single_write(inner->bev, SINGLE_WRITE_BYTES);
    bufferevent_set_timeouts(inner->bev, NULL, &write_timeout);
    address_put_host(inner->saddr, connection->peer);
    connection->peer_is_loopback = address_is_loopback(inner->saddr);
    enter_phase(connection, PHASE_IDLE,
                connection->over_limit ? LINGER_MS : limits->head_timeout_ms);
}

static evhtp_res on_accepted(evhtp_connection_t *inner, void *context)
{
    struct listener *listener = context;
    struct loop *loop = listener->loop;
    struct server_limits limits = server_limits(loop->server);
    struct connection *connection = malloc(sizeof *connection);
    if (!connection)
        return EVHTP_RES_ERROR;
    *connection = (struct connection){
        .loop = loop,
        .deadline = evtimer_new(loop->base, on_deadline, connection),
        .unread = evbuffer_new(),
        .piece = evbuffer_new(),
        .over_limit = server_count_connection(loop->server, 1) > limits.connections,
        .charged_bytes = inner->ssl ? TLS_BYTES : PLAIN_BYTES,
    };
    /* Only a request can be refused with a reason; max_connections bounds these. */
    memory_charge(connection->charged_bytes);
    LIST_INSERT_HEAD(&listener->connections, connection, link);
    loop_enter(loop);
    /* The hook's type is libevhtp's stand-in for any function. */
    evhtp_hook hook = (evhtp_hook)(void (*)(void))on_inner_freed;
    if (!connection->deadline || !connection->unread || !connection->piece ||
        evhtp_connection_set_hook(inner, evhtp_hook_on_connection_fini, hook, connection) != 0) {
        close_connection(connection);
        return EVHTP_RES_ERROR;
    }
    replace_callbacks(connection, inner, &limits);
    return EVHTP_RES_OK;
}

/* Picks up a certificate that a reload has brought. */
static evhtp_res on_accepting(evhtp_connection_t *inner, void *context)
{
    struct listener *listener = context;
    tls_release((struct tls *)inner->htp->ssl_ctx);
    inner->htp->ssl_ctx = (evhtp_ssl_ctx_t *)server_tls(listener->loop->server);
    return EVHTP_RES_OK;
}

/* read_request() starts the exchange, once libevhtp's parser has returned. */
static void on_inner_request(evhtp_request_t *request, void *context)
{
    (void)request, (void)context;
}

/* Out of descriptors, the socket stays readable, and accepting again at once would spin. */
static void on_accept_failed(struct evconnlistener *socket, void *htp)
{
    struct listener *listener = ((evhtp_t *)htp)->arg;
    const char *cause = strerror(errno);
    metric_add(METRIC_ACCEPT_FAILURES, 1);
    if (clock_monotonic_ms() >= listener->next_warning_ms) {
        LOG(LOG_WARN, "cannot accept connections", LOG_TEXT("error", cause));
        listener->next_warning_ms = clock_monotonic_ms() + ACCEPT_WARNING_MS;
    }
    evconnlistener_disable(socket);
    timer_set(listener->resume, ACCEPT_PAUSE_MS);
}

static void on_accept_resumed(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct listener *listener = context;
    if (listener->htp->server)
        evconnlistener_enable(listener->htp->server);
}

struct listener *listener_new(struct loop *loop, int socket)
{
    struct listener *listener = calloc(1, sizeof *listener);
    if (listener) {
        listener->loop = loop;
        listener->htp = evhtp_new(loop->base, listener);
        listener->resume = evtimer_new(loop->base, on_accept_resumed, listener);
    }
    if (!listener || !listener->htp || !listener->resume ||
        evhtp_accept_socket(listener->htp, socket, 0) != 0) {
        close(socket);
        listener_free(listener);
        return NULL;
    }
    evhtp_set_pre_accept_cb(listener->htp, on_accepting, listener);
    evhtp_set_post_accept_cb(listener->htp, on_accepted, listener);
    evhtp_set_gencb(listener->htp, on_inner_request, NULL);
    evconnlistener_set_error_cb(listener->htp->server, on_accept_failed);
    return listener;
}

void listener_stop(struct listener *listener, bool break_busy)
{
    if (listener->htp->server)
        evhtp_unbind_socket(listener->htp);
    struct connection *next = LIST_FIRST(&listener->connections);
    for (struct connection *connection; (connection = next);) {
        next = LIST_NEXT(connection, link);
        if (connection->phase == PHASE_IDLE)
            close_connection(connection);
        else if (break_busy)
            connection_break(connection);
    }
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->htp && listener->htp->server)
        evhtp_unbind_socket(listener->htp);
    if (listener->htp)
        evhtp_free(listener->htp);
    if (listener->resume)
        event_free(listener->resume);
    free(listener);
}
