#include "derive/job/job.h"

#include "base/array.h"

int64_t job_duration_ms(const struct job *job)
{
    return spans_length_ms(job->runs);
}

struct strs job_stored_ids(struct arena *arena, const struct job *job)
{
    struct strs ids = {0};
    ARRAY_PUSH(arena, &ids, job_stored_id(job));
    ARRAY_APPEND(arena, &ids, job->other_ids);
    return ids;
}

struct run_booking job_booking_in(const struct job *job, struct span span)
{
    const struct booking *booking = &job->booking;
    size_t low = 0;
    size_t high = booking->runs.count;
    int64_t middle_ms = span.from_ms + (span.to_ms - span.from_ms) / 2;
    while (high - low > 1) {
        size_t half = low + (high - low) / 2;
        *(booking->runs.items[half].span.from_ms <= middle_ms ? &low : &high) = half;
    }
    if (high && !span_is_empty(span_intersect(booking->runs.items[low].span, span)))
        return booking->runs.items[low];
    return (struct run_booking){
        span, {booking->cpus, booking->memory_bytes, booking->gpus}, .nodes = job->allocated_nodes};
}

size_t job_nodes_in(const struct job *job, struct span span)
{
    size_t nodes = 0;
    for (size_t i = 0; i < job->node_count; i++)
        nodes += spans_overlap(job->nodes[i].spans, span);
    return nodes;
}

struct spans job_lifetime(struct arena *arena, const struct job *job)
{
    if (!job->running || !job->runs.count)
        return job->runs;
    struct spans spans = spans_clip(arena, job->runs, SPAN_ALWAYS);
    ARRAY_LAST(&spans)->to_ms += JOB_SILENCE_MS;
    return spans;
}

const struct job_node *job_find_node(const struct job *job, struct str instance)
{
    _Static_assert(offsetof(struct job_node, name) == 0, "str_order() reads the name");
    struct str name = job->any_port ? instance_host(instance) : instance;
    if (!job->node_count)
        return NULL;
    return bsearch(&name, job->nodes, job->node_count, sizeof *job->nodes, str_order);
}

const struct allocation *allocations_find(struct allocations allocations, struct str name)
{
    for (size_t i = 0; i < allocations.count; i++)
        if (str_equal(allocations.items[i].name, name))
            return &allocations.items[i];
    return NULL;
}

struct spans held_cards_times(struct arena *arena, struct held_cards cards,
                              const struct card_id *card, bool by_gpu)
{
    struct spans times = {0};
    for (size_t i = 0; i < cards.count; i++)
        if ((by_gpu ? cards_share_gpu : cards_are_same)(&cards.items[i].id, card))
            ARRAY_APPEND(arena, &times, cards.items[i].spans);
    spans_join(&times, 1);
    return times;
}

struct spans job_claim_but_for_card(struct arena *arena, const struct job *job,
                                    const struct place *place)
{
    const struct spans none = {0};
    struct str owner = place->owner.value;
    if ((owner.len ? !job_has_id(job, owner) : job->origin == JOB_FROM_LABELS) ||
        (place->cluster.len && job->cluster.len && !str_equal(place->cluster, job->cluster)) ||
        !matchers_allow(job->card_matchers, CARD, place->card.name))
        return none;
    if (owner.len && !job->part.len)
        return job->id_use != JOB_ID_UNIQUE
                   ? job->runs
                   : (struct spans){arena_copy(arena, &SPAN_ALWAYS, 1, sizeof(struct span)), 1};

    const struct job_node *node = job_find_node(job, place->node);
    if (!node)
        return none;
    if (owner.len || !place->cgroup.len)
        return node->spans;
    const struct allocation *held = allocations_find(node->cgroups, place->cgroup);
    return held ? spans_intersect(arena, held->spans, node->spans) : none;
}

struct spans job_claim(struct arena *arena, const struct job *job, const struct place *place)
{
    struct spans claim = job_claim_but_for_card(arena, job, place);
    if (!claim.count || place->owner.value.len || !place->card.name.len)
        return claim;
    const struct job_node *node = job_find_node(job, place->node);
    if (!node->cards.count && !job->shares_nodes && !node->has_only_listed_cards)
        return claim;
    return spans_intersect(arena, held_cards_times(arena, node->cards, &place->card, false), claim);
}

struct spans job_foreign_card_times(struct arena *arena, const struct job *job,
                                    const struct place *place)
{
    const struct job_node *node =
        place->card.name.len && !place->owner.value.len ? job_find_node(job, place->node) : NULL;
    if (!node || node->cards.count || !node->neighbours)
        return (struct spans){0};
    struct spans times = held_cards_times(arena, node->neighbours->cards, &place->card, true);
    ARRAY_APPEND(arena, &times, node->neighbours->with_unknown_cards);
    spans_join(&times, 1);
    return times;
}

struct spans job_series_runs(struct arena *arena, const struct job *job, struct str instance,
                             struct spans claim)
{
    const struct job_node *node = job->whole ? job_find_node(job->whole, instance) : NULL;
    int64_t gap_ms = MAX(JOB_REQUEUE_GAP_MS, JOB_GAP_INTERVALS * job->interval_ms);
    struct spans runs = {0};
    bool goes_on = false;
    for (size_t i = 0; i < claim.count; i++) {
        struct span span = claim.items[i];
        struct span after = {span.to_ms + 1,
                             i + 1 < claim.count ? claim.items[i + 1].from_ms - 1 : TIME_MAX_MS};
        struct spans left_out = node ? spans_clip(arena, node->spans, after) : (struct spans){0};
        if (!goes_on)
            ARRAY_PUSH(arena, &runs, span);
        ARRAY_LAST(&runs)->to_ms = left_out.count ? left_out.items[0].from_ms - 1 : after.to_ms;
        goes_on = !left_out.count && after.to_ms - span.to_ms < gap_ms;
    }
    return spans_intersect(arena, runs, job_lifetime(arena, job));
}

void job_add_coverage(struct arena *arena, const struct job *job, struct samples samples,
                      struct spans *covered)
{
    int64_t margin_ms = job->interval_ms * 3 / 4;
    int64_t before_ms = -TIME_MAX_MS;
    for (size_t i = 0; i < samples.count; i++) {
        int64_t time_ms = samples.times_ms[i];
        if (value_is_absent(samples.values[i]))
            continue;
        if (time_ms - before_ms <= JOB_GAP_INTERVALS * job->interval_ms)
            ARRAY_LAST(covered)->to_ms = time_ms + margin_ms;
        else
            ARRAY_PUSH(arena, covered, (struct span){time_ms - margin_ms, time_ms + margin_ms});
        before_ms = time_ms;
    }
    spans_join(covered, 0);
}

enum { JOB_LABELS = 5 };

static void list_labels(const struct job *job, const struct schema *schema,
                        struct label items[JOB_LABELS])
{
    items[0] = (struct label){str_of(schema->cluster_label), job->cluster};
    items[1] = (struct label){STR("account"), job->account};
    items[2] = (struct label){JOB_ID, job->id};
    items[3] = (struct label){STR("partition"), job->partition};
    items[4] = (struct label){STR("user"), job->user};
}

struct labels job_labels_over(struct arena *arena, struct labels under, const struct job *job,
                              const struct schema *schema)
{
    struct label own[JOB_LABELS];
    struct label *items = arena_alloc_raw(arena, under.count + JOB_LABELS, sizeof *items);
    size_t count = 0;
    list_labels(job, schema, own);
    for (; count < under.count; count++)
        items[count] = under.items[count];
    for (size_t i = 0; i < JOB_LABELS; i++)
        if (own[i].value.len)
            items[count++] = own[i];
    return labels_make(items, count);
}

struct labels job_labels(struct arena *arena, const struct job *job, const struct schema *schema)
{
    return job_labels_over(arena, (struct labels){0}, job, schema);
}

bool job_matches(const struct job *job, const struct schema *schema, struct matchers matchers)
{
    for (size_t k = 0; k < matchers.count; k++) {
        const struct matcher *m = &matchers.items[k];
        struct label items[JOB_LABELS];
        if (str_equal(m->name, METRIC_NAME))
            continue;
        list_labels(job, schema, items);
        for (size_t i = 0; i < JOB_LABELS; i++)
            if (str_equal(items[i].name, m->name) && !matcher_matches(m, items[i].value))
                return false;
    }
    return true;
}

static int compare_jobs(const void *a, const void *b)
{
    const struct job *x = *(const struct job *const *)a;
    const struct job *y = *(const struct job *const *)b;
    int order = COMPARE(job_start_ms(x), job_start_ms(y));
    order = order ? order : str_compare_natural(x->id, y->id);
    return order ? order : str_compare(x->cluster, y->cluster);
}

void jobs_sort(struct jobs *jobs)
{
    ARRAY_SORT(jobs, compare_jobs);
}

struct metric_info job_metric(const struct job *job, const struct schema *schema, struct str name)
{
    struct metric_info info = schema_metric(schema, name);
    info.counter &= info.name || !job->only_gauges;
    return info;
}
