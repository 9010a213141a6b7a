#include "engine/analysis/scan.h"

#include "base/memory.h"
#include "engine/analysis/head.h"
#include "engine/analysis/periods.h"
#include "engine/tsdb/nodes.h"

enum {
    BATCH_BYTES_MIN = 2 << 20,
    BATCH_BYTES_MAX = 8 << 20,
    BATCHES_IN_MEMORY_LIMIT = 256,
    /* A batch may be this many times as large, to hold BATCH_HOSTS_MIN. */
    BATCH_EXCESS_MAX = 3,
    BATCH_HOSTS_MIN = 4,
    BATCH_HOSTS_MAX = 4096,
    LISTED_IDS_MAX = 512,
    BATCHES_AHEAD = 2, /* so that the upstream finds one's series while it sends the other's */
    READS_PER_BATCH = TSDB_IN_FLIGHT_MAX / BATCHES_AHEAD,
};
/* Machines are read together if that takes at most twice the time that each needs, and this. */
#define SHARED_SLACK_MS (2 * HOUR_MS)

/* One request of a batch, for machines that need about the same time. */
struct read {
    struct span span;
    int64_t shortest_ms; /* of their spans */
    bool has_strays;
    size_t machine_count;
    struct series_set *set;
};

struct machine_series {
    const struct machine *machine;
    const struct read *read;
    struct head head;
    struct stored_list series;
};

/* Series with a job's id that are on none of its nodes. */
struct strays {
    const struct scan_target *target;
    struct head head;
    struct stored_list series;
};

struct strays_list {
    struct strays **items;
    size_t count, capacity;
};

struct host_batch {
    struct arena *arena; /* NULL if there is none */
    size_t period_index;
    double weight;
    struct machine_series *machines;
    size_t machine_count;
    struct map by_name;        /* struct machine_series */
    struct strays_list strays; /* in a period's first batch */
    struct map strays_by_id;   /* struct strays_list */
    struct read *reads;
    size_t read_count;
};

struct scan {
    struct querier *querier;
    struct arena *arena;
    struct scan_plan plan;
    struct periods periods;
    size_t period_index, host_index; /* where the next batch begins */
    double bytes_per_weight;         /* as seen in this period; 0 before its first reply */
    struct buffer head_key;
    size_t head_key_start; /* the length of what all those keys begin with */
    struct host_batch ahead[BATCHES_AHEAD];
    struct arena *visited; /* of the batch that was given last */
    struct loader loader;
};

static int64_t length_ms(struct span span)
{
    return span.to_ms - span.from_ms;
}

/* Of the next so many machines. */
static double expected_bytes(const struct scan *scan, const struct period *period, size_t count)
{
    double bytes =
        scan->bytes_per_weight > 0 ? scan->bytes_per_weight : (double)scan->plan.series_per_node;
    return bytes * period_weight(period, scan->host_index, scan->host_index + count);
}

static double batch_bytes(void)
{
    size_t share = memory_limit() ? memory_limit() / BATCHES_IN_MEMORY_LIMIT : BATCH_BYTES_MAX;
    return (double)MIN(MAX(share, BATCH_BYTES_MIN), BATCH_BYTES_MAX);
}

static size_t batch_size(const struct scan *scan, const struct period *period)
{
    size_t most = MIN(period->machines.count - scan->host_index, BATCH_HOSTS_MAX);
    size_t count = MIN(most, 1);
    while (count < most && expected_bytes(scan, period, count + 1) <=
                               batch_bytes() * (count < BATCH_HOSTS_MIN ? BATCH_EXCESS_MAX : 1))
        count++;
    return count;
}

/* Whether the series of all the machine's ports are read. */
static bool needs_any_port(const struct scan *scan, struct holder holder)
{
    return scan->plan.finds_tenants || holder.target->job->any_port;
}

static void begin_head_keys(struct scan *scan)
{
    struct buffer selectors = {scan->arena};
    selectors_put(&selectors, scan->plan.selectors);
    scan->head_key = request_cache_key(scan->querier->request, scan->arena, "head");
    buffer_put_int(&scan->head_key, (int64_t)hash_bytes(buffer_str(&selectors).ptr, selectors.len));
    scan->head_key_start = scan->head_key.len;
}

/* Under the key that has been put together. */
static struct head open_head(struct scan *scan, struct arena *arena, struct span span)
{
    const struct request_context *request = scan->querier->request;
    struct head head = head_open(request, arena, &scan->head_key, span,
                                 request->now_ms - scan->plan.final_after_ms);
    scan->head_key.len = scan->head_key_start;
    return head;
}

static struct head machine_head(struct scan *scan, struct arena *arena,
                                const struct machine *machine)
{
    /* The one without a name has only what the batch's job ids bring. */
    if (!machine->is_read_again || !machine->name.len)
        return (struct head){machine->span};
    buffer_put_part(&scan->head_key, machine->name);
    bool any_port = false;
    for (size_t i = 0; i < machine->holders.count; i++)
        any_port |= needs_any_port(scan, machine->holders.items[i]);
    for (size_t i = 0; !any_port && i < machine->holders.count; i++)
        buffer_put_part(&scan->head_key, machine->holders.items[i].node->name);
    buffer_put_char(&scan->head_key, 'm');
    return open_head(scan, arena, machine->span);
}

static struct head strays_head(struct scan *scan, struct arena *arena,
                               const struct scan_target *target)
{
    if (!target->is_read_again)
        return (struct head){target->span};
    const struct job *job = target->job;
    buffer_put_part(&scan->head_key, job->id);
    buffer_put_part(&scan->head_key, job->cluster);
    buffer_put_part(&scan->head_key, job->part);
    buffer_put_int(&scan->head_key, (int64_t)job->node_count);
    /* A node that is not read has strays too. */
    for (size_t i = 0; i < job->node_count; i++)
        if (!periods_read_node(&scan->plan, target, &job->nodes[i]))
            buffer_put_part(&scan->head_key, job->nodes[i].name);
    buffer_put_char(&scan->head_key, 's');
    return open_head(scan, arena, target->span);
}

static void add_strays(struct scan *scan, struct host_batch *batch, const struct period *period)
{
    struct read read = {SPAN_NEVER, TIME_MAX_MS, true};
    for (size_t i = 0; i < period->targets.count; i++) {
        const struct scan_target *target = period->targets.items[i];
        struct strays *strays = ARENA_NEW(batch->arena, struct strays);
        *strays = (struct strays){target, strays_head(scan, batch->arena, target)};
        read.span = span_cover(read.span, strays->head.to_read);
        ARRAY_PUSH(batch->arena, &batch->strays, strays);
        struct strs ids = job_stored_ids(batch->arena, target->job);
        for (size_t k = 0; k < ids.count; k++) {
            struct map_entry *same_id = map_entry(&batch->strays_by_id, ids.items[k]);
            if (!same_id->value)
                same_id->value = ARENA_NEW(batch->arena, struct strays_list);
            ARRAY_PUSH(batch->arena, (struct strays_list *)same_id->value, strays);
        }
    }
    if (batch->strays.count)
        batch->reads[batch->read_count++] = read;
}

/* How much longer than is bearable the read would be with `span` in it. */
static int64_t excess_ms(const struct read *read, struct span span)
{
    return length_ms(span_cover(read->span, span)) - SHARED_SLACK_MS -
           2 * MIN(read->shortest_ms, length_ms(span));
}

static const struct read *join_read(struct host_batch *batch, struct str name, struct span span)
{
    struct read *best = NULL;
    for (struct read *read = batch->reads; read < batch->reads + batch->read_count; read++)
        if (!best || excess_ms(read, span) < excess_ms(best, span))
            best = read;
    /* The host without a name sorts first, and has only series that are found as strays. */
    if (!best || (name.len && excess_ms(best, span) > 0 && batch->read_count < READS_PER_BATCH))
        *(best = &batch->reads[batch->read_count++]) = (struct read){span, TIME_MAX_MS};
    best->span = span_cover(best->span, span);
    best->shortest_ms = MIN(best->shortest_ms, length_ms(span));
    best->machine_count++;
    return best;
}

static struct selectors read_selectors(const struct scan *scan, const struct host_batch *batch,
                                       const struct read *read)
{
    struct strs names[2] = {0}; /* exact, and with any port */
    for (size_t i = 0; i < batch->machine_count; i++) {
        const struct machine *host = batch->machines[i].machine;
        for (size_t k = 0; batch->machines[i].read == read && k < host->holders.count; k++) {
            bool any_port = needs_any_port(scan, host->holders.items[k]);
            struct strs *list = &names[any_port];
            struct str name = any_port ? host->name : host->holders.items[k].node->name;
            if (name.len && (!list->count || !str_equal(*ARRAY_LAST(list), name)))
                ARRAY_PUSH(batch->arena, list, name);
        }
    }
    struct selectors plain = scan->plan.selectors;
    struct selectors selectors = {0};
    if (names[0].count || names[1].count)
        selectors = selectors_on_nodes(batch->arena, scan->plan.schema, plain, names[0], names[1]);
    if (!read->has_strays)
        return selectors;
    /* Series with the jobs' own ids can be anywhere. */
    struct strs ids = {0};
    for (size_t i = 0; i < batch->strays_by_id.count; i++)
        ARRAY_PUSH(batch->arena, &ids, batch->strays_by_id.items[i].key);
    struct matcher labelled = ids.count <= LISTED_IDS_MAX
                                  ? matcher_one_of(batch->arena, JOB_ID, ids)
                                  : (struct matcher){JOB_ID, MATCH_NOT_EQUAL};
    for (size_t i = 0; i < plain.count; i++)
        ARRAY_PUSH(batch->arena, &selectors, matchers_with(batch->arena, plain.items[i], labelled));
    return selectors;
}

static struct host_batch start_next_batch(struct scan *scan)
{
    if (scan->period_index == scan->periods.count)
        return (struct host_batch){0};
    const struct period *period = &scan->periods.items[scan->period_index];
    size_t from = scan->host_index;
    size_t count = batch_size(scan, period);
    struct arena *arena = arena_new(scan->arena);
    struct host_batch batch = {arena,
                               scan->period_index,
                               period_weight(period, from, from + count),
                               ARENA_ARRAY(arena, struct machine_series, count),
                               count,
                               .by_name = {arena},
                               .strays_by_id = {arena},
                               .reads = ARENA_ARRAY(arena, struct read, READS_PER_BATCH)};
    if (from == 0)
        add_strays(scan, &batch, period);
    for (size_t i = 0; i < count; i++) {
        struct machine_series *own = &batch.machines[i];
        own->machine = period->machines.items[from + i];
        own->head = machine_head(scan, arena, own->machine);
        own->read = join_read(&batch, own->machine->name, own->head.to_read);
        map_entry(&batch.by_name, own->machine->name)->value = own;
    }
    size_t bytes_each =
        (size_t)MIN(expected_bytes(scan, period, count), batch_bytes()) / MAX(count, 1);
    for (struct read *read = batch.reads; read < batch.reads + batch.read_count; read++) {
        struct select_request request = {read_selectors(scan, &batch, read), read->span,
                                         .expected_bytes = bytes_each * read->machine_count};
        read->set = tsdb_select(scan->querier, arena, request);
    }
    scan->host_index += count;
    if (scan->host_index == period->machines.count) {
        scan->period_index++;
        scan->host_index = 0;
        scan->bytes_per_weight = 0;
    }
    return batch;
}

struct scan *scan_start(struct querier *querier, struct arena *arena, struct scan_plan plan)
{
    struct scan *scan = ARENA_NEW(arena, struct scan);
    *scan = (struct scan){querier, arena, plan, .loader = tsdb_loader_new(querier, arena)};
    if (plan.selectors.count)
        scan->periods = periods_find(arena, &scan->plan);
    begin_head_keys(scan);
    for (size_t i = 0; i < BATCHES_AHEAD; i++)
        scan->ahead[i] = start_next_batch(scan);
    return scan;
}

static void visit_machine(const struct scan *scan, struct arena *arena, struct machine_series *own,
                          struct scan_visits *visits)
{
    const struct machine *machine = own->machine;
    struct stored_list series =
        head_complete(scan->querier->request, arena, &own->head, own->series);
    if (!series.count)
        return;
    struct host *host = host_make(arena, scan->plan.schema, series);
    struct str sole = job_stored_id(machine->holders.items[0].target->job);
    for (size_t i = 0; i < machine->holders.count; i++) {
        struct holder holder = machine->holders.items[i];
        sole = str_equal(sole, job_stored_id(holder.target->job)) ? sole : STR("");
        ARRAY_PUSH(arena, visits,
                   (struct scan_visit){holder.target, holder.node->name, holder.span, host});
    }
    if (scan->plan.finds_tenants)
        host_find_tenants(arena, scan->plan.schema, host, scan->loader, machine->span, sole);
}

static void visit_strays(const struct scan *scan, struct arena *arena, struct strays *strays,
                         struct scan_visits *visits)
{
    struct stored_list series =
        head_complete(scan->querier->request, arena, &strays->head, strays->series);
    struct map by_instance = {arena};
    for (size_t i = 0; i < series.count; i++) {
        struct map_entry *entry =
            map_entry(&by_instance, place_node(scan->plan.schema, series.items[i].labels));
        if (!entry->value)
            entry->value = ARENA_NEW(arena, struct stored_list);
        ARRAY_PUSH(arena, (struct stored_list *)entry->value, series.items[i]);
    }
    for (size_t i = 0; i < by_instance.count; i++) {
        const struct stored_list *own = by_instance.items[i].value;
        ARRAY_PUSH(arena, visits,
                   (struct scan_visit){strays->target, by_instance.items[i].key,
                                       strays->target->span,
                                       host_make(arena, scan->plan.schema, *own)});
    }
}

static void sort_series(const struct scan *scan, struct host_batch *batch, const struct read *read,
                        struct stored_series series)
{
    struct str instance = place_node(scan->plan.schema, series.labels);
    struct machine_series *own = map_get(&batch->by_name, instance_host(instance));
    if (own && own->read == read)
        ARRAY_PUSH(batch->arena, &own->series, series);
    const struct strays_list *owners =
        read->has_strays ? map_get(&batch->strays_by_id, labels_get(series.labels, JOB_ID)) : NULL;
    for (size_t i = 0; owners && i < owners->count; i++) {
        const struct scan_target *target = owners->items[i]->target;
        const struct job_node *node = job_find_node(target->job, instance);
        if (!node || !periods_read_node(&scan->plan, target, node))
            ARRAY_PUSH(batch->arena, &owners->items[i]->series, series);
    }
}

bool scan_has_more(const struct scan *scan)
{
    return scan->ahead[0].arena;
}

bool scan_next(struct scan *scan, struct scan_visits *visits, struct error *error)
{
    struct host_batch batch = scan->ahead[0];
    struct stored_list series[READS_PER_BATCH];
    arena_free(scan->visited);
    scan->visited = batch.arena;
    size_t bytes = 1;
    for (size_t i = 0; i < batch.read_count; i++) {
        if (!series_set_wait(batch.reads[i].set, &series[i], error))
            return false;
        bytes += series_set_bytes(batch.reads[i].set);
    }
    for (size_t i = 0; i < batch.machine_count; i++)
        bytes += head_bytes(&batch.machines[i].head);
    if (batch.period_index == scan->period_index)
        scan->bytes_per_weight = (double)bytes / batch.weight;
    memmove(scan->ahead, scan->ahead + 1, sizeof scan->ahead - sizeof *scan->ahead);
    scan->ahead[BATCHES_AHEAD - 1] = start_next_batch(scan);
    for (size_t i = 0; i < batch.read_count; i++)
        for (size_t k = 0; k < series[i].count; k++)
            sort_series(scan, &batch, &batch.reads[i], series[i].items[k]);
    *visits = (struct scan_visits){0};
    for (size_t i = 0; i < batch.machine_count; i++)
        visit_machine(scan, batch.arena, &batch.machines[i], visits);
    for (size_t i = 0; i < batch.strays.count; i++)
        visit_strays(scan, batch.arena, batch.strays.items[i], visits);
    return loader_check(scan->loader, error);
}
