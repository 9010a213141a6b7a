/* Reads summaries; summaries_write.c writes them. */
#include "engine/store/summaries.h"

#include "base/array.h"
#include "base/map.h"
#include "proto/json_tree.h"

/* Values are looked up job by job where a scan would pass this many others' for each. */
enum { SCAN_SPARSENESS_MAX = 16 };
/* Keys are dealt to the shares in runs, so that a share passes over whole pages of the table. A
 * summary keeps its key when it is made again, so no two shares' transactions both see it. */
enum { RUN_KEYS = 1024 };

#define SELECT_SUMMARIES                                                                           \
    "SELECT visit(id, jobid, cluster, user, account, partition, name, start_ms, end_ms, runs,"     \
    " nodes, interval_ms, measured_seconds, state, fingerprint, summarised_ms,"                    \
    " several_users, outcome) FROM summaries "

enum column {
    COLUMN_ID,
    COLUMN_JOBID,
    COLUMN_CLUSTER,
    COLUMN_USER,
    COLUMN_ACCOUNT,
    COLUMN_PARTITION,
    COLUMN_NAME,
    COLUMN_START,
    COLUMN_END,
    COLUMN_RUNS,
    COLUMN_NODES,
    COLUMN_INTERVAL,
    COLUMN_MEASURED,
    COLUMN_STATE,
    COLUMN_FINGERPRINT,
    COLUMN_SUMMARISED,
    COLUMN_SEVERAL_USERS,
    COLUMN_OUTCOME,
};

static const struct json_value *parse(struct arena *arena, struct str text)
{
    struct error ignored;
    return text.len ? json_parse(arena, text, ERROR_INTERNAL, &ignored) : NULL;
}

/* The file can be edited by hand, and nothing that it holds may overflow a sum of times. */
static struct span run_between(int64_t start_ms, int64_t end_ms)
{
    start_ms = MIN(MAX(start_ms, -TIME_MAX_MS), TIME_MAX_MS);
    return (struct span){start_ms, MIN(MAX(end_ms, start_ms + 1) - 1, TIME_MAX_MS)};
}

static struct spans read_runs(struct arena *arena, const struct statement *row)
{
    const struct json_value *list = parse(arena, statement_text(row, COLUMN_RUNS));
    struct spans runs = {0};
    for (size_t i = 0; i < json_count(list); i++)
        ARRAY_PUSH(arena, &runs,
                   run_between(json_as_int(json_at(json_at(list, i), 0), 0),
                               json_as_int(json_at(json_at(list, i), 1), 0)));
    if (runs.count)
        spans_join(&runs, 0);
    else
        ARRAY_PUSH(arena, &runs,
                   run_between(statement_int(row, COLUMN_START), statement_int(row, COLUMN_END)));
    return runs;
}

static enum summary_state read_state(const struct statement *row, int64_t fingerprint)
{
    struct str state = statement_text(row, COLUMN_STATE);
    if (str_is(state, "samples_gone"))
        return SUMMARY_SAMPLES_GONE;
    if (statement_int(row, COLUMN_FINGERPRINT) != fingerprint)
        return SUMMARY_STALE;
    if (str_is(state, "current"))
        return SUMMARY_CURRENT;
    return str_is(state, "failed") ? SUMMARY_FAILED : SUMMARY_STALE;
}

struct job_reader {
    struct arena *scratch;
    struct summary_visitor visitor;
};

static bool visit_job(void *context, const struct statement *row)
{
    struct arena *scratch = ((struct job_reader *)context)->scratch;
    struct summary_visitor visitor = ((struct job_reader *)context)->visitor;
    arena_reset(scratch);
    struct job job = {
        .id = statement_text(row, COLUMN_JOBID),
        .cluster = statement_text(row, COLUMN_CLUSTER),
        .user = statement_text(row, COLUMN_USER),
        .account = statement_text(row, COLUMN_ACCOUNT),
        .partition = statement_text(row, COLUMN_PARTITION),
        .name = statement_text(row, COLUMN_NAME),
        .id_use = statement_int(row, COLUMN_SEVERAL_USERS) ? JOB_ID_MIXED : JOB_ID_UNIQUE,
        .origin = JOB_FROM_SUMMARY,
        .outcome = outcome_of(statement_text(row, COLUMN_OUTCOME)),
        .interval_ms = statement_int(row, COLUMN_INTERVAL),
        .runs = read_runs(scratch, row),
        .unlisted_nodes = (size_t)statement_int(row, COLUMN_NODES),
        .summary = {read_state(row, visitor.fingerprint), statement_int(row, COLUMN_ID),
                    statement_int(row, COLUMN_SUMMARISED) != 0,
                    statement_int(row, COLUMN_MEASURED)}};
    job.interval_ms = MIN(MAX(job.interval_ms, 1), TIME_MAX_MS);
    job.last_sample_ms = job_end_ms(&job) - job.interval_ms;
    visitor.visit(visitor.context, &job);
    return true;
}

/* Whether the span has half the time in which the stored jobs have ended. */
static bool covers_most(struct transaction *transaction, struct span span)
{
    struct statement *select =
        statement_new(transaction, "SELECT 2.0 * (min(last, ?) - max(first, ?)) > last - first FROM"
                                   " (SELECT min(end_ms) AS first FROM summaries),"
                                   " (SELECT max(end_ms) AS last FROM summaries)");
    statement_bind_int(select, span.to_ms);
    statement_bind_int(select, span.from_ms);
    return statement_run_int(select);
}

/* For most of the table, this is quicker than to look each row up from the index. */
static void scan_span(struct transaction *transaction, struct span span, size_t share,
                      struct job_reader *reader)
{
    struct statement *next =
        statement_new(transaction, "SELECT min(id) FROM summaries WHERE id > ?");
    struct statement *select =
        statement_new(transaction, SELECT_SUMMARIES
                      "NOT INDEXED WHERE end_ms >= ? AND start_ms <= ? AND id BETWEEN ? AND ?");
    for (int64_t last = 0;;) {
        statement_bind_int(next, last);
        int64_t first = statement_run_int(next);
        if (!first)
            return;
        last = first | (RUN_KEYS - 1);
        if ((size_t)first / RUN_KEYS % SUMMARY_SHARES != share)
            continue;
        statement_bind_int(select, span.from_ms);
        statement_bind_int(select, span.to_ms);
        statement_bind_int(select, first);
        statement_bind_int(select, last);
        statement_visit(select, visit_job, reader);
    }
}

void summaries_visit_span(struct transaction *transaction, struct arena *arena, struct span span,
                          size_t share, struct summary_visitor visitor)
{
    struct job_reader reader = {arena_new(arena), visitor};
    if (covers_most(transaction, span)) {
        scan_span(transaction, span, share, &reader);
        return;
    }
    struct statement *select = statement_new(
        transaction, SELECT_SUMMARIES "WHERE end_ms >= ? AND start_ms <= ? AND id / ? % ? = ?");
    statement_bind_int(select, span.from_ms);
    statement_bind_int(select, span.to_ms);
    statement_bind_int(select, RUN_KEYS);
    statement_bind_int(select, SUMMARY_SHARES);
    statement_bind_int(select, (int64_t)share);
    statement_visit(select, visit_job, &reader);
}

void summaries_visit_ids(struct transaction *transaction, struct arena *arena, struct strs ids,
                         struct summary_visitor visitor)
{
    struct statement *select = statement_new(transaction, SELECT_SUMMARIES "WHERE jobid = ?");
    struct arena *scratch = arena_new(arena);
    for (size_t i = 0; i < ids.count; i++) {
        statement_bind_text(select, ids.items[i]);
        statement_visit(select, visit_job, &(struct job_reader){scratch, visitor});
    }
}

void summaries_list_due(struct transaction *transaction, struct arena *arena, int64_t fingerprint,
                        int64_t now_ms, struct strs *ids)
{
    /* In parts that the index answers without passing over the current ones. */
    struct statement *select = statement_new(
        transaction,
        "SELECT jobid FROM summaries WHERE state = 'stale'"
        " UNION ALL SELECT jobid FROM summaries WHERE state = 'current' AND fingerprint < ?1"
        " UNION ALL SELECT jobid FROM summaries WHERE state = 'current' AND fingerprint > ?1"
        " UNION ALL SELECT jobid FROM summaries WHERE state = 'failed'"
        " AND (fingerprint != ?1 OR retry_ms <= ?2)");
    statement_bind_int(select, fingerprint);
    statement_bind_int(select, now_ms);
    while (statement_next(select))
        ARRAY_PUSH(arena, ids, str_copy(arena, statement_text(select, 0)));
}

void summaries_sort_ids(struct transaction *transaction, struct arena *arena, struct strs ids,
                        struct strs *with, struct strs *without)
{
    struct statement *exists =
        statement_new(transaction, "SELECT EXISTS (SELECT 1 FROM summaries WHERE jobid = ?)");
    for (size_t i = 0; i < ids.count; i++) {
        statement_bind_text(exists, ids.items[i]);
        struct strs *list = statement_run_int(exists) ? with : without;
        ARRAY_PUSH(arena, list, ids.items[i]);
    }
}

struct value_reader {
    struct statement *select;
    struct map labels; /* by their text; a row has few different sets */
    value_visitor visit;
    void *context;
    int64_t first;
    const size_t *places; /* for each key from the first, its job's index plus 1, or 0 */
};

static struct labels labels_of(struct map *known, struct str text)
{
    if (str_equal(text, STR("{}")))
        return (struct labels){0};
    struct map_entry *entry = map_entry(known, text);
    if (!entry->value) {
        const struct json_value *object = parse(known->arena, entry->key);
        struct label *items = ARENA_ARRAY(known->arena, struct label, json_count(object));
        for (size_t i = 0; i < json_count(object); i++)
            items[i] = (struct label){object->items[i].key, json_as_str(&object->items[i])};
        struct labels labels = labels_make(items, json_count(object));
        entry->value = arena_copy(known->arena, &labels, 1, sizeof labels);
    }
    return *(const struct labels *)entry->value;
}

static bool visit_value(void *context, const struct statement *row)
{
    struct value_reader *reader = context;
    size_t place = reader->places[statement_int(row, 0) - reader->first];
    return !place || reader->visit(reader->context, place - 1,
                                   labels_of(&reader->labels, statement_text(row, 1)),
                                   statement_number(row, 2));
}

static bool visit_keys(struct value_reader *reader, const char *series, int64_t first, int64_t last,
                       const size_t *places)
{
    struct statement *select = reader->select;
    statement_bind_text(select, str_of(series));
    statement_bind_int(select, first);
    statement_bind_int(select, last);
    reader->first = first;
    reader->places = places;
    return statement_visit(select, visit_value, reader);
}

struct summary_keys summary_keys_of(struct arena *arena, struct jobs jobs)
{
    struct summary_keys keys = {ARENA_ARRAY(arena, int64_t, jobs.count), jobs.count, INT64_MAX};
    for (size_t i = 0; i < jobs.count; i++) {
        int64_t key = keys.items[i] = jobs.items[i]->summary.key;
        keys.first = key > 0 ? MIN(keys.first, key) : keys.first;
        keys.last = MAX(keys.last, key);
    }
    if (!keys.last || (uint64_t)(keys.last - keys.first) / SCAN_SPARSENESS_MAX >= keys.count)
        return keys;
    keys.places = ARENA_ARRAY(arena, size_t, (size_t)(keys.last - keys.first) + 1);
    for (size_t i = 0; i < keys.count; i++)
        if (keys.items[i] > 0)
            keys.places[keys.items[i] - keys.first] = i + 1;
    return keys;
}

void summaries_visit_values(struct transaction *transaction, struct arena *arena,
                            struct summary_keys keys, const char *series, value_visitor visit,
                            void *context)
{
    if (!keys.last)
        return;
    struct value_reader reader = {
        statement_new(transaction, "SELECT visit(summary, labels, value) FROM summary_values"
                                   " WHERE series = (SELECT id FROM summary_series WHERE name = ?)"
                                   " AND summary BETWEEN ? AND ?"),
        {arena},
        visit,
        context};
    if (keys.places) {
        visit_keys(&reader, series, keys.first, keys.last, keys.places);
        return;
    }
    for (size_t place = 1; place <= keys.count; place++) {
        int64_t key = keys.items[place - 1];
        if (key > 0 && !visit_keys(&reader, series, key, key, &place))
            return;
    }
}

int64_t summaries_count(struct transaction *transaction)
{
    return statement_run_int(statement_new(
        transaction, "SELECT (SELECT count(*) FROM summaries) - count(*) FROM summaries"
                     " WHERE state IN ('failed', 'stale') AND summarised_ms = 0"));
}

int64_t summaries_latest_ms(struct transaction *transaction)
{
    return statement_run_int(
        statement_new(transaction, "SELECT max(summarised_ms) FROM summaries"));
}
