#include "derive/aggregates/pace.h"

#include "base/array.h"
#include "base/vector.h"
#include "derive/aggregates/checkpoint.h"
#include "derive/aggregates/rates.h"

enum { CARDS_PER_NODE = 8 };
/* A program reports its figure of merit when it likes. A pass reads this far before its start. */
#define MERIT_HOLDS_MS (5 * MINUTE_MS)
#define SPINNING_PERCENT 90
/* A GPU with less to do than this lowers its clock by design. */
#define CLOCKED_PERCENT 20
/* No GPU draws this share of its rating without any activity. */
#define WORKING_OF_RATED 0.55

static const enum signal host_signals[HOST_MEASURES][4] = {
    [HOST_CORES] = {SIGNAL_CPU_BUSY},
    [HOST_IO] = {SIGNAL_IO_READ, SIGNAL_IO_WRITE},
    [HOST_TRAFFIC] = {SIGNAL_NETWORK_RECEIVE, SIGNAL_NETWORK_TRANSMIT, SIGNAL_LINK_RECEIVE,
                      SIGNAL_LINK_TRANSMIT},
    [HOST_MERIT] = {SIGNAL_FIGURE_OF_MERIT},
};

static const enum signal gpu_signals[] = {
    SIGNAL_GPU_UTILIZATION,   SIGNAL_GPU_POWER,         SIGNAL_GPU_POWER_LIMIT, SIGNAL_GPU_CLOCK,
    SIGNAL_GPU_TENSOR_ACTIVE, SIGNAL_GPU_MEMORY_ACTIVE, SIGNAL_GPU_SM_ACTIVE};

struct bin_sum {
    double sum;
    size_t count;
};

/* Of a member, until the checkpoint. */
struct member_tally {
    size_t number; /* from 1; 0 if it has never worked */
    size_t stuck;  /* see drop_stuck_activity() */
    struct bin_sum open[PACE_MEASURES];
};

struct state {
    struct pace *pace;
    const struct pace *earlier; /* that is gone on from, or NULL */
    struct map seen;            /* nodes */
    /* The points that this pass computes, the first's place among all, and how many are settled. */
    struct axis axis;
    size_t first, settled;
    double *values[PACE_MEASURES], *part;
    bool has[PACE_MEASURES];

    /* Of the first member, which the others are compared with. */
    struct str model;
    unsigned activity_parts;
};

/* Nearly all of a program's operations are in one counter for each kind of FLOP. */
static size_t main_term(enum work kind)
{
    return work_formulas[kind].terms[WORK_TERMS_MAX - 1].counter ? WORK_TERMS_MAX - 1 : 0;
}

static void want_gpus(struct aggregate_work *work, struct aggregate_inputs *inputs)
{
    for (size_t i = 0; i < COUNT_OF(gpu_signals); i++)
        aggregate_want_signal(inputs, gpu_signals[i]);
    for (size_t m = 0; m < HOST_MEASURES; m++)
        for (size_t i = 0; i < COUNT_OF(host_signals[m]); i++)
            aggregate_want_signal(inputs, host_signals[m][i]);
    aggregate_want_role(inputs, ROLE_GPU_MODEL);
    struct strs counters = {0};
    for (enum work kind = 0; kind < WORK_CPU_FLOP; kind++)
        ARRAY_PUSH(work->scratch, &counters,
                   str_of(work_formulas[kind].terms[main_term(kind)].counter));
    struct metric_infos entries = schema_entries_in(work->schema, ROLE_HARDWARE_COUNTER);
    for (size_t i = 0; i < entries.count; i++)
        ARRAY_PUSH(work->scratch, inputs,
                   (struct aggregate_input){str_of(entries.items[i]->name),
                                            str_of(entries.items[i]->detail_label), counters,
                                            true});
}

void pace_begin(struct aggregate_work *work, struct aggregate_inputs *inputs)
{
    static const enum signal of_nodes[] = {SIGNAL_GPU_UTILIZATION, SIGNAL_CPU_BUSY,
                                           SIGNAL_CPU_FLOPS,       SIGNAL_CORES,
                                           SIGNAL_NODE_CORES,      SIGNAL_FIGURE_OF_MERIT};
    struct state *state = work->state = ARENA_NEW(work->scratch, struct state);
    state->seen = (struct map){work->scratch};
    state->pace = ARENA_NEW(work->keep, struct pace);
    state->pace->of_gpus = work->spec.variant == PACE_OF_GPUS;
    for (size_t i = 0; i < COUNT_OF(of_nodes); i++)
        aggregate_want_signal(inputs, of_nodes[i]);
    if (state->pace->of_gpus)
        want_gpus(work, inputs);
}

static void *extended(struct aggregate_work *work, const void *earlier, size_t item_bytes)
{
    const struct state *state = work->state;
    size_t kept = earlier ? state->first * item_bytes : 0;
    char *items = arena_alloc_raw(work->keep, state->pace->axis.count, item_bytes);
    if (kept)
        memcpy(items, earlier, kept);
    memset(items + kept, 0, state->pace->axis.count * item_bytes - kept);
    return items;
}

static struct pace_curve extended_curve(struct aggregate_work *work, struct pace_curve earlier)
{
    return (struct pace_curve){extended(work, earlier.sums, sizeof *earlier.sums),
                               extended(work, earlier.tops, sizeof *earlier.tops),
                               extended(work, earlier.counts, sizeof *earlier.counts)};
}

static void go_on(struct aggregate_work *work)
{
    struct state *state = work->state;
    struct pace *pace = state->pace;
    struct pass pass = checkpoint_pass(work);
    state->axis = axis_from(pace->axis, pass.from_ms);
    state->first = pace->axis.count - state->axis.count;
    state->settled = state->axis.count - axis_from(state->axis, pass.settled_ms).count;
    const struct pace *earlier = pass.earlier;
    if (state->settled == state->axis.count ||
        (earlier &&
         (earlier->bin_points != pace->bin_points || earlier->axis.count < state->first))) {
        checkpoint_refuse(work);
        earlier = NULL;
    }
    state->earlier = earlier;
    pace->spinning = extended(work, earlier ? earlier->spinning : NULL, sizeof *pace->spinning);
    for (size_t m = 0; earlier && m < PACE_MEASURES; m++)
        if (earlier->curves[m].sums)
            pace->curves[m] = extended_curve(work, earlier->curves[m]);
    for (size_t m = 0; earlier && m < HOST_MEASURES; m++)
        if (earlier->hosts[m].sums)
            pace->hosts[m] = extended_curve(work, earlier->hosts[m]);
    if (earlier)
        pace->merit_name = str_copy(work->keep, earlier->merit_name);
}

static size_t expected_members(const struct job *job, bool of_gpus)
{
    return MAX(job->node_count, 1) * (of_gpus ? CARDS_PER_NODE : 1);
}

static size_t points_per_bin(const struct job *job, size_t points, size_t members)
{
    size_t bin_points = (size_t)MAX((MINUTE_MS + job->interval_ms / 2) / job->interval_ms, 1);
    while (points / bin_points > MAX(PACE_CELLS_MAX / members, PACE_BINS_MIN))
        bin_points *= 2;
    return bin_points;
}

size_t pace_bytes(const struct job *job)
{
    size_t points = (size_t)(job_duration_ms(job) / job->interval_ms);
    size_t members = expected_members(job, true);
    size_t cells = points / points_per_bin(job, points, members) * members;
    return cells * PACE_MEASURES * sizeof(float) +
           points * (PACE_MEASURES + HOST_MEASURES) * (2 * sizeof(double) + sizeof(uint32_t));
}

static void lay_out(struct aggregate_work *work)
{
    struct state *state = work->state;
    struct pace *pace = state->pace;
    const struct job *job = work->spec.job;
    size_t points = (pace->axis = axis_of_job(work->keep, job, SPAN_ALWAYS)).count;
    pace->bin_points = points_per_bin(job, points, expected_members(job, pace->of_gpus));
    pace->bin_count = (points + pace->bin_points - 1) / pace->bin_points;
    go_on(work);
    state->part = values_new(work->scratch, state->axis.count);
    for (size_t m = 0; m < PACE_MEASURES; m++)
        state->values[m] = values_new(work->scratch, state->axis.count);
}

/* Sums of absent values are NaN, but not absent. */
VECTORIZED static void accumulate(const double *restrict values, size_t count,
                                  double *restrict sums, double *restrict tops,
                                  uint32_t *restrict counts)
{
    for (size_t k = 0; k < count; k++) {
        bool present = !isnan(values[k]);
        double value = present ? values[k] : 0;
        sums[k] += value;
        tops[k] = value > tops[k] ? value : tops[k];
        counts[k] += present;
    }
}

static void add_to_curve(struct aggregate_work *work, struct pace_curve *curve,
                         const double *values)
{
    const struct state *state = work->state;
    if (!curve->sums)
        *curve = extended_curve(work, (struct pace_curve){0});
    accumulate(values, state->axis.count, curve->sums + state->first, curve->tops + state->first,
               curve->counts + state->first);
}

static void add_to_bin(struct bin_sum *bin, const double *values, size_t from, size_t to)
{
    struct bin_sum all = *bin;
    for (size_t k = from; k < to; k++) {
        all.sum += isnan(values[k]) ? 0 : values[k];
        all.count += isnan(values[k]) ? 0 : 1;
    }
    *bin = all;
}

/* `open` is the part of a bin that lies before the checkpoint. */
static float *bins_of(struct aggregate_work *work, const double *values, const float *earlier,
                      struct bin_sum *open)
{
    const struct state *state = work->state;
    const struct pace *pace = state->pace;
    float *bins = ARENA_ARRAY(work->keep, float, pace->bin_count);
    size_t bin = state->first / pace->bin_points;
    if (earlier)
        memcpy(bins, earlier, bin * sizeof *bins);
    struct bin_sum sum = *open;
    for (size_t k = 0; bin < pace->bin_count; bin++, sum = (struct bin_sum){0}) {
        size_t end = MIN((bin + 1) * pace->bin_points - state->first, state->axis.count);
        if (k <= state->settled && state->settled < end) {
            add_to_bin(&sum, values, k, state->settled);
            *open = sum;
            k = state->settled;
        }
        add_to_bin(&sum, values, k, end);
        k = end;
        bins[bin] = sum.count ? (float)(sum.sum / (double)sum.count) : NAN;
    }
    return bins;
}

/* Of the state's `values`. */
static void add_member(struct aggregate_work *work, struct str node, struct str card,
                       struct member_tally *tally)
{
    struct state *state = work->state;
    struct pace *pace = state->pace;
    struct pace_member earlier = {0};
    if (state->earlier && tally->number)
        earlier = state->earlier->members.items[tally->number - 1];
    else if (state->earlier)
        checkpoint_refuse(work); /* the time in which it was idle counts now */
    struct pace_member member = {node, str_copy(work->keep, card)};
    for (size_t m = 0; m < PACE_MEASURES; m++) {
        if (!state->has[m])
            continue;
        add_to_curve(work, &pace->curves[m], state->values[m]);
        member.bins[m] = bins_of(work, state->values[m], earlier.bins[m], &tally->open[m]);
    }
    ARRAY_PUSH(work->keep, &pace->members, member);
    tally->number = pace->members.count;
}

/* `track`, of that signal, may be NULL. Returns whether it has samples. What a member has is told
 * by that, so for one it must be the same in each pass. */
static bool read_track(struct aggregate_work *work, struct node_input *node, enum signal signal,
                       const struct track *track, bool of_member, double *values)
{
    if (!track)
        return false;
    struct axis axis = ((struct state *)work->state)->axis;
    struct samples samples = node_read_gauge(node, track, SPAN_ALWAYS);
    if (signal == SIGNAL_FIGURE_OF_MERIT)
        axis_resample_holding(axis, samples, MERIT_HOLDS_MS, values);
    else
        axis_resample(axis, samples, values);
    track_blank_withheld(track, axis, values);
    unsigned purpose = signal + (of_member && !samples.count ? SIGNAL_KINDS : 0);
    checkpoint_mark_gauge(work, node, track, purpose, samples, 0, NULL);
    return samples.count;
}

static bool read_signal(struct aggregate_work *work, struct node_input *node, enum signal signal,
                        struct str card, double *values)
{
    return read_track(work, node, signal, node_card_signal(node, signal, card), true, values);
}

static bool read_measure(struct aggregate_work *work, struct node_input *node,
                         enum pace_measure measure, enum signal signal, struct str card)
{
    struct state *state = work->state;
    return state->has[measure] = read_signal(work, node, signal, card, state->values[measure]);
}

static bool ever_works(const struct state *state, const struct member_tally *tally)
{
    for (size_t k = 0; k < state->axis.count; k++)
        if (state->values[PACE_BUSY][k] >= pace_idle_level(state->pace))
            return true;
    return tally->number;
}

/* Adds the state's `part` to `sums`, or makes it their first. */
static void add_part(const struct state *state, double weight, bool first, double *sums)
{
    for (size_t k = 0; k < state->axis.count; k++)
        sums[k] = (first ? 0 : sums[k]) + weight * state->part[k];
}

/* Returns a bit for each kind of FLOP that is counted. */
static unsigned read_flops(struct aggregate_work *work, struct node_input *node, struct str card)
{
    struct state *state = work->state;
    struct tracks tracks = tracks_of_card(node_role_tracks(node, ROLE_HARDWARE_COUNTER), card);
    unsigned parts = 0;
    for (size_t i = 0; i < tracks.count; i++) {
        for (enum work kind = 0; kind < WORK_CPU_FLOP; kind++) {
            size_t term = main_term(kind);
            if (!str_is(tracks.items[i]->detail, work_formulas[kind].terms[term].counter))
                continue;
            struct increments increments = node_read_increments(node, tracks.items[i], node->span);
            checkpoint_mark_counter(work, node, tracks.items[i], increments);
            if (!increments.count)
                continue;
            axis_resample_increments(state->axis, increments, state->part);
            add_part(state, work_formulas[kind].terms[term].weight, !parts,
                     state->values[PACE_ACTIVITY]);
            parts |= 1U << kind;
        }
    }
    return parts;
}

static void read_activity(struct aggregate_work *work, struct node_input *node, struct str card)
{
    static const enum signal signals[] = {SIGNAL_GPU_TENSOR_ACTIVE, SIGNAL_GPU_MEMORY_ACTIVE,
                                          SIGNAL_GPU_SM_ACTIVE};
    struct state *state = work->state;
    struct pace *pace = state->pace;
    enum activity_source source = ACTIVITY_NONE;
    enum signal shown = SIGNAL_NONE;
    unsigned parts = 0;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        bool of_sms = signals[i] == SIGNAL_GPU_SM_ACTIVE;
        if ((of_sms && parts) || !read_signal(work, node, signals[i], card, state->part))
            continue;
        add_part(state, 1, !parts, state->values[PACE_ACTIVITY]);
        parts |= 1U << (WORK_CPU_FLOP + i);
        source = of_sms ? ACTIVITY_SMS : ACTIVITY_PIPES;
        shown = shown ? shown : signals[i];
    }
    if (!parts && (parts = read_flops(work, node, card)))
        source = ACTIVITY_FLOPS;
    if (!pace->activity_source) {
        pace->activity_source = source;
        pace->activity_signal = shown;
        state->activity_parts = parts;
    }
    pace->mixed_activity |= parts && parts != state->activity_parts;
    state->has[PACE_ACTIVITY] = parts && source == pace->activity_source;
}

static void note_model(struct aggregate_work *work, struct node_input *node, struct node_card card)
{
    struct state *state = work->state;
    struct pace *pace = state->pace;
    double watts = gpu_rated_watts(card.model);
    pace->rated_watts =
        fmax(pace->rated_watts,
             watts > 0 ? watts : node_signal_level(node, SIGNAL_GPU_POWER_LIMIT, card.name));
    if (!state->model.len)
        state->model = str_copy(work->scratch, card.reported_model);
    pace->mixed_hardware |=
        card.reported_model.len && !str_equal(card.reported_model, state->model);
}

/* One GPU's profiling fields can stay at 0 after an error, while it works on. A single such point
 * is where work begins, since activity is of the interval before. */
static void drop_stuck_activity(struct state *state, struct member_tally *tally)
{
    double *activity = state->values[PACE_ACTIVITY];
    double watts = WORKING_OF_RATED * state->pace->rated_watts;
    if (!state->has[PACE_ACTIVITY] || !state->has[PACE_POWER] || watts <= 0 ||
        state->pace->activity_source == ACTIVITY_FLOPS)
        return;
    for (size_t k = 0, stuck = tally->stuck; k < state->axis.count; k++) {
        if (k == state->settled)
            tally->stuck = stuck;
        if (isnan(activity[k]))
            continue;
        bool works = stuck > 1 || state->values[PACE_POWER][k] > watts;
        stuck = activity[k] == 0 && works ? stuck + 1 : 0;
        if (stuck > 1)
            activity[k - (k > 0)] = activity[k] = value_absent();
    }
}

static void add_gpu(struct aggregate_work *work, struct node_input *node, struct str name,
                    const struct track *track)
{
    struct state *state = work->state;
    struct member_tally *tally = checkpoint_mark(work, node, track, SIGNAL_NONE, sizeof *tally);
    if (read_measure(work, node, PACE_BUSY, SIGNAL_GPU_UTILIZATION, track->card)
            ? !ever_works(state, tally)
            : track->withheld.count > 0)
        return;
    struct node_card card = node_card_of(node, track);
    note_model(work, node, card);
    read_activity(work, node, track->card);
    read_measure(work, node, PACE_POWER, SIGNAL_GPU_POWER, track->card);
    read_measure(work, node, PACE_CLOCK, SIGNAL_GPU_CLOCK, track->card);
    if (track->series && track->series->card.slice.len && card.model && card.model->sliced) {
        /* Those are the whole GPU's, and slices differ in size. */
        state->has[PACE_POWER] = state->has[PACE_CLOCK] = false;
        state->pace->mixed_hardware = true;
    }
    drop_stuck_activity(state, tally);
    for (size_t k = 0; state->has[PACE_BUSY] && k < state->axis.count; k++) {
        double busy = state->values[PACE_BUSY][k];
        state->pace->spinning[state->first + k] += busy >= SPINNING_PERCENT;
        if (busy < CLOCKED_PERCENT)
            state->values[PACE_CLOCK][k] = NAN;
    }
    add_member(work, name, track->card, tally);
}

/* Figures of merit with different names cannot be added, so only the first counts. */
static bool is_other_merit(struct aggregate_work *work, const struct track *track)
{
    struct pace *pace = ((struct state *)work->state)->pace;
    if (!pace->hosts[HOST_MERIT].sums)
        pace->merit_name = str_copy(work->keep, track->detail);
    return !str_equal(track->detail, pace->merit_name);
}

static void add_host(struct aggregate_work *work, struct node_input *node,
                     enum host_measure measure)
{
    struct state *state = work->state;
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(host_signals[measure]) && host_signals[measure][i]; i++) {
        struct tracks tracks = node_signal(node, host_signals[measure][i]);
        for (size_t t = 0; t < tracks.count; t++) {
            if ((measure == HOST_MERIT && (any || is_other_merit(work, tracks.items[t]))) ||
                !read_track(work, node, host_signals[measure][i], tracks.items[t], false,
                            state->part))
                continue;
            add_part(state, 1, !any, state->values[0]);
            any = true;
        }
    }
    if (any)
        add_to_curve(work, &state->pace->hosts[measure], state->values[0]);
}

static void add_cpu_node(struct aggregate_work *work, struct node_input *node, struct str name)
{
    struct state *state = work->state;
    const struct track *track = node_card_signal(node, SIGNAL_CPU_BUSY, STR(""));
    track = track ? track : node_card_signal(node, SIGNAL_CPU_FLOPS, STR(""));
    if (!track)
        return;
    struct member_tally *tally = checkpoint_mark(work, node, track, SIGNAL_NONE, sizeof *tally);
    bool has_cores = read_measure(work, node, PACE_BUSY, SIGNAL_CPU_BUSY, STR(""));
    if (has_cores ? !ever_works(state, tally)
                  : !read_measure(work, node, PACE_ACTIVITY, SIGNAL_CPU_FLOPS, STR("")))
        return;
    state->has[PACE_ACTIVITY] = !has_cores;
    if (!has_cores) {
        state->pace->activity_source = ACTIVITY_FLOPS;
        state->pace->activity_signal = SIGNAL_CPU_FLOPS;
    }
    add_member(work, name, STR(""), tally);
}

static void note_cores(struct pace *pace, struct node_input *node)
{
    double cores = node_signal_level(node, SIGNAL_CORES, STR(""));
    cores = cores > 0 ? cores : node_signal_level(node, SIGNAL_NODE_CORES, STR(""));
    pace->mixed_hardware |= !pace->of_gpus && pace->cores > 0 && cores > 0 && cores != pace->cores;
    pace->cores = fmax(pace->cores, cores);
}

void pace_add_node(struct aggregate_work *work, struct node_input *node)
{
    struct state *state = work->state;
    struct pace *pace = state->pace;
    struct tracks gpus = node_signal(node, SIGNAL_GPU_UTILIZATION);
    if (!gpus.count && pace->of_gpus)
        gpus = node_signal(node, SIGNAL_GPU_POWER);
    if (pace->of_gpus != (gpus.count > 0) || map_get(&state->seen, node->name))
        return;
    if (!state->part)
        lay_out(work);
    size_t before = pace->members.count;
    struct str name = str_copy(work->keep, node->name);
    for (size_t i = 0; i < gpus.count; i++)
        add_gpu(work, node, name, gpus.items[i]);
    if (!pace->of_gpus)
        add_cpu_node(work, node, name);
    if (pace->members.count == before)
        return;
    map_entry(&state->seen, name)->value = state;
    note_cores(pace, node);
    for (enum host_measure m = pace->of_gpus ? 0 : HOST_MERIT; m < HOST_MEASURES; m++)
        add_host(work, node, m);
}

const struct pace *pace_finish(struct aggregate_work *work)
{
    return ((struct state *)work->state)->pace;
}
