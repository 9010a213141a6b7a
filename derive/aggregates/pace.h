/* How much real work each member of a job does over time, and what the hosts do meanwhile. A member
 * is a GPU, or in a job without GPUs a node. Members that never work are left out.
 *
 * All members together are kept at every point. Each alone is kept in bins of a minute, which are
 * wider if the job would otherwise have over PACE_CELLS_MAX of them. So memory follows the nodes
 * plus the time. */
#pragma once

#include <math.h>

#include "derive/aggregates/aggregate.h"

enum { PACE_CELLS_MAX = 1 << 18, PACE_BINS_MIN = 16 };

enum pace_measure {
    PACE_ACTIVITY, /* see `activity_source` */
    PACE_POWER,
    PACE_BUSY,  /* utilisation in percent, or busy cores */
    PACE_CLOCK, /* while the GPU is busy */
    PACE_MEASURES,
};

enum activity_source {
    ACTIVITY_NONE,
    ACTIVITY_PIPES, /* tensor plus memory activity; a program need not use both */
    ACTIVITY_SMS,   /* which also count a kernel that spins */
    ACTIVITY_FLOPS,
};

enum host_measure { HOST_CORES, HOST_IO, HOST_TRAFFIC, HOST_MERIT, HOST_MEASURES };

/* At each point, over the members or nodes that report there. All NULL if none ever does. */
struct pace_curve {
    double *sums, *tops;
    uint32_t *counts;
};

struct pace_member {
    struct str node, card;
    float *bins[PACE_MEASURES]; /* means; NULL for a measure that it lacks */
};

struct pace {
    struct axis axis;
    bool of_gpus;
    struct pace_curve curves[PACE_MEASURES], hosts[HOST_MEASURES];
    struct str merit_name;
    uint32_t *spinning; /* at each point, the GPUs that read fully busy */

    struct {
        struct pace_member *items; /* a node's come together */
        size_t count, capacity;
    } members;
    size_t bin_points, bin_count;

    enum activity_source activity_source;
    enum signal activity_signal; /* that shows it best; none for hardware counters */
    double rated_watts;          /* of a GPU; 0 if it is not known */
    double cores;                /* that the job has on a node; likewise */
    bool mixed_hardware;         /* so that no member is another's peer, but in utilisation */
    bool mixed_activity;         /* the members have it from different sources */
};

enum pace_variant { PACE_OF_GPUS, PACE_OF_NODES };

/* For a kind of aggregate that takes an `enum pace_variant`. It can go on from a checkpoint. */
void pace_begin(struct aggregate_work *work, struct aggregate_inputs *inputs);
void pace_add_node(struct aggregate_work *work, struct node_input *node);
const struct pace *pace_finish(struct aggregate_work *work);

/* About how large the job's would be, if it has GPUs and all is measured. */
size_t pace_bytes(const struct job *job);

/* Below these a member does no work. */
static inline double pace_idle_level(const struct pace *pace)
{
    return pace->of_gpus ? 5 : 0.5;
}
