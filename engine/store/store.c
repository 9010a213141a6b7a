#include "engine/store/store.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "base/guard.h"

enum {
    APPLICATION_ID = 0x4a6f6273, /* "Jobs" */
    IDLE_CONNECTIONS_MAX = 8,
    BUSY_PAUSE_MS = 5,
    BUSY_PAUSES_MAX = 12000,
    STEPS_BETWEEN_POLLS = 100000,
};

struct store {
    const char *path; /* for SQLite */
    const char *name; /* for people */
    int open_flags;
    int64_t version;

    pthread_mutex_t lock; /* for the rest */
    sqlite3 *idle[IDLE_CONNECTIONS_MAX];
    size_t idle_count;
};

struct transaction {
    struct arena *arena;
    struct store *store;
    sqlite3 *db; /* NULL once it has ended */
    struct statement *statements;
    struct error failure;
};

struct statement {
    struct transaction *transaction;
    sqlite3_stmt *handle;
    int bound;
    struct statement *next;
    sqlite3_value **cells; /* during statement_visit() */
};

struct visit {
    struct statement *statement;
    row_visitor visitor;
    void *context;
    bool has_stopped;
    struct error unwound;
};

static _Thread_local struct visit *visiting;

static bool is_sound(const struct transaction *transaction)
{
    return transaction->db && transaction->failure.kind == ERROR_NONE;
}

static bool fail_damaged(const struct store *store, const char *cause, struct error *error)
{
    return error_set(error, ERROR_INTERNAL,
                     "%s is damaged (%s); restore it from a backup, or move it away and import "
                     "again",
                     store->name, cause);
}

static int stop_reason(void)
{
    const atomic_int *stop = guard_stop();
    return stop ? *stop : ERROR_NONE;
}

static void check(struct transaction *transaction, int status)
{
    if (status == SQLITE_OK || transaction->failure.kind != ERROR_NONE)
        return;
    struct error *failure = &transaction->failure;
    const char *name = transaction->store->name;
    const char *cause = sqlite3_errmsg(transaction->db);
    if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
        fail_damaged(transaction->store, cause, failure);
    else if (stop_reason())
        error_set(failure, (enum error_kind)stop_reason(), "stopped while using %s", name);
    else if (status == SQLITE_BUSY)
        error_set(failure, ERROR_BUSY, "%s is locked by another program; try again", name);
    else
        error_set(failure, status == SQLITE_NOMEM ? ERROR_MEMORY : ERROR_INTERNAL, "%s: %s", name,
                  cause);
}

static int wait_while_busy(void *context, int pauses)
{
    (void)context;
    if (pauses >= BUSY_PAUSES_MAX || stop_reason())
        return 0;
    guard_run_background();
    sqlite3_sleep(BUSY_PAUSE_MS);
    return 1;
}

static int should_interrupt(void *context)
{
    (void)context;
    return stop_reason();
}

static bool call_visitor(void *context, struct error *error)
{
    (void)error;
    struct visit *visit = context;
    return visit->visitor(visit->context, visit->statement);
}

static void visit_row(sqlite3_context *call, int count, sqlite3_value **cells)
{
    (void)count;
    struct visit *visit = visiting;
    visit->statement->cells = cells;
    visit->has_stopped = !guard_run(call_visitor, visit, guard_stop(), &visit->unwound);
    if (visit->has_stopped)
        sqlite3_result_error_code(call, SQLITE_ERROR);
}

static void connect_new(struct transaction *transaction)
{
    const struct store *store = transaction->store;
    check(transaction, sqlite3_open_v2(store->path, &transaction->db, store->open_flags, NULL));
    if (!is_sound(transaction))
        return;
    sqlite3_busy_handler(transaction->db, wait_while_busy, NULL);
    sqlite3_progress_handler(transaction->db, STEPS_BETWEEN_POLLS, should_interrupt, NULL);
    check(transaction,
          sqlite3_create_function(transaction->db, "visit", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                  NULL, NULL, visit_row, sqlite3_result_null));
    /* Closing would write to the file, which must not happen to one that is refused. */
    sqlite3_db_config(transaction->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    transaction_run(transaction, "PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF;"
                                 "PRAGMA journal_size_limit = 67108864");
}

static void release(void *resource)
{
    struct transaction *transaction = resource;
    struct store *store = transaction->store;
    sqlite3 *db = transaction->db;
    if (!db)
        return;
    for (struct statement *each = transaction->statements; each; each = each->next) {
        sqlite3_finalize(each->handle);
        each->handle = NULL;
    }
    if (!sqlite3_get_autocommit(db))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    bool reusable = is_sound(transaction) && sqlite3_get_autocommit(db);
    transaction->db = NULL;

    pthread_mutex_lock(&store->lock);
    bool kept = reusable && store->idle_count < IDLE_CONNECTIONS_MAX;
    if (kept)
        store->idle[store->idle_count++] = db;
    pthread_mutex_unlock(&store->lock);
    if (!kept)
        sqlite3_close(db);
}

/* A connection on which nothing has begun. */
static struct transaction *borrow(struct arena *arena, struct store *store)
{
    struct transaction *transaction = ARENA_NEW(arena, struct transaction);
    transaction->arena = arena;
    transaction->store = store;
    arena_on_free(arena, release, transaction);

    pthread_mutex_lock(&store->lock);
    if (store->idle_count)
        transaction->db = store->idle[--store->idle_count];
    pthread_mutex_unlock(&store->lock);
    if (!transaction->db)
        connect_new(transaction);
    return transaction;
}

static int64_t read_int(struct transaction *transaction, const char *sql)
{
    return statement_run_int(statement_new(transaction, sql));
}

/* Asked in every transaction, because a newer program may migrate the file under this one. */
static int64_t read_version(struct transaction *transaction)
{
    const struct store *store = transaction->store;
    int64_t version = read_int(transaction, "PRAGMA user_version");
    if (is_sound(transaction) && version > store->version)
        error_set(
            &transaction->failure, ERROR_INTERNAL,
            "%s was written by a newer Jobscope: its schema is version %lld, and this program "
            "knows up to %lld; upgrade, or use another --data-dir",
            store->name, (long long)version, (long long)store->version);
    return version;
}

static struct transaction *begin(struct arena *arena, struct store *store, const char *sql)
{
    struct transaction *transaction = borrow(arena, store);
    transaction_run(transaction, sql);
    read_version(transaction);
    return transaction;
}

struct transaction *store_read(struct arena *arena, struct store *store)
{
    return begin(arena, store, "BEGIN");
}

struct transaction *store_write(struct arena *arena, struct store *store)
{
    return begin(arena, store, "BEGIN IMMEDIATE");
}

bool transaction_end(struct transaction *transaction, struct error *error)
{
    for (struct statement *each = transaction->statements; each; each = each->next)
        sqlite3_reset(each->handle);
    if (is_sound(transaction) && !sqlite3_get_autocommit(transaction->db))
        transaction_run(transaction, "COMMIT");
    release(transaction);
    if (transaction->failure.kind == ERROR_NONE)
        return true;
    *error = transaction->failure;
    return false;
}

void transaction_run(struct transaction *transaction, const char *sql)
{
    if (is_sound(transaction))
        check(transaction, sqlite3_exec(transaction->db, sql, NULL, NULL, NULL));
}

struct statement *statement_new(struct transaction *transaction, const char *sql)
{
    struct statement *statement = ARENA_NEW(transaction->arena, struct statement);
    *statement = (struct statement){.transaction = transaction, .next = transaction->statements};
    transaction->statements = statement;
    if (is_sound(transaction))
        check(transaction, sqlite3_prepare_v2(transaction->db, sql, -1, &statement->handle, NULL));
    return statement;
}

void statement_bind_int(struct statement *statement, int64_t value)
{
    if (is_sound(statement->transaction))
        check(statement->transaction,
              sqlite3_bind_int64(statement->handle, ++statement->bound, value));
}

void statement_bind_number(struct statement *statement, double value)
{
    if (is_sound(statement->transaction))
        check(statement->transaction,
              sqlite3_bind_double(statement->handle, ++statement->bound, value));
}

void statement_bind_text(struct statement *statement, struct str value)
{
    if (is_sound(statement->transaction))
        check(statement->transaction,
              sqlite3_bind_text64(statement->handle, ++statement->bound, value.len ? value.ptr : "",
                                  value.len, SQLITE_TRANSIENT, SQLITE_UTF8));
}

void statement_bind_null(struct statement *statement)
{
    statement_bind_number(statement, NAN);
}

bool statement_next(struct statement *statement)
{
    if (!is_sound(statement->transaction))
        return false;
    int status = sqlite3_step(statement->handle);
    if (status == SQLITE_ROW)
        return true;
    check(statement->transaction, status == SQLITE_DONE ? SQLITE_OK : status);
    sqlite3_reset(statement->handle);
    statement->bound = 0;
    return false;
}

bool statement_visit(struct statement *statement, row_visitor visitor, void *context)
{
    if (!is_sound(statement->transaction))
        return true;
    struct visit *outer = visiting;
    struct visit visit = {statement, visitor, context};
    visiting = &visit;
    int status = sqlite3_step(statement->handle);
    visiting = outer;
    check(statement->transaction, status == SQLITE_ROW || visit.has_stopped ? SQLITE_OK : status);
    sqlite3_reset(statement->handle);
    statement->bound = 0;
    statement->cells = NULL;
    if (visit.unwound.kind)
        guard_raise(visit.unwound.kind, "%s", visit.unwound.message);
    return !visit.has_stopped;
}

void statement_run(struct statement *statement)
{
    while (statement_next(statement))
        continue;
}

int64_t statement_run_int(struct statement *statement)
{
    int64_t value = 0;
    while (statement_next(statement))
        value = statement_int(statement, 0);
    return value;
}

/* Cheaper than sqlite3_column_int64() and its like, and safe since a connection has one thread. */
static sqlite3_value *cell(const struct statement *statement, int column)
{
    return statement->cells ? statement->cells[column]
                            : sqlite3_column_value(statement->handle, column);
}

int64_t statement_int(const struct statement *statement, int column)
{
    return sqlite3_value_int64(cell(statement, column));
}

double statement_number(const struct statement *statement, int column)
{
    sqlite3_value *value = cell(statement, column);
    return sqlite3_value_type(value) == SQLITE_NULL ? NAN : sqlite3_value_double(value);
}

struct str statement_text(const struct statement *statement, int column)
{
    sqlite3_value *value = cell(statement, column);
    const char *bytes = sqlite3_value_blob(value);
    return (struct str){bytes, bytes ? (size_t)sqlite3_value_bytes(value) : 0};
}

bool statement_is_null(const struct statement *statement, int column)
{
    return sqlite3_value_type(cell(statement, column)) == SQLITE_NULL;
}

/* Reads the whole file, and writes nothing. */
static bool inspect(struct arena *arena, struct store *store, int64_t *version, struct error *error)
{
    struct transaction *transaction = borrow(arena, store);
    transaction_run(transaction, "BEGIN");
    int64_t id = read_int(transaction, "PRAGMA application_id");
    bool blank = !id && !read_int(transaction, "SELECT count(*) FROM sqlite_schema");
    if (is_sound(transaction) && id != APPLICATION_ID && !blank)
        error_set(&transaction->failure, ERROR_INTERNAL,
                  "%s is another program's database; use another --data-dir", store->name);
    *version = read_version(transaction);
    struct statement *verdict = statement_new(transaction, "PRAGMA quick_check(1)");
    if (statement_next(verdict) && !str_is(statement_text(verdict, 0), "ok"))
        fail_damaged(store, "it fails SQLite's quick_check", &transaction->failure);
    if (is_sound(transaction) && (*version < 0 || blank != (*version == 0)))
        fail_damaged(store, "its schema's version is lost", &transaction->failure);
    return transaction_end(transaction, error);
}

/* SQLite does not wait for the lock that this takes, so two first users must try in turn. */
static bool use_wal(struct arena *arena, struct store *store, struct error *error)
{
    for (int pauses = 0;; pauses++) {
        struct transaction *transaction = borrow(arena, store);
        transaction_run(transaction, "PRAGMA journal_mode = WAL");
        if (transaction_end(transaction, error))
            return true;
        if (error->kind != ERROR_BUSY || pauses * BUSY_PAUSE_MS > SECOND_MS)
            return false;
        sqlite3_sleep(BUSY_PAUSE_MS);
    }
}

/* All steps or none. The version is read again, since another process may have been first. */
static bool migrate(struct arena *arena, struct store *store, struct migrations migrations,
                    struct error *error)
{
    struct transaction *transaction = store_write(arena, store);
    for (int64_t version = read_version(transaction); version < store->version; version++) {
        transaction_run(transaction, migrations.items[version]);
        if (migrations.complete)
            migrations.complete(arena, transaction, version + 1);
    }
    transaction_run(transaction,
                    str_format(arena, "PRAGMA application_id = %d; PRAGMA user_version = %zu",
                               APPLICATION_ID, migrations.count)
                        .ptr);
    return transaction_end(transaction, error);
}

static void close_store(void *resource)
{
    struct store *store = resource;
    while (store->idle_count)
        sqlite3_close(store->idle[--store->idle_count]);
    pthread_mutex_destroy(&store->lock);
}

/* Lets the last user fold the log into the file, so that the file alone is a whole copy. */
static void allow_checkpoint(void *resource)
{
    struct store *store = resource;
    for (size_t i = 0; i < store->idle_count; i++)
        sqlite3_db_config(store->idle[i], SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
}

static bool place_in_folder(struct arena *arena, struct store *store, struct str folder,
                            struct error *error)
{
    const char *path = str_copy(arena, folder).ptr;
    /* The file says who ran what, so it is not for every user of the machine. */
    if (mkdir(path, 0750) != 0 && errno != EEXIST)
        return error_set(error, ERROR_BAD_DATA, "cannot make the folder %s: %s", path,
                         strerror(errno));
    store->name = str_format(arena, "%s/" STORE_FILE_NAME, path).ptr;
    /* SQLite would take a name that begins with "file:" for a URI. */
    store->path = str_format(arena, "%s%s", *path == '/' ? "" : "./", store->name).ptr;
    return true;
}

static void close_anchor(void *db)
{
    sqlite3_close(db);
}

static void place_in_memory(struct arena *arena, struct store *store)
{
    store->name = "the store in memory";
    store->path = str_format(arena, "file:/jobscope-%p?vfs=memdb", (void *)store).ptr;
    store->open_flags |= SQLITE_OPEN_URI;
    /* The data lasts as long as one connection does. */
    sqlite3 *anchor = NULL;
    sqlite3_open_v2(store->path, &anchor, store->open_flags, NULL);
    arena_on_free(arena, close_anchor, anchor);
}

struct store *store_open(struct arena *arena, struct str folder, struct migrations migrations,
                         struct error *error)
{
    struct store *store = ARENA_NEW(arena, struct store);
    store->open_flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    store->version = (int64_t)migrations.count;
    pthread_mutex_init(&store->lock, NULL);
    arena_on_free(arena, close_store, store);
    if (!folder.len)
        place_in_memory(arena, store);
    else if (!place_in_folder(arena, store, folder, error))
        return NULL;

    int64_t version = 0;
    if (!inspect(arena, store, &version, error) || !use_wal(arena, store, error) ||
        (version < store->version && !migrate(arena, store, migrations, error)))
        return NULL;
    arena_on_free(arena, allow_checkpoint, store);
    return store;
}
