#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/guard.h"
#include "engine/store/changes.h"
#include "sys/read_file.h"
#include "tests/unit/base/fixture.h"

static const char *const scripts[] = {
    "CREATE TABLE t (n INTEGER)",
    "ALTER TABLE t ADD COLUMN twice; UPDATE t SET twice = 2 * n",
    "UPDATE t SET n = 0; not SQL",
};

static struct str folder, path;
static struct error error;

static int make_folder(void **state)
{
    open_arena(state);
    folder = str_copy(arena, STR("/tmp/jobscope-store-XXXXXX"));
    bool made = mkdtemp((char *)folder.ptr);
    path = str_format(arena, "%s/" STORE_FILE_NAME, folder.ptr);
    return !made;
}

static int remove_folder(void **state)
{
    unlink(path.ptr);
    unlink(str_format(arena, "%s-wal", path.ptr).ptr);
    unlink(str_format(arena, "%s-shm", path.ptr).ptr);
    rmdir(folder.ptr);
    return close_arena(state);
}

static struct store *open_version(struct arena *holder, size_t version)
{
    return store_open(holder, folder, (struct migrations){scripts, version}, &error);
}

static bool change(struct store *store, const char *sql)
{
    struct arena *own = arena_new(NULL);
    struct transaction *transaction = store_write(own, store);
    transaction_run(transaction, sql);
    struct error failure;
    bool done = transaction_end(transaction, &failure);
    arena_free(own);
    return done;
}

static int64_t ask(struct store *store, const char *sql)
{
    struct transaction *transaction = store_read(arena, store);
    struct statement *statement = statement_new(transaction, sql);
    assert_true(statement_next(statement));
    int64_t value = statement_int(statement, 0);
    assert_true(transaction_end(transaction, &error));
    return value;
}

static void write_file(size_t version, const char *sql)
{
    struct arena *holder = arena_new(arena);
    assert_true(change(open_version(holder, version), sql));
    arena_free(holder);
}

static void overwrite(long offset, const char *bytes)
{
    FILE *file = fopen(path.ptr, "r+");
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    assert_true(fputs(bytes, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static void assert_refused_untouched(size_t version, const char *cause)
{
    struct str before;
    struct str after;
    assert_true(file_read(arena, path, 1 << 20, &before, &error));
    struct arena *holder = arena_new(arena);
    assert_null(open_version(holder, version));
    arena_free(holder);
    assert_non_null(strstr(error.message, cause));
    assert_non_null(strstr(error.message, path.ptr));
    assert_true(file_read(arena, path, 1 << 20, &after, &error));
    assert_true(str_equal(before, after));
}

TEST(test_older_file_is_migrated_once_with_its_data)
{
    write_file(1, "INSERT INTO t VALUES (21)");
    write_file(2, "UPDATE t SET n = 1");
    assert_int_equal(ask(open_version(arena, 2), "SELECT twice FROM t"), 42);
}

TEST(test_failed_migration_leaves_the_old_version)
{
    write_file(1, "INSERT INTO t VALUES (21)");
    assert_refused_untouched(3, "syntax error");
    assert_int_equal(ask(open_version(arena, 1), "SELECT n FROM t"), 21);
}

TEST(test_newer_file_is_refused)
{
    write_file(2, "");
    assert_refused_untouched(1, "newer Jobscope");
}

TEST(test_file_migrated_by_another_program_is_no_longer_written)
{
    struct store *old = open_version(arena, 1);
    write_file(2, "");
    assert_false(change(old, "INSERT INTO t (n) VALUES (1)"));
}

TEST(test_foreign_file_is_refused)
{
    write_file(1, "PRAGMA application_id = 7");
    assert_refused_untouched(1, "another program's");
}

TEST(test_damaged_file_is_refused)
{
    write_file(1, "INSERT INTO t VALUES (21)");
    overwrite(4096, "a page of something else");
    assert_refused_untouched(2, "is damaged");
    overwrite(0, "not a database");
    assert_refused_untouched(2, "is damaged");
}

static bool insert_and_unwind(void *transaction, struct error *unused)
{
    (void)unused;
    transaction_run(transaction, "INSERT INTO t VALUES (1), (2)");
    statement_next(statement_new(transaction, "SELECT n FROM t"));
    guard_raise(ERROR_MEMORY, "no memory");
}

TEST(test_unwinding_rolls_back_and_frees_the_lock)
{
    struct store *store = open_version(arena, 1);
    struct arena *request = arena_new(arena);
    assert_false(guard_run(insert_and_unwind, store_write(request, store), NULL, &error));
    arena_free(request);
    assert_true(change(store, "INSERT INTO t VALUES (5)"));
    assert_int_equal(ask(store, "SELECT sum(n) FROM t"), 5);
}

struct adder {
    struct statement *select;
    int64_t sum, rows, stop_after, unwind_after;
};

static bool add_row(void *context, const struct statement *row)
{
    struct adder *adder = context;
    adder->sum += statement_int(row, 0) * (int64_t)statement_text(row, 1).len;
    if (++adder->rows == adder->unwind_after)
        guard_raise(ERROR_MEMORY, "no memory");
    return adder->rows != adder->stop_after;
}

static bool add_rows_from_2(void *context, struct error *unused)
{
    (void)unused;
    struct adder *adder = context;
    statement_bind_int(adder->select, 2);
    return statement_visit(adder->select, add_row, adder);
}

TEST(test_visit_that_stops_or_unwinds_leaves_the_statement_fit_for_another)
{
    struct store *store = open_version(arena, 1);
    assert_true(change(store, "INSERT INTO t VALUES (1), (2), (3), (4), (5)"));
    struct transaction *transaction = store_read(arena, store);
    struct statement *select =
        statement_new(transaction, "SELECT visit(n, 'ten bytes.') FROM t WHERE n >= ?");

    struct adder stops = {select, .stop_after = 2};
    assert_false(add_rows_from_2(&stops, &error));
    assert_int_equal(stops.rows, 2);

    struct adder unwinds = {select, .unwind_after = 3};
    assert_false(guard_run(add_rows_from_2, &unwinds, NULL, &error));
    assert_int_equal(error.kind, ERROR_MEMORY);
    assert_int_equal(unwinds.rows, 3);

    struct adder whole = {select};
    assert_true(add_rows_from_2(&whole, &error));
    assert_int_equal(whole.sum, 140);
    assert_true(transaction_end(transaction, &error));
}

enum { THREADS = 12, INCREMENTS = 10 };

static void *increment(void *store)
{
    for (int i = 0; i < INCREMENTS; i++)
        change(store, "UPDATE t SET n = n + 1");
    return NULL;
}

TEST(test_threads_lose_no_write_on_disk_or_in_memory)
{
    struct store *stores[] = {open_version(arena, 1),
                              store_open(arena, STR(""), (struct migrations){scripts, 1}, &error)};
    for (size_t s = 0; s < COUNT_OF(stores); s++) {
        assert_true(change(stores[s], "INSERT INTO t VALUES (0)"));
        pthread_t threads[THREADS];
        for (size_t i = 0; i < THREADS; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, increment, stores[s]), 0);
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        assert_int_equal(ask(stores[s], "SELECT n FROM t"), THREADS * INCREMENTS);
    }
}

TEST(test_reader_keeps_its_view_while_an_import_is_noted)
{
    struct store *store = store_open(arena, folder, store_migrations, &error);
    struct transaction *reader = store_read(arena, store);
    struct transaction *writer = store_write(arena, store);
    changes_note(writer, "sacct", SPAN_ALWAYS);
    assert_true(transaction_end(writer, &error));
    assert_int_equal(changes_latest(reader), 0);
    assert_int_equal(changes_latest(store_read(arena, store)), 1);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(test_older_file_is_migrated_once_with_its_data),
        IN_FOLDER(test_failed_migration_leaves_the_old_version),
        IN_FOLDER(test_newer_file_is_refused),
        IN_FOLDER(test_file_migrated_by_another_program_is_no_longer_written),
        IN_FOLDER(test_foreign_file_is_refused),
        IN_FOLDER(test_damaged_file_is_refused),
        IN_FOLDER(test_unwinding_rolls_back_and_frees_the_lock),
        IN_FOLDER(test_visit_that_stops_or_unwinds_leaves_the_statement_fit_for_another),
        IN_FOLDER(test_threads_lose_no_write_on_disk_or_in_memory),
        IN_FOLDER(test_reader_keeps_its_view_while_an_import_is_noted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
