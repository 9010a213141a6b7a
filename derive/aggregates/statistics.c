#include "derive/aggregates/statistics.h"

#include "base/array.h"
#include "base/vector.h"
#include "derive/aggregates/checkpoint.h"

static void begin(struct aggregate_work *work, struct aggregate_inputs *inputs)
{
    work->state = aggregate_new_groups(work);
    aggregate_want_metric(work, inputs);
}

enum { LANES = 4 }; /* independent sums, so that additions overlap */

/* Of one track's samples. */
struct gauge_tally {
    struct moments moments;
    double min, max;
    struct span extent;
    int64_t spacing_ms;
    size_t dropped;
};

struct lanes {
    double sums[LANES], squares[LANES], min[LANES], max[LANES];
};

static inline void add_to_lane(struct lanes *lanes, size_t lane, double value, double shift)
{
    lanes->sums[lane] += value - shift;
    lanes->squares[lane] += (value - shift) * (value - shift);
    lanes->min[lane] = MIN(lanes->min[lane], value);
    lanes->max[lane] = MAX(lanes->max[lane], value);
}

VECTORIZED static void count_samples(struct gauge_tally *tally, struct samples s)
{
    if (!s.count)
        return;
    bool first = tally->moments.count == 0;
    /* Distances from the first value are small, so that one pass loses no precision. */
    double shift = s.values[0];
    struct lanes lanes = {.min = {shift, shift, shift, shift}, .max = {shift, shift, shift, shift}};
    size_t done = 0;
    for (; done + LANES <= s.count; done += LANES)
#pragma GCC unroll 1
        for (size_t lane = 0; lane < LANES; lane++)
            add_to_lane(&lanes, lane, s.values[done + lane], shift);
    for (; done < s.count; done++)
        add_to_lane(&lanes, done % LANES, s.values[done], shift);
    double min = first ? shift : tally->min;
    double max = first ? shift : tally->max;
    for (size_t lane = 0; lane < LANES; lane++) {
        min = MIN(min, lanes.min[lane]);
        max = MAX(max, lanes.max[lane]);
    }
    const double *sums = lanes.sums;
    const double *squares = lanes.squares;
    double count = (double)s.count;
    double offset = ((sums[0] + sums[1]) + (sums[2] + sums[3])) / count;
    double spread = (squares[0] + squares[1]) + (squares[2] + squares[3]) - offset * offset * count;
    moments_merge(&tally->moments, (struct moments){count, shift + offset, MAX(spread, 0)});
    tally->min = min;
    tally->max = max;
    tally->extent =
        (struct span){first ? s.times_ms[0] : tally->extent.from_ms, s.times_ms[s.count - 1]};
}

/* The series of one group on one card, or on the node where they name no card. */
struct device {
    struct statistics *statistics;
    struct member member;
    struct increments_total total;
    struct span covered;
    bool sparse;
    size_t parts;
};

static struct device *device_of(struct aggregate_work *work, struct map *devices,
                                const struct track *track)
{
    bool made = false;
    struct statistics *statistics =
        aggregate_group(work, work->state, track, sizeof *statistics, &made);
    if (made)
        statistics->source = track->info->name;
    struct buffer key = {devices->arena};
    buffer_put(&key, MAP_KEY_OF(statistics));
    buffer_put(&key, track->card);
    struct map_entry *entry = map_entry(devices, buffer_str(&key));
    if (!entry->value) {
        struct device device = {statistics,
                                {.card = track->card},
                                .covered = SPAN_NEVER,
                                .sparse = metric_is_sparse(track->info)};
        entry->value = arena_copy(devices->arena, &device, 1, sizeof device);
    }
    return entry->value;
}

static void pool_samples(struct member *into, struct member more)
{
    into->min = into->weight > 0 ? MIN(into->min, more.min) : more.min;
    into->max = into->weight > 0 ? MAX(into->max, more.max) : more.max;
    into->weight += more.weight;
    into->value += (more.value - into->value) * (more.weight / into->weight);
}

static double counter_rate(struct node_input *node, const struct device *device)
{
    if (device->sparse)
        return device->total.amount * 1000 / (double)job_duration_ms(node->job);
    /* Parts may follow one another, so their rates do not add up. A run's last interval has no
     * rise. */
    struct spans runs = spans_clip(node->arena, node->job->runs, device->covered);
    int64_t together_ms = 0;
    for (size_t i = 0; device->parts > 1 && i < runs.count; i++)
        together_ms += runs.items[i].to_ms + 1 - runs.items[i].from_ms -
                       (i + 1 < runs.count ? node->job->interval_ms : 0);
    return device->total.amount / MAX(device->total.seconds, (double)together_ms / 1000);
}

static void add_coverage(struct statistics *statistics, struct node_input *node,
                         const struct track *track, struct gauge_tally tally)
{
    const struct job_node *held = job_find_node(node->job, node->name);
    int64_t interval_ms = node->job->interval_ms;
    int64_t spacing_ms = tally.spacing_ms;
    spacing_ms = 5 * llabs(spacing_ms - interval_ms) < 2 * interval_ms ? interval_ms : spacing_ms;
    /* The next samples of a running job are to come, and a listed card may be held for a while. */
    struct span extent = node->job->running || node->job->shares_nodes ? tally.extent : node->span;
    struct spans sampled = held ? spans_clip(node->arena, held->spans, extent) : (struct spans){0};
    sampled = spans_subtract(node->arena, sampled, track->withheld);
    double expected = (double)spans_length_ms(sampled) / (double)MAX(spacing_ms, 1);
    /* Jitter and the ends of stretches account for a sample or so. */
    double missing = expected - tally.moments.count - (double)sampled.count;
    statistics->missing_samples += missing > 0 ? missing + 2 * (double)sampled.count : 0;
    moments_add(&statistics->withheld, track_withheld_ratio(node, track));
}

/* The values out of range from `from_ms` until before `to_ms`. */
static size_t count_dropped(struct node_input *node, const struct track *track, int64_t from_ms,
                            int64_t to_ms)
{
    node_read_gauge(node, track, (struct span){from_ms, to_ms - 1});
    return node->dropped;
}

static void add_gauge(struct aggregate_work *work, struct node_input *node, struct map *devices,
                      const struct track *track)
{
    struct pass pass = checkpoint_pass(work);
    struct samples s = node_read_gauge(node, track, aggregate_read_span(&work->spec));
    size_t dropped = node->dropped;
    struct track whole = *track;
    struct gauge_tally *settled =
        checkpoint_mark_gauge(work, node, track, 0, s, sizeof *settled, &whole.withheld);
    if (!settled && dropped)
        settled = checkpoint_mark(work, node, track, 0, sizeof *settled);
    if (!settled)
        return;
    if (s.count)
        settled->spacing_ms = axis_spacing_ms(node->job->interval_ms, s);
    count_samples(settled, samples_within(s, (struct span){pass.from_ms, pass.settled_ms - 1}));
    struct gauge_tally all = *settled;
    count_samples(&all, samples_within(s, (struct span){pass.settled_ms, TIME_MAX_MS}));
    if (dropped && work->following) {
        settled->dropped += count_dropped(node, track, pass.from_ms, pass.settled_ms);
        dropped = count_dropped(node, track, pass.settled_ms, TIME_MAX_MS);
    }
    dropped += settled->dropped;
    if (all.moments.count == 0 && !dropped)
        return;
    struct device *device = device_of(work, devices, track);
    device->statistics->dropped += dropped;
    if (all.moments.count == 0)
        return;
    moments_merge(&device->statistics->moments, all.moments);
    pool_samples(&device->member, (struct member){.value = all.moments.mean,
                                                  .min = all.min,
                                                  .max = all.max,
                                                  .weight = all.moments.count});
    if (work->spec.signal)
        add_coverage(device->statistics, node, &whole, all);
}

static void add_counter(struct aggregate_work *work, struct node_input *node, struct map *devices,
                        const struct track *track)
{
    struct increments increments =
        node_read_increments(node, track, aggregate_read_span(&work->spec));
    size_t dropped = node->dropped;
    struct counter_tally all = checkpoint_mark_counter(work, node, track, increments);
    if (dropped)
        checkpoint_refuse(work);
    if (all.total.seconds == 0 && !dropped)
        return;
    struct device *device = device_of(work, devices, track);
    device->statistics->dropped += dropped;
    if (all.total.seconds == 0)
        return;
    device->statistics->increase += all.total.amount;
    device->total.amount += all.total.amount;
    device->total.seconds = MAX(device->total.seconds, all.total.seconds);
    device->covered = span_cover(device->covered, all.covered);
    device->parts++;
}

/* Each device becomes a member of the list of GPUs for now; finish() pools them. */
static void add_node(struct aggregate_work *work, struct node_input *node)
{
    struct tracks tracks = aggregate_tracks(work, node);
    struct map devices = {node->arena};
    for (size_t i = 0; i < tracks.count; i++)
        (work->spec.counter ? add_counter : add_gauge)(work, node, &devices, tracks.items[i]);
    if (!devices.count || work->spec.variant == STATISTICS_INCREASE_ONLY)
        return;
    struct str name = str_copy(work->keep, node->name);
    for (size_t i = 0; i < devices.count; i++) {
        const struct device *device = devices.items[i].value;
        struct member member = device->member;
        if (device->parts)
            member = (struct member){.value = counter_rate(node, device), .weight = 1};
        if (member.weight == 0)
            continue;
        member.node = name;
        member.card = str_copy(work->keep, device->member.card);
        ARRAY_PUSH(work->scratch, &device->statistics->members[ACROSS_GPU], member);
    }
}

int member_order(const void *a, const void *b)
{
    const struct member *x = a;
    const struct member *y = b;
    int order = str_compare_natural(x->node, y->node);
    return order ? order : str_compare_natural(x->card, y->card);
}

static int compare_members(const void *a, const void *b)
{
    int order = member_order(a, b);
    return order ? order
                 : COMPARE(((const struct member *)a)->value, ((const struct member *)b)->value);
}

/* Pools the parts into one member for each node, slot or GPU. */
static struct members pool(struct aggregate_work *work, struct members parts, enum across across)
{
    struct members sorted = {0};
    for (size_t i = 0; i < parts.count; i++) {
        struct member part = parts.items[i];
        if (across != ACROSS_NODE && !part.card.len)
            continue;
        part.node = across == ACROSS_SLOT ? STR("") : part.node;
        part.card = across == ACROSS_NODE ? STR("") : part.card;
        ARRAY_PUSH(work->scratch, &sorted, part);
    }
    ARRAY_SORT(&sorted, compare_members);
    size_t count = 0;
    for (size_t i = 0; i < sorted.count; i++) {
        struct member part = sorted.items[i];
        struct member *last = &sorted.items[count ? count - 1 : 0];
        if (!count || !str_equal(last->node, part.node) || !str_equal(last->card, part.card)) {
            sorted.items[count++] = part;
        } else if (work->spec.counter && across != ACROSS_SLOT) {
            last->value += part.value;
        } else {
            pool_samples(last, part);
        }
    }
    return (struct members){arena_copy(work->keep, sorted.items, count, sizeof *sorted.items),
                            count};
}

static const void *finish(struct aggregate_work *work)
{
    struct aggregate_groups groups = aggregate_list_groups(work, work->state);
    for (size_t i = 0; i < groups.count; i++) {
        struct statistics *statistics = groups.items[i];
        struct members tracks = statistics->members[ACROSS_GPU];
        struct members nodes = pool(work, tracks, ACROSS_NODE);
        statistics->members[ACROSS_NODE] = nodes;
        statistics->members[ACROSS_GPU] = pool(work, tracks, ACROSS_GPU);
        statistics->members[ACROSS_SLOT] = pool(work, statistics->members[ACROSS_GPU], ACROSS_SLOT);
        statistics->min = INFINITY;
        statistics->max = -INFINITY;
        for (size_t k = 0; k < nodes.count; k++) {
            struct member node = nodes.items[k];
            statistics->min = MIN(statistics->min, work->spec.counter ? node.value : node.min);
            statistics->max = MAX(statistics->max, work->spec.counter ? node.value : node.max);
            if (work->spec.counter)
                moments_add(&statistics->moments, node.value);
        }
    }
    return arena_copy(work->keep, &groups, 1, sizeof groups);
}

const struct aggregate_kind aggregate_statistics = {"summary", begin, add_node, finish,
                                                    .goes_on = true};
