/* The upstream time series database, as the rest of the engine sees it: select samples, list labels
 * and series, and run a query. Its URLs, request forms, formats and limits stay behind this header.
 * So does its kind, which the first call that needs it finds by asking.
 *
 * Calls block. Those that come in two halves let many requests run side by side: start all, then
 * wait for each. However many are started, a request has at most TSDB_IN_FLIGHT_MAX under way.
 * Warnings of the upstream, and that a reply was partial, go to the request's notes. */
#pragma once

#include "base/stored.h"
#include "promql/plan/planner.h"
#include "sys/client/upstream.h"
#include "sys/context.h"

enum { TSDB_IN_FLIGHT_MAX = 8 };

/* All threads share it. */
struct tsdb;

#define TSDB_KINDS "auto|victoriametrics|prometheus2|prometheus3"

struct tsdb_options {
    struct str kind;  /* one of TSDB_KINDS; empty is "auto" */
    bool remote_read; /* it may be used, where the upstream has it */
};

/* Checks the URLs and reads the credentials; connects to nothing. It lasts as long as `arena`. */
struct tsdb *tsdb_open(struct arena *arena, const struct upstream_config *config,
                       struct tsdb_options options, struct error *error);
/* For the server, which relays clients' own requests as they are. */
struct upstream *tsdb_upstream(const struct tsdb *tsdb);

/* The requests that a querier has sent, for /api/v1/explain. */
struct tsdb_trace {
    struct upstream_request *items;
    size_t count, capacity;
};

/* One request's access to the upstream. */
struct querier {
    struct request_context *request;
    struct tsdb *tsdb;
    struct tsdb_trace *trace; /* or NULL */
    struct selectors filters; /* if there are any, only series that satisfy one of them exist */
    const struct tsdb_profile *profile; /* what the upstream is; NULL until a call has needed it */
};

/* Whether it answers now, with our credentials, as a kind that the options allow. */
bool tsdb_ping(struct querier *querier, struct error *error);
/* Finds the upstream's kind, unless that is known, as any other call does. It also fails if the
 * querier has filters that this kind would ignore. */
bool tsdb_connect(struct querier *querier, struct error *error);
/* NULL if tsdb_connect() fails. */
const struct plan_target *tsdb_plan_target(struct querier *querier, struct error *error);

struct tsdb_description {
    const char *kind, *dialect, *samples_through;
    const char *handicap, *remedy; /* why samples come a worse way than they could; or NULL */
    struct str version;            /* empty if it does not say */
    struct labels limits; /* those of its settings that bound its answers, where they can be read */
};

/* Fails as tsdb_ping() does. */
bool tsdb_describe(struct querier *querier, struct arena *arena,
                   struct tsdb_description *description, struct error *error);

/* Selecting samples. */

struct select_request {
    struct selectors selectors;
    struct span span;
    size_t max_bytes;      /* a reply that reaches it is ERROR_TOO_LARGE; 0 for no limit */
    size_t expected_bytes; /* a guess, or 0 */
};

/* The series of one selection, whose samples stay encoded until a loader is asked for them. */
struct series_set;

/* Sends the request. All of it lives in `arena`; freeing that cancels it. */
struct series_set *tsdb_select(struct querier *querier, struct arena *arena,
                               struct select_request request);
/* Each series comes once, in no order. One may have no sample in the span. */
bool series_set_wait(struct series_set *set, struct stored_list *series, struct error *error);
/* Of a set that has arrived, as it is held. */
size_t series_set_bytes(const struct series_set *set);
/* Both halves. */
bool tsdb_select_now(struct querier *querier, struct arena *arena, struct selectors selectors,
                     struct span span, struct stored_list *series, struct error *error);
/* A copy of a set's series, still encoded, that lives in `arena` and ends at `until_ms`. */
struct stored_list tsdb_copy_head(struct arena *arena, struct stored_list series, int64_t until_ms);
/* Such a copy's series, going on with what a later set has after their end. `head` must outlive
 * the result. */
struct stored_list tsdb_join_head(struct arena *arena, struct stored_list head, int64_t until_ms,
                                  struct stored_list tail);
/* Decodes the series of any set of this upstream. It serves one thread at a time. */
struct loader tsdb_loader_new(const struct querier *querier, struct arena *arena);

/* Listing. These append to their result, in `arena`, in no order and perhaps with repeats. */

/* An index is coarse in time, so series from around the span may be listed too. */
struct list_request {
    struct selectors selectors; /* none for every series */
    struct span span;
    size_t max_bytes; /* as for a selection */
};

bool tsdb_list_series(struct querier *querier, struct arena *arena, struct list_request request,
                      struct labels_list *series, struct error *error);
/* The values of `label`, or if that is empty the names of all labels. A list that the upstream cuts
 * short is completed, or else it fails or warns. */
bool tsdb_list_labels(struct querier *querier, struct arena *arena, struct list_request request,
                      struct str label, struct strs *strings, struct error *error);

/* A label, and the series on which it is looked for. */
struct label_probe {
    struct matchers matchers;
    struct str label;
};

struct label_probes {
    struct label_probe *items;
    size_t count, capacity;
};

/* For a longer span, tsdb_list_active() lists values from outside it too. */
#define TSDB_ACTIVE_EXACT_MS (800 * DAY_MS)

/* The values that the probes' labels have on series with a sample in the span, all of them. A probe
 * without a label adds the empty string if it may have a sample there. */
bool tsdb_list_active(struct querier *querier, struct arena *arena, struct label_probes probes,
                      struct span span, struct strs *values, struct error *error);

struct metadata_request {
    struct str metric;              /* empty for all */
    size_t limit, limit_per_metric; /* 0 for none */
};

/* Sets `descriptions` to metrics' names, each with the JSON array that Prometheus's API gives. */
bool tsdb_list_metadata(struct querier *querier, struct arena *arena,
                        struct metadata_request request, struct labels *descriptions,
                        struct error *error);

/* Running a query, in the upstream's dialect, which tsdb_plan_target() must have given. */

struct tsdb_query;

/* An instant query has one time, and its grid's step is the query's. */
struct tsdb_query *tsdb_query_start(struct querier *querier, struct arena *arena, struct str query,
                                    struct grid grid, bool instant);
/* Appends the rows, in `arena`. It may be called again. */
bool tsdb_query_wait(struct tsdb_query *query, struct arena *arena, struct matrix *rows,
                     struct error *error);
