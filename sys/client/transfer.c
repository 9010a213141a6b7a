#include "sys/client/transfer.h"

#include <stdio.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/guard.h"
#include "base/memory.h"
#include "proto/api.h"
#include "sys/client/endpoints.h"
#include "sys/clock.h"
#include "sys/metrics.h"

enum {
    RECEIVE_BYTES = 128 * 1024,
    HANDLE_BYTES = RECEIVE_BYTES + 32 * 1024, /* what libcurl holds for a request */
    FAILURE_MAX_BYTES = 1 << 20,              /* the cause comes after a quotation of the query */
    SILENT_US = 10 * 1000 * 1000, /* given up after this long, a request counts against its URL */
    BUSY_RETRIES = 7,             /* after 50 ms, and then twice as long each time: 6 s in all */
    BUSY_FIRST_DELAY_MS = 50,
};

struct transfer {
    struct arena *arena;
    CURLM *multi;
    CURL *easy; /* NULL before it is sent, and once it has ended */
    struct upstream *upstream;
    const struct transfer_sink *sink;
    void *context;

    struct str target; /* the path and query */
    struct str payload;
    enum payload_kind payload_kind;
    bool is_get, has_expression;
    int sends;      /* each goes through the URLs anew */
    int drops;      /* how often an upstream has taken it and then dropped the connection */
    bool delivered; /* to the URL that is being tried */
    unsigned tried;
    size_t endpoint;
    int64_t started_us;

    int status;
    char content_type[128];
    struct buffer failure_body;
    struct str piece;   /* on its way into `failure_body` */
    struct error error; /* of our own side, if it has a kind */
    char cause[CURL_ERROR_SIZE];
};

static bool is_success(int status)
{
    return status >= 200 && status < 300;
}

static void read_head(struct transfer *transfer)
{
    long status = 0;
    const char *content_type = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_TYPE, &content_type);
    transfer->status = (int)status;
    (void)snprintf(transfer->content_type, sizeof transfer->content_type, "%s",
                   content_type ? content_type : "application/octet-stream");
}

static bool keep_failure_piece(void *context, struct error *error)
{
    (void)error;
    struct transfer *transfer = context;
    buffer_put(&transfer->failure_body, transfer->piece);
    return true;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    transfer->piece = (struct str){bytes, size * count};
    if (!transfer->status) {
        read_head(transfer);
        curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS, 0L);
    }
    if (!is_success(transfer->status))
        return transfer->failure_body.len < FAILURE_MAX_BYTES &&
                       guard_run(keep_failure_piece, transfer, NULL, &transfer->error)
                   ? size * count
                   : CURL_WRITEFUNC_ERROR;
    const size_t answers[] = {[TRANSFER_GO_ON] = size * count,
                              [TRANSFER_PAUSE] = CURL_WRITEFUNC_PAUSE,
                              [TRANSFER_FAIL] = CURL_WRITEFUNC_ERROR};
    return answers[transfer->sink->take(transfer->context, transfer->piece, &transfer->error)];
}

/* libcurl sends a request again by itself if a kept connection is closed under it. If that request
 * has ended the upstream, the result is a failure to connect, so only this tells the two apart. */
static int on_connected(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    ((struct transfer *)context)->delivered = true;
    return CURL_PREREQFUNC_OK;
}

static void set_options(struct transfer *transfer)
{
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->cause);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    /* Otherwise ending a transfer waits for a name that is still being resolved. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    /* HTTP/2 would buffer a paused stream instead of slowing its sender. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "jobscope/" JOBSCOPE_VERSION);
    if (!transfer->is_get) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->payload.len);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, transfer->payload.ptr);
    }
}

static bool send_to_endpoint(void *context, struct error *error)
{
    struct transfer *transfer = context;
    struct buffer url = {transfer->arena};
    buffer_put(&url, upstream_url(transfer->upstream, transfer->endpoint));
    buffer_put(&url, transfer->target);
    transfer->tried |= 1U << transfer->endpoint;
    transfer->status = 0;
    transfer->delivered = false;
    transfer->failure_body.len = 0;
    upstream_prepare(transfer->upstream, transfer->endpoint, transfer->easy,
                     transfer->payload_kind);
    long patience_ms =
        upstream_patience_ms(transfer->upstream, transfer->endpoint, transfer->tried);
    curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS, patience_ms);
    return (curl_easy_setopt(transfer->easy, CURLOPT_URL, buffer_str(&url).ptr) == CURLE_OK &&
            curl_multi_add_handle(transfer->multi, transfer->easy) == CURLM_OK) ||
           error_set(error, ERROR_MEMORY, "the request is too large to send to the upstream");
}

static void finish(struct transfer *transfer, const char *outcome)
{
    curl_off_t received = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_SIZE_DOWNLOAD_T, &received);
    curl_multi_remove_handle(transfer->multi, transfer->easy);
    /* A handle that was stopped midway may still be paused, or be resolving a name. */
    if (strcmp(outcome, "ok") == 0)
        upstream_keep_handle(transfer->upstream, transfer->easy);
    else
        curl_easy_cleanup(transfer->easy);
    transfer->easy = NULL;
    memory_release(HANDLE_BYTES);
    if (!upstream_is_database(transfer->upstream))
        return;
    metric_add(METRIC_UPSTREAM_IN_FLIGHT, -1);
    metric_add(METRIC_UPSTREAM_BYTES, received);
    metric_add_for(METRIC_UPSTREAM_REQUESTS, (struct metric_labels){outcome}, 1);
    metric_observe(METRIC_UPSTREAM_SECONDS, (struct metric_labels){0},
                   clock_monotonic_us() - transfer->started_us);
}

void transfer_cancel(struct transfer *transfer)
{
    if (!transfer->easy)
        return;
    if (!transfer->status && clock_monotonic_us() - transfer->started_us > SILENT_US)
        upstream_report(transfer->upstream, transfer->endpoint, "it did not answer in time");
    finish(transfer, "canceled");
}

static void release(void *transfer)
{
    transfer_cancel(transfer);
}

static void copy_request(struct transfer *transfer, const struct upstream_request *request)
{
    struct buffer target = {transfer->arena};
    transfer->is_get = request->get;
    transfer->has_expression = request->has_expression;
    transfer->payload_kind = request->is_protobuf ? PAYLOAD_PROTOBUF
                             : request->body.len  ? PAYLOAD_BYTES
                                                  : PAYLOAD_FORM;
    buffer_put(&target, request->path);
    if (request->form.len && (request->get || request->body.len)) {
        buffer_put_char(&target, '?');
        buffer_put(&target, request->form);
    }
    transfer->target = buffer_str(&target);
    if (!request->get)
        transfer->payload =
            str_copy(transfer->arena, request->body.len ? request->body : request->form);
}

struct transfer *transfer_new(struct arena *arena, CURLM *multi, struct upstream *upstream,
                              const struct upstream_request *request,
                              const struct transfer_sink *sink, void *context)
{
    struct transfer *transfer = ARENA_NEW(arena, struct transfer);
    *transfer =
        (struct transfer){arena, multi, NULL, upstream, sink, context, .failure_body = {arena}};
    copy_request(transfer, request);
    upstream_pin(arena, upstream);
    arena_on_free(arena, release, transfer);
    return transfer;
}

void transfer_send(struct transfer *transfer)
{
    transfer->started_us = clock_monotonic_us();
    transfer->sends++;
    transfer->tried = 0;
    transfer->error.kind = ERROR_NONE;
    memory_require(HANDLE_BYTES);
    transfer->easy = upstream_take_handle(transfer->upstream);
    if (!transfer->easy) {
        memory_release(HANDLE_BYTES);
        guard_raise(ERROR_MEMORY, "the system is out of memory");
    }
    metric_add(METRIC_UPSTREAM_IN_FLIGHT, upstream_is_database(transfer->upstream));
    set_options(transfer);
    upstream_choose(transfer->upstream, 0, &transfer->endpoint);
    if (!send_to_endpoint(transfer, &transfer->error))
        guard_raise(transfer->error.kind, "%s", transfer->error.message);
}

int64_t transfer_retry_delay_ms(const struct transfer *transfer)
{
    bool retries = !transfer->easy && transfer->status == 429 && !transfer->drops &&
                   transfer->sends <= BUSY_RETRIES;
    return retries ? BUSY_FIRST_DELAY_MS << (transfer->sends - 1) : 0;
}

void transfer_resume(struct transfer *transfer)
{
    if (transfer->easy && curl_easy_pause(transfer->easy, CURLPAUSE_CONT) != CURLE_OK) {
        struct error error;
        error_set(&error, ERROR_UPSTREAM, "the upstream's reply could not be resumed");
        finish(transfer, "failed");
        transfer->sink->end(transfer->context, &error);
    }
}

struct upstream_reply transfer_reply(const struct transfer *transfer)
{
    return (struct upstream_reply){transfer->status,
                                   str_of(transfer->content_type),
                                   {transfer->failure_body.data, transfer->failure_body.len},
                                   transfer->endpoint > 0};
}

int64_t transfer_length(const struct transfer *transfer)
{
    curl_off_t length = -1;
    if (transfer->easy)
        curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    return length;
}

static bool read_failure(void *context, struct error *error)
{
    struct transfer *transfer = context;
    /* This is about our credentials; passed on as it is, it would seem to be about the client's. */
    if (transfer->status == 401 || transfer->status == 403)
        return error_set(error, ERROR_UPSTREAM,
                         "the upstream refuses Jobscope's credentials with status %d",
                         transfer->status);
    return api_read_error(transfer->arena, transfer->status, transfer_reply(transfer).body, error);
}

/* Why another URL might do better, or NULL. */
static const char *endpoint_fault(struct transfer *transfer, CURLcode code)
{
    if (code != CURLE_OK && code != CURLE_WRITE_ERROR)
        return transfer->cause[0] ? transfer->cause : curl_easy_strerror(code);
    if (transfer->status == 429)
        return "it says it is too busy";
    if (transfer->status < 502 || transfer->status > 504)
        return NULL;
    /* The upstream refuses some requests with these statuses, and would on any URL. */
    struct error refusal;
    guard_run(read_failure, transfer, NULL, &refusal);
    return refusal.kind == ERROR_EXECUTION ? NULL : "it says it is unavailable";
}

/* A request that an upstream has dropped may have ended it, and would end the next. */
static bool may_go_on(struct transfer *transfer, CURLcode code)
{
    transfer->drops += transfer->delivered && code != CURLE_OK && code != CURLE_WRITE_ERROR &&
                       code != CURLE_OPERATION_TIMEDOUT;
    size_t spared = transfer->has_expression ? 1 : 0;
    return !transfer->drops ||
           (transfer->drops == 1 && upstream_untried(transfer->upstream, transfer->tried) > spared);
}

static bool fail_over(struct transfer *transfer)
{
    if (!upstream_choose(transfer->upstream, transfer->tried, &transfer->endpoint) ||
        !transfer->sink->rewind(transfer->context))
        return false;
    metric_add(METRIC_UPSTREAM_FAILOVERS, 1);
    curl_multi_remove_handle(transfer->multi, transfer->easy);
    return guard_run(send_to_endpoint, transfer, NULL, &transfer->error);
}

/* Sets the error, if there is one, and names the outcome. */
static const char *judge(struct transfer *transfer, const char *fault)
{
    if (transfer->error.kind)
        return "canceled";
    if (transfer->status >= 300) {
        guard_run(read_failure, transfer, NULL, &transfer->error);
        return "refused";
    }
    if (!fault)
        return "ok";
    error_set(&transfer->error, ERROR_UPSTREAM, "%s: %s",
              transfer->status  ? "the upstream's reply was cut short"
              : transfer->drops ? "cannot reach the upstream, which dropped the connection"
                                : "cannot reach the upstream",
              fault);
    return "failed";
}

static void conclude(struct transfer *transfer, CURLcode code)
{
    read_head(transfer);
    const char *fault = endpoint_fault(transfer, code);
    upstream_report(transfer->upstream, transfer->endpoint, fault);
    if (fault && may_go_on(transfer, code) && fail_over(transfer))
        return;
    finish(transfer, judge(transfer, fault));
    transfer->sink->end(transfer->context, transfer->error.kind ? &transfer->error : NULL);
}

void transfers_collect(CURLM *multi)
{
    int left = 0;
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &left));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        conclude((struct transfer *)(void *)transfer, message->data.result);
    }
}
