/* The resolver, with providers of the test's own before the store's. None asks an upstream. */
#include "engine/jobs/coverage.h"
#include "engine/jobs/provider.h"
#include "engine/query/source.h"
#include "engine/store/summaries.h"
#include "tests/unit/base/fixture.h"

enum { FINGERPRINT = 7 };
#define T0 (19000 * DAY_MS)

/* Job N runs for the hour that begins N days after T0; an odd one is alice's. */
static const char *const ids[] = {"1", "2", "3"};
static int64_t late_start_ms; /* how much of each job's beginning the provider has lost */
static struct buffer asked;   /* the ids that it was asked for */
static struct error error;

static struct span run_of(struct str id)
{
    int64_t start_ms = T0 + (id.ptr[0] - '0') * DAY_MS;
    return (struct span){start_ms, start_ms + HOUR_MS - 1};
}

static struct job *make_job(struct arena *owner, struct str id, int64_t lost_ms)
{
    struct span run = {run_of(id).from_ms + lost_ms, run_of(id).to_ms};
    struct spans runs = {arena_copy(owner, &run, 1, sizeof run), 1};
    struct job_node node = {STR("n1"), runs};
    struct job job = {.id = str_copy(owner, id),
                      .user = id.ptr[0] % 2 ? STR("alice") : STR("bob"),
                      .interval_ms = SECOND_MS,
                      .runs = runs,
                      .nodes = arena_copy(owner, &node, 1, sizeof node),
                      .node_count = 1};
    return arena_copy(owner, &job, 1, sizeof job);
}

static bool discover(struct job_discovery *discovery, struct error *failure)
{
    (void)failure;
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (!span_is_empty(span_intersect(run_of(str_of(ids[i])), discovery->span)))
            ARRAY_PUSH(arena, discovery->ids, str_of(ids[i]));
    return true;
}

static bool make_jobs(struct lookup_batch *batch, struct error *failure)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct job_lookup *lookup = batch->items[i];
        buffer_put(&asked, lookup->id);
        if (str_is(lookup->id, "broken"))
            return error_set(failure, ERROR_UPSTREAM, "it is down");
        for (size_t k = 0; k < COUNT_OF(ids); k++)
            if (str_is(lookup->id, ids[k]))
                ARRAY_PUSH(lookup->keep, &lookup->jobs,
                           make_job(lookup->keep, lookup->id, late_start_ms));
    }
    return true;
}

static bool add_accounts(struct lookup_batch *batch, struct error *failure)
{
    (void)failure;
    for (size_t i = 0; i < batch->count; i++)
        for (size_t k = 0; k < batch->items[i]->jobs.count; k++)
            ((struct job *)batch->items[i]->jobs.items[k])->account = STR("physics");
    return true;
}

static bool resolve_aliases(struct job_resolver *resolver, struct strs list, struct error *failure)
{
    (void)resolver, (void)failure;
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = str_is(list.items[i], "9_1") ? STR("2") : list.items[i];
    return true;
}

static const struct job_provider first = {.discover = discover, .complete = make_jobs};
static const struct job_provider second = {resolve_aliases, .complete = add_accounts};
static const struct job_provider *const providers[] = {&first, &second, &provider_summaries};

static struct query_options options;
static struct schema schema;

static int set_up(void **state)
{
    open_arena(state);
    asked = (struct buffer){arena};
    late_start_ms = 0;
    schema = schema_builtin;
    assert_true(schema_prepare(arena, &schema, &error));
    options = (struct query_options){.jobs = {{providers, COUNT_OF(providers)},
                                              &schema,
                                              MINUTE_MS,
                                              store_open(arena, STR(""), store_migrations, &error),
                                              coverage_new(arena),
                                              FINGERPRINT},
                                     .analysis = {&schema},
                                     .limits = {100, 1000000}};
    return !options.jobs.store;
}

static int tear_down(void **state)
{
    cache_flush();
    return close_arena(state);
}

static struct matchers id_is(const char *id)
{
    return matchers_with(arena, (struct matchers){0},
                         (struct matcher){JOB_ID, MATCH_EQUAL, str_of(id)});
}

static struct query_context *last_query;

/* The chosen jobs' ids, in order, with a star for each that is only its summary. */
static struct str select_as(const struct principal *principal, struct matchers matchers,
                            struct span span, enum job_need need)
{
    struct job_choice choice;
    last_query = query_context_new(arena, &options, principal);
    asked.len = 0;
    assert_true(jobs_select(&last_query->resolver, matchers, span, need, &choice, &error));
    jobs_sort(&choice.jobs);
    struct buffer text = {arena};
    for (size_t i = 0; i < choice.jobs.count; i++)
        buffer_printf(&text, "%s%.*s%s", i ? " " : "", STR_ARG(choice.jobs.items[i]->id),
                      job_is_summary(choice.jobs.items[i]) ? "*" : "");
    return buffer_str(&text);
}

static struct str select_all(enum job_need need)
{
    return select_as(NULL, (struct matchers){0}, (struct span){T0, T0 + 9 * DAY_MS}, need);
}

static struct str select_id(const char *id, enum job_need need)
{
    return select_as(NULL, id_is(id), SPAN_NEVER, need);
}

static int64_t summarise(const char *id, int64_t fingerprint)
{
    struct transaction *transaction = store_write(arena, options.jobs.store);
    int64_t key = summaries_put(transaction, arena, make_job(arena, str_of(id), 0), fingerprint, 1,
                                (struct summary_values){0});
    assert_true(transaction_end(transaction, &error));
    return key;
}

TEST(test_a_later_provider_adds_to_an_earlier_ones_job)
{
    struct jobs jobs = {0};
    struct str id = STR("9_1");
    assert_true(jobs_find(&query_context_new(arena, &options, NULL)->resolver,
                          (struct strs){&id, 1}, &jobs, &error));
    assert_int_equal(jobs.count, 1);
    assert_str(jobs.items[0]->id, "9_1");
    assert_str(job_stored_id(jobs.items[0]), "2");
    assert_str(jobs.items[0]->account, "physics");
}

TEST(test_jobs_are_selected_by_time_and_labels)
{
    struct matcher bobs = {STR("user"), MATCH_EQUAL, STR("bob")};
    assert_str(select_all(JOB_NEEDS_SAMPLES), "1 2 3");
    assert_str(select_as(NULL, (struct matchers){0}, run_of(STR("3")), JOB_NEEDS_SAMPLES), "3");
    assert_str(select_as(NULL, (struct matchers){&bobs, 1}, SPAN_ALWAYS, JOB_NEEDS_SAMPLES), "2");
}

TEST(test_only_an_invalidated_job_is_looked_up_again)
{
    select_all(JOB_NEEDS_SAMPLES);
    assert_str(buffer_str(&asked), "123");
    struct cache_tags tags = {0};
    cache_tag_name(arena, &tags, STR("2"));
    cache_invalidate(tags);
    select_all(JOB_NEEDS_SAMPLES);
    assert_str(buffer_str(&asked), "2");
    select_all(JOB_NEEDS_SAMPLES);
    assert_str(buffer_str(&asked), "");
}

TEST(test_an_unknown_id_and_a_failure_are_not_cached)
{
    for (int i = 0; i < 2; i++) {
        struct job_choice choice;
        assert_str(select_id("8", JOB_NEEDS_SAMPLES), "");
        assert_str(buffer_str(&asked), "8");
        struct arena *own = arena_new(arena);
        assert_false(jobs_select(&query_context_new(own, &options, NULL)->resolver, id_is("broken"),
                                 SPAN_ALWAYS, JOB_NEEDS_SAMPLES, &choice, &error));
        assert_string_equal(error.message, "it is down");
        arena_free(own);
    }
}

static bool is_alices(const struct principal *principal, const struct job *job)
{
    return str_equal(job->user, principal->key);
}

TEST(test_another_users_job_is_as_if_it_did_not_exist)
{
    struct principal alice = {STR("alice"), is_alices};
    summarise("2", FINGERPRINT);
    assert_str(select_as(&alice, (struct matchers){0}, SPAN_ALWAYS, JOB_PREFERS_SUMMARY), "1 3");
    assert_str(select_as(&alice, id_is("2"), SPAN_ALWAYS, JOB_PREFERS_SUMMARY), "");
    assert_str(request_warnings(last_query->request).items[0],
               "job \"2\" is not known: no sample names it");
}

TEST(test_a_current_summary_spares_the_lookup_and_a_stale_one_does_not)
{
    summarise("1", FINGERPRINT);
    summarise("2", FINGERPRINT + 1);
    assert_str(select_all(JOB_PREFERS_SUMMARY), "1* 2 3");
    assert_str(buffer_str(&asked), "23");
    assert_true(coverage_take_gap(options.jobs.coverage));
    assert_str(select_all(JOB_PREFERS_SAMPLES), "1 2 3");
    assert_str(select_id("1", JOB_PREFERS_SUMMARY), "1");
}

TEST(test_a_summary_answers_where_samples_are_lost)
{
    summarise("1", FINGERPRINT);
    summarise("5", FINGERPRINT + 1);
    late_start_ms = 10 * MINUTE_MS;
    assert_str(select_id("1", JOB_PREFERS_SUMMARY), "1*");
    assert_str(select_id("1", JOB_PREFERS_SAMPLES), "1");
    assert_str(select_id("5", JOB_PREFERS_SAMPLES), "5*");
    assert_str(select_id("5", JOB_NEEDS_SAMPLES), "");
}

static bool count_series(void *count, struct series *series, struct error *failure)
{
    (void)series, (void)failure;
    ++*(int *)count;
    return true;
}

TEST(test_reading_a_derived_series_that_was_not_prefetched_is_an_error)
{
    struct query_context *query = query_context_new(arena, &options, NULL);
    struct matchers matchers = matchers_with(
        arena, id_is("1"), (struct matcher){METRIC_NAME, MATCH_EQUAL, STR("job_duration_seconds")});
    struct span run = run_of(STR("1"));
    struct span half = {run.from_ms, run.from_ms + HOUR_MS / 2};
    struct source *source = source_open(query, (struct selectors){&matchers, 1}, 0, run, &error);
    int count = 0;
    struct series_sink sink = {count_series, &count};
    assert_false(source_read(source, half, sink, &error));
    assert_int_equal(error.kind, ERROR_INTERNAL);

    struct derivations list = {0};
    source_announce(source, half);
    source_add_derivations(source, &list);
    assert_true(summary_derive(&query->summaries, list, &error));
    assert_true(source_read(source, half, sink, &error));
    assert_int_equal(count, 1);
    assert_false(source_read(source, run, sink, &error));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(test_a_later_provider_adds_to_an_earlier_ones_job),
        CASE(test_jobs_are_selected_by_time_and_labels),
        CASE(test_only_an_invalidated_job_is_looked_up_again),
        CASE(test_an_unknown_id_and_a_failure_are_not_cached),
        CASE(test_another_users_job_is_as_if_it_did_not_exist),
        CASE(test_a_current_summary_spares_the_lookup_and_a_stale_one_does_not),
        CASE(test_a_summary_answers_where_samples_are_lost),
        CASE(test_reading_a_derived_series_that_was_not_prefetched_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
