/* Reads the series on some jobs' nodes, node by node.
 *
 * Nodes are fetched in batches of bounded size, the next two while one is worked on, so memory
 * does not follow the input. Each is read over about the time that its own jobs need. The number of
 * requests depends on the volume, not on the number of jobs. */
#pragma once

#include "derive/signals/host.h"
#include "engine/tsdb/tsdb.h"

struct scan_target {
    const struct job *job;
    struct span span;
    void *context;                 /* the caller's */
    bool is_read_again;            /* from the same start, to a later end */
    const struct span *node_spans; /* by the job's nodes; NULL if each needs `span` */
};

struct scan_targets {
    struct scan_target *items;
    size_t count, capacity;
};

struct scan_plan {
    const struct schema *schema;
    struct selectors selectors; /* without the nodes */
    size_t series_per_node;     /* a guess, for the size of the first batches */
    int64_t final_after_ms;     /* a running job's samples that are older no longer change */
    /* All the exporters of a job's machines are read, and their sources' samples say who was there.
     */
    bool finds_tenants;
    struct scan_targets targets;
};

/* `host` has the series on the machine of one of the job's nodes, or else those with the job's id
 * on one other instance. Some may be other jobs', and all run past the job: see job_claim(). */
struct scan_visit {
    const struct scan_target *target;
    struct str node;
    struct span span;
    const struct host *host;
};

struct scan_visits {
    struct scan_visit *items;
    size_t count, capacity;
};

struct scan;

/* Sends the first requests. The plan must last as long as `arena`. */
struct scan *scan_start(struct querier *querier, struct arena *arena, struct scan_plan plan);
bool scan_has_more(const struct scan *scan);
/* Waits for the next batch, which lasts until the next call. */
bool scan_next(struct scan *scan, struct scan_visits *visits, struct error *error);
