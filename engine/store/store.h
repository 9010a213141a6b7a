/* The SQLite file in `--data-dir`. Any number of threads and processes may use it at once: readers
 * never wait, writers take turns, and a transaction that is killed leaves nothing behind.
 *
 * A failure sticks to its transaction. Later calls on it do nothing and give no rows, so the code
 * reads straight down and checks once, in transaction_end(). */
#pragma once

#include "base/error.h"
#include "base/span.h"
#include "base/str.h"

#define STORE_FILE_NAME "jobscope.db"

struct transaction;

/* Scripts of SQL. The one at index N takes a file from version N to N + 1. */
struct migrations {
    const char *const *items;
    size_t count;
    /* If not NULL, it follows the script that takes a file to `version`, for what SQL cannot do. */
    void (*complete)(struct arena *arena, struct transaction *transaction, int64_t version);
};

extern const struct migrations store_migrations;

struct store;

/* Makes the folder and the file if they are missing, and migrates an older file. A newer, foreign
 * or damaged file is refused and not written to. An empty `folder` gives a store in memory, where
 * readers and writers wait for each other. The store closes with `arena`, which must outlive its
 * transactions. */
struct store *store_open(struct arena *arena, struct str folder, struct migrations migrations,
                         struct error *error);

/* A transaction serves one thread. Unless it has ended, it is rolled back with its arena. */
struct transaction;

/* Sees the store as it is now, whatever is written meanwhile. */
struct transaction *store_read(struct arena *arena, struct store *store);
/* Waits for other writers, for a minute at most, so keep it short. The wait can be cancelled. */
struct transaction *store_write(struct arena *arena, struct store *store);
/* Commits, or reports the first failure. Its statements are dead afterwards. */
bool transaction_end(struct transaction *transaction, struct error *error);
/* Runs statements that have no parameters and no rows. */
void transaction_run(struct transaction *transaction, const char *sql);

struct statement;

struct statement *statement_new(struct transaction *transaction, const char *sql);
/* Each call fills the next parameter. Bytes are copied. NaN is stored as NULL. */
void statement_bind_int(struct statement *statement, int64_t value);
void statement_bind_number(struct statement *statement, double value);
void statement_bind_text(struct statement *statement, struct str value);
void statement_bind_null(struct statement *statement);
/* Moves to the next row. After the last, the statement can be bound and run again. */
bool statement_next(struct statement *statement);
/* Returns whether to go on. It may allocate and unwind. */
typedef bool (*row_visitor)(void *context, const struct statement *row);
/* Runs a `SELECT visit(columns) FROM ...`, whose rows cost less than statement_next()'s and come in
 * no order. False if the visitor has stopped it. */
bool statement_visit(struct statement *statement, row_visitor visitor, void *context);
/* Runs it to the end. */
void statement_run(struct statement *statement);
/* The same, giving the first column of its last row, or 0. */
int64_t statement_run_int(struct statement *statement);

/* Columns of the present row, from 0. NULL reads as 0, NaN and the empty string. */
int64_t statement_int(const struct statement *statement, int column);
double statement_number(const struct statement *statement, int column);
/* Text or a blob, valid until the next row. */
struct str statement_text(const struct statement *statement, int column);
bool statement_is_null(const struct statement *statement, int column);
