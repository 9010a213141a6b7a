/* Supplies derivations with aggregates from the cache, and notes those still to be made. */
#pragma once

#include "engine/analysis/analysis.h"

/* What the cache holds. */
struct kept_aggregate {
    const void *result;
    const struct checkpoint *checkpoint; /* or NULL */
};

/* An aggregate that some derivation has asked for. */
struct wanted {
    struct str key;
    struct cached cached;
    struct aggregate_work work;
    bool only_expected;  /* by another request; such ones come last in their job's list */
    bool required;       /* by a derivation that is not optional */
    const char *failure; /* why it cannot be made */
};

struct wanted_list {
    struct wanted **items;
    size_t count, capacity;
    bool must_start_again; /* they could not go on from their checkpoints */
};

struct supply {
    const struct analyzer *analyzer;
    struct request_context *request;
    struct arena *arena;
    struct arena *holder;    /* the aggregates last as long as this: `arena`, or the request's */
    struct map by_key;       /* struct wanted */
    struct map jobs;         /* by their part of the key: the `struct wanted_list` to be made */
    struct wanted_list busy; /* being made by other requests */
    struct buffer key;
    size_t key_start; /* the length of what all keys begin with */
    /* The job of the latest wanted aggregate, with the hash of its membership. */
    const struct job *hashed_job;
    uint64_t job_hash;
    size_t failed_jobs;

    /* Of the latest supply_run(). */
    struct derivation *running;
    const char *failure; /* of an aggregate that it has asked for */
    bool wants_part;     /* it has asked for one of a part of the job, which lives in its arena */
    bool only_expects;   /* it is run for another request; see `struct expected_row` */
};

struct supply supply_new(const struct analyzer *analyzer, struct arena *arena,
                         struct arena *holder);
void supply_run(struct supply *supply, struct derivation *d);
/* Whether all that is wanted of a job can be made from its latest samples. */
bool supply_needs_only_recent(const struct supply *supply, const struct wanted_list *list);
/* If the request that was computing an aggregate was cancelled, the next run asks for it here. */
void supply_wait_for_others(struct supply *supply);

/* No sample before this is expected any more. */
int64_t supply_settled_ms(const struct supply *supply);
bool supply_is_recent(const struct supply *supply, int64_t time_ms);
/* The checkpoint that the aggregate's predecessor has left, or NULL. */
const struct checkpoint *wanted_checkpoint(const struct wanted *wanted);
