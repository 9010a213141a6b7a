/* Fetches: transfers on the calling thread's own multi handle, gathered in memory. */
#include <pthread.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/guard.h"
#include "sys/client/transfer.h"
#include "sys/clock.h"

enum {
    SILENCE_MS = 500,
    STOP_CHECK_MS = 20, /* a stop flag is only a word in memory, so a wait looks this often */
    DRIVE_EVERY_US = 200,
    KEPT_CONNECTIONS = 16,
    SPARE_ROOM_PART = 8,
};

enum fetch_state { FETCH_QUEUED, FETCH_IN_FLIGHT, FETCH_ARRIVED, FETCH_DONE };

/* A fetch has an arena of its own, because two parties hold it: the arena it was started for, and,
 * until it is done, its thread. The one that lets go last frees it. */
struct fetch {
    struct arena *arena;
    atomic_int holders;
    pthread_t thread;
    enum fetch_state state;
    TAILQ_ENTRY(fetch) link; /* in the thread's list for that state */
    bool awaited;
    size_t in_flight_max, max_bytes, expected_bytes;
    struct transfer *transfer;
    struct buffer body;
    struct str piece; /* on its way into `body` */
    struct error error;
};

static _Thread_local struct {
    CURLM *multi;
    TAILQ_HEAD(, fetch) lists[FETCH_DONE];
    size_t counts[FETCH_DONE];
    bool driving; /* libcurl's callbacks allocate, and must not call libcurl again */
    int64_t driven_us;
} own;

static pthread_key_t thread_exit_key;

static void let_go(struct fetch *fetch)
{
    if (--fetch->holders == 0)
        arena_free(fetch->arena);
}

static void enter_state(struct fetch *fetch, enum fetch_state state)
{
    fetch->state = state;
    TAILQ_INSERT_TAIL(&own.lists[state], fetch, link);
    own.counts[state]++;
}

static void leave_state(struct fetch *fetch)
{
    TAILQ_REMOVE(&own.lists[fetch->state], fetch, link);
    own.counts[fetch->state]--;
}

static void arrive(void *context, const struct error *failure)
{
    struct fetch *fetch = context;
    if (failure)
        fetch->error = *failure;
    leave_state(fetch);
    enter_state(fetch, FETCH_ARRIVED);
}

static void finish(struct fetch *fetch)
{
    if (fetch->state != FETCH_ARRIVED) {
        transfer_cancel(fetch->transfer);
        error_set(&fetch->error, ERROR_CANCELED, "the request to the upstream was canceled");
    }
    leave_state(fetch);
    fetch->state = FETCH_DONE;
    let_go(fetch);
}

void fetch_cancel_all(void)
{
    for (enum fetch_state state = FETCH_QUEUED; state < FETCH_DONE; state++)
        while (own.counts[state])
            finish(TAILQ_FIRST(&own.lists[state]));
}

static void release(void *resource)
{
    struct fetch *fetch = resource;
    if (pthread_equal(fetch->thread, pthread_self()) && fetch->state != FETCH_DONE)
        finish(fetch);
    let_go(fetch);
}

static bool send_request(void *context, struct error *error)
{
    (void)error;
    transfer_send(((struct fetch *)context)->transfer);
    return true;
}

static bool has_room(const struct fetch *fetch)
{
    size_t taken = own.counts[FETCH_IN_FLIGHT] + (fetch->awaited ? 0 : own.counts[FETCH_ARRIVED]);
    return !fetch->in_flight_max || taken < fetch->in_flight_max;
}

static void send_queued(void)
{
    for (struct fetch *fetch; (fetch = TAILQ_FIRST(&own.lists[FETCH_QUEUED])) && has_room(fetch);) {
        leave_state(fetch);
        enter_state(fetch, FETCH_IN_FLIGHT);
        if (!guard_run(send_request, fetch, NULL, &fetch->error)) {
            transfer_cancel(fetch->transfer);
            arrive(fetch, NULL);
        }
    }
}

static void drive(void)
{
    int running = 0;
    own.driving = true;
    send_queued();
    curl_multi_perform(own.multi, &running);
    transfers_collect(own.multi);
    own.driving = false;
    own.driven_us = clock_monotonic_us();
}

static void drive_if_due(void)
{
    if ((own.counts[FETCH_IN_FLIGHT] || own.counts[FETCH_QUEUED]) && !own.driving &&
        clock_monotonic_us() - own.driven_us >= DRIVE_EVERY_US)
        drive();
}

static void close_multi(void *handle)
{
    fetch_cancel_all();
    curl_multi_cleanup(handle);
    own.multi = NULL;
}

static void make_thread_exit_key(void)
{
    pthread_key_create(&thread_exit_key, close_multi);
}

static void open_multi(void)
{
    static pthread_once_t key_made = PTHREAD_ONCE_INIT;
    pthread_once(&key_made, make_thread_exit_key);
    own.multi = curl_multi_init();
    if (!own.multi)
        guard_raise(ERROR_MEMORY, "the system is out of memory");
    for (enum fetch_state state = FETCH_QUEUED; state < FETCH_DONE; state++)
        TAILQ_INIT(&own.lists[state]);
    curl_multi_setopt(own.multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    pthread_setspecific(thread_exit_key, own.multi);
    guard_set_background(drive_if_due);
}

static bool append_piece(void *context, struct error *error)
{
    struct fetch *fetch = context;
    if (fetch->max_bytes && fetch->body.len + fetch->piece.len >= fetch->max_bytes)
        return error_set(error, ERROR_TOO_LARGE, "the upstream's reply reaches %zu bytes",
                         fetch->max_bytes);
    /* Room is reserved from the second piece on, so that a short reply takes none. */
    size_t room = fetch->expected_bytes + fetch->expected_bytes / SPARE_ROOM_PART;
    if (fetch->body.len && fetch->body.len < room)
        buffer_reserve(&fetch->body, room - fetch->body.len);
    buffer_put(&fetch->body, fetch->piece);
    return true;
}

static enum transfer_flow take(void *context, struct str bytes, struct error *error)
{
    struct fetch *fetch = context;
    if (fetch->holders == 1) {
        error_set(error, ERROR_CANCELED, "nobody waits for the upstream's reply");
        return TRANSFER_FAIL;
    }
    fetch->piece = bytes;
    return guard_run(append_piece, fetch, NULL, error) ? TRANSFER_GO_ON : TRANSFER_FAIL;
}

static bool rewind_body(void *context)
{
    struct fetch *fetch = context;
    fetch->body.len = 0;
    return true;
}

struct fetch *fetch_start(struct arena *arena, struct upstream *upstream,
                          const struct upstream_request *request)
{
    static const struct transfer_sink sink = {take, rewind_body, arrive};
    if (!own.multi)
        open_multi();
    struct arena *its_own = arena_new(arena);
    struct fetch *fetch = ARENA_NEW(its_own, struct fetch);
    *fetch = (struct fetch){its_own,
                            1,
                            pthread_self(),
                            FETCH_DONE,
                            .body = {its_own},
                            .in_flight_max = request->in_flight_max,
                            .max_bytes = request->max_reply_bytes,
                            .expected_bytes = request->expected_reply_bytes};
    arena_detach(its_own);
    arena_on_free(arena, release, fetch);

    fetch->transfer = transfer_new(its_own, own.multi, upstream, request, &sink, fetch);
    fetch->holders++;
    enter_state(fetch, FETCH_QUEUED);
    drive();
    return fetch;
}

/* As guard_poll(), but a time-out blames the upstream if that has kept the request waiting. */
static void check_stop(const struct fetch *fetch, int64_t since_ms)
{
    const atomic_int *stop = guard_stop();
    int64_t waited_ms = clock_monotonic_ms() - since_ms;
    if (stop && *stop == ERROR_TIMEOUT && !fetch->body.len && waited_ms >= SILENCE_MS)
        guard_raise(ERROR_TIMEOUT,
                    "the query timed out while waiting for the upstream, which has not answered "
                    "for %.1f s",
                    (double)waited_ms / 1000);
    guard_poll();
}

static bool await_arrival(struct fetch *fetch, struct error *error)
{
    if (fetch->state == FETCH_QUEUED) {
        TAILQ_REMOVE(&own.lists[FETCH_QUEUED], fetch, link);
        TAILQ_INSERT_HEAD(&own.lists[FETCH_QUEUED], fetch, link);
    }
    int64_t since_ms = clock_monotonic_ms();
    for (guard_poll(); fetch->state < FETCH_ARRIVED; check_stop(fetch, since_ms)) {
        struct fetch *next = TAILQ_FIRST(&own.lists[FETCH_QUEUED]);
        if (!(next && has_room(next)) &&
            curl_multi_poll(own.multi, NULL, 0, STOP_CHECK_MS, NULL) != CURLM_OK)
            return error_set(error, ERROR_INTERNAL, "cannot wait for the upstream");
        drive();
    }
    return true;
}

/* Queues a fetch again that the upstream was too busy for, after a pause. */
static bool retry_if_busy(struct fetch *fetch)
{
    int64_t delay_ms = fetch->state == FETCH_ARRIVED ? transfer_retry_delay_ms(fetch->transfer) : 0;
    for (int64_t until_ms = clock_monotonic_ms() + delay_ms; clock_monotonic_ms() < until_ms;
         guard_poll()) {
        curl_multi_poll(own.multi, NULL, 0, STOP_CHECK_MS, NULL);
        drive();
    }
    if (!delay_ms)
        return false;
    fetch->error.kind = ERROR_NONE;
    leave_state(fetch);
    enter_state(fetch, FETCH_QUEUED);
    return true;
}

bool fetch_wait(struct fetch *fetch, struct upstream_reply *reply, struct error *error)
{
    fetch->awaited = true;
    do {
        if (!await_arrival(fetch, error))
            return false;
    } while (retry_if_busy(fetch));
    if (fetch->state == FETCH_ARRIVED)
        finish(fetch);
    *reply = transfer_reply(fetch->transfer);
    if (fetch->error.kind) {
        *error = fetch->error;
        return false;
    }
    reply->body = buffer_str(&fetch->body);
    return true;
}
