/* An HTTP client for a server that has one or more URLs, with fail-over between them.
 *
 * A thread that may block starts any number of fetches, and waits for each when it needs it. They
 * run side by side on its kept-alive connections, and move whenever the thread allocates, polls its
 * guard or waits (see guard_set_background()). */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/str.h"

/* Its URLs, credentials and health. All threads share it. */
struct upstream;

enum { UPSTREAM_MAX_URLS = 16 };

/* All but `urls` may be left zero. */
struct upstream_config {
    struct strs urls;           /* of the same data, in order of preference */
    struct str basic_auth_file; /* holds `user:password` */
    struct str bearer_token_file;
    struct str basic_auth, bearer_token; /* the secrets themselves, if no file is given */
    struct str ca_file;                  /* trusted instead of the system's authorities */
    struct str cert_file, key_file;      /* our certificate, for an upstream that asks for one */
    int64_t connect_timeout_ms;
    int64_t stall_timeout_ms;         /* how long a request may go without a byte */
    int64_t total_timeout_ms;         /* and how long it may take in all; 0 for no limit */
    struct str tenant, tenant_header; /* the first is sent in the second, unless it is empty */
    struct strs headers;              /* more of them, each as `Name: value` */
    /* Of a server other than the time series database, which is then left out of the upstream's
     * metrics and log. */
    const char *name;
};

/* Checks the URLs and reads the credentials; connects to nothing. It lasts as long as `arena`. */
struct upstream *upstream_new(struct arena *arena, const struct upstream_config *config,
                              struct error *error);

/* The URL at `index`, without credentials or a final slash; empty past the last. */
struct str upstream_url(const struct upstream *upstream, size_t index);

struct upstream_request {
    struct str path;        /* below the upstream's URL: "/api/v1/query" */
    struct str form;        /* encoded parameters, sent as a POST body */
    struct str body;        /* if not empty, this is the body, and `form` goes into the URL */
    bool get;               /* for the few routes that take no POST; `form` goes into the URL */
    size_t max_reply_bytes; /* a fetch that reaches it is dropped with ERROR_TOO_LARGE; 0 for no
                               limit */
    size_t expected_reply_bytes; /* room for a little more is made at once, not bit by bit */
    /* A fetch is queued while its thread has this many in flight; 0 for no limit. Until it is
     * waited for, replies that have arrived and were not taken count too. */
    size_t in_flight_max;
    /* It has a client's own expression, which may be what ends an upstream. If one drops the
     * connection after taking it, it is never sent to the last URL that is left. */
    bool has_expression;
    bool is_protobuf; /* the body is one of remote read or write, in snappy's format */
};

struct upstream_reply {
    int status;
    struct str content_type;
    struct str body;    /* in the fetch's arena */
    bool from_fallback; /* a URL other than the first gave it */
};

struct fetch;

/* Sends the request, whose strings it copies. Freeing `arena`, on any thread, cancels it. Only the
 * thread that started it may wait for it. */
struct fetch *fetch_start(struct arena *arena, struct upstream *upstream,
                          const struct upstream_request *request);

/* Waits for the whole reply, while the thread's other fetches go on; may be called again. Unwinds
 * promptly if the work is cancelled. An upstream that is unreachable or cuts its reply is
 * ERROR_UPSTREAM. A status other than 2xx fails as api_read_error() says, and is in `reply`. If
 * every URL answers 429, it is sent again for some seconds. */
bool fetch_wait(struct fetch *fetch, struct upstream_reply *reply, struct error *error);

/* Cancels all that the thread has in flight, for a thread that turns to other work. */
void fetch_cancel_all(void);
