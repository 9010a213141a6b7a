/* An aggregate is what is left of a job's samples after one pass over them, node by node: small,
 * cacheable, and enough to compute some derived series. Any number share one read of the upstream.
 *
 * A kind of aggregate is three functions. Its result lives in `keep` and points to nothing outside
 * but the schema, because it outlives the job and the samples that it was made from. */
#pragma once

#include "derive/signals/signal.h"

struct aggregate_kind;

/* Which aggregate of which job. Fields that a kind does not use stay zero. */
struct aggregate_spec {
    const struct aggregate_kind *kind;
    const struct job *job;
    struct span span;   /* of the points wanted, or SPAN_ALWAYS */
    enum signal signal; /* in its own unit; or else */
    struct str metric;  /* a stored metric, or the name of signals in their base unit */
    enum reach reach;
    bool counter;
    bool in_role_unit; /* a stored metric is read in that, rather than in its own */
    struct label only; /* if it has a name, only series with this label are read */
    int variant;
    int64_t window_ms;
    double amount;       /* that the kind measures against */
    struct str settings; /* the bytes of a struct of the kind's own */
    /* A timeline of a running job must follow its samples; other results may lag a minute. */
    bool timeline;
    /* The metric is born in the job, so it is read from the whole job's start. */
    bool from_birth;
};

/* Series that an aggregate reads: those of a metric, or with a label only those with its `values`.
 */
struct aggregate_input {
    struct str metric, label;
    struct strs values;
    bool many; /* a node has dozens of them */
};

/* For all the aggregates of a scan. */
struct aggregate_inputs {
    bool roles[ROLE_KINDS]; /* all the metrics in these */
    struct aggregate_input *items;
    size_t count, capacity;
};

struct aggregate_work {
    struct aggregate_spec spec;
    const struct schema *schema;
    struct arena *keep, *scratch;
    void *state;                 /* the kind's own */
    struct following *following; /* see checkpoint.h; or NULL */
    struct buffer group_key;     /* for aggregate_group() */
};

struct aggregate_kind {
    const char *name;
    /* Sets `state`, and lists the inputs, in `scratch`. */
    void (*begin)(struct aggregate_work *work, struct aggregate_inputs *inputs);
    /* Nodes come in any order. One may come twice, with different series. */
    void (*add_node)(struct aggregate_work *work, struct node_input *node);
    const void *(*finish)(struct aggregate_work *work);
    bool goes_on; /* from a checkpoint */
};

/* Appends what identifies the spec, apart from its job. */
void aggregate_put_key(struct buffer *out, const struct aggregate_spec *spec);
/* Points to nothing but `arena` and the job. */
struct aggregate_spec aggregate_spec_copy(struct arena *arena, struct aggregate_spec spec);
/* The samples that the aggregate needs: its span, its window, and a margin for the sample before.
 */
struct span aggregate_read_span(const struct aggregate_spec *spec);

/* For `begin`: the spec's signal or metric; any signal; all the metrics in a role. */
void aggregate_want_metric(struct aggregate_work *work, struct aggregate_inputs *inputs);
void aggregate_want_signal(struct aggregate_inputs *inputs, enum signal signal);
void aggregate_want_role(struct aggregate_inputs *inputs, enum metric_role role);
/* For `add_node`: the tracks of the spec's signal or metric. */
struct tracks aggregate_tracks(const struct aggregate_work *work, struct node_input *node);
/* A `finish` for kinds whose state, in `keep`, is their result. */
const void *aggregate_state(struct aggregate_work *work);

/* Aggregates of one metric keep a group for each of its tracks' identities. A group's struct
 * begins with its `struct labels`. */
struct map *aggregate_new_groups(struct aggregate_work *work);
/* Finds the track's in `groups`, or makes it, zeroed, in `keep`. */
void *aggregate_group(struct aggregate_work *work, struct map *groups, const struct track *track,
                      size_t group_bytes, bool *made);

struct aggregate_groups {
    void **items; /* in the order of their labels */
    size_t count;
};

/* The groups, in `keep`. */
struct aggregate_groups aggregate_list_groups(struct aggregate_work *work,
                                              const struct map *groups);
