/* One node's series, as an analysis of one job reads them: clipped to the job, cleaned of bad
 * values, and with each thing measured once even if two exporters report it. */
#pragma once

#include "derive/signals/axis.h"
#include "derive/signals/host.h"
#include "derive/signals/periodic.h"

/* Which of the samples on a job's node are read. */
enum reach {
    REACH_OWN,      /* those that are the job's own; see attribution.h */
    REACH_SELECTED, /* those that a selector with its id gives */
    REACH_PRIVATE,  /* the same for a principal, who is not shown a neighbour's GPU */
    REACH_ALL,      /* as selected, and all cards where only accounting data tells them apart */
};

struct node_series {
    const struct placed_series *placed;
    struct series_memo {
        struct span span;       /* of the samples that were kept for the node's other aggregates */
        struct samples samples; /* as they are stored */
    } memo;
    bool is_scaled; /* it `may_be_scaled`, and was found to be */
};

struct node_series_list {
    struct node_series **items;
    size_t count, capacity;
};

/* A stored series, and the times at which its samples are read. */
struct claimed_series {
    struct node_series *series;
    struct spans spans;
    struct spans withheld; /* those of them in which the samples may be another job's */
};

/* One measured quantity. */
struct track {
    struct labels labels;   /* without those that tell exporters apart */
    struct labels identity; /* tracks that differ in these are never pooled */
    struct str metric, card;
    struct str detail; /* the value of its `detail_label` */
    const struct metric_info *info;
    const struct placed_series *series; /* the first that reports it */
    double scale;                       /* that its values are multiplied by */
    struct {
        struct claimed_series *items;
        size_t count, capacity;
    } twins;               /* the series that report it */
    struct spans withheld; /* where none of them is the job's own */
    struct track_total {
        struct span span; /* of the latest node_read_increments() */
        struct increments_total total;
    } * read;
    /* Of a signal that is computed from several series, its samples. It has no twins then. */
    const struct samples *computed;
};

struct tracks {
    const struct track **items;
    size_t count, capacity;
};

/* Buffers that are reused from node to node. Start with `{arena, loader}`. */
struct node_buffers {
    struct arena *arena;
    struct loader loader;
    struct samples merged, recalled;
    struct increments increments;
};

/* How a metric's hardware counters were sampled on one node. */
struct node_sampling {
    struct str metric;
    struct mode_evidence evidence;
    bool periodic;
};

struct node_input {
    struct arena *arena; /* emptied after the node */
    const struct job *job;
    const struct schema *schema;
    struct str name;
    const struct host *host;
    struct span span; /* that was read */
    struct node_buffers *buffers;
    enum reach reach; /* for the aggregate at hand */

    struct map by_metric;            /* struct node_series_list */
    struct map made;                 /* struct tracks, by what was asked for */
    struct attribution *attribution; /* once it was needed */
    struct node_cards *cards;        /* likewise */
    struct axis axis;                /* likewise, within `span` */
    struct node_sampling sampling;   /* of the metric that was last asked for */
    size_t dropped;                  /* values outside their metric's range, in the latest read */
    size_t memo_samples; /* how many more of its samples may be kept, to be decoded once */
    struct samples last_memo;
};

/* The node `name` of the job, which is on `host`. */
struct node_input node_input_make(struct arena *arena, const struct job *job,
                                  const struct schema *schema, struct str name,
                                  const struct host *host, struct span span,
                                  struct node_buffers *buffers);
struct node_series_list node_series_of(const struct node_input *node, struct str metric);

/* The tracks of a stored metric, in its own unit, in the order of their labels. */
struct tracks node_tracks(struct node_input *node, struct str metric);
/* The tracks of one entry of the schema, in its role's unit: one for each part of each device,
 * whatever other labels its series have. A device's parts come together. */
struct tracks node_entry_tracks(struct node_input *node, const struct metric_info *entry);
/* For each card, and for the node itself, those of the first entry in the role that has samples. */
struct tracks node_role_tracks(struct node_input *node, enum metric_role role);
/* The tracks that were kept for `subject` under the reach at hand, or NULL. */
const struct tracks *node_made_tracks(struct node_input *node, const void *subject);
struct tracks node_keep_tracks(struct node_input *node, const void *subject, struct tracks tracks);
/* Adds those of `more` whose card `chosen` lacks, or has without samples. */
void tracks_add_choice(struct node_input *node, struct tracks *chosen, struct tracks more);
bool tracks_have_samples(struct node_input *node, struct tracks tracks);
/* How many of the tracks, of which there is one at least, are parts of the first one's device. */
size_t tracks_of_first_device(struct tracks tracks);
/* Those of one card, or with an empty one of the node. */
struct tracks tracks_of_card(struct tracks tracks, struct str card);

/* What these give lasts until the next of them is called. */

/* The track's finite, plausible values within `span`, times its `scale`. */
struct samples node_read_gauge(struct node_input *node, const struct track *track,
                               struct span span);
/* The track's increments within `span`; never from one run to the next. */
struct increments node_read_increments(struct node_input *node, const struct track *track,
                                       struct span span);
/* Their total. If they were read before, by any aggregate, it reads nothing. */
struct increments_total node_increments_total(struct node_input *node, const struct track *track,
                                              struct span span);

/* For a track in the role ROLE_HARDWARE_COUNTER. All its metric's tracks on the node decide. */
struct node_sampling node_counter_sampling(struct node_input *node, const struct track *track);
