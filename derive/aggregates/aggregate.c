#include "derive/aggregates/aggregate.h"

#include "base/array.h"

void aggregate_put_key(struct buffer *out, const struct aggregate_spec *spec)
{
    /* In binary, since the rules ask for thousands of aggregates of each job. */
    int64_t words[] = {spec->signal,
                       spec->reach,
                       spec->span.from_ms,
                       spec->span.to_ms,
                       spec->counter + 2 * spec->in_role_unit,
                       spec->variant,
                       spec->window_ms};
    buffer_put_part(out, str_of(spec->kind->name));
    buffer_put(out, (struct str){(const char *)words, sizeof words});
    buffer_put(out, (struct str){(const char *)&spec->amount, sizeof spec->amount});
    buffer_put_part(out, spec->settings);
    buffer_put_part(out, spec->metric);
    buffer_put_part(out, spec->only.name);
    buffer_put_part(out, spec->only.value);
}

struct aggregate_spec aggregate_spec_copy(struct arena *arena, struct aggregate_spec spec)
{
    struct str *texts[] = {&spec.metric, &spec.only.name, &spec.only.value, &spec.settings};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = texts[i]->len ? str_copy(arena, *texts[i]) : (struct str){0};
    return spec;
}

struct span aggregate_read_span(const struct aggregate_spec *spec)
{
    int64_t margin_ms = MAX(5 * MINUTE_MS, (JOB_GAP_INTERVALS + 1) * spec->job->interval_ms);
    struct span wanted = span_intersect(spec->span, spans_extent(spec->job->runs));
    if (spec->from_birth && !span_is_empty(wanted))
        wanted.from_ms = job_start_ms(job_whole(spec->job));
    return (struct span){wanted.from_ms - spec->window_ms - margin_ms, wanted.to_ms + margin_ms};
}

void aggregate_want_signal(struct aggregate_inputs *inputs, enum signal signal)
{
    signal_mark_roles(signal, inputs->roles);
}

void aggregate_want_role(struct aggregate_inputs *inputs, enum metric_role role)
{
    inputs->roles[role] = true;
    inputs->roles[ROLE_GPU_UNITS] |= role == ROLE_GPU_MODEL;
}

void aggregate_want_metric(struct aggregate_work *work, struct aggregate_inputs *inputs)
{
    struct str name = work->spec.metric;
    enum signal signal = signal_named(name, SIGNAL_NONE);
    aggregate_want_signal(inputs, work->spec.signal);
    if (signal || !name.len) {
        for (; signal; signal = signal_named(name, signal))
            aggregate_want_signal(inputs, signal);
        return;
    }
    struct aggregate_input input = {name, work->spec.only.name};
    if (input.label.len)
        ARRAY_PUSH(work->scratch, &input.values, work->spec.only.value);
    else
        input.many = work->spec.from_birth ||
                     schema_metric(work->schema, input.metric).role == ROLE_HARDWARE_COUNTER;
    ARRAY_PUSH(work->scratch, inputs, input);
}

static struct tracks in_role_unit(struct arena *arena, struct tracks tracks)
{
    struct tracks scaled = {0};
    for (size_t i = 0; i < tracks.count; i++) {
        struct track *track = arena_copy(arena, tracks.items[i], 1, sizeof *track);
        track->scale = track->info->scale;
        /* The total that the original remembers is in the other unit. */
        track->read = ARENA_NEW(arena, struct track_total);
        track->read->span = SPAN_NEVER;
        ARRAY_PUSH(arena, &scaled, track);
    }
    return scaled;
}

static struct tracks tracks_named(struct node_input *node, struct str name)
{
    enum signal signal = signal_named(name, SIGNAL_NONE);
    struct tracks all = signal ? (struct tracks){0} : node_tracks(node, name);
    for (; signal; signal = signal_named(name, signal))
        ARRAY_APPEND(node->arena, &all,
                     signal_in_base_unit(node->arena, signal, node_signal(node, signal)));
    return all;
}

struct tracks aggregate_tracks(const struct aggregate_work *work, struct node_input *node)
{
    struct tracks all = work->spec.signal ? node_signal(node, work->spec.signal)
                                          : tracks_named(node, work->spec.metric);
    if (work->spec.in_role_unit)
        all = in_role_unit(node->arena, all);
    if (!work->spec.only.name.len)
        return all;
    struct tracks some = {0};
    for (size_t i = 0; i < all.count; i++)
        if (str_equal(labels_get(all.items[i]->labels, work->spec.only.name),
                      work->spec.only.value))
            ARRAY_PUSH(node->arena, &some, all.items[i]);
    return some;
}

const void *aggregate_state(struct aggregate_work *work)
{
    return work->state;
}

struct map *aggregate_new_groups(struct aggregate_work *work)
{
    return arena_copy(work->scratch, &(struct map){work->scratch}, 1, sizeof(struct map));
}

void *aggregate_group(struct aggregate_work *work, struct map *groups, const struct track *track,
                      size_t group_bytes, bool *made)
{
    struct labels identity = track->identity;
    work->group_key.arena = work->scratch;
    work->group_key.len = 0;
    labels_put_key(&work->group_key, identity);
    struct map_entry *entry = map_entry(groups, buffer_str(&work->group_key));
    *made = !entry->value;
    if (*made) {
        struct labels *group = arena_alloc(work->keep, 1, group_bytes);
        *group = labels_copy(work->keep, identity);
        entry->value = group;
    }
    return entry->value;
}

static int compare_groups(const void *a, const void *b)
{
    return labels_compare(**(struct labels *const *)a, **(struct labels *const *)b);
}

struct aggregate_groups aggregate_list_groups(struct aggregate_work *work, const struct map *groups)
{
    struct aggregate_groups list = {ARENA_ARRAY(work->keep, void *, groups->count), groups->count};
    for (size_t i = 0; i < groups->count; i++)
        list.items[i] = groups->items[i].value;
    ARRAY_SORT(&list, compare_groups);
    return list;
}
