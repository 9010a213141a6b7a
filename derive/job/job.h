/* A job: which nodes and cards it held, and when. A job is immutable once built. */
#pragma once

#include "base/series.h"
#include "derive/job/outcome.h"
#include "derive/schema/place.h"

/* A job holds a node between two samples that are at most this many intervals apart. */
enum { JOB_GAP_INTERVALS = 3 };
/* A longer gap on all nodes starts a new run. */
#define JOB_REQUEUE_GAP_MS (5 * MINUTE_MS)
/* A job that nothing else has ended ends after this much silence. */
#define JOB_SILENCE_MS (10 * MINUTE_MS)

/* A step, marker or cgroup, with the times at which it applies. */
struct allocation {
    struct str name;
    struct spans spans;
};

struct allocations {
    struct allocation *items;
    size_t count, capacity;
};

struct held_card {
    struct card_id id;
    struct spans spans;
    double share; /* of the card that is booked; 0 for all */
};

struct held_cards {
    struct held_card *items;
    size_t count, capacity;
};

/* The other jobs on a node, while they are there together with the job. */
struct neighbours {
    struct spans any;
    struct spans with_unknown_cards; /* they have booked GPUs there, but it is not known which */
    struct held_cards cards;         /* a card that several of them hold is there for each */
};

struct job_node {
    struct str name;            /* see place_node(); without its port if the job has `any_port` */
    struct spans spans;         /* the samples in these are the job's */
    struct held_cards cards;    /* none if no source lists them */
    bool has_only_listed_cards; /* even if that is none; the scheduler says so */
    struct allocations steps, cgroups;
    const struct neighbours *neighbours; /* that accounting data knows of; NULL for none */
};

struct amounts {
    double cpus, memory_bytes, gpus;
};

struct run_booking {
    struct span span;
    struct amounts amounts;
    int64_t suspended_ms;
    size_t nodes;
};

/* From the scheduler, for the whole job. Each is 0 where it is not known. */
struct booking {
    bool is_known; /* there is accounting data at all */
    int64_t submit_ms;
    double cpus, memory_bytes, gpus; /* of its last run */
    bool without_gpus;               /* it says that there are none */
    bool gpus_are_scheduled;         /* it shows that other jobs do book them */
    bool is_suspended;
    struct {
        struct run_booking *items;
        size_t count, capacity;
    } runs;

    /* What it has measured itself. The ratios are against the booking. */
    double cpu_seconds, joules, peak_memory_ratio, peak_gpu_ratio;
};

/* What the job's nodes and times are known from. */
enum job_origin {
    JOB_FROM_INFO_SERIES,
    JOB_FROM_LABELS,     /* only series that carry its `jobid`, so it holds no others */
    JOB_FROM_ACCOUNTING, /* the scheduler's records, which do not prove that there are samples */
    JOB_FROM_ACCOUNTING_UNSAMPLED, /* likewise, and its first node has none around the start */
    JOB_FROM_SUMMARY,              /* the store, which lists no nodes: no sample can be read */
};

/* Schedulers use ids again, so an id alone does not always say whose a sample is. */
enum job_id_use {
    JOB_ID_UNIQUE,
    JOB_ID_REUSED, /* another user has had it at another time */
    JOB_ID_MIXED,  /* and the job holds runs of both, so it is neither's */
};

enum summary_state {
    SUMMARY_NONE,
    SUMMARY_CURRENT,
    SUMMARY_STALE,        /* its input or the rules have changed; it is to be made again */
    SUMMARY_FAILED,       /* it could not be made, or made again; that is tried again later */
    SUMMARY_SAMPLES_GONE, /* it is all that is left of the job, and is kept as it is */
};

/* The job's summary in the store, where that has been looked for. */
struct job_summary {
    enum summary_state state;
    int64_t key;              /* in the store */
    bool has_values;          /* false if every attempt to make it has failed */
    int64_t measured_seconds; /* of use that it was made from, over all devices */
};

struct job {
    /* A query over a million summaries reads little else than these first fields. */
    enum job_origin origin;
    bool running;
    struct job_summary summary;
    /* Each from its first sample until just before its last sample plus one interval. */
    struct spans runs;
    struct str id, cluster, user, partition, account, name;
    struct str raw_id;     /* if `id` is an alias, such as `4217_3` for the task of an array */
    struct strs other_ids; /* that its series may have instead: the SLUIDs of its runs */
    enum job_id_use id_use;
    size_t allocated_nodes; /* 0 if it is not known */
    struct booking booking;
    int64_t interval_ms;
    int64_t last_sample_ms;
    enum outcome outcome;
    int64_t limit_ms; /* how long its last run may last; 0 if that is not known */

    bool any_port, shares_nodes, only_gauges; /* as in struct exporter */
    bool lists_cards;                         /* on some node */
    struct job_node *nodes;                   /* sorted by name */
    size_t node_count;
    size_t unlisted_nodes; /* that it held beside those, if only its facts were looked up */
    struct allocations markers;

    /* For a part of a job (see part.h): what tells it from other parts, and which cards count. */
    struct str part;
    struct matchers card_matchers;
    const struct job *whole;
};

struct jobs {
    const struct job **items;
    size_t count, capacity;
};

/* The id that stored series have for the job. */
static inline struct str job_stored_id(const struct job *job)
{
    return job->raw_id.len ? job->raw_id : job->id;
}

static inline bool job_has_id(const struct job *job, struct str stored_id)
{
    return str_equal(stored_id, job_stored_id(job)) || strs_contain(job->other_ids, stored_id);
}

/* All those ids. */
struct strs job_stored_ids(struct arena *arena, const struct job *job);

static inline int64_t job_start_ms(const struct job *job)
{
    return spans_extent(job->runs).from_ms;
}

static inline int64_t job_end_ms(const struct job *job)
{
    return spans_extent(job->runs).to_ms + 1;
}

/* Whether the job is only a stored summary, so that none of its samples can be read. */
static inline bool job_is_summary(const struct job *job)
{
    return job->origin == JOB_FROM_SUMMARY;
}

static inline bool job_is_from_accounting(const struct job *job)
{
    return job->origin == JOB_FROM_ACCOUNTING || job->origin == JOB_FROM_ACCOUNTING_UNSAMPLED;
}

/* How many nodes it held. */
static inline size_t job_size(const struct job *job)
{
    return job->node_count + job->unlisted_nodes;
}

/* The job that this one is a part of, or itself. */
static inline const struct job *job_whole(const struct job *job)
{
    return job->whole ? job->whole : job;
}

int64_t job_duration_ms(const struct job *job);
/* The booking of the run that `span` is most of; that of the last if it is of none. */
struct run_booking job_booking_in(const struct job *job, struct span span);
/* How many nodes it held at some time in `span`. */
size_t job_nodes_in(const struct job *job, struct span span);
/* The runs, with the last one lasting as long as a running job may stay silent. */
struct spans job_lifetime(struct arena *arena, const struct job *job);

/* As schema_metric(), for a metric of this job. */
struct metric_info job_metric(const struct job *job, const struct schema *schema, struct str name);

/* The node that a series names, or NULL. */
const struct job_node *job_find_node(const struct job *job, struct str instance);
const struct allocation *allocations_find(struct allocations allocations, struct str name);

/* The times at which a series' samples are selected with the job: none if it is another job's, or
 * on another node, card or cgroup, and all if it carries the job's own id. */
struct spans job_claim(struct arena *arena, const struct job *job, const struct place *place);
/* The same, whatever its card. */
struct spans job_claim_but_for_card(struct arena *arena, const struct job *job,
                                    const struct place *place);
/* The times at which a card that the job is not known to hold may be a neighbour's. A principal is
 * not shown those. */
struct spans job_foreign_card_times(struct arena *arena, const struct job *job,
                                    const struct place *place);
/* The times at which any of `cards` is that card, or with `by_gpu` on its GPU. */
struct spans held_cards_times(struct arena *arena, struct held_cards cards,
                              const struct card_id *card, bool by_gpu);

/* The runs of a series on a node, given its claim. A counter rises only within one. They are the
 * job's lifetime, but begin when the node joins or comes back from a gap of over
 * JOB_REQUEUE_GAP_MS, and end where a part of the job leaves the rest of the node's time out. */
struct spans job_series_runs(struct arena *arena, const struct job *job, struct str instance,
                             struct spans claim);

/* Adds the stretches in which `samples` are unbroken, each widened by most of an interval: the
 * times for which a second exporter's samples add nothing. */
void job_add_coverage(struct arena *arena, const struct job *job, struct samples samples,
                      struct spans *covered);

/* `jobid`, the cluster label, and `user`, `partition` and `account` where they are known. */
struct labels job_labels(struct arena *arena, const struct job *job, const struct schema *schema);
/* The same, merged over others. */
struct labels job_labels_over(struct arena *arena, struct labels under, const struct job *job,
                              const struct schema *schema);
/* Whether the job satisfies the matchers on those labels. */
bool job_matches(const struct job *job, const struct schema *schema, struct matchers matchers);

/* By start, then by id. */
void jobs_sort(struct jobs *jobs);
