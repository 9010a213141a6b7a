#include "engine/analysis/supply.h"

#include "derive/aggregates/checkpoint.h"

struct supply supply_new(const struct analyzer *analyzer, struct arena *arena, struct arena *holder)
{
    struct request_context *request = analyzer->querier->request;
    struct buffer key = request_cache_key(request, arena, "aggregate");
    return (struct supply){analyzer, request, arena, holder, {arena}, {arena}, .key = key, key.len};
}

static uint64_t hash_spans(uint64_t hash, struct spans spans)
{
    return hash * 31 + hash_bytes(spans.items, spans.count * sizeof *spans.items);
}

static uint64_t membership_hash(struct supply *supply, const struct job *job)
{
    if (job != supply->hashed_job) {
        supply->hashed_job = job;
        supply->job_hash = hash_spans((uint64_t)job->interval_ms, job->runs);
        for (size_t i = 0; i < job->node_count; i++) {
            const struct job_node *node = &job->nodes[i];
            supply->job_hash = hash_spans(supply->job_hash + node->cards.count, node->spans);
            if (node->neighbours)
                supply->job_hash = hash_spans(supply->job_hash, node->neighbours->any);
        }
    }
    return supply->job_hash;
}

int64_t supply_settled_ms(const struct supply *supply)
{
    return supply->request->now_ms - supply->analyzer->options.final_after_ms;
}

/* Leaves the aggregate's key in `key`, and returns the length of the part that names the job. */
static size_t put_key(struct supply *supply, const struct aggregate_spec *spec)
{
    const struct job *job = spec->job;
    struct buffer *key = &supply->key;
    key->len = supply->key_start;
    buffer_put_part(key, job->id);
    buffer_put_part(key, job->cluster);
    buffer_put_part(key, job->part);
    size_t job_length = key->len;
    /* A running job's whole-job values outlast its new samples for a while. What goes on from a
     * checkpoint must find that. */
    bool lasts =
        job->running && (!spec->timeline || checkpoint_is_wanted(spec, supply_settled_ms(supply)));
    uint64_t words[] = {job->running, lasts && spec->timeline, lasts ? job->runs.count : 0,
                        lasts ? job->node_count : membership_hash(supply, job)};
    buffer_put(key, (struct str){(const char *)words, sizeof words});
    aggregate_put_key(key, spec);
    return job_length;
}

const struct checkpoint *wanted_checkpoint(const struct wanted *wanted)
{
    const struct kept_aggregate *last = wanted->cached.expired_value;
    return last ? last->checkpoint : NULL;
}

bool supply_is_recent(const struct supply *supply, int64_t time_ms)
{
    return time_ms > supply_settled_ms(supply) - HOUR_MS;
}

static bool needs_only_recent(const struct supply *supply, const struct wanted *wanted)
{
    const struct aggregate_spec *spec = &wanted->work.spec;
    return supply_is_recent(supply, aggregate_read_span(spec).from_ms) ||
           checkpoint_is_usable(wanted_checkpoint(wanted), spec->job, supply_settled_ms(supply));
}

bool supply_needs_only_recent(const struct supply *supply, const struct wanted_list *list)
{
    for (size_t k = 0; k < list->count; k++)
        if (!needs_only_recent(supply, list->items[k]))
            return false;
    return true;
}

/* Opens its entry of the cache, and notes who is to make it. NULL if nobody here does. */
static struct wanted *want(struct supply *supply, const struct aggregate_spec *spec, struct str key,
                           size_t job_length)
{
    struct wanted *wanted = ARENA_NEW(supply->arena, struct wanted);
    wanted->cached = request_cache_open(supply->request, supply->holder, key);
    wanted->work = (struct aggregate_work){aggregate_spec_copy(supply->arena, *spec),
                                           supply->analyzer->options.schema};
    wanted->key = key;
    wanted->only_expected = supply->only_expects;
    supply->wants_part |= spec->job != supply->running->whole;
    if (wanted->cached.state == CACHE_HIT)
        return wanted;
    if (wanted->cached.state == CACHE_BUSY) {
        if (supply->only_expects)
            return NULL;
        ARRAY_PUSH(supply->arena, &supply->busy, wanted);
        return wanted;
    }
    if (supply->only_expects && (supply->wants_part || !needs_only_recent(supply, wanted))) {
        cache_give_up(&wanted->cached);
        return NULL;
    }
    struct map_entry *job = map_entry(&supply->jobs, str_slice(key, 0, job_length));
    if (!job->value)
        job->value = ARENA_NEW(supply->arena, struct wanted_list);
    ARRAY_PUSH(supply->arena, (struct wanted_list *)job->value, wanted);
    return wanted;
}

static const void *get_aggregate(void *context, const struct aggregate_spec *spec)
{
    struct supply *supply = context;
    size_t job_length = put_key(supply, spec);
    struct map_entry *entry = map_entry(&supply->by_key, buffer_str(&supply->key));
    if (!entry->value)
        entry->value = want(supply, spec, entry->key, job_length);
    struct wanted *wanted = entry->value;
    if (!wanted)
        return NULL;
    wanted->required |= !supply->running->optional;
    if (wanted->failure)
        supply->failure = wanted->failure;
    if (wanted->cached.state != CACHE_HIT)
        return NULL;
    request_expire_with(supply->request, &wanted->cached);
    return ((const struct kept_aggregate *)wanted->cached.value)->result;
}

void supply_run(struct supply *supply, struct derivation *d)
{
    supply->running = d;
    supply->failure = NULL;
    supply->wants_part = false;
    d->store = (struct aggregate_store){get_aggregate, supply};
    derivation_run(d);
    supply->running = NULL;
    /* A part may be freed, and another take its address. */
    supply->hashed_job = supply->hashed_job == d->whole ? d->whole : NULL;
}

void supply_wait_for_others(struct supply *supply)
{
    for (size_t i = 0; i < supply->busy.count; i++)
        if (!cache_wait(&supply->busy.items[i]->cached))
            map_entry(&supply->by_key, supply->busy.items[i]->key)->value = NULL;
    supply->busy.count = 0;
}
