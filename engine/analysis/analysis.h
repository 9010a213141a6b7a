/* Runs rows of the catalogue on jobs. The aggregates that they ask for come from the cache, or from
 * one shared scan of the upstream. Many jobs are taken in batches, so that memory follows the
 * answer. */
#pragma once

#include "derive/catalogue/derivation.h"
#include "engine/tsdb/tsdb.h"

struct store;

struct analysis_options {
    const struct schema *schema;
    const struct finding_settings *findings;
    int64_t final_after_ms; /* from a job's end until no more of its samples come */
    struct store *store;    /* for jobs' earlier runs; may be NULL */
};

/* A row that another request is about to run on the running jobs that satisfy `matchers`. */
struct expected_row {
    struct matchers matchers;
    const struct selection *selection;
    struct span span;
};

/* One request's means of analysis. */
struct analyzer {
    struct querier *querier;
    struct analysis_options options;
    bool for_principal;
    /* Where a job's latest samples are read anyway, what these need of them is made too. */
    struct {
        struct expected_row *items;
        size_t count, capacity;
    } expected;
};

struct derivations {
    struct derivation **items;
    size_t count, capacity;
};

/* Appends a derivation to be run. */
struct derivation *analysis_add(const struct analyzer *analyzer, struct derivations *list,
                                const struct selection *selection, const struct job *job,
                                struct span span, bool job_named);

/* The same for one row over the whole job, with `given` as `=` matchers. */
struct derivation *analysis_add_named(const struct analyzer *analyzer, struct derivations *list,
                                      const char *name, struct labels given, const struct job *job);

/* Afterwards each has its `results` and `warnings`, from samples alone. An optional one whose job
 * is over a limit, ours or the upstream's, has failed, and warns of that. */
bool analysis_run(const struct analyzer *analyzer, struct derivations list, struct error *error);
