#include "sys/cache.h"

#include <pthread.h>

#include "base/array.h"
#include "base/guard.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "sys/clock.h"
#include "sys/metrics.h"
#include "sys/thread.h"

enum { BUCKETS = 1 << 16, SWEPT_BUCKETS = 64 };
/* A tag is one of these slots. The first are for days, which share one after eleven years. */
enum { DAY_TAGS = 1 << 12, TAGS = 1 << 18 };
/* An expired entry stays this long, as the start for its successor. */
#define EXPIRED_KEPT_MS (5 * MINUTE_MS)
#define UNLIMITED_CACHE_BYTES ((size_t)1 << 30)

enum phase { PENDING, FILLED, GIVEN_UP };

struct cache_entry {
    struct cache_entry *next_in_bucket;
    struct cache_entry *newer, *older; /* among the listed ones */
    uint64_t hash;
    enum phase phase;
    bool listed, is_private, is_cyclic;
    size_t holders;
    struct arena *contents;
    const void *value;
    int64_t filled_ms, expires_ms;
    struct cache_entry *before; /* the expired one that it replaces, which its owner holds */
    struct cache_tags tags;
    uint32_t epoch;    /* when its owner began */
    int64_t opened_ms; /* by the wall clock */
    size_t bytes;
    size_t key_length;
    char key[];
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t settled;
    struct cache_entry *buckets[BUCKETS];
    struct cache_entry *newest, *oldest;
    size_t bytes;
} cache = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static _Atomic uint32_t latest_epoch;
static uint32_t invalidated_in[TAGS]; /* the latest epoch, by tag; under the cache's lock */

void cache_tag_name(struct arena *arena, struct cache_tags *tags, struct str name)
{
    ARRAY_PUSH(arena, tags, DAY_TAGS + (uint32_t)(hash_stable(name) % (TAGS - DAY_TAGS)));
}

void cache_tag_time(struct arena *arena, struct cache_tags *tags, struct span span)
{
    int64_t first = timestamp_floor(span.from_ms, DAY_MS) / DAY_MS;
    for (int64_t day = first; day * DAY_MS <= span.to_ms && day < first + DAY_TAGS; day++)
        ARRAY_PUSH(arena, tags, (uint32_t)day % DAY_TAGS);
}

void cache_invalidate(struct cache_tags tags)
{
    pthread_mutex_lock(&cache.lock);
    uint32_t epoch = ++latest_epoch;
    for (size_t i = 0; i < tags.count; i++)
        invalidated_in[tags.items[i]] = epoch;
    pthread_mutex_unlock(&cache.lock);
}

uint32_t cache_epoch(void)
{
    return latest_epoch;
}

/* The functions down to give_up() need the lock. */

static bool is_invalidated(const struct cache_entry *entry)
{
    /* It was computed while the clock was ahead, when running jobs seemed long finished. */
    if (entry->opened_ms > clock_now_ms() + SECOND_MS)
        return true;
    for (size_t i = 0; entry->epoch != latest_epoch && i < entry->tags.count; i++)
        if (invalidated_in[entry->tags.items[i]] > entry->epoch)
            return true;
    return false;
}

static void destroy_if_unused(struct cache_entry *entry)
{
    if (entry->listed || entry->holders)
        return;
    arena_free(entry->contents);
    memory_free(entry, sizeof *entry + entry->key_length);
}

static void leave_order(struct cache_entry *entry)
{
    *(entry->newer ? &entry->newer->older : &cache.newest) = entry->older;
    *(entry->older ? &entry->older->newer : &cache.oldest) = entry->newer;
}

static void become_newest(struct cache_entry *entry)
{
    entry->newer = NULL;
    entry->older = cache.newest;
    *(cache.newest ? &cache.newest->newer : &cache.oldest) = entry;
    cache.newest = entry;
}

static struct cache_entry **find(uint64_t hash, struct str key)
{
    struct cache_entry **link = &cache.buckets[hash % BUCKETS];
    while (*link && ((*link)->hash != hash ||
                     !str_equal((struct str){(*link)->key, (*link)->key_length}, key)))
        link = &(*link)->next_in_bucket;
    return link;
}

static void list(struct cache_entry *entry)
{
    entry->next_in_bucket = NULL;
    *find(entry->hash, (struct str){entry->key, entry->key_length}) = entry;
    become_newest(entry);
    entry->listed = true;
    cache.bytes += entry->bytes;
    metric_set(METRIC_CACHE_BYTES, (int64_t)cache.bytes);
    metric_add(METRIC_CACHE_ENTRIES, 1);
}

static void unlist(struct cache_entry *entry)
{
    if (!entry->listed)
        return;
    *find(entry->hash, (struct str){entry->key, entry->key_length}) = entry->next_in_bucket;
    leave_order(entry);
    entry->listed = false;
    cache.bytes -= entry->bytes;
    metric_set(METRIC_CACHE_BYTES, (int64_t)cache.bytes);
    metric_add(METRIC_CACHE_ENTRIES, -1);
    destroy_if_unused(entry);
}

/* Stops at the first cyclic entry whose expiry is later than `spared_after_ms`. */
static size_t evict(size_t bytes, int64_t spared_after_ms)
{
    size_t freed = 0;
    for (struct cache_entry *entry = cache.oldest, *next = NULL;
         entry && freed < bytes && !(entry->is_cyclic && entry->expires_ms > spared_after_ms);
         entry = next) {
        next = entry->newer;
        if (!entry->holders) {
            freed += entry->bytes;
            unlist(entry);
        }
    }
    return freed;
}

/* Looks at a few buckets in turn, so that what has expired does not wait for memory to run short.
 */
static void sweep(int64_t now_ms)
{
    static size_t cursor;
    for (int i = 0; i < SWEPT_BUCKETS; i++) {
        struct cache_entry *entry = cache.buckets[cursor++ % BUCKETS];
        for (struct cache_entry *next = NULL; entry; entry = next) {
            next = entry->next_in_bucket;
            if (entry->phase == FILLED && entry->expires_ms + EXPIRED_KEPT_MS < now_ms)
                unlist(entry);
        }
    }
}

static void settle(struct cache_entry *entry, enum phase phase)
{
    entry->phase = phase;
    pthread_cond_broadcast(&cache.settled);
}

/* The expired entry comes back, so that a request that times out does not cost the next its start.
 */
static void give_up(struct cache_entry *entry)
{
    if (entry->phase != PENDING)
        return;
    settle(entry, GIVEN_UP);
    bool was_listed = entry->listed;
    unlist(entry);
    if (was_listed && entry->before)
        list(entry->before);
}

/* One holder's claim on an entry. */
struct hold {
    struct cache_entry *entry;
    bool owner;
};

static void release(void *resource)
{
    struct hold *hold = resource;
    pthread_mutex_lock(&cache.lock);
    if (hold->owner)
        give_up(hold->entry);
    struct cache_entry *held[] = {hold->entry, hold->owner ? hold->entry->before : NULL};
    for (size_t i = 0; i < 2; i++) {
        if (held[i]) {
            held[i]->holders--;
            destroy_if_unused(held[i]);
        }
    }
    pthread_mutex_unlock(&cache.lock);
}

static struct cached describe(struct cache_entry *entry, enum cache_state state)
{
    return (struct cached){state, entry->value, entry->expires_ms, entry->tags, .entry = entry};
}

static bool is_good(const struct cache_entry *entry, int64_t tolerance_ms)
{
    return MAX(entry->expires_ms, entry->filled_ms + tolerance_ms) > clock_monotonic_ms();
}

struct cached cache_open(struct arena *holder, struct str key, uint32_t epoch, int64_t tolerance_ms)
{
    struct hold *hold = ARENA_NEW(holder, struct hold);
    arena_on_free(holder, release, hold);
    struct cache_entry *fresh = memory_grow(NULL, 0, sizeof *fresh + key.len);
    *fresh = (struct cache_entry){.hash = hash_bytes(key.ptr, key.len),
                                  .holders = 1,
                                  .epoch = epoch,
                                  .opened_ms = clock_now_ms(),
                                  .key_length = key.len};
    if (key.len)
        memcpy(fresh->key, key.ptr, key.len);

    pthread_mutex_lock(&cache.lock);
    struct cache_entry *entry = key.len ? *find(fresh->hash, key) : NULL;
    struct cached cached = describe(fresh, CACHE_OWNED);
    if (entry && is_invalidated(entry)) {
        unlist(entry);
        entry = NULL;
    }
    if (entry)
        entry->holders++;
    if (entry && (entry->phase == PENDING || is_good(entry, tolerance_ms))) {
        leave_order(entry);
        become_newest(entry);
        cached = describe(entry, entry->phase == PENDING ? CACHE_BUSY : CACHE_HIT);
        memory_free(fresh, sizeof *fresh + key.len);
    } else if (key.len) {
        if (entry)
            unlist(entry);
        fresh->before = entry;
        cached.expired_value = entry ? entry->value : NULL;
        list(fresh);
    }
    hold->entry = cached.entry;
    hold->owner = cached.state == CACHE_OWNED;
    pthread_mutex_unlock(&cache.lock);

    static const char *const outcomes[] = {"hit", "miss", "shared"};
    metric_add_for(METRIC_CACHE_LOOKUPS, (struct metric_labels){outcomes[cached.state]}, 1);
    return cached;
}

void cache_fill(struct cached *cached, struct arena *contents, const void *value,
                int64_t lifetime_ms, struct cache_tags tags)
{
    struct cache_entry *entry = cached->entry;
    tags = (struct cache_tags){arena_copy(contents, tags.items, tags.count, sizeof *tags.items),
                               tags.count};
    arena_detach(contents);
    size_t bytes = arena_bytes(contents) + sizeof *entry + entry->key_length;
    size_t budget = memory_limit() ? memory_limit() / 2 : UNLIMITED_CACHE_BYTES;
    int64_t now_ms = clock_monotonic_ms();

    pthread_mutex_lock(&cache.lock);
    entry->contents = contents;
    entry->value = value;
    entry->tags = tags;
    entry->filled_ms = now_ms;
    entry->expires_ms = now_ms + lifetime_ms;
    entry->is_private = lifetime_ms == LIFETIME_PRIVATE_MS;
    entry->is_cyclic = cached->is_cyclic;
    settle(entry, FILLED);
    if (lifetime_ms <= 0 || bytes > budget / 2)
        unlist(entry);
    if (entry->listed) {
        entry->bytes = bytes;
        cache.bytes += bytes;
        metric_set(METRIC_CACHE_BYTES, (int64_t)cache.bytes);
    }
    if (cache.bytes > budget)
        evict(cache.bytes - budget, entry->is_cyclic ? now_ms - EXPIRED_KEPT_MS : INT64_MAX);
    if (cache.bytes > budget && entry->is_cyclic)
        unlist(entry);
    sweep(now_ms);
    *cached = describe(entry, CACHE_HIT);
    pthread_mutex_unlock(&cache.lock);
}

void cache_give_up(struct cached *cached)
{
    pthread_mutex_lock(&cache.lock);
    give_up(cached->entry);
    pthread_mutex_unlock(&cache.lock);
}

bool cache_wait(struct cached *cached)
{
    for (;; guard_poll()) {
        pthread_mutex_lock(&cache.lock);
        if (cached->entry->phase == PENDING)
            thread_wait(&cache.settled, &cache.lock);
        bool settled = cached->entry->phase != PENDING;
        if (cached->entry->phase == FILLED && !cached->entry->is_private &&
            !is_invalidated(cached->entry))
            *cached = describe(cached->entry, CACHE_HIT);
        pthread_mutex_unlock(&cache.lock);
        if (settled)
            return cached->state == CACHE_HIT;
    }
}

void cache_flush(void)
{
    pthread_mutex_lock(&cache.lock);
    while (cache.oldest)
        unlist(cache.oldest);
    pthread_mutex_unlock(&cache.lock);
}

bool cache_reclaim(size_t bytes)
{
    pthread_mutex_lock(&cache.lock);
    size_t freed = evict(bytes, INT64_MAX);
    pthread_mutex_unlock(&cache.lock);
    return freed > 0;
}
